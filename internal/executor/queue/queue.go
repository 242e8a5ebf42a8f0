// Package queue chooses which moves start next and from which broker each is copied, and estimates how long they take.
package queue

import (
	"container/heap"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

// minCost is the cost of a copy that is tiny or of unknown size, so that such copies are balanced by count.
const minCost = 64 << 10

// Class orders moves by urgency.
type Class int

// The classes, most urgent first.
const (
	UnderMinISR Class = iota // acks=all writes fail during the move, so it runs alone.
	LastCopy                 // The move repairs a partition that has one in-sync replica left.
	Repair
	MakesRoom // The move frees space on a broker that needs it for its own new replicas.
	Ordinary
	classes
)

// Demand is what a move asks of the brokers, as its partition was last observed.
type Demand struct {
	// Kafka copies from the Leader. Source is that, or else the one of the StandIns that is to lead for the copy.
	Leader, Source int32
	StandIns       []int32
	Size           int64
	// Traffic is the bytes per second that in-sync followers fetch. Only a move for which it is known shares a slot.
	Traffic cluster.Optional[float64]
	// Transfers are the move's copies, with their directories and progress.
	Transfers []journal.Copy
}

// sentBytes returns what the source sends.
func (d *Demand) sentBytes() int64 {
	return d.Size * int64(lists.Count(d.Transfers, func(c journal.Copy) bool { return !c.Local }))
}

// Active is a move that has left the queue and has not ended.
type Active struct {
	Demand
	// weight is what the move holds in each of its lanes.
	lanes  []*laneLoad
	weight int64
}

// Entry is a queued move.
type Entry struct {
	Demand
	Index int
	Class Class

	weight int64
	// seconds is how long the move would copy if it had its lanes to itself.
	seconds float64
	route   *route
	parked  bool
}

// route holds the moves of one class that use the same lanes, so that choosing a move never scans the plan.
// It has a lane once for each copy that passes through it.
type route struct {
	lanes []*laneLoad
	ready []*Entry
}

// Limits bound the moves that are active at once.
type Limits struct {
	// Slots is the limit for each lane, and Moves that for the cluster.
	Slots, Moves int
	// Poll is how often moves that have ended are replaced.
	Poll time.Duration
	// Ceiling, if set, gives the rates by which slots are shared out. A broker whose rate is low for a while would
	// otherwise get all slots of the brokers that it copies with, and hold them to that rate too.
	Ceiling func(journal.RateID) units.Rate
}

// Queue chooses the next moves: the most urgent class first, and within it whatever keeps the busiest lane busy.
type Queue struct {
	// Entries holds the queued moves by their index in the plan. Callers only read it.
	Entries map[int]*Entry
	// Ready counts the entries of each class that are not parked.
	Ready [classes]int
	// Bytes is what all entries are to copy.
	Bytes int64
	// Sharing says that the Traffic of the moves has been measured. Until then each takes a whole slot.
	Sharing bool

	limits Limits
	rateOf func(journal.RateID) units.Rate
	lanes  []*laneLoad
	loads  map[Lane]*laneLoad
	routes map[string]*route
	// together are the entries that run side by side, alone the others, and active the moves that hold slots.
	together, alone, active turns
}

// New returns an empty queue.
func New(limits Limits, rateOf func(journal.RateID) units.Rate) *Queue {
	return &Queue{
		limits: limits, rateOf: rateOf, Entries: map[int]*Entry{}, loads: map[Lane]*laneLoad{}, routes: map[string]*route{},
	}
}

func (q *Queue) load(lane Lane) *laneLoad {
	l := q.loads[lane]
	if l == nil {
		l = &laneLoad{Lane: lane}
		q.readRates(l)
		q.loads[lane], q.lanes = l, append(q.lanes, l)
	}
	return l
}

func (q *Queue) readRates(l *laneLoad) {
	l.rate = q.rateOf(l.Rate())
	if l.ceiling = l.rate; q.limits.Ceiling != nil {
		l.ceiling = q.limits.Ceiling(l.Rate())
	}
}

func routeKey(c Class, lanes []Lane) string {
	key := []byte{byte(c)}
	for _, lane := range lanes {
		key = binary.BigEndian.AppendUint32(append(key, byte(lane.Direction)), uint32(lane.Broker))
	}
	return string(key)
}

// Add queues the move that has this index in the plan.
func (q *Queue) Add(index int, d Demand, c Class) {
	e := &Entry{Demand: d, Index: index, Class: c}
	q.Entries[index] = e
	q.insert(e)
	q.Unpark(e)
}

// insert gives an entry its route and its weight, and leaves it parked.
func (q *Queue) insert(e *Entry) {
	var lanes []Lane
	for _, c := range e.Transfers {
		lanes = append(lanes, lanesOf(e.Source, c)...)
	}
	key := routeKey(e.Class, lanes)
	r := q.routes[key]
	if r == nil {
		r = &route{}
		q.routes[key] = r
		for _, lane := range lanes {
			l := q.load(lane)
			if !slices.Contains(r.lanes, l) {
				l.routes[e.Class] = append(l.routes[e.Class], r)
			}
			r.lanes = append(r.lanes, l)
		}
	}
	e.route, e.parked, e.weight, e.seconds = r, true, q.weigh(&e.Demand, r.lanes), 0
	for _, l := range r.lanes {
		e.seconds = max(e.seconds, l.seconds(e.bytesThrough(l)))
	}
	q.count(e, 1)
}

func (d *Demand) bytesThrough(l *laneLoad) int64 {
	if l.Direction == Out {
		return d.sentBytes()
	}
	return d.Size
}

func (q *Queue) count(e *Entry, sign int64) {
	q.Bytes += sign * e.Size * int64(len(e.Transfers))
	alone := e.Class == UnderMinISR
	if alone {
		q.alone.add(int(sign), e.seconds)
	} else {
		q.together.add(int(sign), e.seconds)
	}
	for i, l := range e.route.lanes {
		if l.Direction == In {
			l.newLogs += sign
		}
		if l.cost += sign * max(e.Size, minCost); alone {
			l.alone += sign * e.Size
			continue
		}
		if l.queued.bytes += sign * e.Size; slices.Index(e.route.lanes, l) == i {
			l.queued.weight += sign * e.weight
		}
	}
}

// Park keeps an entry from being chosen. It takes constant time for the first and the last entry of a route.
func (q *Queue) Park(e *Entry) {
	switch ready := e.route.ready; {
	case e.parked:
		return
	case ready[0] == e:
		e.route.ready = ready[1:]
	case ready[len(ready)-1] == e:
		e.route.ready = ready[:len(ready)-1]
	default:
		e.route.ready = slices.DeleteFunc(ready, func(other *Entry) bool { return other == e })
	}
	e.parked = true
	q.Ready[e.Class]--
}

// Unpark lets an entry be chosen again.
func (q *Queue) Unpark(e *Entry) {
	if e.parked {
		e.parked, e.route.ready = false, append(e.route.ready, e)
		q.Ready[e.Class]++
	}
}

// Remove takes an entry out of the queue.
func (q *Queue) Remove(e *Entry) {
	q.Park(e)
	q.count(e, -1)
	delete(q.Entries, e.Index)
}

// Clear empties the queue, and returns the indexes of the moves that it held.
func (q *Queue) Clear() []int {
	indexes := slices.Collect(maps.Keys(q.Entries))
	*q = *New(q.limits, q.rateOf)
	return indexes
}

// Choose offers the entries of a class whose lanes have free slots, best first, for as long as wanted returns true.
// Take must park or remove each entry that it is offered.
func (q *Queue) Choose(c Class, wanted func() bool, take func(*Entry)) {
	if copyless := q.routes[routeKey(c, nil)]; copyless != nil {
		for len(copyless.ready) > 0 && wanted() {
			take(copyless.ready[0])
		}
	}
	var candidates laneHeap
	for _, l := range q.lanes {
		if q.hasRoom(l, 1) && len(l.routes[c]) > 0 {
			candidates = append(candidates, rankedLane{l, l.priority()})
		}
	}
	heap.Init(&candidates)
	for len(candidates) > 0 && q.Ready[c] > 0 && wanted() {
		top := &candidates[0]
		if priority := top.lane.priority(); priority != top.priority {
			top.priority = priority
			heap.Fix(&candidates, 0)
		} else if r := q.bestRoute(top.lane, c); r != nil {
			take(r.ready[0])
		} else {
			heap.Pop(&candidates)
		}
	}
}

// bestRoute returns the lane's route whose lanes have room for its next entry, and whose other lanes have the highest
// priority, or nil.
func (q *Queue) bestRoute(l *laneLoad, c Class) *route {
	if !q.hasRoom(l, 1) {
		return nil
	}
	var best *route
	highest := -1.0
	for _, r := range l.routes[c] {
		if len(r.ready) == 0 || !q.allHaveRoom(r.lanes, r.ready[0].weight) {
			continue
		}
		priority := 0.0
		for _, other := range r.lanes {
			if other != l {
				priority = max(priority, other.priority())
			}
		}
		if priority > highest {
			best, highest = r, priority
		}
	}
	return best
}

type rankedLane struct {
	lane     *laneLoad
	priority float64
}

type laneHeap []rankedLane

func (h laneHeap) Len() int           { return len(h) }
func (h laneHeap) Less(i, j int) bool { return h[i].priority > h[j].priority }
func (h laneHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *laneHeap) Push(item any)     { *h = append(*h, item.(rankedLane)) }

func (h *laneHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
