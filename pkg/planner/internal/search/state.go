package search

import (
	"math/rand/v2"
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// meter is one target's standing during a search.
type meter struct {
	excess, allowed float64
	// stressed is what the penalty counts on top of the excess.
	stressed float64
	// settled is the excess as of the last step taken, and best that of the best layout.
	settled, best float64
	weight        float64
	target        *Target
	// missedRounds counts the rounds in a row that ended with the target missed,
	// and stuckRounds those since the best shortfall was stuckAt.
	missedRounds, stuckRounds int
	stuckAt                   float64
}

func (m *meter) missed() bool { return m.excess > m.allowed+epsilon }

func (m *meter) shortfall() float64 {
	if m.missed() {
		return m.excess - m.allowed
	}
	return 0
}

func (m *meter) penalty() float64 {
	if m.missed() {
		return m.weight * (m.excess - m.allowed + m.stressed + missFee)
	}
	return 0
}

// edit puts another broker at one position of a partition's list.
type edit struct{ p, position, from, to int32 }

// state is one run of the search.
type state struct {
	*Problem
	schedule
	l           *layout.Layout
	random      *rand.PCG
	exponential *rand.Rand

	// meters has the targets that are penalised, in order. The tallies in held
	// were met at the start, and no step may break them.
	meters  []*meter
	gauges  []*gaugeMeter
	tallies []*tallyMeter
	held    []*tallyMeter
	fits    []*fitMeter

	// owner has each slot's partition, and movable the slots of those that are not frozen.
	owner, movable []int32
	// on has the movable slots of each broker, and at each slot's place there.
	on []holdings
	at []int32
	// shared finds the partitions that two brokers have in common. It is nil until needed.
	shared *pairIndex

	// prices has what each partition's planned list costs, cost their sum, and changed those that cost anything.
	prices        []float64
	cost, perByte float64
	changed       set
	// penalty is that of all meters after the last step taken.
	penalty float64
	// pressure is the common weight of a descent, and shortfall its total excess after the last round.
	pressure, shortfall float64

	// faults and misfits are what was amiss at the start of the round.
	faults  []fault
	misfits []int32
	// anyPositions says that a target looks at the order of followers.
	anyPositions bool

	// edits are the step under way, and edited their partitions.
	edits  []edit
	edited []int32

	// best is the slots of the best layout, from which only the partitions in changedOfLate differ.
	best          []int32
	bestCost      float64
	changedOfLate set
	returning     bool
}

func (pr *Problem) start(targets []*Target) *state {
	l := pr.Layout
	s := &state{
		Problem: pr, l: l, random: rand.NewPCG(pr.runs, 1),
		owner: make([]int32, len(l.Slots)), at: make([]int32, len(l.Slots)), on: make([]holdings, len(l.Brokers)),
		prices: make([]float64, len(l.Partitions)), changed: newSet(len(l.Partitions)), changedOfLate: newSet(len(l.Partitions)),
		movable: make([]int32, 0, len(l.Slots)), best: slices.Clone(l.Slots),
	}
	s.exponential = rand.New(s.random)
	s.anyPositions = slices.ContainsFunc(targets, func(t *Target) bool { return SeesFollowers(t.Term) })
	s.indexSlots()
	for p := range int32(len(l.Partitions)) {
		s.reprice(p)
	}
	for _, t := range targets {
		if (pr.Move || t.Term.Ordered()) && !pr.stopped() {
			s.follow(t)
		}
	}
	s.review()
	s.keepAsBest()
	// Gauges that rise and fall together add up their weights.
	missed := slices.DeleteFunc(slices.Clone(s.gauges), func(m *gaugeMeter) bool { return !m.missed() })
	s.pressure = firstWeight / float64(max(1, len(missed)))
	return s
}

func (s *state) indexSlots() {
	var bytes float64
	for p, part := range s.l.Partitions {
		bytes += float64(part.Size) * float64(part.RF)
		for slot := part.Slot; slot < part.Slot+part.RF; slot++ {
			s.owner[slot] = int32(p)
			if !part.Frozen {
				s.movable = append(s.movable, slot)
				s.enlist(slot, s.on[s.l.Slots[slot]].at(slot-part.Slot))
			}
		}
	}
	if s.l.Sized && bytes > 0 {
		s.perByte = float64(len(s.l.Slots)) / bytes
	}
}

func (s *state) follow(t *Target) {
	var m *meter
	switch term := t.Term.(type) {
	case *Gauge:
		g := &gaugeMeter{Gauge: term, bands: t.band(term), values: term.Values(s.l), stress: make([]stress, len(term.Limits))}
		s.gauges, m = append(s.gauges, g), &g.meter
	case *Fit:
		f := term.start(s.l)
		s.fits, m = append(s.fits, f), &f.meter
	case *Tally:
		tally := term.start(s.l)
		tally.allowed = t.allowed
		s.tallies, m = append(s.tallies, tally), &tally.meter
		if !tally.missed() {
			s.held = append(s.held, tally)
			return
		}
	}
	m.target, m.allowed, m.weight = t, t.allowed, firstWeight
	s.meters = append(s.meters, m)
}

// review renews the lists of what is amiss, which steer the steps.
func (s *state) review() {
	s.faults, s.misfits = s.faults[:0], s.misfits[:0]
	for _, m := range s.gauges {
		s.faults = m.review(s.faults)
	}
	for _, m := range s.tallies {
		s.faults = m.review(s.faults)
	}
	for _, m := range s.fits {
		s.misfits = m.review(s.misfits)
	}
	s.penalty = s.totalPenalty()
	for _, m := range s.meters {
		m.settled = m.excess
	}
}

func (s *state) totalPenalty() (sum float64) {
	for _, m := range s.meters {
		sum += m.penalty()
	}
	return sum
}
