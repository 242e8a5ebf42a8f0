package kafka

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// Unregister makes the controller forget a broker. With ZooKeeper, a broker that is down has no registration.
func (c *Client) Unregister(ctx context.Context, broker int32) error {
	s, err := c.newSession(ctx)
	if err != nil {
		return err
	}
	known := &cluster.Snapshot{}
	if err := addFencedBrokers(ctx, s, known); err != nil {
		return err
	}
	// Where Kafka lists its fenced brokers, one that is missing from that list may be live on another listener.
	fenced := slices.ContainsFunc(known.Brokers, func(b cluster.Broker) bool { return b.ID == broker })
	if !s.supports(kmsg.UnregisterBroker, 0) || (s.supports(kmsg.DescribeCluster, 2) && !fenced) {
		return admin.ErrUnknownBroker
	}
	request := kmsg.NewPtrUnregisterBrokerRequest()
	request.BrokerID = broker
	code := func(r *kmsg.UnregisterBrokerResponse) int16 { return r.ErrorCode }
	response, err := askController(ctx, s, unregistering, request, code)
	if err != nil {
		return err
	}
	return unregistering.failure(response.ErrorCode, response.ErrorMessage, "")
}

// SeesEveryTopic asks about a topic of a random name. Kafka says that it does not exist only to a principal that may
// describe it.
func (c *Client) SeesEveryTopic(ctx context.Context) (bool, error) {
	s, err := c.newSession(ctx)
	if err != nil {
		return false, err
	}
	metadata, err := readMetadata(ctx, s, []string{rand.Text()})
	return err == nil && hiddenTopics(metadata.Topics) == nil, err
}
