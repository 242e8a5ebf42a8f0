// Package poll holds one reading of the cluster, what it shows of a move, and the delays after which it is trusted.
package poll

import (
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

const (
	// SettleTime is how long a write may take to show in the answers of every broker.
	SettleTime = time.Second
	// MinGap is the least time between two observations that count as separate polls.
	MinGap = 900 * time.Millisecond
	// NewTopicDelay is how long a topic must be missing to count as deleted. A broker may not know a new topic yet.
	NewTopicDelay = 2 * SettleTime
)

// Observation is a snapshot with the time at which it was read and the topics that it covers.
type Observation struct {
	*cluster.Snapshot
	At time.Time
	// Extra marks an observation between two regular polls.
	Extra bool

	topics   map[string]bool
	dirMoves map[admin.Replica]cluster.DirMove
}

// Observe wraps a snapshot that was read for some topics, or for all if topics is nil.
func Observe(s *cluster.Snapshot, topics []string) *Observation {
	o := &Observation{Snapshot: s, dirMoves: map[admin.Replica]cluster.DirMove{}}
	if topics != nil {
		o.topics = lists.Set(topics)
	}
	for _, d := range s.DirMoves {
		o.dirMoves[admin.Replica{PartitionID: d.PartitionID, Broker: d.Broker}] = d
	}
	return o
}

// AllTopics reports whether the observation covers every topic.
func (o *Observation) AllTopics() bool { return o.topics == nil }

// Covers reports whether the topic was read, so that its absence means that it does not exist.
func (o *Observation) Covers(topic string) bool { return o.AllTopics() || o.topics[topic] }

// DirMove returns the copy of a replica that is under way between two log directories of its broker.
func (o *Observation) DirMove(id cluster.PartitionID, broker int32) (cluster.DirMove, bool) {
	d, ok := o.dirMoves[admin.Replica{PartitionID: id, Broker: broker}]
	return d, ok
}

// CopyingBetweenDirs reports whether a replica is being copied to the log directory that the target names.
func (o *Observation) CopyingBetweenDirs(t *reassignment.Target) bool {
	return slices.ContainsFunc(t.Replicas, func(broker int32) bool {
		d, ok := o.DirMove(t.PartitionID, broker)
		return ok && d.LogDir == t.LogDirOn(broker)
	})
}

// Find returns the target's partition, or nil if its topic is gone or has been created again.
func Find(s *cluster.Snapshot, t *reassignment.Target) *cluster.Partition {
	if topic := s.Topic(t.Topic); topic == nil || topic.Deleting || Recreated(topic, t.TopicID) {
		return nil
	}
	return s.Partition(t.PartitionID)
}

// Recreated reports whether the topic is known to have another id than this one.
func Recreated(topic *cluster.Topic, id string) bool {
	return topic != nil && id != "" && topic.ID != "" && topic.ID != id
}

// MovingTo reports whether a reassignment to target is under way.
func MovingTo(p *cluster.Partition, target []int32) bool {
	return p.Moving() && slices.Equal(p.Target(), target)
}

// LedBy returns the replicas with one of them moved to the front.
func LedBy(replicas []int32, first int32) []int32 {
	return append([]int32{first}, lists.Without(replicas, []int32{first})...)
}

// IsInterim reports whether a list is the one that a move is given for a hand-over: its target, with a replica that
// stays moved to the front. That follows from the plan alone, so a run can tell without its journal.
func IsInterim(t *reassignment.Target, list []int32) bool {
	if len(list) != len(t.Replicas) || list[0] == t.Replicas[0] || !slices.Equal(list, LedBy(t.Replicas, list[0])) {
		return false
	}
	return t.From == nil || (slices.Contains(t.From, list[0]) && lists.Without(t.Replicas, t.From) != nil)
}

// OnItsWay reports whether a reassignment to the target, or to an interim list, is under way.
func OnItsWay(t *reassignment.Target, p *cluster.Partition) bool {
	return MovingTo(p, t.Replicas) || (p.Moving() && IsInterim(t, p.Target()) && !slices.Contains(p.Adding, p.Replicas[0]))
}

// AwaitsOrder reports whether the copies of a move have arrived under an interim list, which is still to be reordered.
func AwaitsOrder(t *reassignment.Target, p *cluster.Partition) bool {
	return t.From != nil && !p.Moving() && IsInterim(t, p.Replicas)
}

// RestsAt reports whether the partition has these replicas and is not moving.
func RestsAt(p *cluster.Partition, replicas []int32) bool {
	return !p.Moving() && slices.Equal(p.Replicas, replicas)
}

// Arrived reports whether the partition rests at its target, with no replica known to be in the wrong log directory.
func Arrived(t *reassignment.Target, p *cluster.Partition) bool {
	return RestsAt(p, t.Replicas) && !slices.ContainsFunc(t.Replicas, func(broker int32) bool {
		want, have := t.LogDirOn(broker), p.LogDirOn(broker)
		return want != "" && have != "" && want != have
	})
}

// Timer measures how long a condition has held. The zero value is stopped.
type Timer struct{ Since time.Time }

// Exceeds starts the timer if it is stopped, and reports whether it has run for at least d.
func (t *Timer) Exceeds(d time.Duration, now time.Time) bool {
	if t.Since.IsZero() {
		t.Since = now
	}
	return now.Sub(t.Since) >= d
}

// Reset stops the timer.
func (t *Timer) Reset() { t.Since = time.Time{} }
