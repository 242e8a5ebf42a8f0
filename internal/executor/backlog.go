package executor

import (
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/executor/queue"
	"github.com/kbal/kbal/internal/executor/sets"
	"github.com/kbal/kbal/pkg/cluster"
)

// retryAfter is how long a move that could not start waits before it is tried again.
const retryAfter = 3 * time.Second

// backlog holds the queued moves, and decides which of them start.
type backlog struct {
	*queue.Queue
	settings Settings
	moves    []journal.Move
	// waits holds the moves that could not start, by their index in the plan.
	waits map[int]*wait
	// reviewedAt is when the topics of all waiting moves were last observed.
	reviewedAt time.Time
	// held is the result of heldBytes, kept up to date as moves arrive.
	held map[int32]int64
}

// wait is why a queued move has not started.
type wait struct {
	stall
	retryAt time.Time
	// needsPartition says that only an observation of the partition can end the wait.
	needsPartition bool
}

func (b *backlog) len() int { return len(b.Entries) }

// fill queues moves by their urgency. It needs an observation of all topics.
func (b *backlog) fill(seen *poll.Observation, indexes []int) {
	b.held = heldBytes(seen.Snapshot, b.settings)
	room := measureDisks(seen.Snapshot, b.settings, b.held)
	for _, i := range indexes {
		room.take(b.moves[i].Copies(), b.moves[i].Bytes)
	}
	crowded := room.crowded()
	for _, i := range indexes {
		mv := &b.moves[i]
		p := poll.Find(seen.Snapshot, &mv.Target)
		b.Add(i, sourceOf(mv, p), mv, classOf(seen.Snapshot, mv, crowded))
		if p != nil && p.Leaderless() {
			b.delay(b.Entries[i], seen.At, startObstacle(seen.Snapshot, mv, p), true)
		}
	}
}

// classOf returns the urgency of a move. Crowded holds the brokers that must free space before they can take more.
func classOf(s *cluster.Snapshot, mv *journal.Move, crowded map[int32]bool) queue.Class {
	p := poll.Find(s, &mv.Target)
	if p == nil {
		return queue.Ordinary
	}
	adds, leaving := sets.Minus(mv.Replicas, mv.From) != nil, sets.Minus(mv.From, mv.Replicas)
	switch repairs := adds && (downAmong(s, leaving) != nil || sets.Minus(p.Offline, mv.Replicas) != nil); {
	case adds && len(mv.From) < int(s.Topic(mv.Topic).MinISR.Or(1)):
		return queue.UnderMinISR
	case repairs && len(sets.Filter(p.Original(), p.InSync)) <= 1:
		return queue.LastCopy
	case repairs:
		return queue.Repair
	case slices.ContainsFunc(leaving, func(id int32) bool { return crowded[id] }):
		return queue.MakesRoom
	}
	return queue.Ordinary
}

// choose takes from the queue the moves that can start beside those in flight.
func (b *backlog) choose(seen *poll.Observation, inFlight []*flight) (chosen []*flight) {
	room := measureDisks(seen.Snapshot, b.settings, b.held)
	unblocked, progressing, exclusive := 0, 0, false
	for _, f := range inFlight {
		room.take(f.Transfers, f.Size)
		if f.blockage == "" {
			unblocked++
		}
		if f.blockage == "" && !f.stalled() {
			progressing++
			exclusive = exclusive || classOf(seen.Snapshot, f.Move, nil) == queue.UnderMinISR
		}
	}
	b.occupy(inFlight)
	take := func(e *queue.Entry) {
		if f := b.admit(seen, e, room); f != nil {
			chosen, exclusive = append(chosen, f), e.Class == queue.UnderMinISR
		}
	}
	b.Choose(queue.UnderMinISR, func() bool { return progressing+len(chosen) == 0 }, take)
	if exclusive || (b.Ready[queue.UnderMinISR] > 0 && progressing > 0) {
		return chosen
	}
	for class := queue.LastCopy; class <= queue.Ordinary; class++ {
		b.Choose(class, func() bool { return unblocked+len(chosen) < b.settings.Concurrency }, take)
	}
	return chosen
}

