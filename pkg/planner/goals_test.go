package planner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// lopsided returns six brokers in three racks with even counts, where broker 1 leads all that is hot.
func lopsided() *cluster.Snapshot {
	s := onRacks("abcabc")
	addRing(s, "clicks", 36, 2, 1, 2, 3, 4, 5, 6)
	addRing(s, "orders", 12, 2, 1, 2, 3, 4, 5, 6)
	weigh(s, func(p *cluster.Partition) float64 {
		if p.Replicas[0] == 1 && p.Topic == "clicks" {
			return 8
		}
		return 1 + float64(p.Number%5)/4
	})
	return s
}

// crowded returns six brokers in three racks, of which three hold everything.
func crowded() *cluster.Snapshot {
	s := onRacks("abcabc")
	addRing(s, "clicks", 12, 2, 1, 2, 3)
	addRing(s, "orders", 6, 3, 1, 2, 3)
	return s
}

func misplaced() *cluster.Snapshot {
	s := onRacks("abcabc")
	addRing(s, "orders", 6, 2, 1, 4)
	return s
}

func even(of figure) func(*cluster.Snapshot) bool {
	return func(s *cluster.Snapshot) bool { return beyond(loadOn(s, everyBroker(s), of), 0.05) == 0 }
}

func under(of figure, limit float64) func(*cluster.Snapshot) bool {
	return func(s *cluster.Snapshot) bool { return slices.Max(loadOn(s, everyBroker(s), of)) <= limit*(1+1e-12) }
}

func evenAt(positions ...int) func(*cluster.Snapshot) bool {
	return func(s *cluster.Snapshot) bool {
		return !slices.ContainsFunc(positions, func(i int) bool {
			return spread(countOn(everyBroker(s), s.Partitions, atPosition(i))) > 1
		})
	}
}

// goalCase is a cluster that misses a goal, and a check of that goal.
type goalCase struct {
	goal    string
	cluster func() *cluster.Snapshot
	holds   func(*cluster.Snapshot) bool
}

func goalCases() []goalCase {
	racksKept := func(s *cluster.Snapshot) bool { return rackViolations(s, everyBroker(s)) == 0 }
	oneSided := func() *cluster.Snapshot {
		s := onRacks("---")
		addLists(s, "orders", slices.Repeat([][]int32{{1, 2, 3}}, 9)...)
		return s
	}
	return []goalCase{
		{"RackAwareDistributionGoal", misplaced, racksKept},
		{"RackAwareGoal", misplaced, racksKept},
		{"BrokerSetAwareGoal", lopsided, func(s *cluster.Snapshot) bool {
			return !slices.ContainsFunc(s.Topics, func(topic cluster.Topic) bool {
				counts := countOn(everyBroker(s), s.PartitionsOf(topic.Name), allReplicas)
				return slices.Max(counts[:3]) > 0 && slices.Max(counts[3:]) > 0
			})
		}},
		{"ReplicaCapacityGoal", crowded, under(oneEach, 8)},
		{"DiskCapacityGoal", lopsided, under(bytesHeld, 0.85*50*gb)},
		{"NetworkInboundCapacityGoal", lopsided, under(bytesIn, 0.8*55*mb)},
		{"NetworkOutboundCapacityGoal", lopsided, under(bytesOut, 0.8*150*mb)},
		{"CpuCapacityGoal", lopsided, under(cpuUsed, 0.3)},
		{"PotentialNwOutGoal", lopsided, under(potentialOut, 0.8*150*mb)},
		{"ReplicaDistributionGoal", crowded, func(s *cluster.Snapshot) bool {
			return spread(countOn(everyBroker(s), s.Partitions, allReplicas)) <= 1
		}},
		{"TopicReplicaDistributionGoal", crowded, func(s *cluster.Snapshot) bool { return topicsEven(s, everyBroker(s)) }},
		{"DiskUsageDistributionGoal", lopsided, even(bytesHeld)},
		{"KafkaAssignerDiskUsageDistributionGoal", lopsided, even(bytesHeld)},
		{"NetworkInboundUsageDistributionGoal", lopsided, even(bytesIn)},
		{"NetworkOutboundUsageDistributionGoal", lopsided, even(bytesOut)},
		{"CpuUsageDistributionGoal", lopsided, even(cpuUsed)},
		{"LeaderBytesInDistributionGoal", lopsided, even(leaderIn)},
		{"LeaderReplicaDistributionGoal", oneSided, evenAt(0)},
		{"KafkaAssignerEvenRackAwareGoal", oneSided, evenAt(0, 1, 2)},
		{"MinTopicLeadersPerBrokerGoal", crowded, func(s *cluster.Snapshot) bool {
			return slices.Min(countOn(everyBroker(s), s.PartitionsOf("clicks"), atPosition(0))) >= 2
		}},
	}
}

