package queue

import (
	"math"
	"slices"

	"github.com/kbal/kbal/internal/text/units"
)

const (
	// wholeSlot is the weight of a move that has a slot to itself. Lighter moves share one.
	wholeSlot = 1024
	// slotSeconds is how much of a lane's throttle the moves of one shared slot may hold. A broker checks its quota
	// before a fetch and not during it, so all of that can pass at once. Five slots hold under a quarter of the 11
	// seconds over which Kafka averages.
	slotSeconds = 0.5
	// unthrottledSlotBytes is what Kafka fetches of one partition at a time, so such a slot costs what one move does.
	unthrottledSlotBytes = 1 << 20
	// trafficShare is the part of a source's throttle that writes to the sharing partitions may use up.
	trafficShare = 0.5
)

// weigh returns the part of a slot that a move needs in each of its lanes: the greater of its parts in the bytes and in
// the writes that a slot may hold.
func (q *Queue) weigh(d *Demand, lanes []*laneLoad) int64 {
	if !d.Traffic.Known {
		return wholeSlot
	}
	part := 0.0
	for _, l := range lanes {
		bytes := float64(d.bytesThrough(l))
		if l.rate == units.NoLimit {
			part = max(part, bytes/unthrottledSlotBytes)
			continue
		}
		part = max(part, bytes/(slotSeconds*float64(l.rate)))
		if l.Direction == Out {
			part = max(part, d.Traffic.Value*float64(q.limits.Slots)/(trafficShare*float64(l.rate)))
		}
	}
	return max(1, int64(math.Ceil(min(part, 1)*wholeSlot)))
}

// held returns what a move of this weight holds while it is active.
func (q *Queue) held(weight int64) int64 {
	if !q.Sharing {
		return wholeSlot
	}
	return weight
}

func (q *Queue) hasRoom(l *laneLoad, weight int64) bool {
	return l.used+q.held(weight) <= int64(q.limits.Slots)*wholeSlot
}

// Reset frees all slots and reads the rate of each lane. The caller then passes each active move to Occupy.
func (q *Queue) Reset() {
	q.active = turns{}
	for _, l := range q.lanes {
		l.used, l.active = 0, work{}
		q.readRates(l)
	}
}

// Occupy counts an active move against its lanes. A move that cannot copy takes no slot.
func (q *Queue) Occupy(a *Active, takesSlot bool) {
	var slowest float64
	a.lanes, a.weight = a.lanes[:0], 0
	for _, c := range a.Transfers {
		for _, lane := range lanesOf(a.Source, c) {
			l, left := q.load(lane), max(0, a.Size-c.Copied)
			l.active.bytes, slowest = l.active.bytes+left, max(slowest, l.seconds(left))
			if !slices.Contains(a.lanes, l) {
				a.lanes = append(a.lanes, l)
			}
		}
	}
	if !takesSlot {
		return
	}
	q.active.add(1, slowest)
	weight := q.weigh(&a.Demand, a.lanes)
	for _, l := range a.lanes {
		l.active.weight += weight
	}
	a.weight = q.held(weight)
	a.hold(1)
}

func (a *Active) hold(sign int64) {
	for _, l := range a.lanes {
		l.used += sign * a.weight
	}
}

// StillFits weighs a move again that was chosen to share a slot, now that its partition has been observed. If the lanes
// have no room for its new weight, it frees what the move held and returns false.
func (q *Queue) StillFits(a *Active) bool {
	weight := q.weigh(&a.Demand, a.lanes)
	if a.weight == 0 || weight <= a.weight {
		return true
	}
	a.hold(-1)
	a.weight = 0
	if !q.allHaveRoom(a.lanes, weight) {
		return false
	}
	a.weight = weight
	a.hold(1)
	return true
}

func (q *Queue) allHaveRoom(lanes []*laneLoad, weight int64) bool {
	for _, l := range lanes {
		if !q.hasRoom(l, weight) {
			return false
		}
	}
	return true
}
