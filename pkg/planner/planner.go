// Package planner turns a snapshot and options into a reassignment plan. It
// does no I/O and reads no clock, and the same cluster gives the same plan
// whatever the order of its description.
package planner

import (
	"fmt"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// planning is one call of [Plan].
type planning struct {
	snapshot *cluster.Snapshot
	// options has its defaults filled in.
	options Options
	layout  *layout.Layout
	// index finds a broker of the layout by its id, and roles says what each is to the plan.
	index map[int32]int32
	roles []role
	// chosen says for each topic of the layout whether the options let it change.
	chosen []bool
	// sizesKnown says that the snapshot has sizes, whether or not they are to be evened out.
	sizesKnown bool
	left       leftAlone

	// counts says which counts the flow evens out.
	counts countGoals
	// replicaBounds is what the flow proved, and a later search must keep.
	replicaBounds layout.Bounds
	goals         goalState
	// keepOrder says that a goal has settled the order of the followers.
	keepOrder bool
	// searchReason explains the changes that the counts do not.
	searchReason string

	result *Result
}

// countGoals are the goals that the flow can enforce besides the rack rule.
type countGoals struct{ topics, replicas, leaders bool }

// Plan returns the plan for a normalized snapshot, which it leaves as it is.
// An error is a refusal, and has a method Hint() string that gives the way out.
func Plan(s *cluster.Snapshot, options Options) (*Result, error) {
	return planBySets(s, options)
}

func plan(s *cluster.Snapshot, options Options) (*Result, error) {
	pl, err := newPlanning(s, options)
	if err != nil {
		return nil, err
	}
	if err := pl.chooseGoals(); err != nil {
		return nil, err
	}
	pl.arrange()
	pl.converge()
	pl.writePlan()
	pl.explain()
	if err := pl.finishGoals(); err != nil {
		return nil, err
	}
	return pl.result, nil
}

// arrange settles every replica list of the layout.
func (pl *planning) arrange() {
	switch pl.options.Strategy {
	case RoundRobin:
		pl.roundRobin()
		pl.keepWithinLimits()
		return
	case Balance:
		pl.flowReplicas()
		pl.searchReplicas()
		pl.flowLeaders()
		pl.searchLeaders()
		if pl.keepWithinLimits() {
			pl.flowLeaders()
			pl.changeLeaders()
		}
	case Repair:
		pl.repair()
		pl.keepWithinLimits()
		pl.flowLeaders()
	case Leaders:
		pl.flowLeaders()
		pl.searchLeaders()
	}
	if !pl.keepOrder {
		pl.orderFollowers()
	}
}

// source returns the snapshot's description of a partition of the layout.
func (pl *planning) source(p int32) *cluster.Partition {
	return &pl.snapshot.Partitions[pl.layout.Partitions[p].Source]
}

// topicOf returns the snapshot's description of a partition's topic.
func (pl *planning) topicOf(p int32) *cluster.Topic {
	return &pl.snapshot.Topics[pl.layout.Topics[pl.layout.Partitions[p].Topic].Source]
}

// ids returns the ids of brokers of the layout.
func (pl *planning) ids(brokers []int32) []int32 {
	ids := make([]int32, len(brokers))
	for i, b := range brokers {
		ids[i] = pl.layout.Brokers[b].ID
	}
	return ids
}

func (pl *planning) note(format string, args ...any) {
	pl.result.Notes = append(pl.result.Notes, fmt.Sprintf(format, args...))
}

func (pl *planning) warn(format string, args ...any) {
	pl.result.Warnings = append(pl.result.Warnings, fmt.Sprintf(format, args...))
}
