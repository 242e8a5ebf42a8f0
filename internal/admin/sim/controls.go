package sim

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/safety/volume"
	"github.com/kbal/kbal/pkg/cluster"
)

// stepsPerSleep keeps a long sleep cheap. A step is at least a second long, unless the sleep or an event comes first.
const stepsPerSleep = 4

type event struct {
	due time.Time
	do  func()
}

// Now returns the model's time.
func (c *Cluster) Now() (now time.Time) {
	c.locked(func() { now = c.model.now })
	return now
}

// Sleep runs the model for d, or until an event ends the context.
func (c *Cluster) Sleep(ctx context.Context, d time.Duration) error {
	until, step := c.Now().Add(d), max(time.Second, d/stepsPerSleep)
	for ctx.Err() == nil {
		next := event{due: until}
		c.locked(func() {
			if len(c.events) > 0 && !c.events[0].due.After(until) {
				next, c.events = c.events[0], c.events[1:]
			}
			c.copier.runUntil(next.due, step)
		})
		if next.do == nil {
			return nil
		}
		next.do()
	}
	return ctx.Err()
}

// Advance runs the model for d.
func (c *Cluster) Advance(d time.Duration) { _ = c.Sleep(context.Background(), d) }

// After calls do once the model has run for d more. The sleep that reaches that time calls it, without the lock.
func (c *Cluster) After(d time.Duration, do func()) {
	c.locked(func() {
		due := c.model.now.Add(d)
		at := sort.Search(len(c.events), func(i int) bool { return c.events[i].due.After(due) })
		c.events = slices.Insert(c.events, at, event{due, do})
	})
}

// State returns the true state, with load and with dead brokers' racks and configs. It is not counted as a call,
// and no hook or stale read affects it.
func (c *Cluster) State() (s *cluster.Snapshot) {
	c.locked(func() { s = view{controller: c.model, query: admin.Everything, complete: true}.snapshot() })
	return s
}

// Record returns what has happened so far.
func (c *Cluster) Record() (r Record) {
	c.locked(func() { r = recordOf(c.model) })
	return r
}

// ResetRecord empties the record.
func (c *Cluster) ResetRecord() { c.locked(func() { resetTally(c.model) }) }

// Hook sees a call, and fails it by returning an error. It runs without the
// model's lock, so it may use the model, end the caller's context or panic.
type Hook func(op Op) error

func (h Hook) run(ctx context.Context, op Op) error {
	if h != nil {
		if err := h(op); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// BeforeCall sets the hook that runs ahead of each call. A call that it fails is not applied. Nil removes it.
func (c *Cluster) BeforeCall(hook Hook) { c.locked(func() { c.before = hook }) }

// AfterCall sets the hook that runs after each call. A call that it fails has been applied, but returns the error.
func (c *Cluster) AfterCall(hook Hook) { c.locked(func() { c.after = hook }) }

// StaleReads makes a snapshot miss the last second's changes whenever stale returns true. stale must not use the
// model. The list of moves stays fresh, so a move that has just ended shows its old and new replicas, unmarked.
func (c *Cluster) StaleReads(stale func() bool) { c.locked(func() { c.stale = stale }) }

// Deny takes these rights away, on the cluster and on all topics, and gives back any others.
func (c *Cluster) Deny(operations ...admin.Operation) { c.locked(func() { c.denied = operations }) }

// StopBroker takes a broker down. It is fenced at once.
func (c *Cluster) StopBroker(id int32) { c.locked(func() { c.model.stop(c.model.brokers[id]) }) }

// StartBroker brings a broker back with its data and its configs. It is live a few seconds before it is in sync.
func (c *Cluster) StartBroker(id int32) { c.locked(func() { c.model.start(c.model.brokers[id]) }) }

// FreezeBroker hangs a broker, or lets it go on. The controller does not notice.
func (c *Cluster) FreezeBroker(id int32, frozen bool) {
	c.locked(func() {
		b := c.model.brokers[id]
		b.frozen = frozen
		c.model.eachReplicaOn(b, func(p *partition, _ *replica) { p.measured = nil })
	})
}

// AddBroker lets a new, empty broker join.
func (c *Cluster) AddBroker(b cluster.Broker) {
	c.locked(func() {
		if c.model.brokers[b.ID] != nil {
			panic(fmt.Sprintf("broker %d exists already", b.ID))
		}
		c.model.addBroker(b, volume.Contents{})
		c.model.brokers[b.ID].adoptFreeSpace(b.LogDirs)
	})
}

// FailDisk takes a log directory offline permanently. Losing the last one stops the broker.
func (c *Cluster) FailDisk(id int32, path string) {
	c.locked(func() { c.model.failDisk(c.model.brokers[id], c.model.brokers[id].disk(path)) })
}

// FillDisk adds other files to a log directory's volume, or with negative bytes deletes some.
func (c *Cluster) FillDisk(id int32, path string, bytes int64) {
	c.locked(func() { c.model.brokers[id].disk(path).add(float64(bytes)) })
}

// CreateTopic adds a topic with a new id, whose partitions have these replica lists and hold sizeBytes each.
func (c *Cluster) CreateTopic(name string, sizeBytes int64, replicas ...[]int32) {
	partitions := make([]cluster.Partition, len(replicas))
	for i, list := range replicas {
		id := cluster.PartitionID{Topic: name, Number: int32(i)}
		partitions[i] = cluster.Partition{PartitionID: id, Replicas: list, SizeBytes: cluster.Known(sizeBytes)}
	}
	c.locked(func() {
		if c.model.topics[name] != nil {
			panic(fmt.Sprintf("topic %q exists already", name))
		}
		c.createdTopics++
		id := fmt.Sprintf("created-%d", c.createdTopics)
		c.model.addTopic(cluster.Topic{Name: name, ID: id, MinISR: cluster.Known[int32](1)}, partitions)
	})
}

// DeleteTopic removes a topic, which silently ends its moves.
func (c *Cluster) DeleteTopic(name string) {
	c.locked(func() { c.model.deleteTopic(c.model.topics[name]) })
}

// SetWriteRate says how fast producers write to a partition.
func (c *Cluster) SetWriteRate(id cluster.PartitionID, bytesPerSec float64) {
	c.locked(func() {
		p := c.model.partition(id)
		p.countRecords(c.model.now)
		p.load.in = cluster.Known(bytesPerSec)
	})
}

// LoseThrottles deletes every list and every live broker's rates, as Kafka's own tool does when it verifies.
func (c *Cluster) LoseThrottles() {
	drop := func(key string) admin.ConfigEdit { return admin.ConfigEdit{Op: admin.Delete, Key: key} }
	rates := []admin.ConfigEdit{drop(admin.LeaderRate), drop(admin.FollowerRate), drop(admin.LogDirRate)}
	c.locked(func() {
		for _, b := range c.model.brokers {
			if !b.down {
				_ = c.model.alterBroker(b, rates)
			}
		}
		for _, t := range c.model.ordered {
			_ = c.model.alterTopic(t, []admin.ConfigEdit{drop(admin.LeaderReplicas), drop(admin.FollowerReplicas)})
		}
	})
}
