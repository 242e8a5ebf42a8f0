package planner

import (
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// The goals that other code has to tell from the rest.
const (
	goalRack           = "rack"
	goalRackStrict     = "rack-strict"
	goalBrokerSets     = "broker-sets"
	goalTopics         = "topics"
	goalReplicas       = "replicas"
	goalDisk           = "disk"
	goalDiskCapacity   = "disk-capacity"
	goalLeaders        = "leaders"
	goalPositions      = "positions"
	goalPreferred      = "preferred-leaders"
	goalLogDirCapacity = "log-dir-capacity"
	goalLogDirs        = "log-dirs"
)

var (
	defaultGoals = []string{goalRack, goalTopics, goalReplicas, goalDisk, goalLeaders}
	loadGoals    = []string{
		goalRack, "replica-capacity", goalDiskCapacity, "network-in-capacity", "network-out-capacity", "cpu-capacity",
		goalTopics, goalReplicas, goalDisk, goalLeaders, "network-in", "network-out", "leader-bytes-in", "cpu",
	}
)

// GoalInfo describes a built-in goal.
type GoalInfo struct {
	Name string `json:"goal"`
	// Aliases are Cruise Control's names for it, less their ending "Goal".
	Aliases []string `json:"aliases"`
	// Asks says in a few words when the goal is met.
	Asks string `json:"asks"`
}

// builtIn is a goal of the catalog.
type builtIn struct {
	name, aliases, asks string
	hard, needsLoad     bool
	// byOrder goals can gain from reordering alone, and those that compare brokers need them all up.
	byOrder, compares bool
	// afterSearch goals are served on the finished plan.
	afterSearch bool
	build       func(pl *planning) pursuit
}

func (g *builtIn) Name() string { return g.name }

func (g *builtIn) Rule(*cluster.Snapshot, *Options) Rule { return Rule{build: g.build} }

// traitsOf returns a built-in goal itself, and one without traits for any other.
func traitsOf(g Goal) *builtIn {
	if own, isBuiltIn := g.(*builtIn); isBuiltIn {
		return own
	}
	return &builtIn{}
}

// catalog returns the built-in goals, in the order in which they are shown.
func catalog() []*builtIn {
	return []*builtIn{
		{name: goalRack, aliases: "RackAwareDistribution", hard: true, build: pursueRack,
			asks: "each partition spread over the racks as evenly as can be"},
		{name: goalRackStrict, aliases: "RackAware", hard: true, build: pursueStrictRack,
			asks: "no two replicas of a partition in one rack"},
		{name: goalBrokerSets, aliases: "BrokerSetAware", build: pursueBrokerSets,
			asks: "each topic within one broker set"},
		{name: "replica-capacity", aliases: "ReplicaCapacity", hard: true, build: replicaCount.capped,
			asks: "no broker over the replica limit"},
		{name: goalDiskCapacity, aliases: "DiskCapacity", hard: true, build: diskSpace.capped,
			asks: "no broker's disks too full"},
		{name: "network-in-capacity", aliases: "NetworkInboundCapacity", hard: true, needsLoad: true, build: networkIn.capped,
			asks: "no broker's inbound network too busy"},
		{name: "network-out-capacity", aliases: "NetworkOutboundCapacity", hard: true, needsLoad: true, byOrder: true, build: networkOut.capped,
			asks: "no broker's outbound network too busy"},
		{name: "cpu-capacity", aliases: "CpuCapacity", hard: true, needsLoad: true, byOrder: true, build: processors.capped,
			asks: "no broker's CPU too busy"},
		{name: goalTopics, aliases: "TopicReplicaDistribution", compares: true, build: pursueTopics,
			asks: "each topic's replicas even"},
		{name: goalReplicas, aliases: "ReplicaDistribution", compares: true, build: pursueReplicas,
			asks: "replica totals even"},
		{name: goalDisk, aliases: "DiskUsageDistribution KafkaAssignerDiskUsageDistribution", compares: true, build: diskSpace.balanced,
			asks: "disk usage even"},
		{name: goalLeaders, aliases: "LeaderReplicaDistribution", compares: true, byOrder: true, build: pursueLeaders,
			asks: "preferred leaders even"},
		{name: "network-in", aliases: "NetworkInboundUsageDistribution", needsLoad: true, compares: true, build: networkIn.balanced,
			asks: "bytes in even, replication included"},
		{name: "network-out", aliases: "NetworkOutboundUsageDistribution", needsLoad: true, compares: true, byOrder: true, build: networkOut.balanced,
			asks: "bytes out even, replication included"},
		{name: "leader-bytes-in", aliases: "LeaderBytesInDistribution", needsLoad: true, compares: true, byOrder: true, build: leaderBytesIn.balanced,
			asks: "bytes from producers even"},
		{name: "cpu", aliases: "CpuUsageDistribution", needsLoad: true, compares: true, byOrder: true, build: processors.balanced,
			asks: "CPU usage even"},
		{name: "potential-network-out", aliases: "PotentialNwOut", needsLoad: true, build: potentialOut.capped,
			asks: "each broker's network fit to lead all that it holds"},
		{name: "min-topic-leaders", aliases: "MinTopicLeadersPerBroker", compares: true, byOrder: true, build: pursueTopicLeaders,
			asks: "each broker leading some of the named topics"},
		{name: goalPositions, aliases: "KafkaAssignerEvenRackAware", compares: true, byOrder: true, build: pursuePositions,
			asks: "each position of the replica lists even"},
		{name: goalPreferred, aliases: "PreferredLeaderElection", byOrder: true, afterSearch: true, build: pursuePreferredLeaders,
			asks: "each partition led by its first replica"},
		{name: goalLogDirCapacity, aliases: "IntraBrokerDiskCapacity", hard: true, afterSearch: true, build: pursueLogDirCapacity,
			asks: "no log directory too full"},
		{name: goalLogDirs, aliases: "IntraBrokerDiskUsageDistribution", afterSearch: true, build: pursueLogDirBalance,
			asks: "each broker's log directories even"},
	}
}

// KnownGoals describes every built-in goal.
func KnownGoals() []GoalInfo {
	var known []GoalInfo
	for _, g := range catalog() {
		known = append(known, GoalInfo{Name: g.name, Aliases: strings.Fields(g.aliases), Asks: g.asks})
	}
	return known
}

// ParseGoals returns the built-in goals with these names, in order. It takes
// short names and Cruise Control's, the latter also with the ending "Goal" and
// as full class names, in any case. "default" and "load" stand for several goals,
// and "none" for none. The list is nil only where there are no names.
func ParseGoals(names ...string) ([]Goal, error) {
	var goals []Goal
	for _, name := range names {
		named, err := goalsNamed(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if goals == nil {
			goals = []Goal{}
		}
		for _, g := range named {
			if !hasGoal(goals, g.Name()) {
				goals = append(goals, g)
			}
		}
	}
	return goals, nil
}

func goalsNamed(name string) ([]Goal, error) {
	plain := strings.ToLower(name[strings.LastIndex(name, ".")+1:])
	switch plain {
	case "default":
		return builtIns(defaultGoals), nil
	case "load":
		return builtIns(loadGoals), nil
	case "none":
		return nil, nil
	}
	var short, spellings []string
	for _, g := range catalog() {
		aliases := strings.Fields(g.aliases)
		if g.name == plain || slices.ContainsFunc(aliases, func(a string) bool { return strings.EqualFold(a, strings.TrimSuffix(plain, "goal")) }) {
			return []Goal{g}, nil
		}
		short, spellings = append(short, g.name), append(append(spellings, g.name), aliases...)
	}
	unknown := fault.Refuse("there is no goal %q", name)
	if nearest := words.Nearest(plain, append(spellings, "load")); nearest != "" {
		unknown = fault.Refuse("there is no goal %q; did you mean %s?", name, nearest)
	}
	return nil, unknown.WithHint("the goals are %s; default and load stand for several, and Cruise Control's names work too", strings.Join(short, ", "))
}

// builtIns returns the goals of the catalog with these short names.
func builtIns(names []string) []Goal {
	all := catalog()
	goals := make([]Goal, len(names))
	for i, name := range names {
		goals[i] = all[slices.IndexFunc(all, func(g *builtIn) bool { return g.name == name })]
	}
	return goals
}
