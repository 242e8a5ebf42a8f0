package executor

import (
	"container/heap"
	"encoding/binary"
	"slices"
)

// leastCost is the weight of a copy that is tiny or of unknown size, so that those are balanced by count.
const leastCost = 64 << 10

// class orders moves by urgency.
type class int

const (
	// fragile moves fail acks=all writes while they run, so each runs alone.
	fragile class = iota
	// lastCopy moves repair a partition that has one in-sync replica left.
	lastCopy
	repair
	// relief moves make room on a broker that needs it before it can take its own.
	relief
	ordinary
	classes
)

// way tells a broker's three quotas apart.
type way int

const (
	outbound way = iota
	inbound
	betweenDirs
)

type laneID struct {
	broker int32
	way    way
}

// lane is one quota of one broker, with the moves that wait for it.
type lane struct {
	laneID
	routes [classes][]*route
	// queued and flying are the bytes that are still to pass, and busy counts the moves in flight.
	queued, flying int64
	busy           int
	// pace is the lane's rate, in bytes per second.
	pace float64
}

// need is the time that the lane has left, shared among its slots as seats are among parties.
func (l *lane) need() float64 { return float64(l.queued+l.flying) / l.pace / float64(l.busy+1) }

// route holds the moves of one class that use the same lanes, so that choosing one never scans the plan.
type route struct {
	lanes []*lane
	ready []*entry
}

type entry struct {
	index  int
	source int32
	class  class
	cost   int64
	bytes  int64
	route  *route
	parked bool
}

// queue chooses the next moves: the most urgent class first, and within it whatever keeps the busiest lane busy.
type queue struct {
	slots   int
	entries map[int]*entry
	lanes   []*lane
	laneOf  map[laneID]*lane
	routes  map[string]*route
	// ready counts the entries of each class that are not parked.
	ready [classes]int
	// bytes is what all entries are to copy.
	bytes int64
}

func newQueue(slots int) *queue {
	return &queue{slots: slots, entries: map[int]*entry{}, laneOf: map[laneID]*lane{}, routes: map[string]*route{}}
}

func (q *queue) len() int { return len(q.entries) }

// lanesOf returns the lanes of a move's copies. A source is named once for each copy that it sends.
func lanesOf(source int32, copies []copying) []laneID {
	var ids []laneID
	for _, c := range copies {
		if c.local {
			ids = append(ids, laneID{c.broker, betweenDirs})
		} else {
			ids = append(ids, laneID{c.broker, inbound}, laneID{source, outbound})
		}
	}
	return ids
}

func (q *queue) lane(id laneID) *lane {
	l := q.laneOf[id]
	if l == nil {
		l = &lane{laneID: id, pace: 1}
		q.laneOf[id], q.lanes = l, append(q.lanes, l)
	}
	return l
}

func routeKey(c class, lanes []laneID) string {
	key := []byte{byte(c)}
	for _, id := range lanes {
		key = binary.BigEndian.AppendUint32(append(key, byte(id.way)), uint32(id.broker))
	}
	return string(key)
}

func (q *queue) add(index int, source int32, mv *move, c class) {
	copies := mv.copies()
	ids := lanesOf(source, copies)
	key := routeKey(c, ids)
	r := q.routes[key]
	if r == nil {
		r = &route{}
		q.routes[key] = r
		for _, id := range ids {
			l := q.lane(id)
			if !slices.Contains(r.lanes, l) {
				l.routes[c] = append(l.routes[c], r)
			}
			r.lanes = append(r.lanes, l)
		}
	}
	e := &entry{index: index, source: source, class: c, cost: max(mv.Bytes, leastCost), bytes: mv.Bytes * int64(len(copies)), route: r, parked: true}
	q.entries[index] = e
	q.weigh(e, 1)
	q.unpark(index)
}

func (q *queue) weigh(e *entry, sign int64) {
	q.bytes += sign * e.bytes
	for _, l := range e.route.lanes {
		l.queued += sign * e.cost
	}
}

// park takes an entry out of the choice. It is quick for the first and the last of a route.
func (q *queue) park(index int) {
	e := q.entries[index]
	switch ready := e.route.ready; {
	case e.parked:
		return
	case ready[0] == e:
		e.route.ready = ready[1:]
	case ready[len(ready)-1] == e:
		e.route.ready = ready[:len(ready)-1]
	default:
		e.route.ready = slices.DeleteFunc(ready, func(other *entry) bool { return other == e })
	}
	e.parked = true
	q.ready[e.class]--
}

func (q *queue) unpark(index int) {
	if e := q.entries[index]; e != nil && e.parked {
		e.parked, e.route.ready = false, append(e.route.ready, e)
		q.ready[e.class]++
	}
}

func (q *queue) remove(e *entry) {
	q.park(e.index)
	q.weigh(e, -1)
	delete(q.entries, e.index)
}

// drain empties the queue and returns what it held.
func (q *queue) drain() []int {
	var indexes []int
	for index := range q.entries {
		indexes = append(indexes, index)
	}
	if indexes != nil {
		*q = *newQueue(q.slots)
	}
	return indexes
}

// vacate frees all slots, before the moves in flight occupy them again.
func (q *queue) vacate() {
	for _, l := range q.lanes {
		l.busy, l.flying = 0, 0
	}
}

func (q *queue) occupy(f *flight) {
	var counted []laneID
	for _, c := range f.copies {
		for _, id := range lanesOf(f.source, []copying{c}) {
			l := q.lane(id)
			l.flying += max(0, f.size-c.got)
			if !f.blocked && !slices.Contains(counted, id) {
				l.busy++
				counted = append(counted, id)
			}
		}
	}
}

// choose offers the entries of a class that have free slots, best first, for as long as
// wanted says so. The taker must park or remove each entry that it is offered.
func (q *queue) choose(c class, wanted func() bool, take func(*entry)) {
	if free := q.routes[routeKey(c, nil)]; free != nil {
		for len(free.ready) > 0 && wanted() {
			take(free.ready[0])
		}
	}
	var neediest laneHeap
	for _, l := range q.lanes {
		if l.busy < q.slots && len(l.routes[c]) > 0 {
			neediest = append(neediest, rankedLane{l, l.need()})
		}
	}
	heap.Init(&neediest)
	for len(neediest) > 0 && q.ready[c] > 0 && wanted() {
		top := &neediest[0]
		if need := top.lane.need(); need != top.need {
			top.need = need
			heap.Fix(&neediest, 0)
		} else if r := q.bestRoute(top.lane, c); r != nil {
			take(r.ready[0])
		} else {
			heap.Pop(&neediest)
		}
	}
}

// bestRoute returns the lane's route whose other lanes are free and neediest, or nil.
func (q *queue) bestRoute(l *lane, c class) *route {
	if l.busy >= q.slots {
		return nil
	}
	var best *route
	most := -1.0
	for _, r := range l.routes[c] {
		if len(r.ready) == 0 || slices.ContainsFunc(r.lanes, func(other *lane) bool { return other.busy >= q.slots }) {
			continue
		}
		need := 0.0
		for _, other := range r.lanes {
			if other != l {
				need = max(need, other.need())
			}
		}
		if need > most {
			best, most = r, need
		}
	}
	return best
}

type rankedLane struct {
	lane *lane
	need float64
}

type laneHeap []rankedLane

func (h laneHeap) Len() int           { return len(h) }
func (h laneHeap) Less(i, j int) bool { return h[i].need > h[j].need }
func (h laneHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *laneHeap) Push(item any)     { *h = append(*h, item.(rankedLane)) }

func (h *laneHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
