package search

import (
	"math/rand/v2"
	"slices"

	"github.com/kbal/kbal/internal/layout"
)

// Prices are in copies of a partition of mean size.
const (
	// copyFee is what any copy costs on top of its bytes, so that empty partitions do not wander.
	copyFee = 0.01
	// leaderFee is what a new leader costs in a search that also moves replicas.
	leaderFee = 0.004
	// missFee is added to any excess, so that the last sliver of one is still worth a step.
	missFee = 0.02
)

// meter is one target's standing during a search.
type meter struct {
	excess, allowed float64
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
		return m.weight * (m.excess - m.allowed + missFee)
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

	// prices has what each partition's planned list costs, and cost their sum.
	prices        []float64
	cost, penalty float64
	// pressure is the common weight of a descent, and shortfall its total excess after the last round.
	pressure, shortfall float64
	perByte             float64
	changed             set
	faults              []fault
	misfits             []int32
	anyPositions        bool
	edits               []edit
	edited              []int32
	best                []int32
	bestCost            float64
	changedOfLate       set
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
		if pr.Move || t.Term.Ordered() {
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
		g := &gaugeMeter{Gauge: term, bands: t.band(term), values: term.Values(s.l)}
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

// price returns what it costs to take a partition from its origin to its planned list.
func (s *state) price(p int32) (price float64) {
	replicas, origin := s.l.Replicas(p), s.l.Origin(p)
	if !s.Move {
		if replicas[0] != origin[0] {
			return 1
		}
		return s.shufflePrice(replicas, origin)
	}
	perCopy := 1.0
	if s.perByte > 0 {
		perCopy = float64(s.l.Partitions[p].Size)*s.perByte + copyFee
	}
	for _, b := range replicas {
		if !slices.Contains(origin, b) {
			price += perCopy
		}
	}
	if replicas[0] != origin[0] && (s.CanLead != nil || !slices.Contains(replicas, origin[0])) {
		price += leaderFee
	}
	return price + leaderFee*s.shufflePrice(replicas, origin)
}

// shufflePrice is the price of a change among followers, in leader changes.
func (s *state) shufflePrice(replicas, origin []int32) float64 {
	if s.anyPositions && !slices.Equal(replicas, origin) {
		return 0.5
	}
	return 0
}

func (s *state) reprice(p int32) {
	price := s.price(p)
	s.cost += price - s.prices[p]
	s.prices[p] = price
	if price > 0 {
		s.changed.add(p)
	} else {
		s.changed.remove(p)
	}
}

// put makes an edit, as part of the step under way.
func (s *state) put(slot, to int32) {
	p := s.owner[slot]
	e := edit{p: p, position: slot - s.l.Partitions[p].Slot, from: s.l.Slots[slot], to: to}
	s.write(e)
	s.edits = append(s.edits, e)
	if !slices.Contains(s.edited, p) {
		s.edited = append(s.edited, p)
	}
}

func (s *state) write(e edit) {
	for _, m := range s.tallies {
		m.shift(s.l, e)
	}
	s.l.Replicas(e.p)[e.position] = e.to
}

// broken reports whether the step so far breaks a held tally, and whether one that counts by topic.
func (s *state) broken() (some, byTopic bool) {
	for _, m := range s.held {
		if m.missed() {
			some, byTopic = true, byTopic || m.byTopic()
		}
	}
	return some, byTopic
}

// judge takes the step under way if it raises price and penalty by at most leeway, and otherwise drops it.
func (s *state) judge(leeway float64) {
	for _, p := range s.edited {
		leeway -= s.price(p) - s.prices[p]
	}
	if leeway+s.penalty < 0 {
		s.drop()
		return
	}
	for _, m := range s.gauges {
		m.apply(s.l, s.edits, 1)
	}
	for _, m := range s.fits {
		m.apply(s.edited)
	}
	if penalty := s.totalPenalty(); penalty-s.penalty <= leeway {
		s.penalty = penalty
		s.take()
		return
	}
	for _, m := range s.gauges {
		m.apply(s.l, s.edits, -1)
	}
	s.drop()
	for _, m := range s.meters {
		m.excess = m.settled
	}
}

func (s *state) drop() {
	for _, e := range slices.Backward(s.edits) {
		s.write(edit{p: e.p, position: e.position, from: e.to, to: e.from})
	}
	s.edits, s.edited = s.edits[:0], s.edited[:0]
}

func (s *state) take() {
	for _, e := range s.edits {
		slot := s.l.Partitions[e.p].Slot + e.position
		s.delist(slot, s.on[e.from].at(e.position))
		s.enlist(slot, s.on[e.to].at(e.position))
	}
	for _, p := range s.edited {
		s.reprice(p)
		s.changedOfLate.add(p)
	}
	for _, m := range s.fits {
		m.commit(s.edited)
	}
	for _, m := range s.meters {
		m.settled = m.excess
	}
	s.edits, s.edited = s.edits[:0], s.edited[:0]
	if s.beatsBest() {
		s.keepAsBest()
	}
}

// holdings are the movable slots on one broker.
type holdings struct{ leading, following []int32 }

// at returns the list for one position of a replica list.
func (h *holdings) at(position int32) *[]int32 {
	if position == 0 {
		return &h.leading
	}
	return &h.following
}

func (s *state) enlist(slot int32, list *[]int32) {
	s.at[slot] = int32(len(*list))
	*list = append(*list, slot)
}

func (s *state) delist(slot int32, list *[]int32) {
	last := (*list)[len(*list)-1]
	(*list)[s.at[slot]], s.at[last] = last, s.at[slot]
	*list = (*list)[:len(*list)-1]
}

// beatsBest compares target by target, and then by cost.
func (s *state) beatsBest() bool {
	const same = 1e-7
	for _, m := range s.meters {
		if now := m.shortfall(); (now == 0) != (m.best == 0) || now < m.best-same || now > m.best+same {
			return now < m.best
		}
	}
	return s.cost < s.bestCost-same
}

func (s *state) keepAsBest() {
	for _, p := range s.changedOfLate.members {
		copy(s.best[s.l.Partitions[p].Slot:], s.l.Replicas(p))
	}
	s.changedOfLate.clear()
	for _, m := range s.meters {
		m.best = m.shortfall()
	}
	s.bestCost = s.cost
}
