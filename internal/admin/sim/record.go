package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// Record is what has happened in the model since it was made, or since [Cluster.ResetRecord].
type Record struct {
	Elapsed time.Duration
	// Calls counts the calls of each kind, failed ones included. A write of no items is none.
	Calls map[Op]int
	// Brokers is in order of id.
	Brokers []BrokerRecord
	// Copies lists each replica that a move has created, in order of time.
	Copies []Copy
	// ShortestReplicas and ShortestISR are the least that any partition has had.
	ShortestReplicas, ShortestISR int
	// Unthrottled lists the partitions whose new replica was at some moment
	// held by no quota, and HalfThrottled by only one of the leader's and its own.
	Unthrottled, HalfThrottled []cluster.PartitionID
	// Retargeted lists the partitions that were sent a new target while they moved.
	Retargeted []cluster.PartitionID
	// MovedLeaderless lists those that were reassigned while they had no leader.
	MovedLeaderless []cluster.PartitionID
	// Lost lists those that lost data to an unclean election.
	Lost []cluster.PartitionID
}

// BrokerRecord is what moves have cost one broker.
type BrokerRecord struct {
	ID int32
	// BytesIn and BytesOut count copies to new replicas. LogDirBytes counts those between the broker's own disks.
	BytesIn, BytesOut, LogDirBytes int64
	Disks                          []DiskRecord
}

// DiskRecord is how full a log directory's volume has been.
type DiskRecord struct {
	// Path is empty where the snapshot names none of the broker's directories.
	Path       string
	TotalBytes cluster.Optional[int64]
	// EndBytes leaves out the deleted replicas whose space is about to return.
	StartBytes, PeakBytes, EndBytes int64
}

// Copy is a replica that a move created.
type Copy struct {
	admin.Replica
	Started time.Time
}

// Writes counts the calls that change the cluster.
func (r Record) Writes() int {
	count := 0
	for op, calls := range r.Calls {
		if op.Writes() {
			count += calls
		}
	}
	return count
}

type partitionSet map[cluster.PartitionID]bool

func (s partitionSet) sorted() []cluster.PartitionID {
	return slices.SortedFunc(maps.Keys(s), cluster.PartitionID.Compare)
}

type tally struct {
	since                         time.Time
	calls                         map[Op]int
	copies                        []Copy
	shortestReplicas, shortestISR int

	unthrottled, halfThrottled, retargeted, movedLeaderless, lost partitionSet
}

func (t *tally) notePartition(p *partition) {
	t.shortestReplicas, t.shortestISR = min(t.shortestReplicas, len(p.replicas)), min(t.shortestISR, len(p.isr))
}

// ResetRecord starts the record afresh.
func (c *Cluster) ResetRecord() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resetRecord()
}

func (c *Cluster) resetRecord() {
	c.tally = tally{
		since: c.now, calls: map[Op]int{}, shortestReplicas: cluster.MaxBrokers, shortestISR: cluster.MaxBrokers,
		unthrottled: partitionSet{}, halfThrottled: partitionSet{}, retargeted: partitionSet{}, movedLeaderless: partitionSet{}, lost: partitionSet{},
	}
	for _, t := range c.ordered {
		for _, p := range t.partitions {
			c.tally.notePartition(p)
		}
	}
	for _, b := range c.brokers {
		b.bytesIn, b.bytesOut, b.bytesBetweenOwnLogDirs = 0, 0, 0
		for _, d := range b.disks {
			d.start, d.peak = d.used, d.used
		}
	}
}

// Record returns what has happened so far.
func (c *Cluster) Record() Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &c.tally
	record := Record{
		Elapsed: c.now.Sub(t.since), Calls: maps.Clone(t.calls), Copies: slices.Clip(t.copies),
		ShortestReplicas: t.shortestReplicas, ShortestISR: t.shortestISR,
		Unthrottled: t.unthrottled.sorted(), HalfThrottled: t.halfThrottled.sorted(),
		Retargeted: t.retargeted.sorted(), MovedLeaderless: t.movedLeaderless.sorted(), Lost: t.lost.sorted(),
	}
	returning := map[*volume]float64{}
	for _, d := range c.deletions {
		returning[d.disk.volume] += d.bytes
	}
	for _, b := range c.brokersByID() {
		out := BrokerRecord{ID: b.id, BytesIn: whole(b.bytesIn), BytesOut: whole(b.bytesOut), LogDirBytes: whole(b.bytesBetweenOwnLogDirs)}
		for _, d := range b.disks {
			out.Disks = append(out.Disks, DiskRecord{d.path, d.total, whole(d.start), whole(d.peak), whole(d.used - returning[d.volume])})
		}
		record.Brokers = append(record.Brokers, out)
	}
	return record
}
