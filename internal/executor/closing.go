package executor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// closing is the last part of a run. Nothing is in flight, so it restores the throttles and elects leaders.
type closing struct {
	since time.Time
	looks int
	// tending measures a run that only tends the moves in flight.
	tending timer
}

const (
	// cleanupLimit bounds the retries of a clean-up, which gets leastClosingLooks however slow the cluster is.
	cleanupLimit      = 30 * time.Second
	leastClosingLooks = 5
	// leaderWait is how long a preferred leader that is up may take to catch up.
	leaderWait = 10 * time.Second
)

func (c *closing) begun() bool { return !c.since.IsZero() }

// ending is how a run ends.
type ending struct {
	// state is the change's last, or "" if it stays pending.
	state State
	err   error
}

// noteIdleness begins to close once nothing is in flight and nothing more will start.
func (m *machine) noteIdleness() {
	if m.halt == nil && len(m.window) == 0 && m.queue.len() > 0 && m.hopeless() {
		m.halt = m.stalledError()
	}
	stopping := m.halt != nil || m.errand.tend || (m.paused && m.errand.Unattended)
	if !m.closing.begun() && len(m.window) == 0 && (m.queue.len() == 0 || stopping) {
		m.closing.since = m.now
	}
}

// ending returns how the run ends, or nil while it goes on.
func (m *machine) ending() *ending {
	if m.closing.begun() {
		return m.close()
	}
	undoing := filter(m.window, func(f *flight) bool { return f.undo })
	unstoppable := filter(undoing, func(f *flight) bool { return f.unstoppable })
	quiet := len(undoing) == len(unstoppable) && !slices.ContainsFunc(m.window, func(f *flight) bool { return !f.accepted && !f.undo && f.Supersedes == nil })
	switch {
	case m.halt != nil && errors.Is(m.halt, admin.ErrDenied) && len(undoing) > 0:
		return &ending{err: m.halt}
	case m.errand.tend || (m.change.State == Cancelling && len(undoing) == len(unstoppable)):
		if (!quiet || m.throttlesBusy()) && !m.closing.tending.outlasts(cleanupLimit, m.now) {
			return nil
		}
		return &ending{err: m.unstoppableError(unstoppable)}
	case m.hopeless():
		return &ending{err: m.stalledError()}
	}
	return nil
}

func (m *machine) unstoppableError(flights []*flight) error {
	if flights == nil || m.change.State != Cancelling {
		return m.halt
	}
	var ids []cluster.PartitionID
	for _, f := range flights {
		ids = append(ids, f.PartitionID)
	}
	return fault.Escalate("%s cannot be cancelled without losing data, because no replica from before the move is in sync; Kafka goes on with %s",
		words.List(ids), words.Choose(len(ids), "it", "them")).
		WithHint("bring back the brokers that held the data, then run kbal cancel again")
}

func (m *machine) stalledError() error {
	causes := map[string][]cluster.PartitionID{}
	for _, stall := range m.change.Stalls {
		causes[stall.Cause] = append(causes[stall.Cause], stall.PartitionID)
	}
	return fault.Escalate("no move has gained anything for %s: %s", units.Span(m.now.Sub(m.change.LastGain)), summary(causes)).
		WithHint("mend the cause and run kbal execute again, or return the partitions to their old brokers with kbal cancel")
}

// summary puts the first few causes on one line.
func summary(causes map[string][]cluster.PartitionID) string {
	const most = 3
	lines := byCause(causes)
	if len(lines) > most {
		lines = append(lines[:most], "and others")
	}
	return strings.Join(lines, "; ")
}

func (m *machine) close() *ending {
	if !m.seen.whole() {
		return nil
	}
	m.closing.looks++
	unelected, electing := m.elect()
	if (electing || m.throttlesBusy()) && (m.closing.looks < leastClosingLooks || m.now.Sub(m.closing.since) < cleanupLimit) {
		return nil
	}
	if m.queue.len() == 0 {
		m.journal.Elections = unelected
	}
	m.next.save = true
	if m.errand.preserve {
		m.tell(Note, "the throttles stay until the next execute, verify, cancel or auto")
		return m.verdict()
	}
	// What an earlier run left is no news, unless a person asks.
	if m.journal.Pending != nil || !m.errand.Unattended {
		for _, debt := range m.journal.owed() {
			m.tell(Warning, "left for the next execute, verify, cancel or auto: %s", debt)
		}
	}
	return m.verdict()
}

