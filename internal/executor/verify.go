package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/executor/throttle"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/state/maintenance"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Verdict says how far a plan has come.
type Verdict struct {
	// File names the plan's file, if the plan came from one. The caller sets it.
	File string `json:"file,omitzero"`
	// Change is the last change that ran the plan, or nil.
	Change     *journal.Change `json:"change"`
	Counts     map[Stage]int   `json:"counts"`
	Partitions []Placement     `json:"partitions"`
	// Emptiness is set once nothing is running or queued.
	Emptiness
	// Settled says that the plan is finished, and that none of its throttles is left.
	Settled bool `json:"settled"`

	// locked is set if the moves are done but another run, which may still clean up after them, holds the lock.
	locked error
}

// Err returns nil if the plan is done.
func (v *Verdict) Err() error {
	running, queued, n := v.Counts[Running], v.Counts[Queued], v.Counts[Diverged]
	switch diverged := lists.Filter(v.Partitions, func(at Placement) bool { return at.Stage == Diverged }); {
	case diverged != nil:
		return fault.Escalate("%s %s diverged from the plan: %s",
			words.Count(n, "partition"), words.Choose(n, "has", "have"), words.List(diverged)).
			WithHint("someone else has changed %s; plan again if that was not meant", words.Choose(n, "it", "them"))
	case running+queued == 0:
		return cmp.Or(v.locked, v.err())
	case v.Change != nil && v.Change.Ended.IsZero():
		return fault.Suspend("change %d is not finished: %d running and %d queued", v.Change.ID, running, queued).
			WithHint("kbal status shows its progress; if no kbal is running it, kbal execute carries it on")
	case queued == 0:
		return fault.Suspend("the plan is not finished: %d running", running).WithHint("run kbal verify again later")
	}
	return fault.Suspend("the plan is not finished: %d running and %d queued, and kbal is not running it",
		running, queued).WithHint("kbal execute runs it")
}

type verifier struct {
	*Executor
	plan *journal.Plan
	// record is nil if kbal has not run the plan.
	record  *journal.Record
	pending bool
	// seen and verdict are the results of the last comparison.
	seen    *cluster.Snapshot
	verdict *Verdict
}

// newVerifier finds a plan in the journal or the history, and makes the first comparison.
func newVerifier(ctx context.Context, e *Executor, plan *reassignment.Plan) (v *verifier, err error) {
	v = &verifier{Executor: e}
	if v.record, v.plan, err = e.records().PeekPending(ctx); err != nil {
		return nil, err
	}
	if v.pending = v.record != nil && (plan == nil || plan.Fingerprint() == v.record.Fingerprint); !v.pending {
		if err := v.findEnded(ctx, plan); err != nil {
			return nil, err
		}
	}
	return v, v.compare(ctx, admin.Everything)
}

// findEnded loads the last change of the plan, or of any plan if it is nil. Without one, it uses the plan as given.
func (v *verifier) findEnded(ctx context.Context, plan *reassignment.Plan) (err error) {
	if plan == nil {
		v.record, err = v.records().Last(ctx, func(*journal.Record) bool { return true })
	} else {
		v.record, err = v.records().LastRun(ctx, plan.Fingerprint())
	}
	switch {
	case err != nil:
		return err
	case v.record != nil:
		if v.plan, err = journal.LoadPlan(ctx, v.Store, v.record); plan == nil || !errors.Is(err, state.ErrDamaged) {
			return err
		}
		v.tell(Warning, "the stored plan of change %d is damaged, so the file stands in for it", v.record.ID)
		v.record.Arrived, v.record.Undoing = nil, nil
	case plan == nil:
		return fault.Refuse("%w", ErrNothingPending).WithHint("name the plan's file")
	}
	moves := lists.Map(plan.Partitions, func(t reassignment.Target) journal.Move { return journal.Move{Target: t} })
	v.plan = &journal.Plan{Intent: plan.Intent, Moves: moves}
	return nil
}

