package planner

import "github.com/kbal/kbal/pkg/cluster"

// Strategy is what a plan sets out to do.
type Strategy string

const (
	// Balance reaches the evenness of a round-robin layout by the fewest moves.
	Balance Strategy = "balance"
	// RoundRobin is the literal round-robin layout, whatever it moves.
	RoundRobin Strategy = "round-robin"
	// Repair moves only what must move.
	Repair Strategy = "repair"
	// Leaders evens out preferred leaders and moves no data.
	Leaders Strategy = "leaders"
)

// The values that a zero in [Options] stands for.
const (
	DefaultTolerance      = 0.05
	DefaultToleranceBytes = 100_000_000
	DefaultMaxDiskUsage   = 0.85
)

// Options says what to plan. The zero value balances the whole cluster.
type Options struct {
	// Strategy is by default Balance, or Repair where ReplicationFactor is set,
	// or else Leaders where DemoteBrokers is the only change asked for.
	Strategy Strategy

	// Brokers are the candidates, if any are named. Those left out count as removed.
	Brokers []int32
	// RemoveBrokers are to end with no replica, and DemoteBrokers with no leadership.
	RemoveBrokers, DemoteBrokers []int32
	// KeepEmpty and KeepDemoted are standing wishes of the same kind. Brokers
	// overrides them, and ids that the cluster lacks are ignored.
	KeepEmpty, KeepDemoted []int32
	// AwaitBrokers are down brokers that may yet return. A repair leaves their
	// replicas in place, except in a partition that it mends for another loss:
	// Kafka finishes no move whose target names a broker that is down.
	AwaitBrokers []int32

	// Topics and ExcludeTopics choose what may move. They are shell globs over
	// the whole name, and each must match a topic.
	Topics, ExcludeTopics []string
	// ManualTopics are globs for topics that never move. They need not match.
	ManualTopics []string
	// Skip lists single partitions that are to stay as they are.
	Skip []cluster.PartitionID

	// ReplicationFactor, if not 0, becomes that of the chosen topics.
	ReplicationFactor int
	// Force allows a ReplicationFactor under a topic's min.insync.replicas.
	Force bool
	// TopicSlack is how far a broker may be from its share of each topic. By
	// default it is 1 for a topic with fewer partitions than candidates, and otherwise 0.
	TopicSlack cluster.Optional[int32]
	// IgnoreRacks plans as if no broker had a rack, and IgnoreSizes by counts alone.
	IgnoreRacks, IgnoreSizes bool

	// Tolerance is how far a broker's bytes or load may be from its fair share, as a fraction.
	Tolerance float64
	// ToleranceBytes is the distance from its share of the bytes that is always even enough.
	ToleranceBytes int64
	// MaxDiskUsage is the fraction of a disk that no plan fills past.
	MaxDiskUsage float64
	// MaxMoves and MaxBytes cap the plan, where they are known.
	MaxMoves, MaxBytes cluster.Optional[int64]
	// KeepLargerThan, if not 0, keeps partitions above this many bytes in place unless they must move.
	KeepLargerThan int64
	// Capacities overrides what the snapshot tells of each broker's capacity.
	Capacities map[int32]Capacity

	GoalOptions
}

// Capacity is what a broker can carry. Zero is unknown.
type Capacity struct {
	DiskBytes int64
	// LogDirBytes is the size of each log directory, by path.
	LogDirBytes           map[string]int64
	NetworkInBytesPerSec  float64
	NetworkOutBytesPerSec float64
	// CPU is the broker's processing power, in any unit that all brokers share.
	CPU float64
}
