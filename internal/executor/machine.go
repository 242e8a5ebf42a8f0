package executor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

const (
	// settleTime is how long a write may take to show in what any broker answers.
	settleTime = time.Second
	// pollGap is the least time between two looks that count as two polls.
	pollGap = 900 * time.Millisecond
	// patience is how long a partition may look wrong before that is believed.
	patience = 15 * time.Second
)

// errand says what a run is for.
type errand struct {
	RunOptions
	// tend starts no move, and ends the run once cancels and throttles are seen to.
	tend bool
	// trim drops the queued moves, and cancels those whose target names a lost broker.
	trim bool
	lost []int32
	// finished is a plan that needs no move, and so is no change. It is still owed its elections.
	finished *storedPlan
	// unrecorded says that the history does not have that plan.
	unrecorded bool
	// writeOff holds the moves that a verify has found gone or diverged.
	writeOff map[cluster.PartitionID]bool
	// preserve leaves the throttles as they are, and owed.
	preserve bool
}

// look is what one reading of the cluster showed.
type look struct {
	*cluster.Snapshot
	// topics are those that were asked for, or nil for all.
	topics map[string]bool
	// extra marks a look between two polls.
	extra bool
	// dirMoves indexes the snapshot's.
	dirMoves map[admin.Replica]cluster.DirMove
}

func newLook(s *cluster.Snapshot, topics []string, extra bool) *look {
	l := &look{Snapshot: s, extra: extra, dirMoves: map[admin.Replica]cluster.DirMove{}}
	if topics != nil {
		l.topics = setOf(topics)
	}
	for _, d := range s.DirMoves {
		l.dirMoves[admin.Replica{PartitionID: d.PartitionID, Broker: d.Broker}] = d
	}
	return l
}

func (l *look) whole() bool { return l.topics == nil }

func (l *look) covers(topic string) bool { return l.whole() || l.topics[topic] }

