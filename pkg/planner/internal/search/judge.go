package search

import (
	"math"
	"slices"
)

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
	if !s.returning && s.beatsBest() {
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

func (s *state) returnToBest() {
	changed := slices.Clone(s.changedOfLate.members)
	// No layout on the way may be taken for a better one, since the held tallies do not hold there.
	s.returning = true
	for _, p := range changed {
		first := s.l.Partitions[p].Slot
		for slot := first; slot < first+s.l.Partitions[p].RF; slot++ {
			if s.l.Slots[slot] != s.best[slot] {
				s.put(slot, s.best[slot])
			}
		}
		s.judge(math.Inf(1))
	}
	s.returning = false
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
