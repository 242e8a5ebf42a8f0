package search

import "slices"

const (
	none        = -1
	anyTopic    = -1
	anyPosition = -1
	// maxMoves is the most replicas that one step moves. A chain lets a step pass through infeasible counts.
	maxMoves = 4
	// maxSwaps is the most lists that one step reorders. Where the replica lists form a ring
	// of brokers, leader counts stay even only if a change goes all the way around it.
	maxSwaps = 12
)

// imbalance is a broker that has too much or too little of something.
type imbalance struct {
	broker int32
	over   bool
	// topic and position narrow down which replicas matter.
	topic, position int32
	// load is the target that is missed, or nil for a count.
	load *loadTracker
}

// proposer makes the random steps of a run. Its percentages trade directed steps, which
// are accepted more often, against uniform ones, which can reach any layout.
type proposer struct {
	sampler
	// descent marks a run that is too large to anneal in full. It starts cold and ends soon after it meets its targets.
	descent bool
}

// propose edits the layout by one random step. It reports whether the step is complete and feasible.
func (s *proposer) propose() bool {
	switch roll := s.intN(100); {
	case len(s.imbalances) > 0 && (roll < 30 || (s.descent && s.chance(20))):
		return s.proposeRebalance(&s.imbalances[s.intN(len(s.imbalances))])
	case roll < 40 && len(s.violators) > 0:
		part := &s.l.Partitions[s.pick(s.violators)]
		return s.proposeAt(part.Slot + s.intN(int(part.RF)))
	case roll < 60 && len(s.changed.members) > 0:
		return s.proposeRevert(s.pick(s.changed.members))
	case roll < 80 && len(s.changed.members) > 0:
		return s.proposeAt(s.newSlotOf(s.pick(s.changed.members)))
	}
	return s.proposeAt(s.pick(s.movable))
}

// reorders decides whether the next step changes the order of lists rather than their brokers.
func (s *proposer) reorders() bool { return !s.Move || (s.CanLead != nil && s.chance(40)) }

func (s *proposer) proposeAt(slot int32) bool {
	if !s.reorders() {
		return s.moveChain(slot, s.destination(slot))
	}
	if !s.followerOrder {
		slot = s.partitionAt(slot).Slot
	}
	return s.swapChain(slot, s.otherReplica(slot))
}

// proposeRevert starts a step that takes a partition towards its origin.
func (s *proposer) proposeRevert(p int32) bool {
	slot := s.newSlotOf(p)
	if s.Move && s.l.IsNew(p, s.l.Slots[slot]) {
		return s.moveChain(slot, s.originalBroker(slot))
	}
	if s.CanLead == nil {
		return false
	}
	replicas := s.l.Replicas(p)
	for i, b := range s.l.Origin(p) {
		if i < len(replicas) && replicas[i] != b && slices.Contains(replicas, b) && (i == 0 || s.followerOrder) {
			return s.swapChain(s.l.Partitions[p].Slot+int32(i), b)
		}
	}
	return false
}

// proposeRebalance starts a step that takes from a broker with too much, or gives to one with too little.
func (s *proposer) proposeRebalance(im *imbalance) bool {
	reorder := im.position != anyPosition && s.reorders()
	switch {
	case im.over:
		slot := s.heavySlotOn(im.broker, im.topic, im.position, im.load)
		if slot == none {
			return false
		}
		if reorder {
			return s.swapChain(slot, s.emptier(im.load, s.otherReplica(slot), s.otherReplica(slot)))
		}
		return s.moveChain(slot, s.emptier(im.load, s.destination(slot), s.destination(slot)))
	case reorder:
		slot := s.heavySlotOn(im.broker, im.topic, anyPosition, im.load)
		return slot != none && im.position < s.partitionAt(slot).RF &&
			s.swapChain(s.partitionAt(slot).Slot+im.position, im.broker)
	}
	source, other := s.peer(im.broker), s.peer(im.broker)
	if s.emptier(im.load, source, other) == source {
		source = other
	}
	slot := s.heavySlotOn(source, im.topic, im.position, im.load)
	return slot != none && s.moveChain(slot, im.broker)
}

// moveChain makes a chain of moves. Each leaves the broker that the last one
// entered, and the chain ends where it began or wherever the hard constraints allow.
func (s *proposer) moveChain(slot, to int32) bool {
	start := s.l.Slots[slot]
	for length := 1; s.canMove(slot, to); length++ {
		s.put(slot, to)
		broken, byTopic := s.infeasible()
		if !broken && (to == start || s.chance(50)) {
			return true
		}
		if length == maxMoves {
			return !broken
		}
		topic, position := int32(anyTopic), int32(anyPosition)
		last := s.edits[len(s.edits)-1]
		if byTopic {
			topic = s.l.Partitions[last.p].Topic
		}
		if broken && s.CanLead != nil && (last.position == 0 || s.followerOrder) {
			position = last.position
		}
		if slot = s.cheapSlotOn(to, topic, position); slot == none {
			return !broken
		}
		to = s.nextInChain(slot, start)
	}
	return false
}

func (s *proposer) nextInChain(slot, start int32) int32 {
	if original := s.originalBroker(slot); original != none && s.chance(40) {
		return original
	}
	if s.chance(85) && s.canMove(slot, start) {
		return start
	}
	return s.destination(slot)
}

// swapChain makes a chain of swaps within replica lists, by which one position,
// as a rule the leader's, passes from broker to broker. It copies nothing.
func (s *proposer) swapChain(slot, to int32) bool {
	start, position := s.l.Slots[slot], slot-s.partitionAt(slot).Slot
	for length := 1; s.swap(slot, to); length++ {
		broken, byTopic := s.infeasible()
		if !broken && (to == start || s.chance(50)) {
			return true
		}
		if length == maxSwaps || (length >= maxMoves && (s.descent || !broken)) {
			return !broken
		}
		topic := int32(anyTopic)
		if byTopic {
			topic = s.partitionAt(slot).Topic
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

// swap lets the replica on broker b trade places with the one in the slot, if it may.
func (s *proposer) swap(slot, b int32) bool {
	p, a := s.partitionOf[slot], s.l.Slots[slot]
	first := s.l.Partitions[p].Slot
	other := first + int32(slices.Index(s.l.Replicas(p), b))
	if other < first || other == slot || (slot == first && !s.CanLead(p, b)) || (other == first && !s.CanLead(p, a)) {
		return false
	}
	s.put(slot, b)
	s.put(other, a)
	return true
}