func (v *verifier) compare(ctx context.Context, query admin.Query) (err error) {
	if v.seen, err = v.Cluster.Snapshot(ctx, query); err != nil {
		return err
	}
	unwound, err := maintenance.Unwind(ctx, v.Store, v.seen)
	if err != nil {
		return err
	}
	counts := map[Stage]int{Arrived: 0, Running: 0, Queued: 0, Diverged: 0, Gone: 0}
	all := placements(poll.Observe(unwound, nil), v.plan.Moves, cmp.Or(v.record, &journal.Record{}))
	for _, at := range all {
		counts[at.Stage]++
	}
	if v.verdict = (&Verdict{Partitions: all, Counts: counts}); v.record != nil {
		v.verdict.Change = &v.record.Change
	}
	if counts[Running]+counts[Queued] == 0 {
		v.verdict.Emptiness, err = v.emptiness(ctx, v.seen, v.plan.Intent)
		all := slices.Concat(v.verdict.Drained, emptiedSources(v.seen, v.plan))
		v.verdict.Drained = slices.SortedFunc(slices.Values(all), func(a, b Remnant) int { return a.Compare(b.Place) })
	}
	return err
}

// confirmDiverged compares again if a partition has diverged, since the broker that answered may have had stale
// metadata. It gives a move that may just be ending as long as a run does.
func (v *verifier) confirmDiverged(ctx context.Context) error {
	var waited poll.Timer
	for again := v.verdict.Counts[Diverged] > 0; again && !waited.Exceeds(mismatchLimit, v.Clock.Now()); {
		if err := cmp.Or(v.Clock.Sleep(ctx, v.Settings.PollInterval), v.compare(ctx, admin.Everything)); err != nil {
			return err
		}
		again = slices.ContainsFunc(v.verdict.Partitions, func(at Placement) bool {
			return at.Stage == Diverged && at.mayBeEnding
		})
	}
	return nil
}

// cleanUp does what is left once none of the plan's moves is running, and compares again.
func (v *verifier) cleanUp(ctx context.Context, lock state.Lock, preserve bool) (*Verdict, error) {
	j, _, err := v.records().Open(ctx, lock)
	if err != nil {
		return nil, err
	}
	if j.Pending != nil && (v.record == nil || j.Pending.ID != v.record.ID) {
		v.tell(Note, "change %d is pending, so leaders and throttles are left to it", j.Pending.ID)
		return v.verdict, nil
	}
	t := task{upkeep: true, preserve: preserve, discard: map[cluster.PartitionID]bool{}}
	for _, at := range v.verdict.Partitions {
		t.discard[at.PartitionID] = at.Stage == Diverged || at.Stage == Gone
	}
	if v.verdict.Counts[Queued] == 0 && j.Pending == nil && len(v.plan.Moves) > 0 {
		t.completed, t.unrecorded = v.plan, v.record == nil && v.verdict.Counts[Diverged] == 0
		if v.record == nil && !preserve {
			if err := adoptThrottles(ctx, v.Executor, lock, j, v.seen, v.plan.Moves); err != nil {
				return nil, err
			}
		}
	}
	change, err := run(ctx, v.Executor, lock, t)
	if err != nil {
		return nil, err
	}
	if j.Pending != nil {
		v.record.Change = change
	}
	if err := v.compare(ctx, admin.Query{Sizes: true}); err != nil {
		return nil, err
	}
	if j, err = journal.Load(ctx, lock); err != nil {
		return nil, err
	}
	v.verdict.Settled = v.verdict.Counts[Queued] == 0 && len(j.Rates)+len(j.Lists) == 0 && !preserve
	return v.verdict, nil
}

// adoptThrottles claims the throttles of moves that kbal has no record of.
func adoptThrottles(
	ctx context.Context, e *Executor, lock state.Lock, j *journal.Journal, s *cluster.Snapshot, moves []journal.Move,
) error {
	partitions := map[cluster.PartitionID]bool{}
	for i := range moves {
		partitions[moves[i].PartitionID] = poll.Find(s, &moves[i].Target) != nil
	}
	if !throttle.Adopt(j, s, partitions) {
		return nil
	}
	e.warnAdopted()
	return journal.Save(ctx, lock, j)
}
