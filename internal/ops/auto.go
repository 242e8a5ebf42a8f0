package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/healer"
	"github.com/kbal/kbal/internal/auto/metrics"
	"github.com/kbal/kbal/internal/auto/notify"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
)

const (
	// A run that yields to a repair does so at its next poll, so takeOverWait is ample.
	takeOverWait  = time.Minute
	takeOverRetry = time.Second
	releaseGrace  = 10 * time.Second
)

// AutoRequest is what is asked of one unattended run. Any of the functions may be nil.
type AutoRequest struct {
	// DryRun stops at the first decision, and neither stores nor sends anything.
	DryRun bool
	// Told gets each event as it goes to the receivers.
	Told func(notify.Event)
	// Acting gets each step before it changes the cluster, with the cluster's address.
	Acting func(step healer.Step, address string)
	// Progress gets what the executor reports, and Finished each change that the run brings to its end.
	Progress func(executor.Event)
	Finished func(executor.Change)
}

// AutoResult is what a run did, and the cluster as it last saw it.
type AutoResult struct {
	CheckResult
	// Verdicts says of each anomaly, in their order, what becomes of it.
	Verdicts []string `json:"verdicts"`
	// Events were told and Steps taken, or would be in a dry run.
	Events []notify.Event `json:"events"`
	Steps  []healer.Step  `json:"steps"`
	DryRun bool           `json:"dry_run"`
	// LockedBy names the run that kept this one from acting, and Paused says why an operator did.
	LockedBy string `json:"locked_by,omitzero"`
	Paused   string `json:"paused,omitzero"`
	// Metrics is the run for Prometheus. It is nil after a dry run, and where another auto holds the lock.
	Metrics *metrics.Run `json:"-"`

	overdue []detector.Anomaly
}

// Err returns the error for a cluster that the run left in need of a person, or nil.
func (r *AutoResult) Err() error {
	if r.LockedBy != "" || r.Paused != "" {
		return nil
	}
	return needsPerson(r.overdue)
}

// Auto makes one unattended pass: it detects, notifies, heals what it may and
// carries on any pending change. It returns when that is done, and with a
// result even where it fails. Neither an anomaly nor being locked out is an error.
func (s *Session) Auto(ctx context.Context, request AutoRequest) (*AutoResult, error) {
	p := &pass{Session: s, AutoRequest: request, started: s.Clock.Now(), result: &AutoResult{DryRun: request.DryRun}}
	if request.DryRun {
		return p.result, p.rehearse(ctx)
	}
	if s.Offline != nil {
		return p.result, fault.Refuse("auto cannot heal a picture of a cluster").WithHint("add --dry-run, or use --bootstrap-server in place of --from")
	}
	err := p.run(ctx)
	if isAuto(p.result.LockedBy) {
		return p.result, err
	}
	p.result.Metrics = p.metrics(err)
	if path := s.Settings.Auto.Textfile; path != "" {
		if failure := metrics.WriteTextfile(path, *p.result.Metrics); failure != nil {
			s.Log.Warn(failure.Error())
		}
	}
	return p.result, err
}

func isAuto(holder string) bool { return strings.HasPrefix(holder, "kbal auto,") }

// pass is one run of auto.
type pass struct {
	*Session
	AutoRequest
	started time.Time
	result  *AutoResult

	store state.Store
	// lock is nil while another run has it.
	lock   state.Lock
	outbox *notify.Outbox
	// last is the latest look, and memory what it left.
	last   *view
	memory healer.Memory
}

func (p *pass) rehearse(ctx context.Context) (err error) {
	if p.memory, err = p.recall(ctx, nil); err != nil {
		return err
	}
	decision, err := p.decide(ctx, true)
	if err != nil {
		return err
	}
	p.result.Events = p.sign(append(decision.Events, decision.Begun()...))
	if step := decision.Step; step.Action != healer.Rest {
		p.result.Steps = []healer.Step{step}
		p.result.overdue = slices.DeleteFunc(p.result.overdue, func(a detector.Anomaly) bool { return slices.Contains(step.Because, a.ID()) })
	}
	return nil
}

func (p *pass) run(ctx context.Context) (err error) {
	if p.store, err = p.Store(ctx); err != nil {
		return err
	}
	defer p.release(ctx)
	// Where the lock cannot be had for an outage, people still have to hear of that outage.
	lockErr := p.tryLock(ctx)
	if isAuto(p.result.LockedBy) {
		return nil
	}
	if p.memory, err = p.recall(ctx, p.records()); err != nil {
		return cmp.Or(lockErr, err)
	}
	targets := notifyTargets(p.Settings.Auto.Notify)
	p.outbox = notify.Open(ctx, p.store, targets, notify.DefaultLimits, p.Clock.Now(), p.Log.Warn)
	defer p.outbox.Close()
	if p.lock == nil {
		decision, err := p.look(ctx, true)
		if err = cmp.Or(lockErr, err); err == nil && decision.Step.Urgent() {
			err = p.takeOver(ctx, decision.Step)
		}
		if err != nil {
			return err
		}
	}
	if p.lock != nil {
		err = p.heal(ctx)
	}
	p.sample(ctx)
	return err
}

