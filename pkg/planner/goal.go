package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/goals"
)

// Goal is something that a plan sets out to reach. [ParseGoals] returns the
// built-in ones, and a program can add its own.
//
// All that the planner knows of a goal besides its name is in its [Rule]. So a goal that wraps another, for example
// by embedding it, acts as that goal does for as long as it returns that goal's Rule.
type Goal interface {
	// Name is how the goal appears in a [Standing]. It tells the goals of one list apart.
	Name() string
	// Rule says what the goal asks of this cluster. The options have their defaults filled in. It must change neither
	// argument. [GoalOptions.NeedsLoad] calls it with an empty snapshot.
	Rule(s *cluster.Snapshot, options *Options) Rule
}

// Rule is what a goal asks. Load and Misfit can be set alone or together. The
// functions are called often, and must always give the same answer to the same question.
// In the Rule of a built-in goal, changes to any field but Hard and NeedsLoad have no effect.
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

	// Hard refuses a plan that leaves the goal unmet, unless [GoalOptions.HardGoals] names the hard goals.
	Hard bool
	// NeedsLoad says that the goal reads traffic or CPU figures, for [GoalOptions.NeedsLoad].
	NeedsLoad bool

	// builtIn takes the place of Load, Limits, Misfit and Skip.
	builtIn *goals.Goal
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
	// HardGoals are those without which there is to be no plan. Any that Goals lacks are put at its front. Nil stands for
	// the goals of the list whose Rule is Hard, which among the built-in ones are the rack and capacity goals.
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
	// A goal may expect brokers and partitions, and panic without them. It then counts as needing no load.
	needsLoad := func(g Goal) bool {
		defer func() { _ = recover() }()
		options := &Options{GoalOptions: *o}
		options.fillDefaults()
		return g.Rule(&cluster.Snapshot{}, options).NeedsLoad
	}
	return slices.ContainsFunc(o.ordered(), needsLoad)
}

// ordered returns each goal once: the rack rules, the hard goals that are not listed, and then the list.
func (o *GoalOptions) ordered() []Goal {
	listed := o.Goals
	if listed == nil {
		listed = builtIns(goals.DefaultList...)
	}
	unlisted := lists.Filter(o.HardGoals, func(g Goal) bool { return !hasGoal(listed, g.Name()) })
	all, first := slices.Concat(unlisted, listed), []Goal(nil)
	if hasGoal(all, goals.Rack) || !hasGoal(all, goals.RackStrict) {
		first = builtIns(goals.Rack)
	}
	if hasGoal(all, goals.RackStrict) {
		first = append(first, builtIns(goals.RackStrict)...)
	}
	return appendGoals(first, all)
}

func hasGoal(list []Goal, name string) bool {
	return slices.ContainsFunc(list, func(g Goal) bool { return g.Name() == name })
}

// appendGoals appends the goals whose names the list lacks.
func appendGoals(list, more []Goal) []Goal {
	for _, g := range more {
		if !hasGoal(list, g.Name()) {
			list = append(list, g)
		}
	}
	return list
}

// resolveGoals asks each goal of prepared options for its rule.
func resolveGoals(s *cluster.Snapshot, o *Options) []goals.Goal {
	return lists.Map(o.ordered(), func(g Goal) goals.Goal {
		rule := g.Rule(s, o)
		own := goals.Rule{Load: rule.Load, Limits: rule.Limits, Misfit: rule.Misfit, Skip: rule.Skip}
		goal := *cmp.Or(rule.builtIn, own.Goal())
		goal.Name, goal.Hard, goal.NeedsLoad = g.Name(), rule.Hard, rule.NeedsLoad
		if o.HardGoals != nil {
			goal.Hard = hasGoal(o.HardGoals, goal.Name)
		}
		return goal
	})
}

type builtIn struct{ goal *goals.Goal }

func (g builtIn) Name() string { return g.goal.Name }

func (g builtIn) Rule(*cluster.Snapshot, *Options) Rule {
	return Rule{Hard: g.goal.Hard, NeedsLoad: g.goal.NeedsLoad, builtIn: g.goal}
}

func builtIns(names ...string) []Goal {
	return lists.Map(names, func(name string) Goal { return builtIn{goals.Named(name)} })
}

// GoalInfo describes a built-in goal.
type GoalInfo struct {
	Name string `json:"goal"`
	// Aliases are Cruise Control's names for it, less their ending "Goal".
	Aliases []string `json:"aliases"`
	// Asks says in a few words when the goal is met.
	Asks string `json:"asks"`
}

// KnownGoals describes every built-in goal.
func KnownGoals() []GoalInfo {
	return lists.Map(goals.Catalog, func(g *goals.Goal) GoalInfo {
		return GoalInfo{Name: g.Name, Aliases: strings.Fields(g.Aliases), Asks: g.Asks}
	})
}

// ParseGoals returns the built-in goals with these names, in order. It takes short names and Cruise Control's, the
// latter also with the ending "Goal" and as full class names, in any case. "default" and "load" stand for several
// goals, and "none" for none. The list is nil only where there are no names.
func ParseGoals(names ...string) ([]Goal, error) {
	if len(names) == 0 {
		return nil, nil
	}
	list := []Goal{}
	for _, name := range names {
		named, err := expandName(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		list = appendGoals(list, builtIns(named...))
	}
	return list, nil
}

// expandName returns the short names of the goals that a name stands for.
func expandName(name string) ([]string, error) {
	plain := strings.ToLower(name[strings.LastIndex(name, ".")+1:])
	if list, ok := map[string][]string{"default": goals.DefaultList, "load": goals.LoadList, "none": nil}[plain]; ok {
		return list, nil
	}
	isAlias := func(alias string) bool { return strings.EqualFold(alias, strings.TrimSuffix(plain, "goal")) }
	var short, spellings []string
	for _, g := range KnownGoals() {
		if g.Name == plain || slices.ContainsFunc(g.Aliases, isAlias) {
			return []string{g.Name}, nil
		}
		short, spellings = append(short, g.Name), append(append(spellings, g.Name), g.Aliases...)
	}
	unknown := fault.Refuse("there is no goal %q", name)
	if nearest := words.Nearest(plain, append(spellings, "load")); nearest != "" {
		unknown = fault.Refuse("%w; did you mean %s?", unknown, nearest)
	}
	return nil, unknown.WithHint("the goals are %s; default and load stand for several, "+
		"and Cruise Control's names work too", strings.Join(short, ", "))
}
