package executor

import (
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Origin says who started a change.
type Origin string

// The origins of a change.
const (
	Person Origin = "person"
	Auto   Origin = "auto"
	// Other marks moves that kbal only cancelled.
	Other Origin = "other"
)

// Purpose says why auto began a change. A person's change has none.
type Purpose string

// The purposes of a change.
const (
	Repair    Purpose = "repair"
	ChangeRF  Purpose = "change"
	Rebalance Purpose = "rebalance"
)

// State says how far a change has come.
type State string

// The first three states are those of the pending change, and the rest those of the history.
const (
	Pending State = "pending"
	// Held follows Ctrl-C: only a person carries the change on.
	Held       State = "held"
	Cancelling State = "cancelling"
	Done       State = "done"
	Cancelled  State = "cancelled"
	// Replaced means that the queued moves made way for another change.
	Replaced State = "replaced"
	// Failed means that Kafka refused moves, or that someone else changed their partitions.
	Failed State = "failed"
)

// Change is one run of a plan, over however many processes it takes.
type Change struct {
	// ID counts from 1. It is 0 where a plan had nothing to move, and nothing was recorded.
	ID      int     `json:"id"`
	State   State   `json:"state"`
	Origin  Origin  `json:"origin"`
	Purpose Purpose `json:"purpose,omitzero"`
	Reason  string  `json:"reason,omitzero"`
	// Lost are the brokers that the change repairs.
	Lost        []int32    `json:"lost,omitempty"`
	Fingerprint string     `json:"fingerprint"`
	Started     time.Time  `json:"started"`
	Ended       time.Time  `json:"ended,omitzero"`
	Rate        units.Rate `json:"-"`
	// RateBytes is Rate as it is stored and served. 0 is no limit.
	RateBytes int64    `json:"throttle_bytes_per_sec"`
	Progress  Progress `json:"progress"`
	// Stalls holds the first few of the moves that gain nothing, as of the last run.
	Stalls []Stall `json:"stalls,omitempty"`
}

func (c *Change) setRate(rate units.Rate) { c.Rate, c.RateBytes = rate, int64(rate) }

// complete derives the fields that a stored change may lack. A record without a purpose opens its reason with it.
func (c *Change) complete() {
	c.Rate = units.Rate(c.RateBytes)
	for _, purpose := range []Purpose{Repair, ChangeRF, Rebalance} {
		if c.Origin == Auto && c.Purpose == "" && strings.HasPrefix(c.Reason, string(purpose)) {
			c.Purpose = purpose
		}
	}
}

// Progress counts the partitions that a change moves, and the bytes that it copies.
type Progress struct {
	Partitions int `json:"partitions"`
	Done       int `json:"done"`
	Running    int `json:"running"`
	Queued     int `json:"queued"`
	// Dropped moves were cancelled or given up.
	Dropped     int     `json:"dropped"`
	Stalled     int     `json:"stalled"`
	Bytes       int64   `json:"bytes"`
	BytesCopied int64   `json:"bytes_copied"`
	BytesLeft   int64   `json:"bytes_left"`
	BytesPerSec float64 `json:"bytes_per_sec"`
	// SecondsLeft is 0 where it is unknown.
	SecondsLeft float64 `json:"seconds_left"`
}

// Stall is a move that gains nothing.
type Stall struct {
	cluster.PartitionID
	Since time.Time `json:"since"`
	Cause string    `json:"cause"`
}

// move is a plan's entry with what the cluster showed when the change began.
// From is always set: it is the way back, in the order that Kafka forgets.
type move struct {
	reassignment.Target
	// FromDirs follows the order of From. It is there only if the entry names a log directory.
	FromDirs []string `json:"from_dirs,omitempty"`
	// Bytes is the size of one copy.
	Bytes int64 `json:"bytes,omitzero"`
	// Supersedes is the target of a replaced change's move, which is cancelled before this one starts.
	Supersedes []int32 `json:"supersedes,omitempty"`
	// Inherited marks a replaced change's move that is only seen to its end.
	Inherited bool `json:"inherited,omitzero"`
}

// copying is one copy that a move makes.
type copying struct {
	broker int32
	// dir is where the copy goes, or "" for the broker's choice.
	dir string
	// local marks a copy between two directories of the broker.
	local bool
	// got is how many bytes have arrived.
	got int64
}

func (m *move) copies() []copying {
	var copies []copying
	for _, broker := range m.Replicas {
		dir, kept := m.LogDirOn(broker), slices.Contains(m.From, broker)
		if !kept || (dir != "" && dir != m.fromDirOn(broker)) {
			copies = append(copies, copying{broker: broker, dir: dir, local: kept})
		}
	}
	return copies
}

func (m *move) fromDirOn(broker int32) string {
	if i := slices.Index(m.From, broker); i >= 0 && i < len(m.FromDirs) {
		return m.FromDirs[i]
	}
	return ""
}

// unchanged reports whether the entry asks for what was there already, as Kafka's own plans do.
func (m *move) unchanged() bool {
	return slices.Equal(m.From, m.Replicas) && m.Supersedes == nil && len(m.copies()) == 0
}

// movingTo reports whether a reassignment to target is under way.
func movingTo(p *cluster.Partition, target []int32) bool {
	return p.Moving() && slices.Equal(p.Target(), target)
}

// restsAt reports whether the partition has these replicas and is not moving.
func restsAt(p *cluster.Partition, replicas []int32) bool {
	return !p.Moving() && slices.Equal(p.Replicas, replicas)
}

// misplaced returns the brokers whose replica is known to be in another log directory than the target's.
func misplaced(t *reassignment.Target, p *cluster.Partition) []int32 {
	var brokers []int32
	for _, broker := range t.Replicas {
		if want, have := t.LogDirOn(broker), p.LogDirOn(broker); want != "" && have != "" && want != have {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

func arrived(t *reassignment.Target, p *cluster.Partition) bool {
	return restsAt(p, t.Replicas) && misplaced(t, p) == nil
}

// find returns the target's partition, or nil if its topic is gone or is a later one of the same name.
func find(s *cluster.Snapshot, t *reassignment.Target) *cluster.Partition {
	if topic := s.Topic(t.Topic); topic == nil || topic.Deleting || recreated(topic, t.TopicID) {
		return nil
	}
	return s.Partition(t.PartitionID)
}

func recreated(topic *cluster.Topic, id string) bool {
	return topic != nil && id != "" && topic.ID != "" && topic.ID != id
}

// minus returns the brokers of list that other lacks.
func minus(list, other []int32) []int32 {
	return filter(list, func(id int32) bool { return !slices.Contains(other, id) })
}

func sameBrokers(a, b []int32) bool { return len(a) == len(b) && minus(a, b) == nil }

// filter returns the items to keep, or nil.
func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func downAmong(s *cluster.Snapshot, brokers []int32) []int32 {
	return filter(brokers, func(id int32) bool { return !s.Alive(id) })
}
