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

// LanesOf returns the lanes that a copy passes through. Source is the partition's leader, from which Kafka copies.
func LanesOf(source int32, c journal.Copy) []Lane {
	if c.Local {
		return []Lane{{c.Broker, BetweenDirs}}
	}
	return []Lane{{c.Broker, In}, {source, Out}}
}

// Bottleneck estimates how long copies take. Lanes work in parallel, so the estimate is the time of the slowest.
type Bottleneck struct {
	Lane
	Bytes   int64
	Seconds float64
}

// Include makes a lane the bottleneck if its bytes take longer at its rate than those of the present one.
func (b *Bottleneck) Include(lane Lane, bytes int64, rate units.Rate) {
	if seconds := float64(bytes) / speed(rate); seconds > b.Seconds {
		*b = Bottleneck{lane, bytes, seconds}
	}
}

// speed returns bytes per second. A lane without a throttle counts as a ten-gigabit link.
func speed(rate units.Rate) float64 {
	if rate == units.NoLimit {
		return 1.25e9
	}
	return float64(rate)
}
