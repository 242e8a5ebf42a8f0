package executor

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// VerifyRequest asks how far a plan has come.
type VerifyRequest struct {
	// Plan is nil for the pending change, or else the last.
	Plan              *reassignment.Plan
	PreserveThrottles bool
	// Holder names this process, should it take the lock.
	Holder string
}

// Verdict is where a plan stands.
type Verdict struct {
	// Change is the plan's last, if kbal has run it.
	Change     *Change       `json:"change"`
	Counts     map[Stage]int `json:"counts"`
	Partitions []Placement   `json:"partitions"`
	// Drained lists the brokers that the plan is to empty, once nothing is running or queued.
	Drained []Remnant `json:"drained"`
	// Partial says that the cluster has topics that the principal may not describe, so that Drained may miss some.
	Partial bool `json:"partial,omitzero"`
	// Settled says that the plan is over, and that none of its throttles is left.
	Settled bool `json:"settled"`

	// locked is why a run of the plan is not over although its moves are.
	locked error
}

// Remnant is what a broker still holds.
type Remnant struct {
	Broker     int32                 `json:"broker"`
	Partitions []cluster.PartitionID `json:"partitions"`
}

// Err returns nil if the plan is done.
func (v *Verdict) Err() error {
	running, queued := v.Counts[Running], v.Counts[Queued]
	switch diverged := filter(v.Partitions, func(at Placement) bool { return at.Stage == Diverged }); {
	case diverged != nil:
		return fault.Escalate("%s %s diverged from the plan: %s", words.Count(len(diverged), "partition"), words.Choose(len(diverged), "has", "have"), words.List(diverged)).
			WithHint("someone else has changed %s; plan again if that was not meant", words.Choose(len(diverged), "it", "them"))
	case running+queued == 0:
		return v.locked
	case v.Change != nil && v.Change.Ended.IsZero():
		return fault.Suspend("change %d is not finished: %d running and %d queued", v.Change.ID, running, queued).
			WithHint("kbal status shows its progress; if no kbal is running it, kbal execute carries it on")
	case queued == 0:
		return fault.Suspend("the plan is not finished: %d running", running).WithHint("run kbal verify again later")
	}
	return fault.Suspend("the plan is not finished: %d running and %d queued, and kbal is not running it", running, queued).WithHint("kbal execute runs it")
}

// subject is a plan with what kbal remembers of it.
type subject struct {
	plan *storedPlan
	// record is nil if kbal has not run the plan.
	record  *record
	pending bool
}

// subjectOf finds a plan in the journal or the history.
func (e *Executor) subjectOf(ctx context.Context, plan *reassignment.Plan) (subject, error) {
	pending, stored, err := e.peekPending(ctx)
	switch {
	case err != nil:
		return subject{}, err
	case pending != nil && (plan == nil || plan.Fingerprint() == pending.Fingerprint):
		return subject{plan: stored, record: pending, pending: true}, nil
	case plan == nil:
		return e.lastSubject(ctx)
	}
	r, err := e.lastRun(ctx, plan.Fingerprint())
	if err != nil {
		return subject{}, err
	}
	if r != nil {
		if stored, err := loadPlan(ctx, e.Store, r); !errors.Is(err, state.ErrDamaged) {
			return subject{plan: stored, record: r}, err
		}
		e.tell(Warning, "the stored plan of change %d is damaged, so the file stands in for it", r.ID)
		r.Arrived, r.Undoing = nil, nil
	}
	stored = &storedPlan{Intent: plan.Intent}
	for _, target := range plan.Partitions {
		stored.Moves = append(stored.Moves, move{Target: target})
	}
	return subject{plan: stored, record: r}, nil
}

func (e *Executor) lastSubject(ctx context.Context) (subject, error) {
	records, err := e.history(ctx)
	if err != nil {
		return subject{}, err
	}
	if records == nil {
		return subject{}, fault.Refuse("%w", ErrNothingPending).WithHint("name the plan's file")
	}
	stored, err := loadPlan(ctx, e.Store, records[0])
	return subject{plan: stored, record: records[0]}, err
}

// Verify compares a plan with the cluster. Once no move of it is running or queued, it elects leaders and restores the throttles.
func (e *Executor) Verify(ctx context.Context, r VerifyRequest) (*Verdict, error) {
	of, err := e.subjectOf(ctx, r.Plan)
	if err != nil {
		return nil, err
	}
	s, err := e.Cluster.Snapshot(ctx, admin.Everything)
	if err != nil {
		return nil, err
	}
	if of.record == nil {
		if err := checkNames(s, r.Plan, true); err != nil {
			return nil, err
		}
	}
	v := judge(s, of)
	if v.Counts[Diverged] > 0 {
		// One broker's answer may be a moment behind.
		if v, s, err = e.judgeAfter(ctx, of); err != nil {
			return nil, err
		}
	}
	if v.Counts[Running] > 0 {
		return v, nil
	}
	lock, release, err := e.Lock(ctx, r.Holder)
	if errors.Is(err, state.ErrLocked) {
		if of.pending || (of.record == nil && len(of.plan.Moves) > 0) {
			v.locked = err
		}
		return v, nil
	}
	if err != nil {
		return nil, err
	}
	defer release()
	return e.wrapUp(ctx, lock, s, of, v, r.PreserveThrottles)
}

