// Package planner turns a snapshot and options into a reassignment plan. It
// does no I/O and reads no clock, and the same cluster gives the same plan
// whatever the order of its description.
package planner

import (
	"errors"

	"github.com/kbal/kbal/internal/layout"
	"github.com/kbal/kbal/pkg/cluster"
)

// planning is one call of [Plan].
type planning struct {
	snapshot *cluster.Snapshot
	// options has its defaults filled in.
	options Options
	layout  *layout.Layout
	// index finds a broker of the layout by its id.
	index map[int32]int32
	// chosen says for each topic of the layout whether the options let it change.
	chosen []bool
	// counts says which counts the flow evens out.
	counts countGoals
	// replicaBounds and leaderBounds are what the flow proved, and a later search must keep.
	replicaBounds, leaderBounds layout.Bounds
	goals                       goalState
	result                      *Result
}

// countGoals are the goals that the flow can enforce besides the rack rule.
type countGoals struct{ topics, replicas, leaders bool }

// Plan returns the plan for a normalized snapshot, which it leaves as it is.
// An error is a refusal, and has a method Hint() string that gives the way out.
func Plan(s *cluster.Snapshot, options Options) (*Result, error) {
	pl, err := newPlanning(s, options)
	if err != nil {
		return nil, err
	}
	if err := pl.chooseGoals(); err != nil {
		return nil, err
	}
	switch pl.options.Strategy {
	case RoundRobin:
		pl.roundRobin()
	case Balance:
		pl.balance()
	default:
		return nil, errors.ErrUnsupported
	}
	pl.writePlan()
	if err := pl.finishGoals(); err != nil {
		return nil, err
	}
	return pl.result, nil
}

func (pl *planning) balance() {
	pl.searchReplicas()
	pl.searchLeaders()
}

// source returns the snapshot's description of a partition of the layout.
func (pl *planning) source(p int32) *cluster.Partition {
	return &pl.snapshot.Partitions[pl.layout.Partitions[p].Source]
}

// ids returns the ids of brokers of the layout.
func (pl *planning) ids(brokers []int32) []int32 {
	ids := make([]int32, len(brokers))
	for i, b := range brokers {
		ids[i] = pl.layout.Brokers[b].ID
	}
	return ids
}
