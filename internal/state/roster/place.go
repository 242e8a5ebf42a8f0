package roster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Place is what a drain empties: a broker, or one of its log directories.
type Place struct {
	Broker int32  `json:"broker"`
	LogDir string `json:"log_dir,omitzero"`
}

func (p Place) String() string {
	if p.LogDir == "" {
		return fmt.Sprintf("broker %d", p.Broker)
	}
	return fmt.Sprintf("%s on broker %d", p.LogDir, p.Broker)
}

// Compare orders places by broker, then by directory.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Broker, other.Broker), cmp.Compare(p.LogDir, other.LogDir))
}

// Holds reports whether the partition has a replica in the place.
func (p Place) Holds(partition *cluster.Partition) bool {
	return slices.Contains(partition.Replicas, p.Broker) && (p.LogDir == "" || partition.LogDirOn(p.Broker) == p.LogDir)
}

// Remnant is what a place still holds.
type Remnant struct {
	Place
	Partitions []cluster.PartitionID `json:"partitions"`
}

// Remnant returns what a snapshot shows in the place.
func (p Place) Remnant(s *cluster.Snapshot) Remnant {
	left := Remnant{Place: p}
	for i := range s.Partitions {
		if p.Holds(&s.Partitions[i]) {
			left.Partitions = append(left.Partitions, s.Partitions[i].PartitionID)
		}
	}
	return left
}

// String returns `broker 4 still holds 2 replicas of topic "a"`.
func (r Remnant) String() string {
	topics := slices.Compact(lists.Map(r.Partitions, func(id cluster.PartitionID) string { return id.Topic }))
	return fmt.Sprintf("%s still holds %s of %s", r.Place, words.Count(len(r.Partitions), "replica"), words.Topics(topics))
}