// wrapUp does what is left once none of a plan's moves is running.
func (e *Executor) wrapUp(ctx context.Context, lock state.Lock, s *cluster.Snapshot, of subject, v *Verdict, preserve bool) (*Verdict, error) {
	j, _, err := e.openJournal(ctx, lock)
	if err != nil {
		return nil, err
	}
	if j.Pending != nil && (of.record == nil || j.Pending.ID != of.record.ID) {
		e.tell(Note, "change %d is pending, so leaders and throttles are left to it", j.Pending.ID)
		return v, nil
	}
	task := errand{tend: true, preserve: preserve, writeOff: map[cluster.PartitionID]bool{}}
	for _, at := range v.Partitions {
		task.writeOff[at.PartitionID] = at.Stage == Diverged || at.Stage == Gone
	}
	finished := v.Counts[Queued] == 0
	if finished && j.Pending == nil && len(of.plan.Moves) > 0 {
		task.finished, task.unrecorded = of.plan, of.record == nil && v.Counts[Diverged] == 0
		if of.record == nil && !preserve {
			if err := e.adoptPlan(ctx, lock, j, s, of.plan.Moves); err != nil {
				return nil, err
			}
		}
	}
	change, err := e.run(ctx, lock, task)
	if err != nil {
		return nil, err
	}
	if j.Pending != nil {
		of.record.Change = change
	}
	if s, err = e.Cluster.Snapshot(ctx, admin.Query{Sizes: true}); err != nil {
		return nil, err
	}
	if j, err = loadJournal(ctx, lock); err != nil {
		return nil, err
	}
	v = judge(s, of)
	v.Settled = finished && len(j.Rates)+len(j.Lists) == 0 && !preserve
	return v, nil
}

// adoptPlan claims the throttles of a plan that kbal has no record of.
func (e *Executor) adoptPlan(ctx context.Context, lock state.Lock, j *journal, s *cluster.Snapshot, moves []move) error {
	partitions := map[cluster.PartitionID]bool{}
	for i := range moves {
		partitions[moves[i].PartitionID] = find(s, &moves[i].Target) != nil
	}
	if !j.adopt(s, partitions) {
		return nil
	}
	e.tell(Warning, adoptedText)
	return saveJournal(ctx, lock, j)
}

// Settle does for a plan that has nothing to move what Run does after the last move: it elects leaders and restores throttles.
func (e *Executor) Settle(ctx context.Context, lock state.Lock, plan *reassignment.Plan) error {
	of, err := e.subjectOf(ctx, plan)
	if err != nil {
		return err
	}
	s, err := e.Cluster.Snapshot(ctx, admin.Everything)
	if err == nil {
		_, err = e.wrapUp(ctx, lock, s, of, judge(s, of), false)
	}
	return err
}

func (e *Executor) judgeAfter(ctx context.Context, of subject) (*Verdict, *cluster.Snapshot, error) {
	if err := e.Clock.Sleep(ctx, e.Settings.Poll); err != nil {
		return nil, nil, err
	}
	s, err := e.Cluster.Snapshot(ctx, admin.Everything)
	if err != nil {
		return nil, nil, err
	}
	return judge(s, of), s, nil
}

func judge(s *cluster.Snapshot, of subject) *Verdict {
	v := &Verdict{Partitions: place(s, of.plan.Moves, of.record), Counts: map[Stage]int{Arrived: 0, Running: 0, Queued: 0, Diverged: 0, Gone: 0}}
	if of.record != nil {
		v.Change = &of.record.Change
	}
	for _, at := range v.Partitions {
		v.Counts[at.Stage]++
	}
	if v.Counts[Running]+v.Counts[Queued] == 0 {
		v.Drained, v.Partial = remnants(s, of.plan), s.Partial
	}
	return v
}

// remnants returns what is left on the brokers that a plan was asked to empty, and the others that it has emptied.
func remnants(s *cluster.Snapshot, plan *storedPlan) []Remnant {
	asked := setOf(plan.Intent.Removed)
	givers := maps.Clone(asked)
	for i := range plan.Moves {
		for _, broker := range minus(plan.Moves[i].From, plan.Moves[i].Replicas) {
			givers[broker] = true
		}
	}
	left := map[int32][]cluster.PartitionID{}
	for i := range s.Partitions {
		for _, broker := range s.Partitions[i].Replicas {
			if asked[broker] {
				left[broker] = append(left[broker], s.Partitions[i].PartitionID)
			} else {
				delete(givers, broker)
			}
		}
	}
	var all []Remnant
	for _, broker := range slices.Sorted(maps.Keys(givers)) {
		all = append(all, Remnant{Broker: broker, Partitions: left[broker]})
	}
	return all
}
