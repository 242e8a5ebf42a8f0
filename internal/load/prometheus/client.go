// Package prometheus reads brokers' history from a Prometheus server: traffic by topic, CPU and log flush time. A value
// that is missing, is not a number or belongs to no known broker is left out and reported. It never counts as zero.
package prometheus

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/textfile"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// Client reads from one server. It is safe for concurrent use.
type Client struct {
	options config.Prometheus
	queries queries
	// pattern is the compiled BrokerPattern, or nil.
	pattern *regexp.Regexp
	api     v1.API
	// address is the URL without its secrets.
	address string
}

// New checks the options and returns a client, or nil if they name no server. It sends nothing.
func New(options config.Prometheus) (*Client, error) {
	if options.URL == "" {
		return nil, nil
	}
	address, err := url.Parse(options.URL.Reveal())
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, fault.Refuse("prometheus.url is not an http or https address").
			WithHint("write it like http://prometheus:9090")
	}
	c := &Client{options: options, address: address.Scheme + "://" + address.Host + address.Path}
	if c.queries, err = expandQueries(options); err != nil {
		return nil, err
	}
	if c.pattern, err = compileBrokerPattern(options.BrokerPattern); err != nil {
		return nil, err
	}
	transport := api.DefaultRoundTripper
	if options.TokenFile != "" {
		token, err := textfile.Read(options.TokenFile)
		if err != nil {
			return nil, fault.Refuse("prometheus.token-file: %w", err)
		}
		transport = bearer{token: strings.TrimSpace(string(token)), host: address.Host, next: transport}
	}
	client, err := api.NewClient(api.Config{Address: options.URL.Reveal(), RoundTripper: transport})
	if err != nil {
		return nil, fault.Refuse("prometheus.url cannot be used")
	}
	c.api = v1.NewAPI(client)
	return c, nil
}

// bearer sends a token to one host only, so that a redirect cannot leak it.
type bearer struct {
	token, host string
	next        http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == b.host {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.next.RoundTrip(request)
}

// explain turns the error of the query with this config key into a failure with a hint.
func (c *Client) explain(key string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.Fail("Prometheus at %s did not answer within %s", c.address, units.Span(c.options.Timeout)).
			WithHint("raise prometheus.timeout")
	}
	// The text of a url.Error holds the URL with its secrets, so only its cause is shown.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fault.Fail("cannot reach Prometheus at %s: %w", c.address, failed.Err).WithHint("check prometheus.url")
	}
	failure := fault.Fail("Prometheus at %s failed the %s query: %s", c.address, key, words.Printable(err.Error()))
	if answer, ok := errors.AsType[*v1.Error](err); ok && answer.Type == v1.ErrBadData {
		return failure.WithHint("check prometheus.queries.%s", key)
	}
	return failure
}