func TestEachGoalIsMetWhereItWasMissed(t *testing.T) {
	for _, c := range goalCases() {
		t.Run(c.goal, func(t *testing.T) {
			s, options := c.cluster(), pursuing("com.linkedin.kafka.cruisecontrol.analyzer.goals."+c.goal)
			options.Capacities = sameCapacity(s,
				planner.Capacity{DiskBytes: 50 * gb, NetworkInBytesPerSec: 55 * mb, NetworkOutBytesPerSec: 150 * mb})
			options.MaxReplicasPerBroker, options.MaxCPUUsage = 8, 0.3
			options.MinTopicLeaders, options.MinTopicLeadersOf = 2, []string{"cl*"}
			name := options.Goals[0].Name()
			if name == "broker-sets" {
				options.Capacities, options.BrokerSets = nil, map[string][]int32{"old": {1, 2, 3}, "new": {4, 5, 6}}
			}
			wantTrue(t, "the cluster misses the goal", !c.holds(s))
			before := standingNow(t, s, options, name)
			wantTrue(t, fmt.Sprintf("%+v is unmet, with a reason", before),
				before.Status == planner.Unmet && before.Reason != "")
			result, after := run(t, s, options)
			wantAllMet(t, result.Goals)
			wantTrue(t, "the plan meets the goal", c.holds(after))
			equal(t, "standing afterwards", standingNow(t, after, options, name).Status, planner.Met)
			wantNothingLeft(t, after, options)
		})
	}
}

func TestPreferredLeadersAreListedForElection(t *testing.T) {
	s, options := onRacks("---"), pursuing("PreferredLeaderElectionGoal")
	addRing(s, "orders", 3, 2, 1, 2, 3)
	for i := range s.Partitions {
		s.Partitions[i].Leader = cluster.Known[int32](2)
	}
	// The first replica of the last partition is behind, and cannot be elected.
	s.Partitions[2].Leader, s.Partitions[2].ISR = cluster.Known[int32](1), []int32{1}
	equal(t, "before", standingNow(t, s, options, "preferred-leaders").Reason,
		"partition orders-0 is not led by its first replica")
	result, err := planner.Plan(s, options)
	wantTrue(t, "the plan has one partition", err == nil && len(result.Plan.Partitions) == 1)
	equal(t, "its replicas", result.Plan.Partitions[0].Replicas, []int32{1, 2})
	wantAllMet(t, result.Goals)
	after, _ := result.Plan.Apply(s)
	equal(t, "its leader", after.Partitions[0].Leader.Value, 1)
	wantNothingLeft(t, after, options)
}

func TestLeaderChangesComeBeforeMoves(t *testing.T) {
	s := onRacks("abc")
	addRing(s, "clicks", 18, 3, 1, 2, 3)
	weigh(s, func(p *cluster.Partition) float64 { return map[bool]float64{true: 10, false: 0.1}[p.Replicas[0] == 1] })
	for _, options := range []planner.Options{
		pursuing("leader-bytes-in"), pursuing("load"), {Strategy: planner.Leaders, GoalOptions: pursuing("load").GoalOptions},
	} {
		result, after := run(t, s, options)
		equal(t, "moves", result.Moves, 0)
		wantWithin(t, "leader bytes in", loadOn(after, everyBroker(s), leaderIn), 0.045)
		if len(options.Goals) > 1 {
			equal(t, "leaders", countOn(everyBroker(s), after.Partitions, atPosition(0)), []int{6, 6, 6})
			equal(t, "leader changes", result.LeaderChanges, 8)
		} else {
			equal(t, "leader changes", result.LeaderChanges, 4)
		}
		wantNothingLeft(t, after, options)
	}
}

