// Package sim is a model of a Kafka cluster in virtual time. It keeps
// the contract of package admin with Kafka's traps included, and it is its own
// clock: nothing happens in it until somebody sleeps.
//
// Copies share each broker's quotas evenly and flow smoothly, where real ones
// come in bursts. Retention is taken to balance writes, so a partition grows by
// its write rate only while it is being copied.
package sim

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/pkg/cluster"
)

// Version chooses among the behaviours of Kafka's controllers.
type Version int

const (
	// Kafka44 ends a move once the new replicas are in sync, and a shrink once all
	// that stay are. It keeps eligible leader replicas and tells a dead broker's rack.
	Kafka44 Version = iota
	// Kafka39 ends a move once every target replica is in sync.
	Kafka39
	// Kafka37 ends a move once the new replicas are in sync, even if a shrink then drops an in-sync one.
	Kafka37
	// Kafka28 runs on ZooKeeper. It refuses dead targets and spoils an empty list that is appended to.
	Kafka28
)

// Options describes what a snapshot cannot. The zero value is ready to use.
type Options struct {
	Version Version
	// Start is the time at which the model begins. The default is the start of 2030.
	Start time.Time
	// UnthrottledBytesPerSec is what a broker can send, fetch, or copy between its disks. The default is 125 MB/s.
	UnthrottledBytesPerSec float64
}

// Cluster is the model. It is safe for concurrent use. Its knobs panic on a
// broker, topic or directory that does not exist, which is a fault in the test.
type Cluster struct {
	mu      sync.Mutex
	options Options
	id      string
	partial bool
	now     time.Time

	brokers map[int32]*broker
	topics  map[string]*topic
	// ordered holds the topics by name.
	ordered []*topic
	// throttled holds the topics that have a throttle list.
	throttled map[*topic]bool
	// busy holds the partitions that may have something to copy.
	busy []*partition
	// wantedDirs is where brokers have been told to put replicas that they lack.
	wantedDirs map[admin.Replica]*disk
	deletions  []deletion
	events     []event
	flows      []flow
	created    int

	faults faults
	tally  tally
}

var (
	_ admin.Cluster = (*Cluster)(nil)
	_ clock.Clock   = (*Cluster)(nil)
)

type broker struct {
	id        int32
	rack      string
	cpu       cluster.Optional[float64]
	down      bool
	downSince time.Time
	// fetchesFrom is when a broker that has restarted begins to catch up.
	fetchesFrom time.Time
	disks       []*disk
	settings    settings

	send, fetch, shift                        quota
	leaderQuota, followerQuota, logDirQuota   quota
	bytesIn, bytesOut, bytesBetweenOwnLogDirs float64
}

type topic struct {
	info               cluster.Topic
	settings           settings
	leaders, followers throttleList
	partitions         []*partition
}

// New returns a model that starts as the normalized snapshot describes, moves under way included.
func New(s *cluster.Snapshot, options Options) *Cluster {
	if options.Start.IsZero() {
		options.Start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	options.UnthrottledBytesPerSec = cmp.Or(options.UnthrottledBytesPerSec, 125e6)
	c := &Cluster{
		options: options, id: s.ClusterID, partial: s.Partial, now: options.Start,
		brokers: map[int32]*broker{}, topics: map[string]*topic{},
		throttled: map[*topic]bool{}, wantedDirs: map[admin.Replica]*disk{},
	}
	for _, b := range s.Brokers {
		c.addBroker(b)
	}
	for _, t := range s.Topics {
		c.addTopic(t, s.PartitionsOf(t.Name))
	}
	for _, move := range s.DirMoves {
		c.resumeDirMove(move)
	}
	for _, b := range s.Brokers {
		c.brokers[b.ID].adoptFreeSpace(b.LogDirs)
	}
	c.resetRecord()
	return c
}

func (c *Cluster) addBroker(from cluster.Broker) {
	b := &broker{id: from.ID, rack: from.Rack, cpu: from.CPU, down: from.Down, downSince: c.now}
	b.addDisks(&from)
	b.settings = newSettings(from.Configs)
	b.readRates()
	c.brokers[b.id] = b
}

func (c *Cluster) addTopic(from cluster.Topic, partitions []cluster.Partition) {
	t := &topic{info: from, settings: newSettings(from.Configs)}
	c.readLists(t)
	for i := range partitions {
		t.partitions = append(t.partitions, c.newPartition(t, &partitions[i]))
	}
	c.topics[from.Name] = t
	at, _ := slices.BinarySearchFunc(c.ordered, from.Name, func(t *topic, name string) int { return cmp.Compare(t.info.Name, name) })
	c.ordered = slices.Insert(c.ordered, at, t)
}

func (c *Cluster) partition(id cluster.PartitionID) *partition {
	if t := c.topics[id.Topic]; t != nil {
		return t.partition(id.Number)
	}
	return nil
}

func (t *topic) partition(number int32) *partition {
	if i, found := slices.BinarySearchFunc(t.partitions, number, func(p *partition, n int32) int { return cmp.Compare(p.id.Number, n) }); found {
		return t.partitions[i]
	}
	return nil
}

func (c *Cluster) brokersByID() []*broker {
	return slices.SortedFunc(maps.Values(c.brokers), func(a, b *broker) int { return cmp.Compare(a.id, b.id) })
}

// eachReplicaOn calls visit for every replica that the broker holds.
func (c *Cluster) eachReplicaOn(b *broker, visit func(*partition, *replica)) {
	for _, t := range c.ordered {
		for _, p := range t.partitions {
			if r := p.replicaOn(b.id); r != nil {
				visit(p, r)
			}
		}
	}
}
