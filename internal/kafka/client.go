// Package kafka implements [admin.Cluster] on real brokers. Only it and its subpackages import franz-go, and it
// returns kbal's own types and errors.
//
// Requests go through kadm unless a comment says what kadm would get wrong. One reason applies to all requests for
// the controller and all reads of the whole cluster: kadm sends them to a broker of its own choice, which may have
// hung or may lag behind the one that answered last. Those requests go to the session's contact.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/kafka/store"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

// connectTimeout bounds all of Connect.
const connectTimeout = 12 * time.Second

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	// options are those of the connection, and let the state store make another like it.
	options []kgo.Opt
	*router
}

var _ admin.Cluster = (*Client)(nil)

// Connect returns a client once it has logged in at a bootstrap address and at one that a broker
// advertises. Its error names the address and the cause. Cancelling ctx later does not affect the client.
func Connect(ctx context.Context, options Options) (*Client, error) {
	if err := checkAddresses(options.Bootstrap); err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	seeds, err := options.usableSeeds(bounded)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	// A large cluster is slow to describe itself, so the admin calls set their own deadlines.
	raw, err := kgo.NewClient(append(options.clientOptions(seeds...), kgo.RequestTimeoutOverhead(requestDeadline))...)
	if err != nil {
		return nil, err
	}
	r := &router{raw: raw, adm: kadm.NewClient(raw), silentSince: map[int32]time.Time{}}
	return &Client{options: options.clientOptions(seeds...), router: r}, nil
}

// Close ends the connection.
func (c *Client) Close() { c.raw.Close() }

// OpenStore returns the state store in c's cluster. The store has its own connections, and must be closed too.
func (c *Client) OpenStore() (state.Store, error) { return store.Open(c.options) }

// Snapshot reads the cluster. The sizes and configs of a broker that does not answer are left unknown.
func (c *Client) Snapshot(ctx context.Context, query admin.Query) (*cluster.Snapshot, error) {
	snapshot, err := readSnapshot(ctx, c.router, query)
	if err == nil || ctx.Err() != nil || errors.Is(err, admin.ErrDenied) {
		return snapshot, err
	}
	// The contact may have stopped during the read. Another broker is tried, unless a deadline has already passed.
	if c.dropContact(); errors.Is(err, errNoAnswer) {
		return nil, err
	}
	return readSnapshot(ctx, c.router, query)
}

// Reassign starts moves.
func (c *Client) Reassign(ctx context.Context, to map[cluster.PartitionID][]int32) (admin.PartitionFailures, error) {
	// Kafka takes a nil list for a cancel, so a nil target is sent as an empty list, which Kafka refuses.
	target := func(id cluster.PartitionID) []int32 { return append([]int32{}, to[id]...) }
	return c.writePartitions(ctx, slices.Collect(maps.Keys(to)), assignTo(target))
}

// CancelMoves stops moves.
func (c *Client) CancelMoves(ctx context.Context, ids []cluster.PartitionID) (admin.PartitionFailures, error) {
	return c.writePartitions(ctx, ids, assignTo(func(cluster.PartitionID) []int32 { return nil }))
}

// ElectPreferred makes first replicas lead.
func (c *Client) ElectPreferred(ctx context.Context, ids []cluster.PartitionID) (admin.PartitionFailures, error) {
	return c.writePartitions(ctx, ids, electPreferred)
}

// AlterBrokers edits the configs of live brokers.
func (c *Client) AlterBrokers(ctx context.Context, edits map[int32][]admin.ConfigEdit) (admin.Failures[int32], error) {
	return write(ctx, c, len(edits), func(s *session) (admin.Failures[int32], error) {
		return alterBrokers(ctx, s, edits, false), ctx.Err()
	})
}

// AlterTopics edits the configs of topics.
func (c *Client) AlterTopics(ctx context.Context, edits map[string][]admin.ConfigEdit) (admin.Failures[string], error) {
	return write(ctx, c, len(edits), func(s *session) (admin.Failures[string], error) {
		return alterTopics(ctx, s, edits, false)
	})
}

