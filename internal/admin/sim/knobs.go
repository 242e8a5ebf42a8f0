package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// restartDelay is how long a broker is live after a restart before it fetches.
const restartDelay = 2 * time.Second

// StopBroker takes a broker down. It is fenced at once.
func (c *Cluster) StopBroker(id int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop(c.brokers[id])
}

func (c *Cluster) stop(b *broker) {
	if !b.down {
		b.down, b.downSince = true, c.now
		maps.DeleteFunc(c.wantedDirs, func(r admin.Replica, _ *disk) bool { return r.Broker == b.id })
		c.eachReplicaOn(b, c.leaveISR)
	}
}

// StartBroker brings a broker back with its data and its configs. It is live a few seconds before it is in sync.
func (c *Cluster) StartBroker(id int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.brokers[id]
	if !b.down {
		return
	}
	b.down, b.fetchesFrom = false, c.now.Add(restartDelay)
	c.eachReplicaOn(b, func(p *partition, r *replica) {
		c.change(p)
		r.behind = min(p.size, max(p.size-r.bytes, r.behind+p.load.in.Value*c.now.Sub(b.downSince).Seconds()))
		c.settle(p)
	})
}

// AddBroker lets a new, empty broker join.
func (c *Cluster) AddBroker(b cluster.Broker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.brokers[b.ID] != nil {
		panic(fmt.Sprintf("broker %d exists already", b.ID))
	}
	c.addBroker(b)
	c.brokers[b.ID].adoptFreeSpace(b.LogDirs)
}

// FailDisk takes a log directory offline for good. Losing the last one stops the broker.
func (c *Cluster) FailDisk(id int32, path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failDisk(c.brokers[id], c.brokers[id].disk(path))
}

// FillDisk adds other files to a log directory's volume, or with negative bytes deletes some.
func (c *Cluster) FillDisk(id int32, path string, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brokers[id].disk(path).add(float64(bytes))
}

// CreateTopic adds a topic with a new id, whose partitions have these replica lists and hold sizeBytes each.
func (c *Cluster) CreateTopic(name string, sizeBytes int64, replicas ...[]int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.topics[name] != nil {
		panic(fmt.Sprintf("topic %q exists already", name))
	}
	partitions := make([]cluster.Partition, len(replicas))
	for i, list := range replicas {
		partitions[i] = cluster.Partition{PartitionID: cluster.PartitionID{Topic: name, Number: int32(i)}, Replicas: list, SizeBytes: cluster.Known(sizeBytes)}
	}
	c.created++
	c.addTopic(cluster.Topic{Name: name, ID: fmt.Sprintf("created-%d", c.created), MinISR: cluster.Known[int32](1)}, partitions)
}

// DeleteTopic removes a topic, which silently ends its moves.
func (c *Cluster) DeleteTopic(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.topics[name]
	for _, p := range t.partitions {
		for _, r := range p.copies {
			c.deleteReplica(r)
		}
		p.copies = nil
	}
	delete(c.topics, name)
	delete(c.throttled, t)
	c.ordered = slices.DeleteFunc(c.ordered, func(other *topic) bool { return other == t })
}

// SetWriteRate says how fast producers write to a partition.
func (c *Cluster) SetWriteRate(id cluster.PartitionID, bytesPerSec float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.partition(id).load.in = cluster.Known(bytesPerSec)
}

// LoseThrottles deletes every list and every live broker's rates, as Kafka's own tool does when it verifies.
func (c *Cluster) LoseThrottles() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.brokers {
		if !b.down {
			b.settings.drop(c.now, admin.LeaderRate, admin.FollowerRate, admin.LogDirRate)
			b.readRates()
		}
	}
	for _, t := range c.ordered {
		t.settings.drop(c.now, admin.LeaderReplicas, admin.FollowerReplicas)
		c.readLists(t)
	}
}

func (s *settings) drop(now time.Time, keys ...string) {
	values := maps.Clone(s.values)
	for _, key := range keys {
		delete(values, key)
	}
	s.replace(values, now)
}