// tryLock takes the lock, or notes who has it.
func (p *pass) tryLock(ctx context.Context) error {
	lock, err := p.store.Lock(ctx, Holder("auto"))
	if locked, ok := errors.AsType[*state.LockedError](err); ok {
		p.result.LockedBy = cmp.Or(locked.Holder, "another run")
		return nil
	}
	if err == nil {
		p.lock, p.result.LockedBy = lock, ""
	}
	return err
}

// takeOver asks the run that holds the lock to make way for a repair.
func (p *pass) takeOver(ctx context.Context, step healer.Step) error {
	e, err := p.Executor(ctx, nil)
	if err != nil {
		return err
	}
	if err := e.Yield(ctx, step.Reason); err != nil {
		return err
	}
	for range takeOverWait / takeOverRetry {
		if err := p.Clock.Sleep(ctx, takeOverRetry); err != nil {
			return err
		}
		if err := p.tryLock(ctx); err != nil || p.lock != nil || isAuto(p.result.LockedBy) {
			return err
		}
	}
	p.Log.Warn(fmt.Sprintf("a repair is due, and %s does not give up the lock; the next run asks again", p.result.LockedBy))
	return nil
}

func (p *pass) release(ctx context.Context) {
	if p.lock == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseGrace)
	defer cancel()
	if err := p.lock.Release(ctx); err != nil {
		p.Log.Warn("cannot release the lock: " + err.Error())
	}
}

func (p *pass) records() state.Records {
	if p.lock != nil {
		return p.lock
	}
	return p.store
}

// decide takes a fresh view and judges it. A deep one also asks other systems,
// unless a repair is due, which waits for none of them.
func (p *pass) decide(ctx context.Context, deep bool) (*healer.Decision, error) {
	v, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	v.Done = p.result.Steps
	var decision healer.Decision
	if !deep || detector.Outage(v.Snapshot) {
		decision = healer.Decide(v.Situation, p.memory, v.policy)
	}
	if deep && !decision.Step.Urgent() {
		p.deepen(ctx, v)
		decision = healer.Decide(v.Situation, p.memory, v.policy)
	}
	p.last = v
	p.result.CheckResult = CheckResult{
		Time: decision.Memory.LookedAt, ClusterID: v.Snapshot.ClusterID,
		Anomalies: decision.Anomalies, Notes: slices.Concat(v.notes, decision.Notes),
	}
	p.result.Verdicts, p.result.Paused, p.result.overdue = decision.Verdicts, v.Bar, decision.Overdue
	return &decision, ctx.Err()
}

// look decides, tells what has changed, and remembers it.
func (p *pass) look(ctx context.Context, deep bool) (*healer.Decision, error) {
	decision, err := p.decide(ctx, deep)
	if err != nil {
		return nil, err
	}
	return decision, p.commit(ctx, decision.Events, decision.Memory)
}

// commit stores the events before the memory that counts them as told, so that a crash repeats one rather than lose it.
func (p *pass) commit(ctx context.Context, events []notify.Event, memory healer.Memory) error {
	if p.lock != nil {
		if err := p.lock.Held(ctx); err != nil {
			return err
		}
	}
	events = p.sign(events)
	p.outbox.Post(ctx, events)
	p.memory, p.result.Events = memory, append(p.result.Events, events...)
	for _, event := range events {
		if p.Told != nil {
			p.Told(event)
		}
	}
	return state.Save(ctx, p.records(), memoryKey, memoryVersion, memory)
}

func (p *pass) sign(events []notify.Event) []notify.Event {
	for i, event := range events {
		events[i] = event.From(p.ClusterName(), p.result.ClusterID)
	}
	return events
}

// sample comes last, so that it delays no repair.
func (p *pass) sample(ctx context.Context) {
	if p.last == nil || !p.last.needsLoad() || ctx.Err() != nil {
		return
	}
	sampled, err := p.Sample(ctx)
	if err != nil {
		p.Log.Warn("cannot sample the load: " + err.Error())
	}
	for _, warning := range sampled.Resets {
		p.Log.Warn(warning)
	}
}

func (p *pass) metrics(err error) *metrics.Run {
	now := p.Clock.Now()
	run := &metrics.Run{
		Cluster: p.ClusterName(), Ended: now, Took: now.Sub(p.started), Looked: p.last != nil, Anomalies: p.result.Anomalies,
		Failed:      err != nil && fault.KindOf(err) != fault.Unfinished,
		NeedsPerson: len(p.result.overdue) > 0, Paused: p.result.Paused != "",
	}
	for _, step := range p.result.Steps {
		run.Moves, run.Bytes = run.Moves+step.Moves, run.Bytes+step.Bytes.Value
	}
	return run
}
