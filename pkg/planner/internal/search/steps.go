package search

import "slices"

const (
	none        = -1
	anyTopic    = -1
	anyPosition = -1
	// longestChain is the most replicas that one step moves.
	longestChain = 4
	// longestRing is the most leaderships that one step hands on. Where replica lists go
	// round the brokers, even leaders stay even only if a change goes all the way round.
	longestRing = 12
)

// fault is a broker that has too much or too little of something.
type fault struct {
	broker int32
	over   bool
	// topic and position narrow down which replicas matter.
	topic, position int32
	// gauge is the one that is missed, or nil for a tally.
	gauge *gaugeMeter
}

// propose edits the layout by one random step. It reports whether the step is whole and breaks no held tally.
func (s *state) propose() bool {
	switch roll := s.below(100); {
	case len(s.faults) > 0 && (roll < 30 || (s.descent && s.chance(20))):
		return s.proposeRelief(&s.faults[s.below(len(s.faults))])
	case roll < 40 && len(s.misfits) > 0:
		return s.proposeFor(s.slotOf(s.draw(s.misfits)))
	case roll < 60 && len(s.changed.members) > 0:
		return s.proposeReturn(s.draw(s.changed.members))
	case roll < 80 && len(s.changed.members) > 0:
		return s.proposeFor(s.newSlotOf(s.draw(s.changed.members)))
	}
	return s.proposeFor(s.draw(s.movable))
}

// reorders decides whether the next step changes the order of lists rather than their brokers.
func (s *state) reorders() bool { return !s.Move || (s.CanLead != nil && s.chance(40)) }

// proposeFor starts a step at one slot.
func (s *state) proposeFor(slot int32) bool {
	if !s.reorders() {
		return s.relocate(slot, s.destination(slot))
	}
	p := s.owner[slot]
	if !s.anyPositions {
		slot = s.l.Partitions[p].Slot
	}
	return s.handOver(slot, s.otherReplica(slot))
}

// proposeReturn starts a step that takes a partition towards its origin.
func (s *state) proposeReturn(p int32) bool {
	slot := s.newSlotOf(p)
	if s.Move && s.l.IsNew(p, s.l.Slots[slot]) {
		return s.relocate(slot, s.home(slot))
	}
	if s.CanLead == nil {
		return false
	}
	replicas := s.l.Replicas(p)
	for position, b := range s.l.Origin(p) {
		if position < len(replicas) && replicas[position] != b && slices.Contains(replicas, b) && (position == 0 || s.anyPositions) {
			return s.handOver(s.l.Partitions[p].Slot+int32(position), b)
		}
	}
	return false
}

// proposeRelief starts a step that takes from a broker with too much, or gives to one with too little.
func (s *state) proposeRelief(f *fault) bool {
	reorder := f.position != anyPosition && s.reorders()
	switch {
	case f.over:
		slot := s.heavySlotOn(f.broker, f)
		if slot == none {
			return false
		}
		if reorder {
			return s.handOver(slot, s.roomier(f.gauge, s.otherReplica(slot), s.otherReplica(slot)))
		}
		return s.relocate(slot, s.roomier(f.gauge, s.destination(slot), s.destination(slot)))
	case reorder:
		slot := s.heavySlotOn(f.broker, &fault{topic: f.topic, position: anyPosition, gauge: f.gauge})
		if slot == none || f.position >= s.l.Partitions[s.owner[slot]].RF {
			return false
		}
		return s.handOver(s.l.Partitions[s.owner[slot]].Slot+f.position, f.broker)
	}
	giver, other := s.peer(f.broker), s.peer(f.broker)
	if s.roomier(f.gauge, giver, other) == giver {
		giver = other
	}
	slot := s.heavySlotOn(giver, f)
	return slot != none && s.relocate(slot, f.broker)
}

// relocate makes a chain of moves. Each leaves the broker that the last one
// entered, and the chain ends where it began or wherever the held tallies allow.
func (s *state) relocate(slot, to int32) bool {
	start := s.l.Slots[slot]
	for length := 1; s.canMove(slot, to); length++ {
		s.put(slot, to)
		broken, byTopic := s.broken()
		if !broken && (to == start || s.chance(50)) {
			return true
		}
		if length == longestChain {
			return !broken
		}
		topic, position := int32(anyTopic), int32(anyPosition)
		last := s.edits[len(s.edits)-1]
		if byTopic {
			topic = s.l.Partitions[last.p].Topic
		}
		if broken && s.CanLead != nil && (last.position == 0 || s.anyPositions) {
			position = last.position
		}
		if slot = s.cheapSlotOn(to, topic, position); slot == none {
			return !broken
		}
		to = s.onward(slot, start)
	}
	return false
}

// onward chooses where the next replica of a chain goes.
func (s *state) onward(slot, start int32) int32 {
	if home := s.home(slot); home != none && s.chance(40) {
		return home
	}
	if s.chance(85) && s.canMove(slot, start) {
		return start
	}
	return s.destination(slot)
}

func (s *state) canMove(slot, to int32) bool {
	p := s.owner[slot]
	if to == none || !s.l.CanMove(p, s.l.Slots[slot], to) {
		return false
	}
	return s.CanLead == nil || slot != s.l.Partitions[p].Slot || s.CanLead(p, to)
}

// handOver makes a chain in which one position of the list, as a rule the
// leader's, passes from broker to broker among the replicas that are there.
func (s *state) handOver(slot, to int32) bool {
	start, position := s.l.Slots[slot], slot-s.l.Partitions[s.owner[slot]].Slot
	for length := 1; s.exchange(slot, to); length++ {
		broken, byTopic := s.broken()
		if !broken && (to == start || s.chance(50)) {
			return true
		}
		if length == longestRing || (length >= longestChain && (s.descent || !broken)) {
			return !broken
		}
		topic := int32(anyTopic)
		if byTopic {
			topic = s.l.Partitions[s.owner[slot]].Topic
		}
		if back := s.sharedSlot(to, start, topic, position); back != none && (length > 1 || s.chance(75)) {
			slot, to = back, start
		} else if slot = s.slotOn(to, topic, position); slot != none {
			to = s.otherReplica(slot)
		} else {
			return !broken
		}
	}
	return false
}

// exchange lets the replica on broker b trade places with the one in the slot, if it may.
func (s *state) exchange(slot, b int32) bool {
	p, a := s.owner[slot], s.l.Slots[slot]
	first := s.l.Partitions[p].Slot
	other := first + int32(slices.Index(s.l.Replicas(p), b))
	if other < first || other == slot || (slot == first && !s.CanLead(p, b)) || (other == first && !s.CanLead(p, a)) {
		return false
	}
	s.put(slot, b)
	s.put(other, a)
	return true
}
