package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// repair replaces the replicas that cannot stay, and adds or drops those that a new replication factor calls for.
func (pl *planning) repair() {
	posed := pl.pose(pl.replicaChoice, pl.replicaRows(func(int32) int32 { return 0 }))
	pl.adoptReplicas(posed, posed.Spread())
}

// holdForRepair pins all that can stay. Where some must go, those that are left free are equally good.
func (pl *planning) holdForRepair(p int32) {
	l := pl.layout
	pl.dropLagging(p)
	rf, survivors := int(l.Partitions[p].RF), pl.survivors(p)
	if len(survivors) <= rf {
		pl.pinAll(p)
		return
	}
	var pinned []int32
	pin := func(b int32) {
		if len(pinned) < rf && slices.Contains(survivors, b) && !slices.Contains(pinned, b) {
			pinned = append(pinned, b)
			l.Holds(p)[slices.Index(l.Origin(p), b)] = layout.Pinned
		}
	}
	// Where a lagging replica is left, there are too few in sync to spare one.
	if slices.ContainsFunc(survivors, func(b int32) bool { return !pl.inSync(p, b) }) {
		for _, b := range survivors {
			if pl.inSync(p, b) {
				pin(b)
			}
		}
	}
	pin(l.Origin(p)[0])
	if leader := pl.source(p).Leader; leader.Known {
		if b, ok := pl.index[leader.Value]; ok && pl.bestSpreadAdmits(b, pinned, survivors, rf) {
			pin(b)
		}
	}
}

// survivors returns the original replicas that may stay.
func (pl *planning) survivors(p int32) []int32 {
	l := pl.layout
	return slices.DeleteFunc(slices.Clone(l.Origin(p)), func(b int32) bool { return b >= l.Candidates || l.HoldOn(p, b) == layout.Lost })
}

// dropLagging gives up the replicas that are out of sync, if a lower replication factor can do without them all.
func (pl *planning) dropLagging(p int32) {
	l := pl.layout
	if int(l.Partitions[p].RF) >= len(l.Origin(p)) {
		return
	}
	survivors := pl.survivors(p)
	lagging := slices.DeleteFunc(slices.Clone(survivors), func(b int32) bool { return pl.inSync(p, b) })
	if len(survivors)-len(lagging) >= int(l.Partitions[p].RF) {
		for _, b := range lagging {
			l.Holds(p)[slices.Index(l.Origin(p), b)] = layout.Lost
		}
	}
}

// bestSpreadAdmits reports whether some best way to extend the kept brokers to rf of the survivors includes b.
func (pl *planning) bestSpreadAdmits(b int32, kept, survivors []int32, rf int) bool {
	kept = slices.Clone(kept)
	for len(kept) < rf {
		next := pl.leastCrowded(kept, without(survivors, kept))
		if pl.crowd(kept, b) == pl.crowd(kept, next) {
			return true
		}
		kept = append(kept, next)
	}
	return false
}

// crowd returns how many of the replicas are in b's rack.
func (pl *planning) crowd(replicas []int32, b int32) int32 {
	return pl.layout.InRack(replicas, pl.layout.Brokers[b].Rack)
}

// leastCrowded returns the first of the brokers whose rack holds the fewest of the replicas.
func (pl *planning) leastCrowded(replicas, brokers []int32) int32 {
	return slices.MinFunc(brokers, func(a, b int32) int { return int(pl.crowd(replicas, a) - pl.crowd(replicas, b)) })
}

func without(brokers, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(brokers), func(b int32) bool { return slices.Contains(others, b) })
}
