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
	// Calls counts the calls of each kind, failed ones included. A write of no items is not counted.
	Calls map[Op]int
	// Brokers is in order of id.
	Brokers []BrokerRecord
	// Copies lists each replica that a move has created, in order of time.
	Copies []Copy
	// ShortestReplicas and ShortestISR are the least that any partition has had.
	ShortestReplicas, ShortestISR int
	// Unthrottled lists the partitions whose new replica at some moment copied without a throttle.
	// HalfThrottled lists those where only the sender or only the receiver was throttled.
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
func (r Record) Writes() (count int) {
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

// tally collects a Record.
type tally struct {
	// Record holds the calls, the copies and the shortest lists. The other fields are filled in by recordOf.
	Record
	since time.Time

	unthrottled, halfThrottled, retargeted, movedLeaderless, lost partitionSet
}

func (t *tally) notePartition(p *partition) {
	t.ShortestReplicas, t.ShortestISR = min(t.ShortestReplicas, len(p.replicas)), min(t.ShortestISR, len(p.isr))
}

// noteThrottles records a flow to a new replica that is not throttled at both ends.
func (t *tally) noteThrottles(f flow) {
	switch sender, receiver := f.quotas[0].set, f.quotas[1].set; {
	case !slices.Contains(f.partition.adding, f.replica.broker.id), sender && receiver:
	case sender || receiver:
		t.halfThrottled[f.partition.id] = true
	default:
		t.unthrottled[f.partition.id] = true
	}
}

func resetTally(c *controller) {
	c.tally = tally{
		Record: Record{Calls: map[Op]int{}, ShortestReplicas: cluster.MaxBrokers, ShortestISR: cluster.MaxBrokers},
		since:  c.now, unthrottled: partitionSet{}, halfThrottled: partitionSet{},
		retargeted: partitionSet{}, movedLeaderless: partitionSet{}, lost: partitionSet{},
	}
	for _, t := range c.ordered {
		for _, p := range t.partitions {
			c.tally.notePartition(p)
		}
	}
	for _, b := range c.brokers {
		b.bytesIn, b.bytesOut, b.logDirBytes = 0, 0, 0
		for _, d := range b.disks {
			d.start, d.peak = d.used, d.used
		}
	}
}

func recordOf(c *controller) Record {
	t, r := &c.tally, c.tally.Record
	r.Elapsed, r.Calls, r.Copies = c.now.Sub(t.since), maps.Clone(t.Calls), slices.Clip(t.Copies)
	r.Unthrottled, r.HalfThrottled = t.unthrottled.sorted(), t.halfThrottled.sorted()
	r.Retargeted, r.MovedLeaderless, r.Lost = t.retargeted.sorted(), t.movedLeaderless.sorted(), t.lost.sorted()
	for _, b := range c.brokersByID() {
		out := BrokerRecord{b.id, round(b.bytesIn), round(b.bytesOut), round(b.logDirBytes), nil}
		for _, d := range b.disks {
			end := d.used
			for _, deleted := range d.deletions {
				end -= deleted.bytes
			}
			out.Disks = append(out.Disks, DiskRecord{d.path, d.total, round(d.start), round(d.peak), round(end)})
		}
		r.Brokers = append(r.Brokers, out)
	}
	return r
}
