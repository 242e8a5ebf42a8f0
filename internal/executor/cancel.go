package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

const (
	// cancelWait is how long Cancel waits for order and throttles to be restored.
	cancelWait = time.Minute
	// holdAfterCancel keeps unattended runs from starting again what a person has just stopped.
	holdAfterCancel = time.Hour
)

// CancelRequest says which moves to stop.
type CancelRequest struct {
	// Plan is nil for the pending change, if there is one.
	Plan *reassignment.Plan
	// All stops everyone's moves.
	All               bool
	PreserveThrottles bool
	// Holder names this process, should it take the lock.
	Holder string
}

// Cancel stops moves and restores replica order and throttles: through the run that holds
// the lock, or else by itself. The change that it returns has id 0 if nothing was running.
func (e *Executor) Cancel(ctx context.Context, r CancelRequest) (Change, error) {
	if r.Plan != nil && len(r.Plan.Partitions) == 0 && !r.All {
		return Change{}, e.holdAndUnpause(ctx)
	}
	if err := e.checkCancel(ctx, r); err != nil {
		return Change{}, err
	}
	deadline, asked := e.Clock.Now().Add(cancelWait), 0
	for first := true; ; first = false {
		j, err := loadJournal(ctx, e.Store)
		if errors.Is(err, state.ErrDamaged) {
			j, err = &journal{}, nil
		}
		if err == nil && j.Pending != nil && asked == 0 && r.means(j.Pending) {
			asked, err = j.Pending.ID, e.send(ctx, cancelKey, control{Change: j.Pending.ID, PreserveThrottles: r.PreserveThrottles})
		}
		if err == nil && first {
			err = e.holdAndUnpause(ctx)
		}
		if err != nil {
			return Change{}, err
		}
		if asked != 0 && !r.All && (j.Pending == nil || j.Pending.ID != asked) {
			return e.cancelledByRun(ctx, asked)
		}
		change, err := e.cancelAlone(ctx, r, asked, deadline)
		if !errors.Is(err, state.ErrLocked) {
			return change, err
		}
		if !e.Clock.Now().Before(deadline) {
			return Change{}, fault.Suspend("the cancel is not through after a minute: %w", err).WithHint("watch it with kbal status; if that run hangs, end it and run kbal cancel again")
		}
		if err := e.Clock.Sleep(ctx, e.Settings.Poll/2); err != nil {
			return Change{}, err
		}
	}
}

// cancelledByRun returns a change that another process has ended.
func (e *Executor) cancelledByRun(ctx context.Context, id int) (Change, error) {
	r, err := loadRecord(ctx, e.Store, id)
	if err != nil {
		return Change{}, err
	}
	if r.Troubled {
		err = fault.Escalate("change %d has ended, but some of its partitions are neither as they were nor as planned", id).
			WithHint("kbal verify names them, given the plan's file")
	}
	return r.Change, err
}

func (r CancelRequest) means(pending *record) bool {
	return r.All || r.Plan == nil || r.Plan.Fingerprint() == pending.Fingerprint
}

// checkCancel refuses a plan that is not the one to cancel, before anything is written.
func (e *Executor) checkCancel(ctx context.Context, r CancelRequest) error {
	if r.Plan == nil || r.All {
		return nil
	}
	j, err := loadJournal(ctx, e.Store)
	switch {
	case err != nil && !errors.Is(err, state.ErrDamaged):
		return err
	case err == nil && j.Pending != nil && r.means(j.Pending):
		return nil
	case err == nil && j.Pending != nil:
		return fault.Refuse("%w: change %d runs another plan than this one", ErrPending, j.Pending.ID).
			WithHint("stop that with kbal cancel (and no file), or everyone's moves with kbal cancel --all")
	}
	if earlier, err := e.lastRun(ctx, r.Plan.Fingerprint()); err != nil || earlier != nil {
		return err
	}
	s, err := e.Cluster.Snapshot(ctx, admin.Query{})
	if err != nil {
		return err
	}
	// Moves that are running must be stoppable, whatever has become of the plan's other topics.
	for i := range r.Plan.Partitions {
		t := &r.Plan.Partitions[i]
		if p := find(s, t); p != nil && movingTo(p, t.Replicas) {
			return nil
		}
	}
	return checkNames(s, r.Plan, true)
}