func TestACappedPlanStillChangesLeaders(t *testing.T) {
	s, options := lopsided(), pursuing("load")
	options.MaxMoves = cluster.Known[int64](0)
	result, after := run(t, s, options)
	equal(t, "moves", result.Moves, 0)
	wantTrue(t, "the hot broker sheds a third",
		loadOn(after, []int32{1}, leaderIn)[0] < loadOn(s, []int32{1}, leaderIn)[0]*2/3)
}

func TestReplicasMoveWhereLeaderChangesAreNotEnough(t *testing.T) {
	s, options := lopsided(), pursuing("load")
	result, after := run(t, s, options)
	for name, of := range map[string]figure{
		"disk": bytesHeld, "leader bytes in": leaderIn, "bytes out": bytesOut, "CPU": cpuUsed,
	} {
		wantWithin(t, name, loadOn(after, everyBroker(s), of), 0.05)
	}
	wantTrue(t, "counts stay even", topicsEven(after, everyBroker(s)) && evenAt(0)(after))
	equal(t, "warnings", result.Warnings, nil)
	wantNothingLeft(t, after, options)
}

// unequal returns two brokers with 1 TB of disk and two with 4 TB, each holding 700 GB.
func unequal() (*cluster.Snapshot, map[int32]planner.Capacity) {
	s := onRacks("----")
	addRing(s, "events", 140, 2, 1, 2, 3, 4)
	weigh(s, func(*cluster.Partition) float64 { return 10 })
	return s, map[int32]planner.Capacity{
		1: {DiskBytes: 1000 * gb}, 2: {DiskBytes: 1000 * gb}, 3: {DiskBytes: 4000 * gb}, 4: {DiskBytes: 4000 * gb},
	}
}

func TestUnequalMachinesEvenTheShareUsed(t *testing.T) {
	s, capacities := unequal()
	// The order decides which of two goals that conflict is met.
	for _, options := range []planner.Options{pursuing("rack", "disk"), pursuing("disk", "replicas")} {
		options.Capacities = capacities
		result, after := run(t, s, options)
		for b, bytes := range loadOn(after, everyBroker(s), bytesHeld) {
			used := bytes / float64(capacities[int32(b+1)].DiskBytes)
			wantTrue(t, fmt.Sprintf("broker %d is %.3f full, about 0.28", b+1, used), used > 0.28*0.955 && used < 0.28*1.045)
		}
		equal(t, "moves", result.Moves, 82)
		wantNothingLeft(t, after, options)
	}
	result, _ := run(t, s, planner.Options{Capacities: capacities})
	equal(t, "moves with even counts", result.Moves, 0)
	wantLine(t, result.Notes, "--goals rack,disk")
	wantLine(t, result.Warnings, "5% is out of reach for disk")
}

func TestDataThatCannotFitNamesTheShortfall(t *testing.T) {
	s, capacities := unequal()
	options := pursuing("rack", "disk")
	options.Capacities, options.MaxDiskUsage = capacities, 0.25
	result, after := run(t, s, options)
	wantLine(t, result.Warnings, "disk capacity is short by 300 GB")
	wantTrue(t, "no disk is filled past the limit", slices.Max(loadOn(after, []int32{3, 4}, bytesHeld)) <= 1000*gb)
	options.Goals = pursuing("disk-capacity", "disk").Goals
	wantRefusal(t, s, options, "hard goal disk-capacity", "short by 300 GB", "needs 1 more broker", "max-disk-usage")
}

func TestAFullDiskComesBeforeEvenCounts(t *testing.T) {
	s := onRacks("---")
	addRing(s, "events", 30, 1, 1, 2)
	weigh(s, func(p *cluster.Partition) float64 { return 5 + float64(p.Number%3) })
	options := planner.Options{Capacities: map[int32]planner.Capacity{3: {DiskBytes: 40 * gb}}}
	result, after := run(t, s, options)
	equal(t, "replicas", countOn(everyBroker(s), after.Partitions, allReplicas), []int{12, 12, 6})
	wantTrue(t, "the small disk stays under its limit", loadOn(after, []int32{3}, bytesHeld)[0] <= 34*gb)
	equal(t, "standing", standingOn(t, result.Goals, "replicas").Status, planner.Improved)
	wantNothingLeft(t, after, options)
}

