package executor

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/executor/queue"
	"github.com/kbal/kbal/internal/executor/throttle"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
)

// phase is the state of a move that has left the queue.
type phase int

const (
	selected    phase = iota + 1 // The partition has not been observed since the move was chosen.
	checking                     // The partition has been observed, and nothing has been sent.
	submitted                    // The journal has the move, and Kafka may have it.
	superseding                  // As submitted, and kbal has cancelled the replaced change's move of the partition.
	copying                      // Kafka is known to have had the move.
	cancelling                   // The move is to be cancelled.
	unstoppable                  // The move is to be cancelled, but that would lose data now.
	reverting                    // kbal has cancelled the move, and the replicas are to return to their first order.
	ended                        // The move has arrived, has been dropped or is back in the queue.
)

// trigger is an event that can change a move's phase.
type trigger int

const (
	onObserved trigger = iota
	onSent
	onAccepted
	onUndoWanted
	onCancelUnsafe
	onCancelled
)

// transitions gives the next phase for each trigger and phase. A trigger does not change any other phase.
var transitions = [...][ended + 1]phase{
	onObserved:     {selected: checking, unstoppable: cancelling},
	onSent:         {checking: submitted, superseding: submitted},
	onAccepted:     {checking: copying, submitted: copying, superseding: copying},
	onUndoWanted:   {submitted: cancelling, copying: cancelling, superseding: reverting},
	onCancelUnsafe: {cancelling: unstoppable, reverting: unstoppable},
	onCancelled:    {submitted: superseding, cancelling: reverting},
}

// flight is a move in the window.
type flight struct {
	*journal.Move
	queue.Active
	index int
	phase phase
	// leaders and followers are the replicas that the throttle lists must name.
	leaders, followers []int32
	// sentAt is when the move was last sent, and stoppedAt when Kafka last answered a cancel of it.
	sentAt, stoppedAt time.Time
	// unexpected measures how long the partition has been missing, or on replicas that the plan does not know.
	unexpected poll.Timer
	// refusals counts how often Kafka has refused the replica list.
	refusals int
	lastErr  error
	// blockage says what keeps the move from copying, or is "". A blocked move takes no slot.
	blockage string
	// ordering says that the copies have arrived under an interim list, and that only their order is left to set.
	ordering bool
	gauge    gauge
	// urgency is that of the last observation of the partition under a range.
	urgency urgency
}

func newFlight(mv *journal.Move, index int, demand queue.Demand) *flight {
	demand.Transfers = slices.Clone(demand.Transfers)
	return &flight{Move: mv, Active: queue.Active{Demand: demand}, index: index, phase: selected}
}

func (f *flight) on(t trigger) { f.phase = cmp.Or(transitions[t][f.phase], f.phase) }

// sent reports whether Kafka may have the move.
func (f *flight) sent() bool { return f.phase >= submitted && f.phase < ended }

func (f *flight) undoing() bool { return f.phase >= cancelling && f.phase < ended }

func (f *flight) takesSlot() bool { return f.blockage == "" && !f.ordering }

func (f *flight) topic() string { return f.Topic }

func (f *flight) need() throttle.Need {
	need := throttle.Need{PartitionID: f.PartitionID, Leaders: f.leaders, Followers: f.followers}
	need.Running = f.phase == copying
	for _, c := range f.Transfers {
		if f.LogDirOn(c.Broker) != "" && !f.undoing() {
			need.DirBrokers = append(need.DirBrokers, c.Broker)
		}
	}
	return need
}

// brokers returns those that send or take the move's copies.
func (f *flight) brokers() (ids []int32) {
	for _, c := range f.Transfers {
		if ids = append(ids, c.Broker); !c.Local {
			ids = append(ids, f.Source)
		}
	}
	return ids
}

func (f *flight) replicaOn(broker int32) admin.Replica {
	return admin.Replica{PartitionID: f.PartitionID, Broker: broker}
}

func (f *flight) startsFrom(replicas []int32) bool {
	return slices.Equal(replicas, f.From) || slices.Equal(replicas, f.Replicas) ||
		(f.Supersedes != nil && (slices.Equal(replicas, f.Supersedes) || lists.SameItems(replicas, f.From)))
}

// hasArrived reports whether the move is done. A replica that is to be in a named directory must be seen there,
// unless its broker reports no directories.
func (f *flight) hasArrived(seen *poll.Observation, p *cluster.Partition) bool {
	unconfirmed := func(c journal.Copy) bool {
		unseen := f.LogDirOn(c.Broker) != "" && p.LogDirOn(c.Broker) == ""
		return unseen && (f.phase != copying || !seen.Alive(c.Broker) || seen.Broker(c.Broker).LogDirs != nil)
	}
	return poll.Arrived(&f.Target, p) && !f.justStopped(seen.At) && !slices.ContainsFunc(f.Transfers, unconfirmed)
}

// justStopped reports whether an observation at this time may still show the state from before a cancel.
func (f *flight) justStopped(now time.Time) bool { return now.Sub(f.stoppedAt) < poll.SettleTime }

// reassigned takes Kafka's answer to a replica list.
func (f *flight) reassigned(err error) {
	if f.lastErr = err; err == nil {
		f.on(onAccepted)
	} else if errors.Is(err, admin.ErrInvalidAssignment) {
		f.refusals++
	}
}

// stopped takes Kafka's answer to a cancel, and returns the error if it is a failure.
func (f *flight) stopped(err error, now time.Time) error {
	if err == nil {
		f.on(onCancelled)
	} else if !errors.Is(err, admin.ErrNotMoving) {
		return err
	}
	f.stoppedAt = now
	return nil
}

// redirected takes a broker's answer to a log directory, and returns the error if it is a failure.
func (f *flight) redirected(err error) error {
	if errors.Is(err, admin.ErrReplicaAbsent) {
		return nil
	}
	if f.lastErr = cmp.Or(err, f.lastErr); err == nil && slices.Equal(f.From, f.Replicas) && f.Supersedes == nil {
		f.on(onAccepted)
	}
	return err
}

// isRunning reports whether Kafka is working on the move, or on the move that it supersedes.
func isRunning(seen *poll.Observation, mv *journal.Move, p *cluster.Partition) bool {
	return poll.OnItsWay(&mv.Target, p) || poll.MovingTo(p, mv.Supersedes) ||
		(poll.RestsAt(p, mv.Replicas) && seen.CopyingBetweenDirs(&mv.Target))
}