func (e *Executor) holdAndUnpause(ctx context.Context) error {
	if err := e.send(ctx, holdKey, control{Until: e.Clock.Now().Add(holdAfterCancel).UTC()}); err != nil {
		return err
	}
	return e.Store.Delete(ctx, pauseKey)
}

// cancelAlone does the work, if no other run holds the lock.
func (e *Executor) cancelAlone(ctx context.Context, r CancelRequest, asked int, deadline time.Time) (change Change, err error) {
	lock, release, err := e.Lock(ctx, r.Holder)
	if err != nil {
		return Change{}, err
	}
	defer release()
	j, _, err := e.openJournal(ctx, lock)
	if err != nil {
		return Change{}, err
	}
	task := errand{RunOptions: RunOptions{Deadline: deadline}, preserve: r.PreserveThrottles}
	switch {
	case j.Pending != nil && j.Pending.ID != asked:
		return Change{}, state.Locked("it has just begun a change")
	case j.Pending != nil:
		change, err = e.run(ctx, lock, task)
		if err != nil || !r.All {
			return change, err
		}
		if j, _, err = e.openJournal(ctx, lock); err != nil {
			return change, err
		}
	case asked != 0:
		if change, err = e.cancelledByRun(ctx, asked); !r.All {
			return change, err
		}
	}
	if err := e.takeOver(ctx, lock, j, r); err != nil {
		return change, err
	}
	others, err := e.run(ctx, lock, task)
	if others.ID != 0 {
		change = others
	}
	return change, err
}

// takeOver records running moves that the journal does not have as a change that is being cancelled.
func (e *Executor) takeOver(ctx context.Context, lock state.Lock, j *journal, r CancelRequest) error {
	if r.Plan == nil && !r.All {
		return nil
	}
	s, err := e.Cluster.Snapshot(ctx, admin.Everything)
	if err != nil {
		return err
	}
	plan, origin := r.Plan, Person
	if r.All {
		plan, origin = runningMoves(s, r.Plan), Other
	}
	earlier, err := e.lastRun(ctx, plan.Fingerprint())
	if err != nil {
		return err
	}
	d := newDraft(s, plan, nil, nil)
	d.record.State, d.record.Origin, d.record.Undoing = Cancelling, origin, d.record.Flying
	d.record.Foreign = true
	if (earlier == nil || d.record.Flying != nil) && !r.PreserveThrottles {
		if err := e.adoptPlan(ctx, lock, j, s, d.moves); err != nil {
			return err
		}
	}
	if d.record.Flying == nil {
		return nil
	}
	return e.record(ctx, lock, j, d)
}

// runningMoves returns everyone's moves as a plan. A known plan, if there is one, tells their first order.
func runningMoves(s *cluster.Snapshot, known *reassignment.Plan) *reassignment.Plan {
	from := map[cluster.PartitionID][]int32{}
	if known != nil {
		for _, t := range known.Partitions {
			from[t.PartitionID] = t.From
		}
	}
	l, plan := newLook(s, nil, false), &reassignment.Plan{}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		t := reassignment.Target{PartitionID: p.PartitionID, Replicas: p.Target()}
		if p.Moving() {
			t.From = from[p.PartitionID]
		}
		for at, broker := range t.Replicas {
			if d, ok := l.dirMoves[admin.Replica{PartitionID: p.PartitionID, Broker: broker}]; ok {
				if t.LogDirs == nil {
					t.LogDirs = slices.Repeat([]string{reassignment.AnyLogDir}, len(t.Replicas))
				}
				t.LogDirs[at] = d.LogDir
			}
		}
		if p.Moving() || t.LogDirs != nil {
			plan.Partitions = append(plan.Partitions, t)
		}
	}
	return plan
}
