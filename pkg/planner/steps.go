package planner

import (
	"slices"
)

// urgency ranks the steps of a plan that cannot be had whole, the most urgent first.
type urgency uint8

const (
	// restoring replaces lost replicas or changes the replication factor.
	restoring urgency = iota
	// draining takes a replica off a broker that is to be empty.
	draining
	// spreading takes a replica to a better rack.
	spreading
	// evening only improves the balance.
	evening
	finished
)

// route is one partition's way from its original replicas to its planned ones, in steps
// that each leave a list which Kafka takes and which is spread no worse than the last.
type route struct {
	partition    int32
	now, planned []int32
	// The next step drops and adds these brokers.
	drop, add []int32
	urgency   urgency
}

func (pl *planning) newRoute(p int32) *route {
	r := &route{partition: p, now: slices.Clone(pl.layout.Origin(p)), planned: slices.Clone(pl.layout.Replicas(p))}
	pl.findStep(r)
	return r
}

// advance takes the route's next step.
func (pl *planning) advance(r *route) {
	r.now = append(without(r.now, r.drop), r.add...)
	pl.findStep(r)
}

func (pl *planning) findStep(r *route) {
	going, coming := without(r.now, r.planned), without(r.planned, r.now)
	r.drop, r.add = nil, nil
	// Kafka must lose every unusable replica in one move, and the surplus goes for free.
	for _, b := range going {
		if pl.unusable(r.partition, b) {
			r.drop = append(r.drop, b)
		}
	}
	for len(r.now)-len(r.drop) > len(r.planned) {
		r.drop = append(r.drop, pl.mostDispensable(without(r.now, r.drop), without(going, r.drop)))
	}
	size := min(len(r.now), len(r.planned))
	switch {
	case len(r.drop) > 0:
		r.urgency = restoring
	case len(r.now) < len(r.planned):
		r.urgency, size = restoring, size+1
	case len(going) == 0:
		r.urgency = finished
	case slices.Max(going) >= pl.layout.Candidates:
		r.urgency, r.drop = draining, []int32{slices.Max(going)}
	default:
		pl.findSwap(r, going, coming)
		return
	}
	for kept := without(r.now, r.drop); len(kept) < size; {
		b := pl.leastCrowded(kept, without(coming, r.add))
		kept, r.add = append(kept, b), append(r.add, b)
	}
}

// mostDispensable returns the broker that is to be emptied, or else the one in the most crowded rack.
func (pl *planning) mostDispensable(replicas, brokers []int32) int32 {
	if last := slices.Max(brokers); last >= pl.layout.Candidates {
		return last
	}
	return slices.MaxFunc(brokers, func(a, b int32) int { return int(pl.crowd(replicas, a) - pl.crowd(replicas, b)) })
}

// findSwap picks the one move that does most for the rack spread.
func (pl *planning) findSwap(r *route, going, coming []int32) {
	var best int32
	for _, from := range going {
		rest := without(r.now, []int32{from})
		to := pl.leastCrowded(rest, coming)
		if gain := pl.crowd(rest, from) - pl.crowd(rest, to); r.drop == nil || gain > best {
			r.drop, r.add, best = []int32{from}, []int32{to}, gain
		}
	}
	if r.urgency = evening; best > 0 {
		r.urgency = spreading
	}
}
