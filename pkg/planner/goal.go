package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
)

// Goal is something that a plan sets out to reach. [ParseGoals] returns the
// built-in ones, and a program can add its own.
type Goal interface {
	// Name is how the goal appears in a [Standing]. It tells the goals of one list apart.
	Name() string
	// Rule says what the goal asks of this cluster. The options have their
	// defaults filled in. It must change neither argument.
	Rule(s *cluster.Snapshot, options *Options) Rule
}

// Rule is what a goal asks. Load and Misfit can be set alone or together. The
// functions are called often, and must always give the same answer to the same question.
type Rule struct {
	// Load returns what the partition puts on the broker that leads it, and on
	// each that follows. Where too many are not known, the goal is skipped.
	Load func(p *cluster.Partition) (leader, follower float64, known bool)
	// Limits returns the least and the most load for a broker, given its fair
	// share. Without it, the broker is to come within the tolerance of that share.
	Limits func(broker int32, share float64) (least, most float64)
	// Misfit counts what is wrong with a list of brokers for the partition: 0
	// if nothing is. The list starts with the leader, and must not be kept.
	Misfit func(p *cluster.Partition, replicas []int32) int
	// Skip, if not empty, says why the goal cannot be judged on this cluster.
	Skip string

	// build stands in for the rest where a built-in goal needs the planner's own model.
	build func(pl *planning) pursuit
}

// The values that a zero in [GoalOptions] stands for.
const (
	DefaultMaxReplicasPerBroker = 10_000
	DefaultMaxNetworkUsage      = 0.8
	DefaultMaxCPUUsage          = 0.7
	DefaultMinTopicLeaders      = 1
)

// GoalOptions chooses the goals of a plan, and sets their limits.
type GoalOptions struct {
	// Goals are in order: a later one never undoes an earlier one. The rack
	// rule always comes first. Nil stands for rack, topics, replicas, disk, leaders.
	Goals []Goal
	// HardGoals are those without which there is to be no plan. Any that Goals
	// lacks are put at its front. Nil stands for the rack and capacity goals of the list.
	HardGoals []Goal

	// BrokerSets lists the brokers of each named set, for the goal broker-sets.
	BrokerSets map[string][]int32
	// MaxReplicasPerBroker is the limit of the goal replica-capacity.
	MaxReplicasPerBroker int
	// MaxNetworkUsage and MaxCPUUsage are the fractions of a broker's capacity that the capacity goals allow.
	MaxNetworkUsage, MaxCPUUsage float64
	// MinTopicLeaders is how many partitions each broker is to lead, under the goal
	// min-topic-leaders, of each topic that a glob in MinTopicLeadersOf matches.
	MinTopicLeaders   int
	MinTopicLeadersOf []string
	// DrainLogDirs lists, by broker, the log directories that are to end empty.
	DrainLogDirs map[int32][]string
}

// NeedsLoad reports whether any of the goals is judged by traffic or CPU, which a snapshot has only from samples.
func (o *GoalOptions) NeedsLoad() bool {
	return slices.ContainsFunc(o.ordered(), func(g Goal) bool { return traitsOf(g).needsLoad })
}

// ordered returns the goals to pursue, each once.
func (o *GoalOptions) ordered() []Goal {
	listed := o.Goals
	if listed == nil {
		listed = builtIns(defaultGoals)
	}
	unlisted := slices.DeleteFunc(slices.Clone(o.HardGoals), func(g Goal) bool { return hasGoal(listed, g.Name()) })
	all := slices.Concat(unlisted, listed)
	var goals []Goal
	if hasGoal(all, goalRackStrict) {
		goals = builtIns([]string{goalRackStrict})
	}
	if len(goals) == 0 || hasGoal(all, goalRack) {
		goals = slices.Insert(goals, 0, builtIns([]string{goalRack})...)
	}
	for _, g := range all {
		if !hasGoal(goals, g.Name()) {
			goals = append(goals, g)
		}
	}
	return goals
}

func (o *GoalOptions) isHard(g Goal) bool {
	if o.HardGoals != nil {
		return hasGoal(o.HardGoals, g.Name())
	}
	return traitsOf(g).hard
}

func hasGoal(goals []Goal, name string) bool {
	return slices.ContainsFunc(goals, func(g Goal) bool { return g.Name() == name })
}
