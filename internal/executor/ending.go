package executor

import (
	"cmp"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// cleanupLimit bounds the retries of a clean-up, which gets minClosingPolls however slow the cluster is.
	cleanupLimit    = 30 * time.Second
	minClosingPolls = 5
	// leaderWait is how long a preferred leader that is up may take to catch up.
	leaderWait = 10 * time.Second
)

// closing is the last part of a run. Nothing is in flight, so the run restores the throttles and elects leaders.
type closing struct {
	since time.Time
	polls int
	// settling measures how long a run that leaves moves in flight has waited for its requests to take effect.
	settling poll.Timer
}

func (c *closing) begun() bool { return !c.since.IsZero() }

type ending struct {
	// state is the change's final state, or "" if it stays pending.
	state journal.State
	err   error
}

// closeIfIdle begins to close once nothing is in flight and nothing more will start.
func (m *machine) closeIfIdle() {
	if len(m.window.flights) > 0 {
		return
	}
	if m.log.halt == nil && m.backlog.len() > 0 {
		m.log.halt = m.stalledTooLong()
	}
	stopping := m.log.halt != nil || m.task.upkeep || ((m.paused || m.awaitsWindow()) && m.task.Unattended)
	if !m.closing.begun() && (m.backlog.len() == 0 || stopping) {
		m.closing.since = m.seen.At
	}
}

// stalledTooLong returns an error if every move that could run has been stalled for GiveUpAfter.
func (m *machine) stalledTooLong() error {
	now, flights := m.seen.At, m.window.flights
	if m.paused && len(flights) == 0 {
		m.change.LastGain = now.UTC()
	}
	idle := now.Sub(m.change.LastGain)
	if m.change.Progress.Stalled == 0 || idle < m.settings.GiveUpAfter ||
		now.Sub(m.began) <= m.settings.StallAfter+m.settings.PollInterval ||
		slices.ContainsFunc(flights, func(f *flight) bool { return f.sent() && !f.stalled() }) {
		return nil
	}
	stalls := causes{}
	for _, stall := range m.change.Stalls {
		stalls.add(stall.PartitionID, stall.Cause)
	}
	return fault.Escalate("no move has gained anything for %s: %s", units.Span(idle), stalls.summary()).WithHint(
		"mend the cause and run kbal execute again, or return the partitions to their old brokers with kbal cancel")
}

// ending returns how the run ends, or nil while it goes on.
func (m *machine) ending(s *step, throttlesBusy bool) *ending {
	if m.closing.begun() {
		return m.close(s, throttlesBusy)
	}
	var stuck []cluster.PartitionID
	stopping, starting := false, false
	for _, f := range m.window.flights {
		switch {
		case f.phase == unstoppable:
			stuck = append(stuck, f.PartitionID)
		case f.undoing():
			stopping = true
		case f.phase != copying && f.Supersedes == nil, f.ordering && f.blockage == "" && !m.log.denied():
			starting = true
		}
	}
	switch cancelled := m.change.State == journal.Cancelling; {
	case m.log.denied() && (stopping || stuck != nil):
		return &ending{err: m.log.halt}
	case !m.task.upkeep && (!cancelled || stopping):
		if err := m.stalledTooLong(); err != nil {
			return &ending{err: err}
		}
		return nil
	case (stopping || starting || throttlesBusy) && !m.closing.settling.Exceeds(cleanupLimit, s.At):
		return nil
	case cancelled && stuck != nil:
		return &ending{err: fault.Escalate("%s cannot be cancelled without losing data, because no replica from before "+
			"the move is in sync; Kafka goes on with %s", words.List(stuck), words.Choose(len(stuck), "it", "them")).
			WithHint("bring back the brokers that held the data, then run kbal cancel again")}
	}
	return &ending{err: m.log.halt}
}