// admit takes a move from the queue, or delays it if one of its brokers is down or full.
func (b *backlog) admit(seen *poll.Observation, e *queue.Entry, room *disks) *flight {
	mv := &b.moves[e.Index]
	if down := downAmong(seen.Snapshot, requiredBrokers(mv)); down != nil {
		b.delay(e, seen.At, downText(down), e.Class == queue.UnderMinISR)
		return nil
	}
	copies := room.place(mv.Copies())
	if full, ok := room.overfilled(copies, mv.Bytes); ok {
		b.delay(e, seen.At, room.fullText(full), e.Class == queue.UnderMinISR)
		return nil
	}
	room.take(copies, mv.Bytes)
	b.Remove(e)
	f := newFlight(mv, e.Index, e.Source)
	f.Transfers = copies
	b.Occupy(&f.Active, true)
	return f
}

// occupy counts the moves in flight against the queue's lanes.
func (b *backlog) occupy(inFlight []*flight) {
	b.Reset()
	for _, f := range inFlight {
		b.Occupy(&f.Active, f.blockage == "")
	}
}

// putBack queues a move again. If there is a cause, the move waits.
func (b *backlog) putBack(seen *poll.Observation, f *flight, cause string) {
	b.Add(f.index, f.Source, f.Move, classOf(seen.Snapshot, f.Move, nil))
	if cause != "" {
		b.delay(b.Entries[f.index], seen.At, cause, true)
	}
}

func (b *backlog) delay(e *queue.Entry, now time.Time, cause string, needsPartition bool) {
	w := b.waits[e.Index]
	if w == nil {
		w = &wait{}
		w.Stall = journal.Stall{PartitionID: b.moves[e.Index].PartitionID, Since: now.UTC(), Kind: journal.Waiting}
		b.waits[e.Index] = w
	}
	w.Cause, w.needsPartition, w.retryAt = cause, needsPartition, now.Add(retryAfter)
	b.Park(e)
}

func (b *backlog) endWait(index int) { delete(b.waits, index) }

// retry lets the waiting moves that may be free to start be chosen again. A move that its partition holds back is
// freed only by an observation of that partition, so that it takes no slot from moves that can run.
// Retry takes out and returns the moves that have arrived or lost their topic meanwhile.
func (b *backlog) retry(seen *poll.Observation) (over []*flight) {
	for _, i := range slices.Sorted(maps.Keys(b.waits)) {
		e, w, mv := b.Entries[i], b.waits[i], &b.moves[i]
		switch p, due := poll.Find(seen.Snapshot, &mv.Target), !seen.At.Before(w.retryAt); {
		case e == nil:
		case !seen.Covers(mv.Topic):
			if due && !w.needsPartition {
				b.Unpark(e)
			}
		case p == nil || poll.Arrived(&mv.Target, p):
			b.Remove(e)
			over = append(over, newFlight(mv, i, e.Source))
		case p.Moving() && !poll.MovingTo(p, mv.Replicas):
			b.delay(e, seen.At, othersMoveText, true)
		case !p.Moving() && startObstacle(seen.Snapshot, mv, p) != "":
			b.delay(e, seen.At, startObstacle(seen.Snapshot, mv, p), w.needsPartition)
		case due:
			b.Unpark(e)
		}
	}
	return over
}

// dueTopics returns the topics of the waiting moves that are to be observed next. Moves that need no observation of
// their partition get one from time to time, in case their topic has been deleted.
func (b *backlog) dueTopics(now time.Time) (topics []string) {
	review := now.Sub(b.reviewedAt) >= b.settings.StallAfter
	if review {
		b.reviewedAt = now
	}
	for _, w := range b.waits {
		if review || (w.needsPartition && !now.Before(w.retryAt)) {
			topics = append(topics, w.Topic)
		}
	}
	return topics
}

// removeTopic takes out the moves of a topic, and returns their indexes.
func (b *backlog) removeTopic(topic string) (indexes []int) {
	for i, e := range b.Entries {
		if b.moves[i].Topic == topic {
			b.Remove(e)
			b.endWait(i)
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// clear takes out all moves, and returns their indexes.
func (b *backlog) clear() []int {
	clear(b.waits)
	return b.Clear()
}
