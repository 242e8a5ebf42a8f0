package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/reassignment"
)

// writePlan lists the partitions whose replicas changed, and adds up the cost.
func (pl *planning) writePlan() {
	l, r := pl.layout, pl.result
	r.Plan = &reassignment.Plan{Intent: reassignment.Intent{ClusterID: pl.snapshot.ClusterID, Removed: pl.options.RemoveBrokers}}
	r.Bytes.Known = l.Sized
	for p := range int32(len(l.Partitions)) {
		replicas, origin := l.Replicas(p), l.Origin(p)
		if slices.Equal(replicas, origin) {
			continue
		}
		source, moves := pl.source(p), l.Moves(p)
		r.Plan.Partitions = append(r.Plan.Partitions, reassignment.Target{
			PartitionID: source.PartitionID,
			Replicas:    pl.ids(replicas),
			From:        pl.ids(origin),
			TopicID:     pl.snapshot.Topics[l.Topics[l.Partitions[p].Topic].Source].ID,
		})
		r.Reasons = append(r.Reasons, "round-robin layout")
		r.Moves += moves
		r.Bytes.Value += int64(moves) * source.SizeBytes.Value
		if replicas[0] != origin[0] {
			r.LeaderChanges++
		}
	}
}
