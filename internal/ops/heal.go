package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/auto/healer"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// settleTime lets every broker learn of a step before the next look asks one of them.
	settleTime    = 500 * time.Millisecond
	briskestWatch = 5 * time.Second
	electionBatch = 250
)

// heal takes the healer's steps until it has none. The run's result comes from the look that ends the loop.
func (p *pass) heal(ctx context.Context) error {
	e, err := p.Executor(ctx, p.Progress)
	if err != nil {
		return err
	}
	if err := p.settle(ctx); err != nil {
		return err
	}
	var stopped error
	for {
		decision, err := p.look(ctx, true)
		switch {
		case err != nil:
			return errors.Join(stopped, err)
		case decision.Step.Action == healer.Rest:
			return stopped
		case stopped != nil && (fault.KindOf(stopped) != fault.NeedsPerson || !decision.Step.Urgent()):
			// Only a repair is worth trying after trouble: a stalled change may be waiting for just that.
			return stopped
		case len(p.result.Steps) > 0 && !p.deadline().IsZero() && !p.Clock.Now().Before(p.deadline()):
			return fault.Suspend("%w after %s", executor.ErrOutOfTime, units.Span(p.Settings.Auto.MaxRuntime)).WithHint("the next run carries on")
		}
		stopped = p.take(ctx, e, decision)
		if ctx.Err() != nil || p.lock.Held(ctx) != nil {
			return stopped
		}
		if err := p.Clock.Sleep(ctx, settleTime); err != nil {
			return errors.Join(stopped, err)
		}
	}
}

func (p *pass) deadline() time.Time {
	if p.Settings.Auto.MaxRuntime == 0 {
		return time.Time{}
	}
	return p.started.Add(p.Settings.Auto.MaxRuntime)
}

// settle finishes a cancel, and does the clean-up that earlier changes still
// owe. It says nothing of what stays owed, which it would have to say at every run.
func (p *pass) settle(ctx context.Context) error {
	e, err := p.Executor(ctx, func(executor.Event) {})
	if err != nil {
		return err
	}
	standing, err := e.Standing(ctx)
	if err != nil {
		return err
	}
	if change := standing.Pending; (change == nil && len(standing.Owed) > 0) || (change != nil && change.State == executor.Cancelling) {
		if _, err := e.Run(ctx, p.lock, executor.RunOptions{Unattended: true, Deadline: p.Clock.Now().Add(time.Minute)}); err != nil {
			p.Log.Warn("cannot finish the clean-up after an earlier change: " + err.Error())
		}
	}
	return nil
}

// take carries out the decision's step.
func (p *pass) take(ctx context.Context, e *executor.Executor, decision *healer.Decision) error {
	step := decision.Step
	if step.Action == healer.Resume {
		left := p.last.standing.Pending.Progress
		step.Moves, step.Bytes = left.Running+left.Queued, cluster.Known(left.BytesLeft)
	}
	if p.Acting != nil {
		address, err := p.Address(ctx)
		if err != nil {
			return err
		}
		p.Acting(step, address)
	}
	if err := p.begin(ctx, e, step); err != nil {
		// Something may have been changed by an earlier step, so this is no refusal of the run.
		return fault.Fail("%s: %w", step.Reason, err)
	}
	p.result.Steps = append(p.result.Steps, step)
	if err := p.commit(ctx, decision.Begun(), decision.Memory); err != nil || step.Action == healer.Elect || step.Action == healer.Trim {
		return err
	}
	change, err := e.Run(ctx, p.lock, executor.RunOptions{Deadline: p.deadline(), Unattended: true, Watch: p.watch, WatchEvery: p.watchEvery()})
	if err == nil && change.ID != 0 && p.Finished != nil {
		p.Finished(change)
	}
	if ctx.Err() == nil && (errors.Is(err, executor.ErrStopped) || errors.Is(err, executor.ErrPaused)) {
		return nil
	}
	return err
}

func (p *pass) begin(ctx context.Context, e *executor.Executor, step healer.Step) (err error) {
	switch step.Action {
	case healer.Resume:
	case healer.Elect:
		err = p.elect(ctx, step.Elections)
	case healer.Trim:
		_, err = e.Trim(ctx, p.lock, step.Lost)
	default:
		// Others' moves hold back rebalancing only.
		_, err = e.Begin(ctx, p.lock, executor.Request{
			Plan: step.Plan, Origin: executor.Auto, Purpose: executor.Purpose(step.Action), Reason: step.Reason,
			Lost: step.Lost, Replace: step.Action == healer.Repair, Additional: step.Action != healer.Rebalance,
		})
	}
	return err
}

// watchEvery is the configured interval, or less where that would overshoot a short grace period.
func (p *pass) watchEvery() time.Duration {
	auto := &p.Settings.Auto
	return min(auto.WatchInterval, max(briskestWatch, min(auto.AlertAfter, auto.HealAfter)/4))
}

// watch looks at the cluster during a change, and stops the executor where the
// healer has something else in mind. A pause or a cancel is the executor's own to obey.
func (p *pass) watch(ctx context.Context, _ executor.Change) (stop bool) {
	decision, err := p.look(ctx, false)
	if err != nil {
		if ctx.Err() == nil {
			p.Log.Warn("cannot look for anomalies during the change: " + err.Error())
		}
		return false
	}
	return decision.Step.Action != healer.Resume && p.last.Bar == "" && p.last.Pending != nil
}

// elect goes in small batches, since every new leader makes clients ask for metadata.
func (p *pass) elect(ctx context.Context, partitions []cluster.PartitionID) error {
	c, err := p.Cluster(ctx)
	if err != nil {
		return err
	}
	failed := map[cluster.PartitionID]error{}
	for batch := range slices.Chunk(partitions, electionBatch) {
		if err := p.lock.Held(ctx); err != nil {
			return err
		}
		failures, err := c.ElectPreferred(ctx, batch)
		if err != nil {
			return err
		}
		maps.Copy(failed, failures)
	}
	if ids := slices.SortedFunc(maps.Keys(failed), cluster.PartitionID.Compare); len(ids) > 0 {
		p.Log.Warn(fmt.Sprintf("no election in %s: %v; the next run tries again", words.List(ids), failed[ids[0]]))
	}
	return nil
}
