// Package kafka talks to real brokers. It alone imports franz-go, and it
// returns kbal's own types and errors.
package kafka

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/kafka/auth"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	clientName = "kbal"
	// dialTimeout and retryTimeout keep a call to a broker that is out of reach under 15 seconds.
	dialTimeout  = 5 * time.Second
	retryTimeout = 8 * time.Second
	// connectTimeout bounds all of Connect.
	connectTimeout = 12 * time.Second
	// seedGrace is how much longer than the first bootstrap address the others may take.
	seedGrace = 300 * time.Millisecond
	// advertisedTries is how many advertised addresses Connect tries.
	advertisedTries = 5
)

// Options says how to reach a cluster.
type Options struct {
	Bootstrap []string
	// Access is plaintext without a login if it is zero.
	Access auth.Profile
}

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	raw *kgo.Client
	adm *kadm.Client
	// options makes another client like raw.
	options []kgo.Opt
	route   route
}

// Connect returns a client once it has logged in at a bootstrap address and at one that a broker
// advertises. Its error names the address and the cause. Cancelling ctx later does not affect the client.
func Connect(ctx context.Context, options Options) (*Client, error) {
	if err := checkAddresses(options.Bootstrap); err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	seeds, err := options.reach(bounded)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	c := &Client{options: options.clientOptions(seeds...)}
	// A large cluster is slow to describe itself, so the admin calls set their own deadlines.
	if c.raw, err = kgo.NewClient(append(slices.Clone(c.options), kgo.RequestTimeoutOverhead(requestDeadline))...); err != nil {
		return nil, err
	}
	c.adm = kadm.NewClient(c.raw)
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() { c.raw.Close() }

// reach returns the bootstrap addresses worth keeping: the one that answered first, and all that do not hang.
func (o Options) reach(ctx context.Context) ([]string, error) {
	probes := o.probeAll(ctx, o.Bootstrap, seedGrace)
	first := slices.IndexFunc(probes, probe.succeeded)
	if first < 0 {
		return nil, o.explainProbes(probes)
	}
	if err := o.checkAdvertised(ctx, probes[first], probes); err != nil {
		return nil, err
	}
	seeds := []string{probes[first].address}
	for i, p := range probes {
		if i != first && !timedOut(p.err) {
			seeds = append(seeds, p.address)
		}
	}
	return seeds, nil
}

// checkAdvertised asks for one broker within reach and no more, since one that has just died is still listed.
func (o Options) checkAdvertised(ctx context.Context, seed probe, tried []probe) error {
	for _, p := range tried {
		if p.succeeded() && slices.Contains(seed.advertised, p.address) {
			return nil
		}
	}
	probes := o.probeAll(ctx, seed.advertised[:min(len(seed.advertised), advertisedTries)], 0)
	if slices.ContainsFunc(probes, probe.succeeded) {
		return nil
	}
	cause, hint := o.diagnose(probes[0].err)
	if hint == hintAddress {
		hint = hintAdvertised
	}
	return fault.Fail("%s answers, but its brokers advertise %s, which cannot be reached: %s", seed.address, words.List(seed.advertised), cause).
		WithHint("%s", hint)
}

func (o Options) clientOptions(seeds ...string) []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ClientID(clientName), kgo.Dialer(o.dial), kgo.DisableClientMetrics(),
		kgo.RetryTimeout(retryTimeout), kgo.MetadataMinAge(time.Second),
	}
	if o.Access.Login != nil {
		options = append(options, kgo.SASL(mechanism(o.Access.Login)))
	}
	return options
}

func (o Options) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	var conn net.Conn
	host, _, err := net.SplitHostPort(address)
	switch {
	case err != nil:
	case o.Access.TLS == nil:
		conn, err = dialer.DialContext(ctx, network, address)
	default:
		conn, err = (&tls.Dialer{NetDialer: dialer, Config: o.Access.TLS.For(host)}).DialContext(ctx, network, address)
	}
	if err != nil {
		return nil, dialError{err}
	}
	return conn, nil
}
