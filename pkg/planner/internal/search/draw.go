package search

import "slices"

// This file draws the slots and brokers that steps are made of.

func (s *state) below(n int) int32 { return int32((s.random.Uint64() >> 32) * uint64(n) >> 32) }

func (s *state) chance(percent int32) bool { return s.below(100) < percent }

func (s *state) draw(from []int32) int32 { return from[s.below(len(from))] }

func (s *state) slotOf(p int32) int32 {
	return s.l.Partitions[p].Slot + s.below(int(s.l.Partitions[p].RF))
}

// newSlotOf returns a slot of the partition, one that is to be copied if there is any.
func (s *state) newSlotOf(p int32) int32 {
	replicas := s.l.Replicas(p)
	i := int(s.below(len(replicas)))
	for range replicas {
		if i++; i == len(replicas) {
			i = 0
		}
		if s.l.IsNew(p, replicas[i]) {
			break
		}
	}
	return s.l.Partitions[p].Slot + int32(i)
}

// otherReplica returns the broker of another slot of the same partition, or none.
func (s *state) otherReplica(slot int32) int32 {
	part := &s.l.Partitions[s.owner[slot]]
	if part.RF == 1 {
		return none
	}
	other := part.Slot + s.below(int(part.RF-1))
	if other >= slot {
		other++
	}
	return s.l.Slots[other]
}

// home returns an original broker to which the slot's replica can go back, or none.
func (s *state) home(slot int32) int32 {
	p, from := s.owner[slot], s.l.Slots[slot]
	if s.prices[p] == 0 || !s.l.IsNew(p, from) {
		return none
	}
	origin := s.l.Origin(p)
	first := int(s.below(len(origin)))
	for i := range origin {
		if b := origin[(first+i)%len(origin)]; s.l.CanMove(p, from, b) {
			return b
		}
	}
	return none
}

// peer returns a candidate, more often than not one in b's rack, where a replica can always go.
func (s *state) peer(b int32) int32 {
	if rack := s.l.Brokers[b].Rack; rack >= 0 && s.chance(70) {
		return s.l.Racks[rack].First + s.below(int(s.l.Racks[rack].Size()))
	}
	return s.below(int(s.l.Candidates))
}

// destination returns a broker that can take the slot's replica, or none. It favours those that take copies already.
func (s *state) destination(slot int32) int32 {
	for range 4 {
		to := s.peer(s.l.Slots[slot])
		if len(s.changed.members) > 0 && s.chance(30) {
			to = s.l.Slots[s.newSlotOf(s.draw(s.changed.members))]
		}
		if s.canMove(slot, to) {
			return to
		}
	}
	return none
}

// roomier returns the broker that has more room under the gauge. Either may be none.
func (s *state) roomier(m *gaugeMeter, a, b int32) int32 {
	if a == none || a >= s.l.Candidates || (m != nil && b != none && b < s.l.Candidates && m.room(b) > m.room(a)) {
		return b
	}
	return a
}

// slotOn returns a movable slot on the broker that the step has not touched, or none.
func (s *state) slotOn(b, topic, position int32) int32 {
	suits := func(slot int32) bool {
		p := s.owner[slot]
		part := &s.l.Partitions[p]
		return (position == anyPosition || slot-part.Slot == position) && !part.Frozen && !slices.Contains(s.edited, p)
	}
	if topic != anyTopic {
		first, end := topicSlots(s.l, topic)
		from := first + s.below(int(end-first))
		for _, span := range [2][2]int32{{from, end}, {first, from}} {
			for i, holder := range s.l.Slots[span[0]:span[1]] {
				if holder == b && suits(span[0]+int32(i)) {
					return span[0] + int32(i)
				}
			}
		}
		return none
	}
	for range 4 {
		list := *s.on[b].at(position)
		if h := &s.on[b]; position == anyPosition && int(s.below(len(h.leading)+len(h.following))) < len(h.leading) {
			list = h.leading
		}
		if len(list) == 0 {
			return none
		}
		// Before the first edit the lists are exact, and no partition need be looked at.
		if slot := s.draw(list); (len(s.edited) == 0 && position <= 0) || suits(slot) {
			return slot
		}
	}
	return none
}

// heavySlotOn returns the heaviest of a few slots on the broker that bear on the fault, or none.
func (s *state) heavySlotOn(b int32, f *fault) int32 {
	slot := s.slotOn(b, f.topic, f.position)
	if slot == none || f.gauge == nil {
		return slot
	}
	for range s.below(4) {
		if other := s.slotOn(b, f.topic, f.position); other != none && f.gauge.Of(s.owner[other]).Leader > f.gauge.Of(s.owner[slot]).Leader {
			slot = other
		}
	}
	return slot
}

// cheapSlotOn returns, of a few slots on the broker, the one that costs least to move, or none.
func (s *state) cheapSlotOn(b, topic, position int32) int32 {
	slot := s.slotOn(b, topic, position)
	if slot == none || topic != anyTopic {
		return slot
	}
	for range s.below(4) {
		if s.prices[s.owner[slot]] > 0 {
			break
		}
		other := s.slotOn(b, topic, position)
		if other != none && (s.prices[s.owner[other]] > 0 || s.l.Partitions[s.owner[other]].Size < s.l.Partitions[s.owner[slot]].Size) {
			slot = other
		}
	}
	return slot
}

// sharedSlot returns a slot on broker a, at this position, of a partition that is likely to be on broker b too, or none.
func (s *state) sharedSlot(a, b, topic, position int32) int32 {
	if s.shared == nil {
		s.shared = newPairIndex(s.l)
	}
	common := s.shared.of(a, b)
	if topic != anyTopic {
		first, _ := slices.BinarySearch(common, s.l.Topics[topic].First)
		end, _ := slices.BinarySearch(common, s.l.Topics[topic].End)
		common = common[first:end]
	}
	first := int(s.below(len(common)))
	for i := range min(len(common), 8) {
		p := common[(first+i)%len(common)]
		if part := &s.l.Partitions[p]; position < part.RF && s.l.Slots[part.Slot+position] == a && !slices.Contains(s.edited, p) {
			return part.Slot + position
		}
	}
	return none
}
