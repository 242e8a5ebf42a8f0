package layout

import "slices"

// Origins returns the number of original replicas of all partitions.
func (l *Layout) Origins() int { return len(l.origins) }

// OriginIndex numbers the original replicas from 0 up to [Layout.Origins]. It
// returns the number of p's replica on broker b, or -1 if it has none there.
func (l *Layout) OriginIndex(p, b int32) int32 {
	if i := slices.Index(l.Origin(p), b); i >= 0 {
		return l.Partitions[p].origin + int32(i)
	}
	return -1
}

// OriginSlots returns what Slots would be had nothing changed. A partition whose
// replication factor changes keeps its planned list.
func (l *Layout) OriginSlots() []int32 {
	slots := slices.Clone(l.Slots)
	for p, part := range l.Partitions {
		if part.RF == part.origins {
			copy(slots[part.Slot:], l.Origin(int32(p)))
		}
	}
	return slots
}

// Compact closes the gaps that [Layout.SetReplicas] leaves, so that Slots has only each partition's replicas in order.
func (l *Layout) Compact() {
	next, inTurn := int32(0), true
	for _, part := range l.Partitions {
		inTurn, next = inTurn && part.Slot == next, next+part.RF
	}
	if inTurn {
		l.Slots = l.Slots[:next]
		return
	}
	slots := make([]int32, 0, next)
	for p := range l.Partitions {
		replicas := l.Replicas(int32(p))
		l.Partitions[p].Slot, slots = int32(len(slots)), append(slots, replicas...)
	}
	l.Slots = slots
}
