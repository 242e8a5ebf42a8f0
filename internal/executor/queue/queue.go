// Package queue chooses which moves start next, and estimates how long moves take.
package queue

import (
	"container/heap"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/text/units"
)

// minCost is the weight of a copy that is tiny or of unknown size, so that such copies are balanced by count.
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

// Direction tells a broker's three replication quotas apart.
type Direction int

// The directions of a copy, as the broker sees it.
const (
	Out Direction = iota
	In
	BetweenDirs
)

func (d Direction) String() string { return [...]string{"out", "in", "between its disks"}[d] }

// Lane is one quota of one broker.
type Lane struct {
	Broker    int32
	Direction Direction
}

// Rate returns the broker setting that throttles the lane.
func (l Lane) Rate() journal.RateID {
	keys := [...]string{Out: admin.LeaderRate, In: admin.FollowerRate, BetweenDirs: admin.LogDirRate}
	return journal.RateID{Broker: l.Broker, Key: keys[l.Direction]}
}

// LanesOf returns the lanes that a copy passes through. Source is the partition's leader, from which Kafka copies.
func LanesOf(source int32, c journal.Copy) []Lane {
	if c.Local {
		return []Lane{{c.Broker, BetweenDirs}}
	}
	return []Lane{{c.Broker, In}, {source, Out}}
}

// Bottleneck estimates how long copies take. Lanes work in parallel, so the estimate is the time of the slowest.
type Bottleneck struct {
	Lane
	Bytes   int64
	Seconds float64
}

// Include makes a lane the bottleneck if its bytes take longer at its rate than those of the present one.
func (b *Bottleneck) Include(lane Lane, bytes int64, rate units.Rate) {
	if seconds := float64(bytes) / speed(rate); seconds > b.Seconds {
		*b = Bottleneck{lane, bytes, seconds}
	}
}

// speed returns bytes per second. A lane without a throttle counts as a ten-gigabit link.
func speed(rate units.Rate) float64 {
	if rate == units.NoLimit {
		return 1.25e9
	}
	return float64(rate)
}

// laneLoad is the work that is waiting for a lane or passing through it.
type laneLoad struct {
	Lane
	rate   units.Rate
	routes [classes][]*route
	// queued and inFlight are the bytes that are still to pass, and busy counts the slots in use.
	queued, inFlight int64
	busy             int
}

// priority is the time that the lane still needs. It is divided by the slots in use, so that lanes get slots in
// proportion to their work.
func (l *laneLoad) priority() float64 {
	return float64(l.queued+l.inFlight) / speed(l.rate) / float64(l.busy+1)
}

// route holds the moves of one class that use the same lanes, so that choosing a move never scans the plan.
type route struct {
	lanes []*laneLoad
	ready []*Entry
}

// Entry is a queued move.
type Entry struct {
	Index  int
	Source int32
	Class  Class

	cost, bytes int64
	route       *route
	parked      bool
}

// Queue chooses the next moves: the most urgent class first, and within it whatever keeps the busiest lane busy.
type Queue struct {
	// Entries holds the queued moves by their index in the plan. Callers only read it.
	Entries map[int]*Entry
	// Ready counts the entries of each class that are not parked.
	Ready [classes]int
	// Bytes is what all entries are to copy.
	Bytes int64

	slots  int
	rateOf func(journal.RateID) units.Rate
	lanes  []*laneLoad
	loads  map[Lane]*laneLoad
	routes map[string]*route
}

// New returns an empty queue that allows each lane a number of moves at once.
func New(slots int, rateOf func(journal.RateID) units.Rate) *Queue {
	return &Queue{
		slots: slots, rateOf: rateOf, Entries: map[int]*Entry{}, loads: map[Lane]*laneLoad{}, routes: map[string]*route{},
	}
}

func (q *Queue) load(lane Lane) *laneLoad {
	l := q.loads[lane]
	if l == nil {
		l = &laneLoad{Lane: lane, rate: q.rateOf(lane.Rate())}
		q.loads[lane], q.lanes = l, append(q.lanes, l)
	}
	return l
}

func routeKey(c Class, lanes []Lane) string {
	key := []byte{byte(c)}
	for _, lane := range lanes {
		key = binary.BigEndian.AppendUint32(append(key, byte(lane.Direction)), uint32(lane.Broker))
	}
	return string(key)
}

// Add queues the move that has this index in the plan, and that is copied from source.
func (q *Queue) Add(index int, source int32, mv *journal.Move, c Class) {
	copies := mv.Copies()
	var lanes []Lane
	for _, cp := range copies {
		lanes = append(lanes, LanesOf(source, cp)...)
	}
	key := routeKey(c, lanes)
	r := q.routes[key]
	if r == nil {
		r = &route{}
		q.routes[key] = r
		for _, lane := range lanes {
			l := q.load(lane)
			if !slices.Contains(r.lanes, l) {
				l.routes[c] = append(l.routes[c], r)
			}
			r.lanes = append(r.lanes, l)
		}
	}
	e := &Entry{Index: index, Source: source, Class: c, route: r, parked: true}
	e.cost, e.bytes = max(mv.Bytes, minCost), mv.Bytes*int64(len(copies))
	q.Entries[index] = e
	q.count(e, 1)
	q.Unpark(e)
}

func (q *Queue) count(e *Entry, sign int64) {
	q.Bytes += sign * e.bytes
	for _, l := range e.route.lanes {
		l.queued += sign * e.cost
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
	*q = *New(q.slots, q.rateOf)
	return indexes
}

// Active is a move that has left the queue and has not ended.
type Active struct {
	// Source is the partition's leader, and Size the partition's size, as last observed.
	Source int32
	Size   int64
	// Transfers are the move's copies, with their directories and progress.
	Transfers []journal.Copy
}

// Reset frees all slots and reads the rate of each lane. The caller then passes each active move to Occupy.
func (q *Queue) Reset() {
	for _, l := range q.lanes {
		l.busy, l.inFlight, l.rate = 0, 0, q.rateOf(l.Rate())
	}
}

// Occupy counts an active move against its lanes. A move that cannot copy takes no slot.
func (q *Queue) Occupy(a *Active, takesSlot bool) {
	var counted []Lane
	for _, c := range a.Transfers {
		for _, lane := range LanesOf(a.Source, c) {
			l := q.load(lane)
			l.inFlight += max(0, a.Size-c.Copied)
			if takesSlot && !slices.Contains(counted, lane) {
				l.busy++
				counted = append(counted, lane)
			}
		}
	}
}

// SecondsLeft estimates the time for the queued and the active moves. A lane counts a tiny copy as minCost, so its
// bytes are limited to bytesLeft, the true total.
func (q *Queue) SecondsLeft(bytesLeft int64) float64 {
	var slowest Bottleneck
	for _, l := range q.lanes {
		slowest.Include(l.Lane, min(l.queued+l.inFlight, bytesLeft), l.rate)
	}
	return slowest.Seconds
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
		if l.busy < q.slots && len(l.routes[c]) > 0 {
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

// bestRoute returns the lane's route whose other lanes have a free slot and the highest priority, or nil.
func (q *Queue) bestRoute(l *laneLoad, c Class) *route {
	full := func(lane *laneLoad) bool { return lane.busy >= q.slots }
	if full(l) {
		return nil
	}
	var best *route
	highest := -1.0
	for _, r := range l.routes[c] {
		if len(r.ready) == 0 || slices.ContainsFunc(r.lanes, full) {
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
