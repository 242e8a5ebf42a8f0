package admin

import "github.com/kbal/kbal/pkg/cluster"

// Offsets is the span of a partition's log on its leader's disk. What has moved to tiered storage lies before Start.
type Offsets struct {
	Start, End int64
}

// Commits holds the offsets that each consumer group has committed, by the group's name.
type Commits map[string]map[cluster.PartitionID]int64
