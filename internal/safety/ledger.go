package safety

import (
	"cmp"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/safety/volume"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// DeleteDelay is how long a deleted replica keeps its space: Kafka's default log.segment.delete.delay.ms.
const DeleteDelay = time.Minute

// Ledger follows the disks while a plan runs, and says which of its moves may start.
// A run's polls read only some partitions, so the ledger keeps its own account of what the disks hold.
type Ledger struct {
	limits    Limits
	contents  volume.Contents
	deletions []deletion
	moves     map[cluster.PartitionID]Move
	// placed holds each move's new copies, in the directories that they were last given.
	placed       map[cluster.PartitionID][]Copy
	reservations reservations
	// room is the disks as of the last Observe, with the space that has been set aside since.
	room *Room
}

type deletion struct {
	Copy
	due time.Time
}

// NewLedger takes a snapshot of all partitions, the plan's unfinished targets, and their turns in its [Schedule].
func NewLedger(s *cluster.Snapshot, limits Limits, targets []reassignment.Target, turns Turns) *Ledger {
	l := &Ledger{limits: limits, contents: tallyIfSized(s, limits)}
	l.moves, l.placed = map[cluster.PartitionID]Move{}, map[cluster.PartitionID][]Copy{}
	for i := range targets {
		if p := s.Partition(targets[i].PartitionID); p != nil {
			m := MoveOf(p, &targets[i])
			l.moves[p.PartitionID], l.placed[p.PartitionID] = m, m.Adds
		}
	}
	if len(turns) > 0 {
		l.reservations = reserve(s, limits, targets, turns)
	}
	return l
}

// Observe measures the disks as the brokers now report them. The ledger misses what clients write and retention
// deletes, so it cannot tell volumes apart: directories that report the same figures count as one until they differ.
func (l *Ledger) Observe(brokers []cluster.Broker, now time.Time) {
	for ; len(l.deletions) > 0 && !l.deletions[0].due.After(now); l.deletions = l.deletions[1:] {
		l.contents.Dir(l.deletions[0].Broker, l.deletions[0].Dir).Bytes -= l.deletions[0].Bytes
	}
	l.room = newRoom(brokers, l.limits, l.contents, nil)
}

// Copying sets aside the space that a copy under way still needs. size is the partition's, as last seen.
func (l *Ledger) Copying(id cluster.PartitionID, broker int32, size, copied int64) {
	for _, c := range l.placed[id] {
		if c.Broker == broker {
			l.room.take([]Copy{{broker, c.Dir, max(c.Bytes, size), copied}})
		}
	}
}

// Admit sets aside the space for a move, and returns its copies with their directories. If the move has to wait, it
// returns the disk that is full, or whose room is kept for an earlier move. size stands in for an unknown one.
func (l *Ledger) Admit(id cluster.PartitionID, size int64) (copies []Copy, full *Disk) {
	copies = l.room.place(l.moves[id].Adds)
	for i := range copies {
		copies[i].Bytes = cmp.Or(copies[i].Bytes, size)
	}
	if full = l.room.overfilled(copies); full == nil {
		full = l.reservations.blocking(id)
	}
	if full == nil {
		l.room.take(copies)
		l.reservations.start(id)
		l.placed[id] = copies
	}
	return copies, full
}

// End records that a move has arrived, or has been given up.
func (l *Ledger) End(id cluster.PartitionID, arrived bool, now time.Time) {
	if arrived {
		for _, c := range l.placed[id] {
			l.contents.Dir(c.Broker, c.Dir).Bytes += c.Bytes
		}
		for _, c := range l.moves[id].Drops {
			l.deletions = append(l.deletions, deletion{c, now.Add(DeleteDelay)})
		}
	}
	l.reservations.forget(id)
}

// Contested reports whether moves take turns for the broker's room, in an order that still holds.
func (l *Ledger) Contested(broker int32) bool { return l.reservations.short[broker] }

// MakesRoom reports whether the move frees space on a contested broker.
func (l *Ledger) MakesRoom(id cluster.PartitionID) bool {
	return slices.ContainsFunc(l.moves[id].Drops, func(c Copy) bool { return l.Contested(c.Broker) })
}

// DropOrder lets every move start as soon as it fits. It is for a run whose order has come to a halt.
func (l *Ledger) DropOrder() { l.reservations = reservations{} }
