package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/search"
	"github.com/kbal/kbal/pkg/reassignment"
)

// The search runs in up to three stages, each only if a goal calls for it:
// replicas move for the goals that do not care who leads, leaders change for
// those that do, and replicas move again where leader changes were not enough.

// mostLateSearches bounds how often the last stage and the leader flow take turns.
const mostLateSearches = 3

// searchReplicas improves the placement that the flow found.
func (pl *planning) searchReplicas() {
	pl.goals.ceiling = pl.diskCeiling()
	pl.searchReason = "evens out disk usage"
	if slices.ContainsFunc(pl.goals.list, func(g Goal) bool { return !slices.Contains(defaultGoals, g.Name()) }) {
		pl.searchReason = "brings the brokers closer to the goals"
	}
	targets := pl.targets(func(t search.Term) bool { return !t.Ordered() })
	if pl.movesReplicas() || !pl.meets(targets) {
		(&search.Problem{Layout: pl.layout, Targets: targets, Move: true}).Solve()
		pl.returnUnlessPaying(targets)
		for p := range int32(len(pl.layout.Partitions)) {
			pl.layout.Align(p)
		}
	}
}

// searchLeaders improves the leaders that the flow found, and under [Balance] moves replicas if that is not enough.
func (pl *planning) searchLeaders() {
	pl.keepOrder = slices.ContainsFunc(pl.targets(search.Term.Ordered), func(t *search.Target) bool { return search.SeesFollowers(t.Term) })
	pl.changeLeaders()
	if pl.options.Strategy != Balance {
		return
	}
	if !pl.meets(pl.targets(search.Term.Ordered)) {
		pl.searchLate()
	}
	pl.goals.refusal = pl.firstRefusal()
}

// searchLate moves replicas for the goals that no choice of leaders can meet.
func (pl *planning) searchLate() {
	for range mostLateSearches {
		if !pl.moveForLeaders() || pl.leadersAreEvenest() {
			break
		}
		pl.changeLeaders()
	}
	// How even leaders can be depends on the placement, so that does not tell two placements apart.
	if pl.movesReplicas() && pl.returnUnlessPaying(pl.targets(func(t search.Term) bool { return !slices.Contains(pl.goals.evenLeaders, t) })) {
		pl.flowLeaders()
		pl.changeLeaders()
	}
}

// changeLeaders serves the goals by order alone, starting from the leaders that the flow chose.
func (pl *planning) changeLeaders() {
	l := pl.layout
	l.Compact()
	pl.holdLeaders()
	// What is out of reach here may not be once replicas move, so what these copies learn is not kept.
	var targets []*search.Target
	for _, t := range pl.targets(search.Term.Ordered) {
		targets = append(targets, new(*t))
	}
	if len(targets) == len(pl.goals.evenLeaders) || (slices.Equal(l.Slots, l.OriginSlots()) && pl.meets(targets)) {
		return
	}
	problem := &search.Problem{Layout: l, Targets: targets, CanLead: pl.leadTest(), Effort: 0.4}
	if pl.options.Strategy == Balance && !pl.ordersOverCounts() {
		problem.Try()
	} else {
		problem.Solve()
	}
	pl.restoreFollowers()
	if !pl.movesReplicas() && !pl.result.Capped {
		pl.returnUnlessPaying(targets)
	}
}

// ordersOverCounts reports whether a goal that depends on the leaders comes before the goal of even leaders.
func (pl *planning) ordersOverCounts() bool {
	return len(pl.goals.evenLeaders) > 0 && pl.targets(search.Term.Ordered)[0].Term != pl.goals.evenLeaders[0]
}

// leadTest returns canLead with a short cut for the partitions whose replicas are all in sync.
func (pl *planning) leadTest() func(p, b int32) bool {
	l := pl.layout
	lags := make([]bool, len(l.Partitions))
	for p := range int32(len(l.Partitions)) {
		lags[p] = pl.copiesInSync(p) < len(l.Origin(p))
	}
	return func(p, b int32) bool {
		return (!lags[p] && b < l.Candidates && !l.Brokers[b].Demoted) || pl.canLead(p, b)
	}
}

// moveForLeaders serves all goals at once, by moves and by order. It reports whether that paid.
func (pl *planning) moveForLeaders() bool {
	l, targets := pl.layout, pl.targets(everyTerm)
	kept, before := slices.Clone(l.Slots), search.Excesses(l, targets)
	(&search.Problem{Layout: l, Targets: targets, Move: true, CanLead: pl.leadTest(), Effort: 0.5}).Solve()
	if !search.Pays(before, search.Excesses(l, targets)) {
		copy(l.Slots, kept)
		return false
	}
	pl.restoreFollowers()
	return true
}

// leadersAreEvenest runs the leader flow on a placement that has changed. It
// keeps the present leaders if they are as even as the flow's, and reports whether they are.
func (pl *planning) leadersAreEvenest() bool {
	if len(pl.goals.evenLeaders) == 0 {
		return true
	}
	l := pl.layout
	kept := slices.Clone(l.Slots)
	pl.flowLeaders()
	pl.holdLeaders()
	flowed := slices.Clone(l.Slots)
	copy(l.Slots, kept)
	if slices.ContainsFunc(pl.goals.evenLeaders, func(t search.Term) bool { return t.Excess(l) > 0 }) {
		copy(l.Slots, flowed)
		return false
	}
	return true
}

