package queue

import (
	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/text/units"
)

// Direction tells a broker's three replication quotas apart.
type Direction int

// The directions of a copy, as the broker sees it.
const (
	Out Direction = iota
	In
	BetweenDirs
)

func (d Direction) String() string { return [...]string{"out", "in", "between its disks"}[d] }

// Lane is one quota of one broker.
type Lane struct {
	Broker    int32
	Direction Direction
}

// Rate returns the broker setting that throttles the lane.
func (l Lane) Rate() journal.RateID {
	keys := [...]string{Out: admin.LeaderRate, In: admin.FollowerRate, BetweenDirs: admin.LogDirRate}
	return journal.RateID{Broker: l.Broker, Key: keys[l.Direction]}
}

// lanesOf returns the lanes that a copy from source passes through.
func lanesOf(source int32, c journal.Copy) []Lane {
	if c.Local {
		return []Lane{{c.Broker, BetweenDirs}}
	}
	return []Lane{{c.Broker, In}, {source, Out}}
}

// laneLoad is the work that is waiting for a lane or passing through it.
type laneLoad struct {
	Lane
	rate, ceiling units.Rate
	routes        [classes][]*route
	// queued is the work of the entries that run side by side, and alone the bytes of the others.
	queued work
	alone  int64
	// cost is the bytes of all entries, with each copy counted as at least minCost.
	cost int64
	// active is the work that the active moves have left, and used is what they hold of the slots.
	active work
	used   int64
	// newLogs counts the entries that give the lane's broker a new replica.
	newLogs int64
}

// work is bytes to copy, and the weight of the moves that copy them.
type work struct{ bytes, weight int64 }

func (l *laneLoad) bytesLeft() int64 { return l.queued.bytes + l.alone + l.active.bytes }

// seconds returns how long the lane takes for some bytes. Without a throttle it counts as a ten-gigabit link.
func (l *laneLoad) seconds(bytes int64) float64 { return secondsAt(l.rate, bytes) }

func secondsAt(rate units.Rate, bytes int64) float64 {
	if rate == units.NoLimit {
		return float64(bytes) / 1.25e9
	}
	return float64(bytes) / float64(rate)
}

// priority is the time that the lane still needs. It is divided by the slots in use, so that lanes get slots in
// proportion to their work.
func (l *laneLoad) priority() float64 {
	return secondsAt(l.ceiling, l.cost+l.active.bytes) / (float64(l.used)/wholeSlot + 1)
}
