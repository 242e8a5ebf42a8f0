package search

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// Costs and penalties are in copies of a partition of mean size.
const (
	// copyCost is what any copy costs on top of its bytes, so that empty partitions do not move without need.
	copyCost = 0.01
	// leaderCost is what a new leader costs in a search that also moves replicas. It is less than any copy.
	leaderCost = 0.004
	// missPenalty is added to any violation, so that removing a tiny one is still worth a step.
	missPenalty = 0.02
)

// tracker holds one target's excess and weight during a run.
type tracker struct {
	target                  *Target
	excess, allowed, weight float64
	// boosted is what the penalty counts on top of the excess: see [boost].
	boosted float64
	// accepted is the excess after the last accepted step, and best is the violation of the best layout.
	accepted, best float64
	// missedRounds counts the rounds in a row that ended with the target missed.
	// stalledRounds counts those since the best violation was stalledAt.
	missedRounds, stalledRounds int
	stalledAt                   float64
}

func (t *tracker) missed() bool { return t.excess > t.allowed+epsilon }

func (t *tracker) violation() float64 {
	if t.missed() {
		return t.excess - t.allowed
	}
	return 0
}

// state is the layout under search and its energy, which is cost plus penalty. Each step updates it incrementally.
type state struct {
	*Problem
	l *layout.Layout

	// penalised has the targets that add to the penalty, in order. hard has the
	// count targets that were met at the start, which no step may break.
	penalised    []*tracker
	loads        []*loadTracker
	counts, hard []*countTracker
	rules        []*ruleTracker
	// followerOrder says that a target depends on the order of followers.
	followerOrder bool

	// partitionOf has each slot's partition, and movable lists the slots of those that are not frozen.
	partitionOf, movable []int32
	// slotsOn has each broker's movable slots: first those of leaders, then those of followers.
	slotsOn [][2]set

	// costs has the cost of each partition's planned list, cost is their sum, and changed holds those above 0.
	costs             []float64
	cost, costPerByte float64
	changed           set
	// penalty is the total penalty after the last accepted step.
	penalty float64

	// imbalances and violators are the brokers and partitions that missed a target at the start of the round.
	imbalances []imbalance
	violators  []int32

	// edits are the proposed step, and edited lists their partitions.
	edits  []edit
	edited []int32

	// best is the slots of the best layout, from which only the partitions in sinceBest differ.
	best      []int32
	bestCost  float64
	sinceBest set
}

func newState(pr *Problem, targets []*Target) state {
	l := pr.Layout
	s := state{
		Problem: pr, l: l, best: slices.Clone(l.Slots), costs: make([]float64, len(l.Partitions)),
		changed: newSet(len(l.Partitions)), sinceBest: newSet(len(l.Partitions)),
		followerOrder: slices.ContainsFunc(targets, func(t *Target) bool { return DependsOnFollowerOrder(t.Term) }),
	}
	s.indexSlots()
	for p := range int32(len(l.Partitions)) {
		s.updateCost(p)
	}
	for _, t := range targets {
		if (pr.Move || t.Term.Ordered()) && !pr.stopped() {
			s.track(t)
		}
	}
	s.refresh()
	s.saveBest()
	return s
}

func (s *state) indexSlots() {
	s.partitionOf, s.movable = make([]int32, len(s.l.Slots)), make([]int32, 0, len(s.l.Slots))
	// A slot is in one of these sets at a time, so they can all share one index.
	empty := newSet(len(s.l.Slots))
	s.slotsOn = slices.Repeat([][2]set{{empty, empty}}, len(s.l.Brokers))
	var bytes float64
	for p, part := range s.l.Partitions {
		bytes += float64(part.Size) * float64(part.RF)
		for slot := part.Slot; slot < part.Slot+part.RF; slot++ {
			s.partitionOf[slot] = int32(p)
			if !part.Frozen {
				s.movable = append(s.movable, slot)
				s.slotsOn[s.l.Slots[slot]][min(slot-part.Slot, 1)].add(slot)
			}
		}
	}
	if s.l.Sized && bytes > 0 {
		s.costPerByte = float64(len(s.l.Slots)) / bytes
	}
}

func (s *state) partitionAt(slot int32) *layout.Partition {
	return &s.l.Partitions[s.partitionOf[slot]]
}

func (s *state) track(target *Target) {
	var t *tracker
	switch term := target.Term.(type) {
	case *LoadTerm:
		load := term.track(s.l, target.bands(term))
		s.loads, t = append(s.loads, load), &load.tracker
	case *RuleTerm:
		rule := term.track(s.l)
		s.rules, t = append(s.rules, rule), &rule.tracker
	case *CountTerm:
		count := term.track(s.l)
		count.allowed = target.allowed
		s.counts, t = append(s.counts, count), &count.tracker
		if !count.missed() {
			s.hard = append(s.hard, count)
			return
		}
	}
	t.target, t.allowed, t.weight = target, target.allowed, firstWeight
	s.penalised = append(s.penalised, t)
}

// refresh recomputes the penalty, and the lists of imbalances and violators that steer the proposals.
func (s *state) refresh() {
	s.imbalances, s.violators = s.imbalances[:0], s.violators[:0]
	for _, t := range s.loads {
		t.recompute()
		s.imbalances = t.appendImbalances(s.imbalances)
	}
	for _, t := range s.counts {
		s.imbalances = t.appendImbalances(s.imbalances)
	}
	for _, t := range s.rules {
		s.violators = t.appendViolators(s.violators)
	}
	s.penalty = s.totalPenalty()
	for _, t := range s.penalised {
		t.accepted = t.excess
	}
}

func (s *state) totalPenalty() (sum float64) {
	for _, t := range s.penalised {
		if t.missed() {
			// The conversion forbids a fused multiply-add, which would round differently.
			sum += float64(t.weight * (t.excess - t.allowed + t.boosted + missPenalty))
		}
	}
	return sum
}

// costOf returns what it costs to take a partition from its origin to its planned list.
// In a search that only reorders, the unit is one change of leader.
func (s *state) costOf(p int32) (cost float64) {
	replicas, origin := s.l.Replicas(p), s.l.Origin(p)
	var reorder float64
	if s.followerOrder && !slices.Equal(replicas, origin) {
		reorder = 0.5
	}
	if !s.Move {
		if replicas[0] != origin[0] {
			return 1
		}
		return reorder
	}
	perCopy := 1.0
	if s.costPerByte > 0 {
		perCopy = float64(s.l.Partitions[p].Size)*s.costPerByte + copyCost
	}
	for _, b := range replicas {
		if !slices.Contains(origin, b) {
			cost += perCopy
		}
	}
	if replicas[0] != origin[0] && (s.CanLead != nil || !slices.Contains(replicas, origin[0])) {
		cost += leaderCost
	}
	return cost + leaderCost*reorder
}

func (s *state) updateCost(p int32) {
	cost := s.costOf(p)
	s.cost += cost - s.costs[p]
	s.costs[p] = cost
	if cost > 0 {
		s.changed.add(p)
	} else {
		s.changed.remove(p)
	}
}