// restoreFollowers puts the followers back in their first order, unless a goal cares about it.
func (pl *planning) restoreFollowers() {
	l := pl.layout
	for p := range int32(len(l.Partitions)) {
		if leader := l.Replicas(p)[0]; !pl.keepOrder && l.Changed(p) {
			l.Align(p)
			l.Lead(p, leader)
		}
	}
}

// targets returns, in order, the targets of the goals whose terms are wanted.
func (pl *planning) targets(wanted func(search.Term) bool) (targets []*search.Target) {
	add := func(terms ...search.Term) {
		for _, term := range terms {
			if pl.goals.targets[term] == nil {
				pl.goals.targets[term] = &search.Target{Term: term}
			}
			if wanted(term) {
				targets = append(targets, pl.goals.targets[term])
			}
		}
	}
	if pl.goals.ceiling != nil {
		add(pl.goals.ceiling)
	}
	for i, g := range pl.goals.list {
		switch own := traitsOf(g); {
		case own.name == goalLeaders:
			add(pl.goals.evenLeaders...)
		case own.afterSearch || !pl.reports(i):
		case pl.pursuit(i).skip == "":
			add(pl.pursuit(i).terms...)
		}
	}
	return targets
}

func (pl *planning) meets(targets []*search.Target) bool {
	return !slices.ContainsFunc(targets, func(t *search.Target) bool { return t.Term.Excess(pl.layout) > 0 })
}

func (pl *planning) movesReplicas() bool {
	for p := range int32(len(pl.layout.Partitions)) {
		if pl.layout.Moves(p) > 0 {
			return true
		}
	}
	return false
}

// returnUnlessPaying puts the cluster back as it was if it may stay so and the
// plan gains too little, which is what makes a second plan empty where a target
// is out of reach. It reports whether it did.
func (pl *planning) returnUnlessPaying(targets []*search.Target) bool {
	l := pl.layout
	after := search.Excesses(l, targets)
	if slices.Max(append(after, 0)) == 0 || !pl.mayStay(slices.ContainsFunc(targets, func(t *search.Target) bool { return t.Term.Ordered() })) {
		return false
	}
	var before []float64
	pl.onOrigin(func() { before = search.Excesses(l, targets) })
	if search.Pays(before, after) {
		return false
	}
	copy(l.Slots, l.OriginSlots())
	return true
}

// mayStay reports whether nothing forces a partition to move, or where order counts, to change its leader.
func (pl *planning) mayStay(ordered bool) bool {
	l := pl.layout
	for p := range int32(len(l.Partitions)) {
		origin := l.Origin(p)
		if l.Partitions[p].Frozen {
			continue
		}
		mustMove := len(origin) != len(l.Replicas(p)) || slices.Contains(l.Holds(p), layout.Lost) || !l.KeepsRackRule(origin)
		if mustMove && pl.options.Strategy == Balance && (l.Moves(p) > 0 || len(origin) != len(l.Replicas(p))) {
			return false
		}
		if ordered && !pl.canLead(p, origin[0]) && l.Replicas(p)[0] != origin[0] {
			return false
		}
	}
	return true
}

// converge adds to a best effort what planning again would find, until that is
// nothing. On a small cluster a second search can be lucky where the first was not.
func (pl *planning) converge() {
	const mostReplicas, mostTurns = 3000, 6
	l, o := pl.layout, &pl.options
	searched := o.Strategy == Balance || o.Strategy == Leaders
	if !searched || len(l.Slots) > mostReplicas || pl.result.Capped || pl.goals.refusal != nil || len(pl.left.unfixed) > 0 {
		return
	}
	if l.Compact(); pl.meets(pl.targets(everyTerm)) {
		return
	}
	for turn := 0; turn < mostTurns && len(pl.partitionsWhere(l.Changed)) > 0; turn++ {
		next := pl.planAgain()
		if next == nil || len(next.partitionsWhere(next.layout.Changed)) == 0 {
			return
		}
		kept := slices.Clone(l.Slots)
		for p := range int32(len(l.Partitions)) {
			copy(l.Replicas(p), next.layout.Replicas(p))
		}
		if !pl.withinLimits() {
			copy(l.Slots, kept)
			return
		}
	}
}

// planAgain arranges the cluster that the layout describes, or returns nil if that is refused.
func (pl *planning) planAgain() *planning {
	var planned reassignment.Plan
	for _, p := range pl.partitionsWhere(pl.layout.Changed) {
		planned.Partitions = append(planned.Partitions, reassignment.Target{PartitionID: pl.source(p).PartitionID, Replicas: pl.ids(pl.layout.Replicas(p))})
	}
	after, err := planned.Apply(pl.snapshot)
	if err != nil {
		return nil
	}
	next, err := newPlanning(after, pl.options)
	if err != nil || next.chooseGoals() != nil {
		return nil
	}
	if next.arrange(); next.goals.refusal != nil {
		return nil
	}
	return next
}

func everyTerm(search.Term) bool { return true }
