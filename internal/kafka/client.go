// Package kafka talks to real brokers. It alone imports franz-go, and it
// returns kbal's own types and errors.
package kafka

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/fault"
)

// Options says how to reach a cluster.
type Options struct {
	Bootstrap []string
}

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	raw   *kgo.Client
	adm   *kadm.Client
	route route
}

// Connect returns a client that has reached the cluster.
func Connect(ctx context.Context, options Options) (*Client, error) {
	raw, err := kgo.NewClient(kgo.SeedBrokers(options.Bootstrap...), kgo.ClientID("kbal"))
	if err != nil {
		return nil, fault.Refuse("bootstrap-server: %w", err)
	}
	if err := raw.Ping(ctx); err != nil {
		raw.Close()
		return nil, fault.Fail("cannot reach %s: %w", strings.Join(options.Bootstrap, ","), err)
	}
	return &Client{raw: raw, adm: kadm.NewClient(raw)}, nil
}

// Close ends the connection.
func (c *Client) Close() { c.raw.Close() }
