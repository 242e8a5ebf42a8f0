package search

import (
	"math"
	"slices"
)

// edit puts another broker at one position of a partition's list.
type edit struct{ p, position, from, to int32 }

// put adds an edit to the proposed step. The layout and the counts change at once, and the rest in evaluate.
func (s *state) put(slot, to int32) {
	p := s.partitionOf[slot]
	e := edit{p: p, position: slot - s.l.Partitions[p].Slot, from: s.l.Slots[slot], to: to}
	s.write(e)
	s.edits = append(s.edits, e)
	if !slices.Contains(s.edited, p) {
		s.edited = append(s.edited, p)
	}
}

func (s *state) write(e edit) {
	for _, t := range s.counts {
		t.apply(s.l, e)
	}
	s.l.Replicas(e.p)[e.position] = e.to
}

// infeasible reports whether the step so far breaks a hard constraint, and whether one of those counts by topic.
func (s *state) infeasible() (broken, byTopic bool) {
	for _, t := range s.hard {
		if t.missed() {
			broken, byTopic = true, byTopic || t.byTopic()
		}
	}
	return broken, byTopic
}

// acceptWithin accepts the proposed step if it raises the energy by at most threshold, and otherwise rejects it.
func (s *state) acceptWithin(threshold float64) {
	if s.evaluate(threshold) && s.beatsBest() {
		s.saveBest()
	}
}

// evaluate is acceptWithin without the update of the best layout. It reports whether it accepted the step.
func (s *state) evaluate(threshold float64) bool {
	for _, p := range s.edited {
		threshold -= s.costOf(p) - s.costs[p]
	}
	// Where even a penalty of 0 would not make up for the cost, the new penalty need not be computed.
	if threshold+s.penalty < 0 {
		s.reject()
		return false
	}
	for _, t := range s.loads {
		t.apply(s.l, s.edits, 1)
	}
	for _, t := range s.rules {
		t.apply(s.edited)
	}
	if penalty := s.totalPenalty(); penalty-s.penalty <= threshold {
		s.penalty = penalty
		s.commit()
		return true
	}
	for _, t := range s.loads {
		t.apply(s.l, s.edits, -1)
	}
	s.reject()
	for _, t := range s.penalised {
		t.excess = t.accepted
	}
	return false
}

func (s *state) reject() {
	for _, e := range slices.Backward(s.edits) {
		s.write(edit{p: e.p, position: e.position, from: e.to, to: e.from})
	}
	s.edits, s.edited = s.edits[:0], s.edited[:0]
}

func (s *state) commit() {
	for _, e := range s.edits {
		slot, role := s.l.Partitions[e.p].Slot+e.position, min(e.position, 1)
		s.slotsOn[e.from][role].remove(slot)
		s.slotsOn[e.to][role].add(slot)
	}
	for _, p := range s.edited {
		s.updateCost(p)
		s.sinceBest.add(p)
	}
	for _, t := range s.rules {
		t.commit(s.edited)
	}
	for _, t := range s.penalised {
		t.accepted = t.excess
	}
	s.edits, s.edited = s.edits[:0], s.edited[:0]
}

// beatsBest compares the violations target by target, and then the costs.
func (s *state) beatsBest() bool {
	const same = 1e-7
	for _, t := range s.penalised {
		if now := t.violation(); (now == 0) != (t.best == 0) || now < t.best-same || now > t.best+same {
			return now < t.best
		}
	}
	return s.cost < s.bestCost-same
}

// restoreBest goes back one partition at a time. The layouts on the way may break hard constraints, so none is saved.
func (s *state) restoreBest() {
	for _, p := range s.sinceBest.members {
		first := s.l.Partitions[p].Slot
		for slot := first; slot < first+s.l.Partitions[p].RF; slot++ {
			if s.l.Slots[slot] != s.best[slot] {
				s.put(slot, s.best[slot])
			}
		}
		s.evaluate(math.Inf(1))
	}
}

func (s *state) saveBest() {
	for _, p := range s.sinceBest.members {
		copy(s.best[s.l.Partitions[p].Slot:], s.l.Replicas(p))
	}
	s.sinceBest.clear()
	for _, t := range s.penalised {
		t.best = t.violation()
	}
	s.bestCost = s.cost
}