func TestAHardGoalSaysWhatIsShort(t *testing.T) {
	s := onRacks("aaabccc")
	addLists(s, "orders", slices.Repeat([][]int32{{1, 4, 5}}, 30)...)
	options := pursuing("replica-capacity", "replicas")
	options.MaxReplicasPerBroker = 10
	wantRefusal(t, s, options,
		"replica-capacity", "short by 20 replicas", "needs 2 more brokers in b", "--hard-goals rack")

	soft, capped, repair, excluded := options, options, options, options
	soft.HardGoals, capped.MaxMoves = pursuing("none").Goals, cluster.Known[int64](3)
	repair.Strategy, excluded.ExcludeTopics = planner.Repair, []string{"orders"}
	for _, o := range []planner.Options{soft, capped, repair, excluded} {
		result, _ := run(t, s, o)
		if o.HardGoals != nil || o.Strategy == "" {
			wantLine(t, []string{standingOn(t, result.Goals, "replica-capacity").Reason}, "needs 2 more brokers in b")
		}
	}

	wide := onRacks("aabb")
	addRing(wide, "orders", 4, 3, 1, 2, 3, 4)
	wantRefusal(t, wide, pursuing("RackAwareGoal"), "needs 1 more rack", "topic orders has 3 replicas")
	run(t, wide, pursuing("RackAwareDistributionGoal"))
}

func TestADrainThatBreaksAHardGoalIsRefused(t *testing.T) {
	s, options := lopsided(), pursuing("disk-capacity")
	options.Capacities, options.RemoveBrokers = sameCapacity(s, planner.Capacity{DiskBytes: 50 * gb}), []int32{6}
	wantRefusal(t, s, options, "disk capacity is short by", "needs 1 more broker")
}

func TestAToleranceOutOfReachGetsTheBestEffortOnce(t *testing.T) {
	s := onRacks("----")
	addRing(s, "events", 24, 1, 1, 2, 3, 4)
	weigh(s, func(p *cluster.Partition) float64 {
		return map[int32]float64{0: 100, 4: 30, 8: 30, 12: 30}[p.Number] + 1
	})
	result, after := run(t, s, planner.Options{})
	equal(t, "bytes", loadOn(after, []int32{1}, bytesHeld)[0], 106*gb)
	standing := standingOn(t, result.Goals, "disk")
	equal(t, "status", standing.Status, planner.Improved)
	wantLine(t, []string{standing.Reason}, "broker 1 has 106 GB", "events-0 alone has 101 GB")
	wantLine(t, result.Warnings, "out of reach")
	wantNothingLeft(t, after, planner.Options{})
}

func TestSmallDifferencesNeedNoPlan(t *testing.T) {
	s := onRacks("--")
	addRing(s, "events", 20, 1, 1, 2)
	weigh(s, func(p *cluster.Partition) float64 { return 0.001 + 0.015*float64(p.Number%2) })
	wantNothingLeft(t, s, planner.Options{})
	result, _ := run(t, s, planner.Options{ToleranceBytes: 1})
	equal(t, "moves without the allowance", result.Moves, 10)
	// A broker that is 4.8% off is within the tolerance, though not within what a plan aims at.
	weigh(s, func(p *cluster.Partition) float64 { return 95.2 + 9.6*float64(p.Number%2) })
	wantNothingLeft(t, s, planner.Options{})
}