// MoveLogDirs sends replicas to log directories of their own brokers.
func (c *Client) MoveLogDirs(ctx context.Context, dirs map[admin.Replica]string) (admin.ReplicaFailures, error) {
	return write(ctx, c, len(dirs), func(s *session) (admin.ReplicaFailures, error) { return moveLogDirs(ctx, s, dirs) })
}

// writePartitions calls send for sorted batches of a size that the controller takes.
func (c *Client) writePartitions(
	ctx context.Context, ids []cluster.PartitionID, send batchWriter,
) (admin.PartitionFailures, error) {
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), cluster.PartitionID.Compare))
	return write(ctx, c, len(ids), func(s *session) (admin.PartitionFailures, error) {
		failures := admin.PartitionFailures{}
		for batch := range slices.Chunk(ids, partitionsPerWrite) {
			var set kadm.TopicsSet
			for _, id := range batch {
				set.Add(id.Topic, id.Number)
			}
			if err := send(ctx, s, set.Sorted(), failures); err != nil {
				return nil, err
			}
		}
		return failures, nil
	})
}

// write calls send with a new session, unless there are no items to write.
func write[K comparable](
	ctx context.Context, c *Client, items int, send func(*session) (admin.Failures[K], error),
) (admin.Failures[K], error) {
	if items == 0 {
		return admin.Failures[K]{}, nil
	}
	s, err := c.newSession(ctx)
	if err != nil {
		return nil, err
	}
	return send(s)
}

// CheckRights tries each kind of request that the change takes, in a form that changes nothing.
func (c *Client) CheckRights(ctx context.Context, needs admin.Needs) error {
	s, err := c.newSession(ctx)
	if err != nil {
		return err
	}
	// A reassignment of no partitions checks Alter on the cluster, which implies Describe.
	if err := assignTo(nil)(ctx, s, nil, admin.PartitionFailures{}); err != nil {
		return err
	}
	metadata, err := readMetadata(ctx, s, append([]string{}, needs.Topics...))
	if err != nil {
		return err
	}
	if hidden := hiddenTopics(metadata.Topics); hidden != nil {
		return admin.Denied(admin.Describe, hidden...)
	}
	if !needs.Throttle {
		return nil
	}
	// AlterConfigs implies DescribeConfigs.
	if err := checkRates(ctx, s); err != nil {
		return err
	}
	return checkLists(ctx, s, needs.Topics)
}

// checkRates validates a rate on the first broker that answers.
func checkRates(ctx context.Context, s *session) error {
	rates := []admin.ConfigEdit{{Key: admin.LeaderRate, Value: "50000000"}, {Key: admin.FollowerRate, Value: "50000000"}}
	var err error
	for _, id := range s.liveIDs() {
		if err = alterBrokers(ctx, s, brokerEdits{id: rates}, true)[id]; !errors.Is(err, admin.ErrBrokerDown) {
			break
		}
	}
	return asRefusal(err)
}

func checkLists(ctx context.Context, s *session, topics []string) error {
	lists := []admin.ConfigEdit{{Key: admin.LeaderReplicas, Value: "0:0"}, {Key: admin.FollowerReplicas, Value: "0:0"}}
	edits := namedEdits{}
	for _, name := range topics {
		edits[name] = lists
	}
	failures, err := alterTopics(ctx, s, edits, true)
	if err != nil {
		return err
	}
	var lacking []string
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		switch err := failures[name]; {
		case errors.Is(err, admin.ErrUnknownPartition):
		case errors.Is(err, admin.ErrDenied) && !errors.Is(err, errForbidden):
			lacking = append(lacking, name)
		default:
			return fmt.Errorf("topic %q: %w", name, asRefusal(err))
		}
	}
	if lacking != nil {
		return admin.Denied(admin.AlterConfigs, lacking...)
	}
	return nil
}

// asRefusal turns ErrInvalidConfig into errForbidden. The checks send valid values, so only a policy rejects them.
func asRefusal(err error) error {
	if errors.Is(err, admin.ErrInvalidConfig) {
		return throttling.forbidden(err.Error())
	}
	return err
}
