package planner_test

import (
	"slices"
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// wrapped passes on all that embedding the interface can.
type wrapped struct{ planner.Goal }

type renamed struct{ planner.Goal }

func (g renamed) Name() string { return "my-" + g.Goal.Name() }

func wrapGoals(options planner.Options, wrap func(planner.Goal) planner.Goal) planner.Options {
	options.Goals = slices.Clone(options.Goals)
	for i, g := range options.Goals {
		options.Goals[i] = wrap(g)
	}
	return options
}

func TestAWrappedGoalActsAsTheGoalItself(t *testing.T) {
	s := grownCluster()
	for _, info := range planner.KnownGoals() {
		t.Run(info.Name, func(t *testing.T) {
			plain := pursuing(info.Name)
			plain.Tolerance, plain.MinTopicLeadersOf = 0.5, []string{"orders"}
			plain.BrokerSets = map[string][]int32{"old": {1, 2, 3}}
			twice := wrapGoals(plain, func(g planner.Goal) planner.Goal { return wrapped{&wrapped{g}} })
			other := wrapGoals(plain, func(g planner.Goal) planner.Goal { return renamed{g} })
			equal(t, "needs load", twice.NeedsLoad(), plain.NeedsLoad())
			equal(t, "needs load under another name", other.NeedsLoad(), plain.NeedsLoad())
			for _, strategy := range []planner.Strategy{planner.Balance, planner.Repair, planner.Leaders} {
				plain.Strategy, twice.Strategy, other.Strategy = strategy, strategy, strategy
				want := outcome(t, s, plain)
				equal(t, string(strategy), outcome(t, s, twice), want)
				equal(t, "plan under another name", outcome(t, s, other).result.Plan, want.result.Plan)
			}
		})
	}
}

func TestAWrappedHardGoalStaysHard(t *testing.T) {
	options := wrapGoals(pursuing("replica-capacity"), func(g planner.Goal) planner.Goal { return renamed{g} })
	options.MaxReplicasPerBroker = 2
	wantRefusal(t, grownCluster(), options, "the hard goal my-replica-capacity cannot be met")
}

// ruleFunc is a goal with the rule that the function returns.
type ruleFunc func(s *cluster.Snapshot) planner.Rule

func (ruleFunc) Name() string { return "own" }

func (f ruleFunc) Rule(s *cluster.Snapshot, _ *planner.Options) planner.Rule { return f(s) }

func TestAGoalDeclaresItsTraitsInItsRule(t *testing.T) {
	s, never := grownCluster(), func(*cluster.Partition, []int32) int { return 1 }
	s.Partitions = s.Partitions[:1]
	var options planner.Options
	options.Goals = []planner.Goal{wrapped{ruleFunc(func(*cluster.Snapshot) planner.Rule {
		return planner.Rule{Misfit: never, Hard: true, NeedsLoad: true}
	})}}
	wantTrue(t, "it needs load", options.NeedsLoad())
	wantRefusal(t, s, options, "the hard goal own cannot be met")

	options.HardGoals = []planner.Goal{}
	result, _ := run(t, s, options)
	equal(t, "hard where HardGoals leaves it out", standingOn(t, result.Goals, "own").Hard, false)
}

func TestNeedsLoadSurvivesAGoalThatExpectsBrokers(t *testing.T) {
	options := planner.GoalOptions{Goals: []planner.Goal{ruleFunc(func(s *cluster.Snapshot) planner.Rule {
		return planner.Rule{Skip: s.Brokers[0].Rack}
	})}}
	equal(t, "needs load", options.NeedsLoad(), false)
}
