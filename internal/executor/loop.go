package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// blindLimit is how long a run goes on trying when the cluster or the controls cannot be read.
	blindLimit = 5 * time.Minute
	// Leaders are elected in batches with a breath between them, so that clients are not all sent elsewhere at once.
	electionBatch  = 200
	electionBreath = 200 * time.Millisecond
	// mostExtraLooks bounds the looks between two polls.
	mostExtraLooks = 2
)

// RunOptions say when a run ends before its change does.
type RunOptions struct {
	// Deadline ends the run with ErrOutOfTime. The zero value is none.
	Deadline time.Time
	// Unattended ends a paused run with ErrPaused once nothing is in flight, where it would otherwise wait.
	Unattended bool
	// Watch is called between polls, every WatchEvery. If it says so, the run ends with ErrStopped.
	Watch      func(ctx context.Context, c Change) (stop bool)
	WatchEvery time.Duration
}

// Run carries the pending change to its end. With none pending, it settles what is owed.
func (e *Executor) Run(ctx context.Context, lock state.Lock, o RunOptions) (Change, error) {
	return e.run(ctx, lock, errand{RunOptions: o})
}

// Trim drops the pending change's queued moves, and cancels those whose target names a lost broker.
// Its other moves in flight go on, and the change is pending for as long as they do.
func (e *Executor) Trim(ctx context.Context, lock state.Lock, lost []int32) (Change, error) {
	return e.run(ctx, lock, errand{tend: true, trim: true, lost: lost})
}

// loop does a machine's I/O.
type loop struct {
	*Executor
	lock state.Lock
	m    *machine
	// yield is the control as it was when the run began.
	yield     control
	blind     timer
	watchedAt time.Time
}

func (e *Executor) run(ctx context.Context, lock state.Lock, task errand) (Change, error) {
	j, plan, err := e.openJournal(ctx, lock)
	if err != nil || (j.Pending == nil && !j.owes() && task.finished == nil) {
		return Change{}, err
	}
	orders, err := loadControls(ctx, e.Store)
	if err != nil {
		return Change{}, err
	}
	l := &loop{Executor: e, lock: lock, m: newMachine(e.Settings, j, plan, task), yield: orders[yieldKey], watchedAt: e.Clock.Now()}
	err = l.pollUntilEnd(ctx)
	if ctx.Err() != nil && err != nil && j.Pending != nil {
		err = l.interrupted(ctx)
	}
	return l.m.change.Change, err
}

func (l *loop) pollUntilEnd(ctx context.Context) error {
	for {
		began := l.Clock.Now()
		end, err := l.poll(ctx)
		if err != nil {
			return err
		}
		if end != nil {
			return l.conclude(ctx, end)
		}
		if err := l.betweenPolls(ctx); err != nil {
			return err
		}
		if err := l.Clock.Sleep(ctx, l.m.rest(l.Clock.Now().Sub(began))); err != nil {
			return err
		}
	}
}

// poll takes a step, and further ones at once while moves that it chose have yet to be looked at.
func (l *loop) poll(ctx context.Context) (*ending, error) {
	orders, err := loadControls(ctx, l.Store)
	if err != nil {
		return nil, l.blinded(ctx, fmt.Errorf("read the controls: %w", err))
	}
	if word := orders[yieldKey]; !word.At.Equal(l.yield.At) && l.m.journal.Pending != nil && !l.m.errand.tend {
		return nil, l.suspend(ctx, fmt.Errorf("%w for %s", ErrYielded, cmp.Or(word.Reason, "another")), "kbal status shows what happens next")
	}
	topics := l.m.query()
	for extra := 0; ; extra++ {
		now := l.Clock.Now()
		s, err := l.Cluster.Snapshot(ctx, admin.Query{Topics: topics, Sizes: true, Configs: true})
		if err != nil {
			return nil, l.blinded(ctx, err)
		}
		l.blind.reset()
		next := l.m.step(orders, newLook(s, topics, extra > 0), now)
		if err := l.act(ctx, next); err != nil || next.end != nil {
			return next.end, err
		}
		var urgent bool
		if topics, urgent = l.m.urgent(); !urgent || extra == mostExtraLooks {
			return nil, nil
		}
	}
}

// blinded bears with a failed read, for a while: a broker's restart only makes a run slower.
func (l *loop) blinded(ctx context.Context, err error) error {
	limit := blindLimit
	if l.m.errand.tend || l.m.journal.Pending == nil {
		limit = patience
	}
	first := l.blind.since.IsZero()
	if ctx.Err() != nil || errors.Is(err, admin.ErrDenied) || errors.Is(err, state.ErrNewer) || l.blind.outlasts(limit, l.Clock.Now()) {
		return fault.Fail("%w", err)
	}
	if first {
		l.tell(Warning, "%v; trying again for up to %s", err, units.Span(limit))
	}
	return nil
}

