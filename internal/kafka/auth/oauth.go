package auth

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/internal/text/textfile"
	"github.com/kbal/kbal/internal/text/words"
)

// providerTimeout bounds the wait for a token, a ticket or keys, and is short enough for Connect to report it.
const providerTimeout = 8 * time.Second

// OAuth gets bearer tokens: by the client credentials grant, or from a file that another program renews.
type OAuth struct {
	// Extensions go to the broker with the token.
	Extensions map[string]string

	endpoint *url.URL
	grant    *clientcredentials.Config
	http     *http.Client

	mu    sync.Mutex
	token *oauth2.Token
}

func loadOAuth(s settings, secured *TLS) (*OAuth, error) {
	address := s.first("sasl.token-url", "sasl.oauthbearer.token.endpoint.url", jaas+"oauth.token.endpoint.uri")
	if !address.isSet() {
		return nil, fault.Refuse("SASL OAUTHBEARER needs a token endpoint").
			WithHint("set sasl.oauthbearer.token.endpoint.url in --command-config, or sasl.token-url; " +
				"for Amazon MSK, use the mechanism AWS_MSK_IAM")
	}
	endpoint, err := url.Parse(address.text())
	if err != nil || (endpoint.Scheme != "https" && endpoint.Scheme != "http" && endpoint.Scheme != "file") {
		return nil, address.refuse("it is not an https, http or file URL")
	}
	o := &OAuth{endpoint: endpoint, Extensions: oauthExtensions(s)}
	if endpoint.Scheme == "file" {
		return o, nil
	}
	o.grant = &clientcredentials.Config{
		TokenURL: address.text(),
		ClientID: s.first("sasl.client-id", "sasl.oauthbearer.client.credentials.client.id",
			"sasl.oauthbearer.client.id", jaas+"clientId", jaas+"oauth.client.id").text(),
		ClientSecret: s.first("sasl.client-secret", "sasl.oauthbearer.client.credentials.client.secret",
			"sasl.oauthbearer.client.secret", jaas+"clientSecret", jaas+"oauth.client.secret").text(),
		Scopes: strings.Fields(s.first("sasl.scope", "sasl.oauthbearer.scope", jaas+"scope", jaas+"oauth.scope").text()),
	}
	if o.grant.ClientID == "" || o.grant.ClientSecret == "" {
		return nil, fault.Refuse("SASL OAUTHBEARER needs a client id and a client secret").
			WithHint("give clientId and clientSecret in sasl.jaas.config, or set sasl.client-id and sasl.client-secret")
	}
	roots, err := providerRoots(s, secured)
	trusting := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	o.http = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trusting}}
	return o, err
}

func oauthExtensions(s settings) map[string]string {
	extensions := map[string]string{}
	for pair := range strings.SplitSeq(s["sasl.oauthbearer.extensions"].text(), ",") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			extensions[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	for name, option := range s {
		if key, ok := strings.CutPrefix(name, jaas+"extension_"); ok {
			extensions[key] = option.text()
		}
	}
	return extensions
}

// providerRoots returns the system's authorities, with those named for the token endpoint or else for the brokers.
func providerRoots(s settings, secured *TLS) (*x509.CertPool, error) {
	var trusted []*x509.Certificate
	if secured != nil {
		trusted = secured.authorities
	}
	own := s.first(jaas+"ssl.truststore.location", jaas+"oauth.ssl.truststore.location", "https.ca.location")
	password := s.first(jaas+"ssl.truststore.password", jaas+"oauth.ssl.truststore.password")
	if own.isSet() {
		var err error
		if trusted, err = loadAuthorities(own, password); err != nil {
			return nil, err
		}
	}
	system, _ := x509.SystemCertPool()
	return addTo(cmp.Or(system, x509.NewCertPool()), trusted), nil
}

// Token returns a token that has not expired. An error is a [LoginError].
func (o *OAuth) Token(ctx context.Context) (secret.Text, error) {
	if o.grant == nil {
		content, err := textfile.Read(cmp.Or(o.endpoint.Path, o.endpoint.Opaque))
		if err != nil {
			return "", &LoginError{"no OAuth token: " + err.Error(), "check the file URL of the token endpoint"}
		}
		return secret.Text(strings.TrimSpace(string(content))), nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// A token that does not say when it expires is used once.
	if !o.token.Valid() || o.token.Expiry.IsZero() {
		ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, o.http), providerTimeout)
		defer cancel()
		token, err := o.grant.Token(ctx)
		if err != nil {
			return "", o.explain(err)
		}
		o.token = token
	}
	return secret.Text(o.token.AccessToken), nil
}

// explain leaves out the answer's body and the URL's user and query, any of which may hold a secret.
func (o *OAuth) explain(err error) error {
	public := url.URL{Scheme: o.endpoint.Scheme, Host: o.endpoint.Host, Path: o.endpoint.Path}
	endpoint := "the OAuth token endpoint " + public.String()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		code := words.Printable(firstWord(refusal.ErrorCode))
		status := strings.TrimSpace(fmt.Sprintf("HTTP %d %.30s", refusal.Response.StatusCode, code))
		return &LoginError{fmt.Sprintf("%s refuses client %q (%s)", endpoint, o.grant.ClientID, status),
			"check the client's id, secret and scope"}
	}
	const hint = "check the endpoint's URL, and that it is within reach of this host"
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return &LoginError{fmt.Sprintf("%s cannot be reached: %s", endpoint, words.Printable(failure.Err.Error())), hint}
	}
	return &LoginError{endpoint + " answers without an access token", hint}
}