// close asks for the elections that are due. It ends the run once they and the throttles are done, or time is up.
func (m *machine) close(s *step, throttlesBusy bool) *ending {
	if !s.AllTopics() {
		return nil
	}
	m.closing.polls++
	elapsed := s.At.Sub(m.closing.since)
	var due elections
	if m.backlog.len() == 0 {
		due = dueElections(s.Snapshot, cmp.Or(m.task.completed, m.plan), m.change, m.journal.Elections,
			m.backlog.demands.claimed)
	}
	if !m.log.denied() {
		s.elections = due.ready
	}
	catchingUp := due.catchingUp && elapsed < leaderWait && m.journal.Pending != nil
	waiting := s.elections != nil || catchingUp || throttlesBusy
	if waiting && (m.closing.polls < minClosingPolls || elapsed < cleanupLimit) {
		return nil
	}
	if m.journal.Dirty = true; m.backlog.len() == 0 {
		m.journal.Elections = due.topics
	}
	if m.task.preserve {
		m.log.tell(Note, "the throttles stay until the next execute, verify, cancel or auto")
	} else if m.journal.Pending != nil || !m.task.Unattended {
		// An unattended run would otherwise repeat what an earlier change left, every time it runs.
		for _, owed := range m.journal.Owed() {
			m.log.tell(Warning, "left for the next execute, verify, cancel or auto: %s", owed)
		}
	}
	return m.outcome()
}

func (m *machine) outcome() *ending {
	end, queued := &ending{err: m.log.halt}, m.backlog.len()
	switch {
	case m.journal.Pending == nil:
	case queued > 0 && m.tally.done == 0 && m.log.denied():
		end.state = journal.Failed
	case queued > 0 && end.err == nil && !m.task.upkeep && !m.paused:
		end.err = fault.Suspend("change %d is %w, with %s queued",
			m.change.ID, ErrOutsideWindow, words.Count(queued, "partition"))
	case queued > 0 && end.err == nil && !m.task.upkeep:
		end.err = fault.Suspend("%w, with %s queued", ErrPaused, words.Count(queued, "partition")).WithHint("kbal resume")
	case queued > 0:
	case m.change.State == journal.Cancelling:
		end.state = journal.Cancelled
	case m.change.Trimmed:
		end.state = journal.Replaced
	case m.change.GaveUp:
		end.state = journal.Failed
	default:
		end.state = journal.Done
	}
	if queued == 0 && len(m.tally.givenUp) > 0 {
		end.err = fault.Escalate("some moves were given up: %s", m.tally.givenUp.summary()).
			WithHint("see where they are with kbal describe, then plan again")
	}
	return end
}

// delay returns how long to sleep after a poll that took some time.
func (m *machine) delay(took time.Duration) time.Duration {
	interval := m.settings.PollInterval
	switch {
	case m.closing.begun():
		return poll.SettleTime
	case m.pacer != nil && m.pacer.Measuring():
		return max(min(interval, time.Second)-took, 0)
	case m.settings.FastForward == nil || !m.backlog.Sharing:
		return max(interval-took, interval/10)
	}
	// A broker's other moves use the throttle that an ended one leaves, so a long queue need not be served at each end.
	const longQueue = 200
	copies := 1
	if m.backlog.len() > longQueue {
		copies += len(m.window.flights) / 2
	}
	senders, receivers := m.backlog.Busiest()
	next := m.settings.FastForward.UntilCopied(copies, senders, receivers, m.settings.GiveUpAfter/4)
	return max(interval-took, (next + interval - 1).Truncate(interval))
}

// elections describes the partitions that their preferred leader does not lead.
type elections struct {
	topics []string
	// ready are the partitions whose preferred leader can be elected now.
	ready []cluster.PartitionID
	// catchingUp says that a preferred leader is up but does not lead yet.
	catchingUp bool
}

// dueElections examines the topics of a plan, and those that are still owed an election. After a cancel, only the
// plan's partitions that have arrived or were handed over count.
func dueElections(
	s *cluster.Snapshot, plan *journal.Plan, change *journal.Record, owed []string, barred claimed,
) (due elections) {
	topics, arrived := lists.Set(owed), map[cluster.PartitionID]bool{}
	for i := range plan.Moves {
		switch mv := &plan.Moves[i]; {
		case poll.Recreated(s.Topic(mv.Topic), mv.TopicID):
		case change.State != journal.Cancelling:
			topics[mv.Topic] = true
		case change.Arrived.Has(i) || change.HandedOver.Has(i):
			arrived[mv.PartitionID] = true
		}
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		first := p.Replicas[0]
		if p.Leader.Or(first) == first || p.Moving() || (!topics[p.Topic] && !arrived[p.PartitionID]) {
			continue
		}
		due.topics = append(due.topics, p.Topic)
		if s.Reachable(first) && !barred.has(first) && !slices.Contains(p.Offline, first) {
			if due.catchingUp = true; p.InSync(first) {
				due.ready = append(due.ready, p.PartitionID)
			}
		}
	}
	due.topics = slices.Compact(due.topics)
	return due
}
