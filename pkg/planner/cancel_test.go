package planner_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// countdown is a context that ends once it has been asked a number of times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestPlanningCanBeCancelledAtAnyPoint(t *testing.T) {
	s := grownCluster()
	sets, capped := pursuing("broker-sets", "default"), pursuing("load")
	sets.BrokerSets, capped.MaxMoves = map[string][]int32{"old": {1, 2, 3}}, cluster.Known[int64](5)
	for name, options := range map[string]planner.Options{
		"balance":     {Strategy: planner.Balance, ReplicationFactor: 4},
		"repair":      {ReplicationFactor: 4, MaxMoves: cluster.Known[int64](5)},
		"round-robin": {Strategy: planner.RoundRobin},
		"leaders":     {DemoteBrokers: []int32{1}},
		"sets":        sets,
		"capped":      capped,
	} {
		t.Run(name, func(t *testing.T) {
			options.Tolerance = 0.5
			want := outcome(t, s, options)
			cancelEverywhere(t, want.result, func(ctx context.Context) (*planner.Result, error) {
				return planner.PlanContext(ctx, s, options)
			})
			cancelEverywhere(t, want.standings, func(ctx context.Context) ([]planner.Standing, error) {
				return planner.StandingsContext(ctx, s, options)
			})
		})
	}
}

// cancelEverywhere ends the context later and later, until the call finishes first.
func cancelEverywhere[T any](t *testing.T, want T, call func(context.Context) (T, error)) {
	t.Helper()
	for polls := int64(0); ; polls += 1 + polls/5 {
		ctx := &countdown{Context: t.Context()}
		ctx.left.Store(polls)
		got, err := call(ctx)
		if ctx.left.Load() >= 0 {
			equal(t, "error", err, nil)
			equal(t, "outcome", got, want)
			return
		}
		var none T
		equal(t, "error", err, context.Canceled)
		equal(t, "outcome", got, none)
		wantTrue(t, "it returns soon after the context ends", ctx.left.Load() > -200)
	}
}

func TestCancellingEndsALongSearch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, calls, cancelAt := grownCluster(), 0, 10_000
	var options planner.Options
	options.Goals = []planner.Goal{ruleFunc(func(*cluster.Snapshot) planner.Rule {
		return planner.Rule{Misfit: func(*cluster.Partition, []int32) int {
			if calls++; calls == cancelAt {
				cancel()
			}
			return 1
		}}
	})}
	_, err := planner.PlanContext(ctx, s, options)
	equal(t, "error", err, context.Canceled)
	wantTrue(t, fmt.Sprintf("%d calls are few more than %d", calls, cancelAt), calls < 2*cancelAt)
}