// copyingBetweenDirs reports whether a replica is on its way to the log directory that the target names.
func (l *look) copyingBetweenDirs(t *reassignment.Target) bool {
	return slices.ContainsFunc(t.Replicas, func(broker int32) bool {
		d, ok := l.dirMoves[admin.Replica{PartitionID: t.PartitionID, Broker: broker}]
		return ok && d.LogDir == t.LogDirOn(broker)
	})
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// actions is the work that a step asks for, in the order in which it is to be done.
type actions struct {
	// save says that the journal has changed in a way that must outlive a crash.
	save  bool
	rates map[int32][]admin.ConfigEdit
	// A request may name a key once, so entries are taken from lists apart from other edits.
	subtractions map[string][]admin.ConfigEdit
	lists        map[string][]admin.ConfigEdit
	cancels      []cluster.PartitionID
	dirs         map[admin.Replica]string
	targets      map[cluster.PartitionID][]int32
	elections    []cluster.PartitionID
	events       []Event
	// end is set when the run is over.
	end *ending
}

func newActions() *actions {
	return &actions{
		rates:        map[int32][]admin.ConfigEdit{},
		subtractions: map[string][]admin.ConfigEdit{},
		lists:        map[string][]admin.ConfigEdit{},
		dirs:         map[admin.Replica]string{},
		targets:      map[cluster.PartitionID][]int32{},
	}
}

// machine decides what a run does. It does no I/O and reads no clock. All that
// it holds beside the journal and the plan can be learnt again from the cluster.
type machine struct {
	settings Settings
	errand   errand
	journal  *journal
	// change is the journal's pending change, or a blank one if the run only settles what is owed.
	change *record
	plan   *storedPlan

	queue  *queue
	window []*flight
	flying map[cluster.PartitionID]*flight
	// waits holds the queued moves that cannot start, by position in the plan.
	waits map[int]*wait
	// reviewed is when the topics of those moves were last looked at.
	reviewed time.Time
	// held is what each broker holds, for those whose capacity is a setting.
	held     map[int32]int64
	throttle throttler
	meter    meter
	closing  closing

	paused bool
	// halt is why no more moves start. The run ends with it once those in flight have finished.
	halt error
	// problems are the moves that were given up, by cause.
	problems map[string][]cluster.PartitionID
	// gone holds the topics that have been deleted.
	gone map[string]bool
	told map[string]bool

	// These belong to the step under way.
	seen *look
	now  time.Time
	next *actions
}

func newMachine(settings Settings, j *journal, plan *storedPlan, task errand) *machine {
	m := &machine{
		settings: settings, errand: task, journal: j, change: j.Pending, plan: plan,
		flying: map[cluster.PartitionID]*flight{}, waits: map[int]*wait{},
		problems: map[string][]cluster.PartitionID{}, gone: map[string]bool{}, told: map[string]bool{},
		throttle: newThrottler(j), next: newActions(),
	}
	if m.change == nil {
		m.change = &record{}
	}
	return m
}

// query returns the topics that the next poll must look at, or nil for all. It grows with the window, not with the plan.
func (m *machine) query() []string {
	if m.queue == nil || m.closing.begun() || m.throttle.needsWhole {
		return nil
	}
	topics := m.waitingTopics()
	for _, f := range m.window {
		topics[f.Topic] = true
	}
	for _, claim := range m.journal.Lists {
		topics[claim.Topic] = true
	}
	return append([]string{}, slices.Sorted(maps.Keys(topics))...)
}

// urgent returns the topics to look at before the next poll, because moves wait for that to start.
func (m *machine) urgent() (topics []string, needed bool) {
	if m.throttle.needsWhole || (m.closing.begun() && !m.seen.whole()) {
		return nil, true
	}
	for _, f := range m.window {
		if !f.looked {
			topics = append(topics, f.Topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics), topics != nil
}

// step returns the actions that bring the cluster closer to the plan. The first step needs a look at all topics.
func (m *machine) step(orders controls, seen *look, now time.Time) *actions {
	m.seen, m.now = seen, now
	if m.queue == nil {
		m.load()
	}
	m.obey(orders)
	m.followAll(m.window)
	if !seen.extra && m.mayStart() {
		m.followAll(m.fill())
	}
	m.noteIdleness()
	m.keepThrottles()
	m.reportStalls()
	m.measure()
	m.next.end = m.ending()
	m.writeDown()
	next := m.next
	m.next = newActions()
	return next
}

// load sorts the plan's moves into the window and the queue.
func (m *machine) load() {
	m.queue, m.held = newQueue(m.settings.PerBroker), heldBytes(m.seen.Snapshot, m.settings)
	m.meter.began = m.now
	flying, undoing := setOf(m.change.Flying), setOf(m.change.Undoing)
	var queued []int
	for i := range m.plan.Moves {
		mv := &m.plan.Moves[i]
		switch p := find(m.seen.Snapshot, &mv.Target); {
		case mv.unchanged():
		case !m.change.open(i):
			m.meter.count(mv, m.change.Arrived.has(i))
		case m.errand.writeOff[mv.PartitionID]:
			m.change.Troubled = m.change.Troubled || p != nil
			m.finish(i, false)
		case flying[i]:
			f := m.admit(i, sourceOf(mv, p))
			f.sent, f.undo, f.sentAt = true, undoing[i], m.now
		case p != nil && arrived(&mv.Target, p):
			m.finish(i, true)
		default:
			queued = append(queued, i)
		}
	}
	m.enqueue(queued)
	m.recallStalls()
	if m.errand.trim {
		m.change.Trimmed = m.abandon(func(f *flight) bool { return len(minus(f.Replicas, m.errand.lost)) < len(f.Replicas) }) || m.change.Trimmed
	}
}

func (m *machine) obey(orders controls) {
	pending := m.journal.Pending
	if word, ok := orders.about(rateKey, pending); ok && (!pending.Capped || word.BytesPerSec != pending.RateBytes) {
		pending.setRate(units.Rate(word.BytesPerSec))
		pending.Capped, m.next.save, m.meter.samples = true, true, nil
		m.tell(Note, "the throttle is now %s", pending.Rate)
	}
	if word, ok := orders.about(cancelKey, pending); ok && pending.State != Cancelling && m.remaining() > 0 {
		pending.State, m.errand.preserve = Cancelling, word.PreserveThrottles
		m.tell(Note, "cancelling change %d", pending.ID)
	}
	if m.change.State == Cancelling {
		m.abandon(func(*flight) bool { return true })
	}
	paused := orders.lasts(pauseKey, m.now)
	switch {
	case paused == m.paused || m.errand.tend || m.remaining() == 0 || m.change.State == Cancelling:
	case paused:
		m.tell(Note, "paused: no new move starts until kbal resume, and those in flight finish")
	default:
		m.tell(Note, "resumed")
	}
	m.paused = paused
}

// abandon drops the queued moves, and undoes the flights that match. It reports whether that changed anything.
func (m *machine) abandon(matches func(*flight) bool) bool {
	dropped := m.queue.drain()
	for _, i := range dropped {
		m.finish(i, false)
	}
	clear(m.waits)
	changed := len(dropped) > 0
	for _, f := range m.window {
		if !f.undo && matches(f) {
			f.undo, m.next.save, changed = true, true, true
		}
	}
	return changed
}

func (m *machine) remaining() int { return len(m.window) + m.queue.len() }

func (m *machine) mayStart() bool {
	return !m.paused && m.halt == nil && !m.errand.tend && !m.closing.begun()
}

// finish records that a move has arrived, or has been dropped.
func (m *machine) finish(i int, hasArrived bool) {
	if hasArrived {
		m.change.Arrived.add(i)
	} else {
		m.change.Dropped.add(i)
	}
	m.meter.count(&m.plan.Moves[i], hasArrived)
	delete(m.waits, i)
	m.change.LastGain, m.next.save = m.now.UTC(), true
}

// writeDown brings the journal up to date with the window.
func (m *machine) writeDown() {
	m.change.Flying, m.change.Undoing = nil, nil
	for _, f := range m.window {
		if f.sent {
			m.change.Flying = append(m.change.Flying, f.index)
		}
		if f.sent && f.undo {
			m.change.Undoing = append(m.change.Undoing, f.index)
		}
	}
}

// denied halts the run over a missing permission, which no retry mends.
func (m *machine) denied(err error) {
	if m.halt == nil {
		m.halt = fault.Fail("%w", err)
	}
}

func (m *machine) tell(kind EventKind, format string, args ...any) {
	m.next.events = append(m.next.events, Event{At: m.now, Kind: kind, Text: fmt.Sprintf(format, args...)})
}

// tellOnce is tell for what every poll would find again.
func (m *machine) tellOnce(kind EventKind, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !m.told[text] {
		m.told[text] = true
		m.tell(kind, "%s", text)
	}
}

// timer measures how long a condition has held.
type timer struct{ since time.Time }

// outlasts starts the timer if need be, and reports whether it has run for d.
func (t *timer) outlasts(d time.Duration, now time.Time) bool {
	if t.since.IsZero() {
		t.since = now
	}
	return now.Sub(t.since) >= d
}

func (t *timer) reset() { t.since = time.Time{} }
