package safety

import (
	"time"

	"github.com/kbal/kbal/internal/safety/volume"
	"github.com/kbal/kbal/pkg/cluster"
)

// DeleteDelay is how long a deleted replica keeps its space: Kafka's default log.segment.delete.delay.ms.
const DeleteDelay = time.Minute

// Ledger follows what the disks hold during a run, whose polls read only some of the partitions.
type Ledger struct {
	limits    Limits
	contents  volume.Contents
	deletions []deletion
}

type deletion struct {
	Copy
	due time.Time
}

// NewLedger starts from a snapshot that lists every partition.
func NewLedger(s *cluster.Snapshot, limits Limits) *Ledger {
	return &Ledger{limits: limits, contents: tallyIfSized(s, limits)}
}

// Record counts a move that has ended.
func (l *Ledger) Record(m Move, now time.Time) {
	for _, c := range m.Adds {
		l.contents.Dir(c.Broker, c.Dir).Bytes += c.Bytes
	}
	for _, c := range m.Drops {
		l.deletions = append(l.deletions, deletion{c, now.Add(DeleteDelay)})
	}
}

// Room measures the disks as the brokers now report them. The ledger misses what clients write and
// retention deletes, so it is no evidence on volumes: alike directories count as one until their figures differ.
func (l *Ledger) Room(brokers []cluster.Broker, now time.Time) *Room {
	for ; len(l.deletions) > 0 && !l.deletions[0].due.After(now); l.deletions = l.deletions[1:] {
		l.contents.Dir(l.deletions[0].Broker, l.deletions[0].Dir).Bytes -= l.deletions[0].Bytes
	}
	return newRoom(brokers, l.limits, l.contents, nil)
}
