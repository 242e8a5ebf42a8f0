package queue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/lists"
)

const (
	// Leaders are handed over only if that saves both this part of the job and this many seconds.
	leastSavedShare   = 0.05
	leastSavedSeconds = 5
	// spreadingPasses bounds the passes in which a stand-in that has become the busiest passes work on in its turn.
	spreadingPasses = 16
)

// Arrange weighs the entries at the present rates, and chooses their sources: the leader, or a stand-in where that
// shortens the job. The active moves must have been passed to Occupy. It returns the sender that would bound the job
// otherwise, and the number of stand-ins.
func (q *Queue) Arrange() (relieved int32, standIns int) {
	entries := slices.SortedFunc(maps.Values(q.Entries), func(a, b *Entry) int { return a.Index - b.Index })
	q.route(entries, nil)
	before := q.Estimate()
	if before.Bottleneck.Direction != Out {
		return 0, 0
	}
	sources := q.spreadSources(entries)
	if len(sources) == 0 {
		return 0, 0
	}
	q.route(entries, sources)
	if before.Seconds-q.Estimate().Seconds < max(leastSavedSeconds, leastSavedShare*before.Seconds) {
		q.route(entries, nil)
		return 0, 0
	}
	return before.Bottleneck.Broker, len(sources)
}

// route queues the entries afresh. Those that sources does not name are copied from their leaders.
func (q *Queue) route(entries []*Entry, sources map[*Entry]int32) {
	clear(q.routes)
	q.Ready, q.Bytes, q.together, q.alone = [classes]int{}, 0, turns{}, turns{}
	for _, l := range q.lanes {
		l.routes, l.queued, l.alone, l.cost, l.newLogs = [classes][]*route{}, work{}, 0, 0, 0
	}
	for _, e := range entries {
		e.Source = e.Leader
		if source, ok := sources[e]; ok {
			e.Source = source
		}
		ready := !e.parked
		if q.insert(e); ready {
			q.Unpark(e)
		}
	}
}

// senders is the bytes that each broker is to send, while sources are being chosen.
type senders struct {
	*Queue
	shifted map[int32]int64
	sources map[*Entry]int32
}

// spreadSources returns the fewest stand-ins that it finds with which no sender takes longer than the busiest receiver,
// or else with which the busiest sender has the least to do.
func (q *Queue) spreadSources(entries []*Entry) map[*Entry]int32 {
	open := lists.Filter(entries, func(e *Entry) bool { return e.StandIns != nil && e.Size > 0 })
	slices.SortStableFunc(open, func(a, b *Entry) int { return cmp.Compare(b.sentBytes(), a.sentBytes()) })
	s := senders{Queue: q, shifted: map[int32]int64{}, sources: map[*Entry]int32{}}
	enough := q.bottleneck(func(l Lane) bool { return l.Direction != Out }).seconds
	for pass, changed := 0, true; changed && pass < spreadingPasses; pass++ {
		changed = false
		for _, e := range open {
			changed = s.relieve(e, enough) || changed
		}
	}
	for _, l := range q.lanes {
		if l.Direction == Out {
			enough = max(enough, s.seconds(l.Broker, 0))
		}
	}
	for _, e := range slices.Backward(open) {
		if s.sourceOf(e) != e.Leader && s.seconds(e.Leader, e.sentBytes()) <= enough {
			s.shift(e, e.Leader)
		}
	}
	return s.sources
}

// relieve gives an entry another source if its present one takes too long, and the other would take less.
func (s senders) relieve(e *Entry, enough float64) bool {
	present := s.sourceOf(e)
	best, least := present, s.seconds(present, 0)
	for _, b := range append([]int32{e.Leader}, e.StandIns...) {
		if seconds := s.seconds(b, e.sentBytes()); least > enough && seconds < least {
			best, least = b, seconds
		}
	}
	if best != present {
		s.shift(e, best)
	}
	return best != present
}

// seconds returns how long a broker takes to send its bytes and some more.
func (s senders) seconds(broker int32, more int64) float64 {
	l := s.load(Lane{broker, Out})
	return l.seconds(l.bytesLeft() + s.shifted[broker] + more)
}

func (s senders) sourceOf(e *Entry) int32 {
	if source, ok := s.sources[e]; ok {
		return source
	}
	return e.Leader
}

func (s senders) shift(e *Entry, to int32) {
	s.shifted[s.sourceOf(e)] -= e.sentBytes()
	s.shifted[to] += e.sentBytes()
	if s.sources[e] = to; to == e.Leader {
		delete(s.sources, e)
	}
}