func TestMissingLoadIsNeverZero(t *testing.T) {
	s, options := lopsided(), pursuing("leader-bytes-in")
	s.Partitions[0].BytesInPerSec = cluster.Optional[float64]{}
	result, _ := run(t, s, options)
	wantLine(t, result.Warnings, "1 of 48 partitions has no traffic figure", "topic's mean")
	for i := range 10 {
		s.Partitions[i].BytesInPerSec = cluster.Optional[float64]{}
	}
	result, _ = run(t, s, options)
	equal(t, "standing", standingOn(t, result.Goals, "leader-bytes-in"),
		planner.Standing{
			Goal: "leader-bytes-in", Status: planner.Skipped, Reason: "10 of 48 partitions have no traffic figure",
		})
	equal(t, "changes", len(result.Plan.Partitions), 0)

	result, _ = run(t, crowded(), pursuing("load"))
	equal(t, "CPU", standingOn(t, result.Goals, "cpu").Reason, "no partition has a CPU figure")
	equal(t, "counts", standingOn(t, result.Goals, "replicas").Status, planner.Met)
	wantLine(t, result.Warnings, "goals that go by load are skipped")
}

func TestDemotedBrokersTakeNoLoadAsLeaders(t *testing.T) {
	s, options := lopsided(), pursuing("leader-bytes-in")
	options.Strategy, options.DemoteBrokers = planner.Balance, []int32{3}
	result, after := run(t, s, options)
	wantAllMet(t, result.Goals)
	equal(t, "leaders on the demoted broker", countOn([]int32{3}, after.Partitions, atPosition(0)), []int{0})
	wantWithin(t, "leader bytes in", loadOn(after, []int32{1, 2, 4, 5, 6}, leaderIn), 0.05)
}

func TestEachBrokerSetIsBalancedAndRepairedWithinItself(t *testing.T) {
	s := onRacks("-------")
	addRing(s, "hot", 12, 2, 1, 2)
	addRing(s, "cold", 6, 2, 5, 6, 7, 1)
	options := pursuing("broker-sets", "default")
	options.BrokerSets = map[string][]int32{"fast": {1, 2, 3, 4}, "slow": {5, 6, 7}}
	_, after := run(t, s, options)
	equal(t, "hot", countOn(everyBroker(s), after.PartitionsOf("hot"), allReplicas), []int{6, 6, 6, 6, 0, 0, 0})
	equal(t, "cold", countOn(everyBroker(s), after.PartitionsOf("cold"), allReplicas), []int{0, 0, 0, 0, 4, 4, 4})
	wantNothingLeft(t, after, options)

	capped := options
	capped.MaxMoves = cluster.Known[int64](13)
	result, _ := run(t, s, capped)
	equal(t, "capped moves", result.Moves, 13)

	after.Broker(4).Down, options.Strategy = true, planner.Repair
	result, after = run(t, after, options)
	equal(t, "repair", result.Moves, 6)
	equal(t, "hot in the other set", countOn([]int32{5, 6, 7}, after.PartitionsOf("hot"), allReplicas), []int{0, 0, 0})

	options.BrokerSets["slow"] = []int32{3, 5}
	wantRefusal(t, s, options, "broker 3 is in two broker sets")
}

func TestStandingsSkipComparisonsWhileABrokerIsDown(t *testing.T) {
	s := crowded()
	s.Broker(2).Down = true
	standing := standingNow(t, s, planner.Options{}, "replicas")
	wantLine(t, []string{string(standing.Status) + standing.Reason}, "skipped", "broker 2 is down")
	equal(t, "rack", standingNow(t, s, planner.Options{}, "rack").Status, planner.Met)
}

func TestGoalNames(t *testing.T) {
	names := func(o planner.Options) (list []string) {
		standings, _ := planner.Standings(crowded(), o)
		for _, s := range standings {
			list = append(list, s.Goal)
		}
		return list
	}
	equal(t, "rack comes first",
		names(pursuing("disk", " cpuusagedistribution", "rack", "DiskUsageDistributionGoal")),
		[]string{"rack", "disk", "cpu"})
	hard := pursuing("leaders")
	hard.HardGoals = pursuing("disk-capacity").Goals
	equal(t, "a hard goal is pursued", names(hard), []string{"rack", "disk-capacity", "leaders"})
	load, usual := pursuing("load"), pursuing("default")
	wantTrue(t, "only load needs samples", load.NeedsLoad() && !usual.NeedsLoad())
	_, err := planner.ParseGoals("network-inn")
	wantLine(t, []string{err.Error() + fault.HintOf(err)},
		`"network-inn"`, "did you mean network-in?", "leader-bytes-in", "log-dirs")
}