// act does a step's actions. It returns an error only where the run must not go on.
func (l *loop) act(ctx context.Context, a *actions) error {
	m := l.m
	if a.save {
		if err := saveJournal(ctx, l.lock, m.journal); err != nil {
			return err
		}
	}
	l.report(a.events...)
	if err := l.writeThrottles(ctx, a); err != nil {
		return err
	}
	m.withholdUnthrottled(a)
	if err := write(ctx, l, a.cancels, a.cancels, l.Cluster.CancelMoves, func(id cluster.PartitionID, err error) { m.stopped(id, err, l.Clock.Now()) }); err != nil {
		return err
	}
	if err := write(ctx, l, a.dirs, slices.Collect(maps.Keys(a.dirs)), l.Cluster.MoveLogDirs, m.redirected); err != nil {
		return err
	}
	if err := write(ctx, l, a.targets, slices.Collect(maps.Keys(a.targets)), l.Cluster.Reassign, m.reassigned); err != nil {
		return err
	}
	for batch := range slices.Chunk(a.elections, electionBatch) {
		if err := write(ctx, l, batch, batch, l.Cluster.ElectPreferred, m.electionHeld); err != nil {
			return err
		}
		if err := l.Clock.Sleep(ctx, electionBreath); err != nil {
			return err
		}
	}
	return nil
}

func (l *loop) writeThrottles(ctx context.Context, a *actions) error {
	err := write(ctx, l, a.rates, slices.Sorted(maps.Keys(a.rates)), l.Cluster.AlterBrokers, func(broker int32, err error) {
		l.m.ratesEdited(broker, err, l.Clock.Now())
	})
	answers := map[string]error{}
	for _, edits := range []map[string][]admin.ConfigEdit{a.subtractions, a.lists} {
		if err == nil {
			err = write(ctx, l, edits, slices.Collect(maps.Keys(edits)), l.Cluster.AlterTopics, func(topic string, err error) {
				answers[topic] = cmp.Or(answers[topic], err)
			})
		}
	}
	if err != nil {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(answers)) {
		l.m.listsEdited(topic, answers[topic], l.Clock.Now())
	}
	return nil
}

// write sends a request while the lock holds, and passes on the answer for each of its items.
func write[R any, K comparable](ctx context.Context, l *loop, request R, items []K,
	send func(context.Context, R) (admin.Failures[K], error), answer func(K, error),
) error {
	if len(items) == 0 {
		return nil
	}
	if err := l.lock.Held(ctx); err != nil {
		return err
	}
	failures, err := send(ctx, request)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, item := range items {
		answer(item, cmp.Or(failures[item], err))
	}
	return nil
}

// betweenPolls ends the run if its time is up or its watcher says so. A run that only cleans up is left to finish.
func (l *loop) betweenPolls(ctx context.Context) error {
	o, now := l.m.errand, l.Clock.Now()
	if err := l.lock.Held(ctx); err != nil || l.m.closing.begun() {
		return err
	}
	if !o.Deadline.IsZero() && !now.Before(o.Deadline) {
		return l.suspend(ctx, ErrOutOfTime, carryOnHint)
	}
	if o.Watch != nil && now.Sub(l.watchedAt) >= o.WatchEvery {
		if l.watchedAt = now; o.Watch(ctx, l.m.change.Change) {
			return l.suspend(ctx, ErrStopped, carryOnHint)
		}
	}
	return nil
}

const carryOnHint = "kbal execute carries the change on, and kbal cancel stops it"

// suspend ends the run and leaves the change pending. Kafka goes on with the moves in flight, under the throttle.
func (l *loop) suspend(ctx context.Context, cause error, hint string) error {
	if err := saveJournal(ctx, l.lock, l.m.journal); err != nil {
		return err
	}
	p := l.m.change.Progress
	return fault.Suspend("%w; change %d has %d of %s done, and Kafka goes on with the %d in flight",
		cause, l.m.change.ID, p.Done, words.Count(p.Partitions, "partition"), p.Running).WithHint("%s", hint)
}

// interrupted ends a run whose context has ended.
func (l *loop) interrupted(ctx context.Context) error {
	cause, hint := fmt.Errorf("%w by a signal", ErrStopped), "kbal execute or kbal auto carries the change on, and kbal cancel stops it"
	if errors.Is(context.Cause(ctx), fault.ErrInterrupted) && l.m.change.State == Pending && !l.m.errand.tend {
		l.m.change.State = Held
		cause, hint = fault.ErrInterrupted, "it is held, also from kbal auto, until kbal execute or kbal cancel"
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupGrace)
	defer cancel()
	return l.suspend(ctx, cause, hint)
}

// conclude records a change that has ended.
func (l *loop) conclude(ctx context.Context, end *ending) error {
	m := l.m
	if m.errand.unrecorded && m.journal.Pending == nil {
		return cmp.Or(l.updateRoster(ctx, m.errand.finished), end.err)
	}
	if end.state == "" {
		return cmp.Or(saveJournal(ctx, l.lock, m.journal), end.err)
	}
	if end.state == Done && m.change.Origin == Person {
		if err := l.updateRoster(ctx, m.plan); err != nil {
			return err
		}
	}
	ended := *m.change
	if err := archive(ctx, l.lock, &ended, end.state, l.Clock.Now()); err != nil {
		return err
	}
	m.change, m.journal.Pending = &ended, nil
	if err := saveJournal(ctx, l.lock, m.journal); err != nil {
		return err
	}
	if err := l.prune(ctx, l.lock, ended.ID); err != nil {
		l.tell(Warning, "old changes stay in the history: %v", err)
	}
	return end.err
}