func (m *machine) verdict() *ending {
	switch neverBegan := m.meter.done == 0 && errors.Is(m.halt, admin.ErrDenied); {
	case m.journal.Pending == nil:
		return &ending{err: m.halt}
	case m.queue.len() > 0 && neverBegan:
		return &ending{state: Failed, err: m.halt}
	case m.queue.len() > 0 && (m.halt != nil || m.errand.tend):
		return &ending{err: m.halt}
	case m.queue.len() > 0:
		return &ending{err: fault.Suspend("%w, with %s queued", ErrPaused, words.Count(m.queue.len(), "partition")).WithHint("kbal resume")}
	}
	end := &ending{state: Done, err: m.halt}
	if len(m.problems) > 0 {
		end.err = fault.Escalate("some moves were given up: %s", summary(m.problems)).WithHint("see where they are with kbal describe, then plan again")
	}
	switch {
	case m.change.State == Cancelling:
		end.state = Cancelled
	case m.change.Trimmed:
		end.state = Replaced
	case m.change.Troubled:
		end.state = Failed
	}
	return end
}

// elect asks for the preferred leaders that do not lead. It returns the topics that have
// one which cannot lead now, and whether there is reason to wait.
func (m *machine) elect() (unelected []string, waiting bool) {
	for topic, wanted := range m.electorate() {
		behind := false
		partitions := m.seen.PartitionsOf(topic)
		for i := range partitions {
			p := &partitions[i]
			first := p.Replicas[0]
			if p.Leader.Or(first) == first || p.Moving() || !wanted(p) {
				continue
			}
			behind = true
			switch up := m.seen.Alive(first) && !slices.Contains(p.Offline, first); {
			case up && p.InSync(first) && !errors.Is(m.halt, admin.ErrDenied):
				m.next.elections, waiting = append(m.next.elections, p.PartitionID), true
			case up && m.now.Sub(m.closing.since) < leaderWait && m.journal.Pending != nil:
				waiting = true
			}
		}
		if behind {
			unelected = append(unelected, topic)
		}
	}
	slices.SortFunc(m.next.elections, cluster.PartitionID.Compare)
	slices.Sort(unelected)
	return unelected, waiting
}

// electorate returns the topics to elect leaders in, each with the test of its partitions.
// After a cancel, only the partitions that the change has touched count.
func (m *machine) electorate() map[string]func(*cluster.Partition) bool {
	topics := map[string]func(*cluster.Partition) bool{}
	if m.queue.len() > 0 {
		return topics
	}
	plan, every := m.plan, func(*cluster.Partition) bool { return true }
	if m.errand.finished != nil {
		plan = m.errand.finished
	}
	wanted, touched := every, map[cluster.PartitionID]bool{}
	if m.change.State == Cancelling {
		wanted = func(p *cluster.Partition) bool { return touched[p.PartitionID] }
	}
	for i := range plan.Moves {
		if mv := &plan.Moves[i]; !recreated(m.seen.Topic(mv.Topic), mv.TopicID) {
			topics[mv.Topic] = wanted
			if m.change.Arrived.has(i) {
				touched[mv.PartitionID] = true
			}
		}
	}
	for _, topic := range m.journal.Elections {
		topics[topic] = every
	}
	return topics
}

// owed names the clean-ups that are still to be done.
func (j *journal) owed() []string {
	shared, unreached, topics := map[int32]bool{}, map[int32]bool{}, map[string]bool{}
	for _, c := range j.Rates {
		if c.Shared {
			shared[c.Broker] = true
		} else {
			unreached[c.Broker] = true
		}
	}
	for _, c := range j.Lists {
		topics[c.Topic] = true
	}
	var debts []string
	if len(unreached) > 0 {
		debts = append(debts, "restoring the throttle of "+words.Brokers(slices.Sorted(maps.Keys(unreached))))
	}
	if len(shared) > 0 {
		debts = append(debts, fmt.Sprintf("restoring the throttle of %s, which someone else's moves still need", words.Brokers(slices.Sorted(maps.Keys(shared)))))
	}
	if len(topics) > 0 {
		debts = append(debts, "removing kbal's throttled replicas from "+words.List(slices.Sorted(maps.Keys(topics))))
	}
	if len(j.Elections) > 0 {
		debts = append(debts, fmt.Sprintf("electing the preferred leaders of %s, where they are down or out of sync", words.List(j.Elections)))
	}
	return debts
}
