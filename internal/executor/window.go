package executor

import (
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// retryAfter is how long a move that could not start waits before it is tried again.
const retryAfter = 3 * time.Second

const othersMoveText = "someone else is moving it"

// wait is why a queued move has not started.
type wait struct {
	Stall
	retryAt time.Time
	// needsLook says that only a look at the partition can end the wait.
	needsLook bool
	// reported is the cause that was last told.
	reported string
}

// enqueue queues moves by their urgency.
func (m *machine) enqueue(indexes []int) {
	room := measureDisks(m.seen.Snapshot, m.settings, m.held)
	for _, i := range indexes {
		mv := &m.plan.Moves[i]
		room.take(mv.copies(), mv.Bytes)
	}
	crowded := room.crowded()
	for _, i := range indexes {
		mv := &m.plan.Moves[i]
		p := find(m.seen.Snapshot, &mv.Target)
		m.queue.add(i, sourceOf(mv, p), mv, classOf(m.seen.Snapshot, mv, crowded))
		if p != nil && p.Leaderless() {
			m.park(i, obstacle(m.seen.Snapshot, mv, p), true)
		}
	}
}

func classOf(s *cluster.Snapshot, mv *move, crowded map[int32]bool) class {
	p := find(s, &mv.Target)
	if p == nil {
		return ordinary
	}
	adds := minus(mv.Replicas, mv.From) != nil
	leaving := minus(mv.From, mv.Replicas)
	switch mends := adds && (downAmong(s, leaving) != nil || minus(p.Offline, mv.Replicas) != nil); {
	case adds && len(mv.From) < int(s.Topic(mv.Topic).MinISR.Or(1)):
		return fragile
	case mends && len(filter(p.Original(), p.InSync)) <= 1:
		return lastCopy
	case mends:
		return repair
	case slices.ContainsFunc(leaving, func(id int32) bool { return crowded[id] }):
		return relief
	}
	return ordinary
}

// fill moves queued moves into the window's free slots, and returns them.
func (m *machine) fill() []*flight {
	m.retryWaits()
	room := measureDisks(m.seen.Snapshot, m.settings, m.held)
	active := 0
	for _, f := range m.window {
		room.take(f.copies, f.size)
		if !f.blocked {
			active++
		}
	}
	lively := filter(m.window, func(f *flight) bool { return !f.blocked && !f.gauge.stalled() })
	alone := slices.ContainsFunc(lively, func(f *flight) bool { return classOf(m.seen.Snapshot, f.move, nil) == fragile })
	m.occupyLanes()

	var chosen []*flight
	take := func(e *entry) {
		if f := m.take(e, room); f != nil {
			chosen, alone = append(chosen, f), e.class == fragile
		}
	}
	m.queue.choose(fragile, func() bool { return len(lively)+len(chosen) == 0 }, take)
	if alone || (m.queue.ready[fragile] > 0 && lively != nil) {
		return chosen
	}
	for c := fragile + 1; c < classes; c++ {
		m.queue.choose(c, func() bool { return active+len(chosen) < m.settings.Concurrency }, take)
	}
	return chosen
}

// take admits a queued move, or parks it if its brokers are down or full.
func (m *machine) take(e *entry, room *disks) *flight {
	mv := &m.plan.Moves[e.index]
	if down := downAmong(m.seen.Snapshot, mv.needs()); down != nil {
		m.park(e.index, downText(down), e.class == fragile)
		return nil
	}
	copies := room.place(mv.copies())
	if full, ok := room.overfilled(copies, mv.Bytes); ok {
		m.park(e.index, room.fullText(full), e.class == fragile)
		return nil
	}
	room.take(copies, mv.Bytes)
	m.queue.remove(e)
	f := m.admit(e.index, e.source)
	f.copies = copies
	m.queue.occupy(f)
	return f
}

func (m *machine) park(i int, cause string, needsLook bool) {
	w := m.waits[i]
	if w == nil {
		w = &wait{Stall: Stall{PartitionID: m.plan.Moves[i].PartitionID, Since: m.now.UTC()}}
		m.waits[i] = w
	}
	w.Cause, w.needsLook, w.retryAt = cause, needsLook, m.now.Add(retryAfter)
	m.queue.park(i)
}

// retryWaits gives another turn to the waiting moves that may be free to start. One that a look at its
// partition has stopped is freed only by another look, so that it takes no slot from those that can run.
func (m *machine) retryWaits() {
	for _, i := range slices.Sorted(maps.Keys(m.waits)) {
		e, w, mv := m.queue.entries[i], m.waits[i], &m.plan.Moves[i]
		if e == nil {
			continue
		}
		switch p := find(m.seen.Snapshot, &mv.Target); {
		case !m.seen.covers(mv.Topic):
			if !w.needsLook && !m.now.Before(w.retryAt) {
				m.queue.unpark(i)
			}
		case p == nil || arrived(&mv.Target, p):
			m.queue.remove(e)
			m.admit(i, e.source)
		case p.Moving() && !movingTo(p, mv.Replicas):
			m.park(i, othersMoveText, true)
		case !p.Moving() && obstacle(m.seen.Snapshot, mv, p) != "":
			m.park(i, obstacle(m.seen.Snapshot, mv, p), w.needsLook)
		case !m.now.Before(w.retryAt):
			m.queue.unpark(i)
		}
	}
}

// waitingTopics returns the topics of the waiting moves that are due for a look. Those
// that need none are looked at now and then, in case their topic has been deleted.
func (m *machine) waitingTopics() map[string]bool {
	topics := map[string]bool{}
	review := m.now.Sub(m.reviewed) >= m.settings.StallAfter
	if review {
		m.reviewed = m.now
	}
	for _, w := range m.waits {
		if review || (w.needsLook && !m.now.Before(w.retryAt)) {
			topics[w.Topic] = true
		}
	}
	return topics
}

// dropTopic drops the queued moves of a topic that is gone.
func (m *machine) dropTopic(topic string) {
	for i, e := range m.queue.entries {
		if m.plan.Moves[i].Topic == topic {
			m.queue.remove(e)
			m.finish(i, false)
		}
	}
}

// occupyLanes tells the queue what is in flight, and how fast each lane is.
func (m *machine) occupyLanes() {
	m.queue.vacate()
	for _, f := range m.window {
		m.queue.occupy(f)
	}
	keys := map[way]string{outbound: admin.LeaderRate, inbound: admin.FollowerRate, betweenDirs: admin.LogDirRate}
	for _, l := range m.queue.lanes {
		l.pace = float64(m.rateFor(l.broker, keys[l.way]))
		if l.pace == 0 {
			l.pace = unthrottledPace
		}
	}
}

// unthrottledPace ranks lanes that have no rate, as a ten-gigabit link.
const unthrottledPace = 1.25e9
