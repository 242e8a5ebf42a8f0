package planner_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

var repairing = planner.Options{Strategy: planner.Repair}

func TestDeadBrokerOfUnknownRack(t *testing.T) {
	s := onRacks("ab-ac")
	s.Brokers = slices.Delete(s.Brokers, 2, 3)
	addLists(s, "orders", []int32{1, 2, 3}, []int32{2, 3, 4}, []int32{1, 2, 4})
	result, after := run(t, s, repairing)
	equal(t, "lists", listsOf(after, "orders"), "[[1 2 5] [2 5 4] [1 2 4]]")
	equal(t, "reasons", result.Reasons, []string{"broker 3 is down", "broker 3 is down"})
	wantLine(t, result.Notes, "--strategy leaders")
}

func TestRepairMendsWhatItCanAndNamesTheRest(t *testing.T) {
	s := onRacks("----")
	s.Brokers[3].Down = true
	for i := range 20 {
		addRing(s, fmt.Sprintf("t%02d", i), 4, 3, 1, 2, 3, 4)
	}
	addLists(s, "wide", []int32{1, 2, 3, 4})
	addLists(s, "zero", []int32{4})
	for _, options := range []planner.Options{repairing, {RemoveBrokers: []int32{4}}} {
		result, after := run(t, s, options)
		equal(t, "moves", result.Moves, 60)
		equal(t, "left on the dead broker", countOn([]int32{4}, after.Partitions, allReplicas), []int{2})
		equal(t, "unfixed", result.Unfixed, []planner.Unfixed{
			{
				Topic: "wide", Partitions: []int32{0},
				Reason: "its replication factor is 4, and only 3 brokers can hold it; add a broker",
			},
			{Topic: "zero", Partitions: []int32{0}, Reason: "no in-sync replica is left to copy from; bring back broker 4"},
		})
	}
}

func TestLeaderlessPartitionNeverMoves(t *testing.T) {
	s := onRacks("----")
	addLists(s, "orders", []int32{1, 2})
	s.Brokers[0].Down = true
	s.Partitions[0].ISR, s.Partitions[0].Leader = []int32{1}, cluster.Known(cluster.NoLeader)
	result, _ := run(t, s, repairing)
	equal(t, "changes", len(result.Plan.Partitions), 0)
	equal(t, "unfixed groups", len(result.Unfixed), 1)
}

func TestReplicationFactorUpAndDown(t *testing.T) {
	s := onRacks("abcabc")
	addRing(s, "orders", 12, 2, 1, 2, 3, 4, 5, 6)
	s.Topics[0].MinISR = cluster.Known[int32](2)
	raised, three := run(t, s, planner.Options{ReplicationFactor: 3})
	equal(t, "strategy", raised.Strategy, planner.Repair)
	equal(t, "intent", raised.Plan.Intent.ReplicationFactor, 3)
	equal(t, "moves", raised.Moves, 12)
	equal(t, "replicas", totalsOf(three), []int{6, 6, 6, 6, 6, 6})
	equal(t, "reason", raised.Reasons[0], "replication factor goes from 2 to 3")

	lowered, two := run(t, three, planner.Options{ReplicationFactor: 2})
	equal(t, "moves", lowered.Moves, 0)
	equal(t, "replicas", totalsOf(two), []int{4, 4, 4, 4, 4, 4})
	equal(t, "leader changes", raised.LeaderChanges+lowered.LeaderChanges, 0)
	equal(t, "rack violations", rackViolations(three, everyBroker(s))+rackViolations(two, everyBroker(s)), 0)

	wantRefusal(t, s, planner.Options{ReplicationFactor: 1}, "min.insync.replicas", `"orders"`, "--force")
	forced, _ := run(t, s, planner.Options{ReplicationFactor: 1, Force: true})
	equal(t, "forced changes", len(forced.Plan.Partitions), 12)
	wantLine(t, forced.Warnings, "min.insync.replicas", `"orders"`)
}

func TestRepairKeepsEachTopicEven(t *testing.T) {
	s := onRacks("aabbb")
	for i := range 7 {
		addRing(s, fmt.Sprint("t", i), 6, 1, 1, 2)
	}
	addRing(s, "weight", 9, 1, 3)
	_, after := run(t, s, planner.Options{ReplicationFactor: 2, ExcludeTopics: []string{"weight"}})
	equal(t, "replicas", totalsOf(after), []int{21, 21, 17, 17, 17})
	for i := range 7 {
		held := countOn([]int32{3, 4, 5}, after.PartitionsOf(fmt.Sprint("t", i)), allReplicas)
		if slices.Min(held) < 1 || slices.Max(held) > 3 {
			t.Errorf("topic %d has %v new replicas", i, held)
		}
	}
}

func TestLaggingReplicaIsDroppedFirstEvenIfPreferred(t *testing.T) {
	for _, strategy := range []planner.Strategy{planner.Repair, planner.Balance} {
		s := onRacks("abb")
		addLists(s, "orders", []int32{1, 2, 3})
		s.Partitions[0].ISR, s.Partitions[0].Leader = []int32{2, 3}, cluster.Known[int32](2)
		result, after := run(t, s, planner.Options{Strategy: strategy, ReplicationFactor: 2})
		equal(t, "kept", slices.Sorted(slices.Values(after.Partitions[0].Replicas)), []int32{2, 3})
		wantLine(t, result.Reasons, "broker 1 is out of sync")
	}
}

func TestFailedDiskIsRebuiltOnAnotherBroker(t *testing.T) {
	s := onRacks("abcc")
	s.Brokers[2].LogDirs = []cluster.LogDir{{Path: "/good"}, {Path: "/bad", Offline: true}}
	addLists(s, "orders", []int32{1, 2, 3}, []int32{1, 2, 3}, []int32{1, 2, 3})
	s.Partitions[0].Offline = []int32{3}
	s.Partitions[1].LogDirs = []string{"/d", "/d", "/bad"}
	s.Partitions[2].LogDirs = []string{"/d", "/d", "/good"}
	result, after := run(t, s, repairing)
	equal(t, "lists", listsOf(after, "orders"), "[[1 2 4] [1 2 4] [1 2 3]]")
	equal(t, "reason", result.Reasons[1], "its disk on broker 3 has failed")
}

func TestAwaitedBrokerKeepsItsReplicasUnlessTheyBlockARepair(t *testing.T) {
	s := onRacks("-----")
	s.Brokers[0].Down, s.Brokers[1].Down = true, true
	addLists(s, "orders", []int32{3, 1, 2}, []int32{3, 2, 4})
	result, after := run(t, s, planner.Options{Strategy: planner.Repair, AwaitBrokers: []int32{2}})
	equal(t, "with both losses", slices.Sorted(slices.Values(after.Partitions[0].Replicas)), []int32{3, 4, 5})
	equal(t, "with the awaited broker alone", after.Partitions[1].Replicas, []int32{3, 2, 4})
	equal(t, "unfixed", len(result.Unfixed), 0)
}

func TestLostLeadershipsEvenOutTheRest(t *testing.T) {
	s := onRacks("----")
	s.Brokers[3].Down = true
	addLists(s, "orders", []int32{1, 2}, []int32{1, 3}, []int32{4, 1}, []int32{4, 1}, []int32{4, 2}, []int32{4, 3})
	result, after := run(t, s, repairing)
	equal(t, "leaders", leadersOf(after), []int{2, 2, 2})
	equal(t, "leader changes", result.LeaderChanges, 4)
	equal(t, "notes", len(result.Notes), 0)
}

// receivedBytes returns what a plan copies to each broker.
func receivedBytes(s *cluster.Snapshot, plan *reassignment.Plan) map[int32]int64 {
	received := map[int32]int64{0: 0}
	for _, target := range plan.Partitions {
		for _, id := range lists.Without(target.Replicas, target.From) {
			received[id] += s.Partition(target.PartitionID).SizeBytes.Value
		}
	}
	return received
}

func TestARepairSpreadsItsBytes(t *testing.T) {
	s := onRacks("abbb")
	s.Brokers = append(s.Brokers, cluster.Broker{ID: 5, Rack: "b", Down: true})
	addLists(s, "orders", slices.Repeat([][]int32{{1, 5}}, 6)...)
	giveSizes(s, 9, 1, 8, 2, 7, 3)
	result, _ := run(t, s, repairing)
	each := s.Partitions[0].SizeBytes.Value + s.Partitions[1].SizeBytes.Value
	equal(t, "bytes received", receivedBytes(s, result.Plan), map[int32]int64{0: 0, 2: each, 3: each, 4: each})
}

func TestSpreadingBytesCostsARepairNoEvenness(t *testing.T) {
	relieved := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := onRacks([]string{"-------", "abcabcabc", "aabbbcc"}[seed%3])
		for topic := range 1 + random.IntN(5) {
			var replicas [][]int32
			for range 1 + random.IntN(20) {
				order := lists.Map(random.Perm(len(s.Brokers)), func(i int) int32 { return int32(i + 1) })
				replicas = append(replicas, order[:2+topic%2])
			}
			addLists(s, fmt.Sprint("t", topic), replicas...)
		}
		for i := range s.Partitions {
			s.Partitions[i].SizeBytes = cluster.Known(int64(1e9 * math.Exp(random.NormFloat64())))
		}
		s.Brokers[0].Down = true
		byCounts, want := run(t, s, planner.Options{Strategy: planner.Repair, IgnoreSizes: true})
		byBytes, got := run(t, s, repairing)
		equal(t, "moves", byBytes.Moves, byCounts.Moves)
		equal(t, "evenness of the totals", squares(totalsOf(got)), squares(totalsOf(want)))
		equal(t, "rack violations", rackViolations(got, everyBroker(s)), rackViolations(want, everyBroker(s)))
		for _, topic := range s.Topics {
			uneven := func(s *cluster.Snapshot) int {
				return spread(countOn(everyBroker(s), s.PartitionsOf(topic.Name), allReplicas))
			}
			if uneven(got) > uneven(want) {
				t.Fatalf("seed %d: topic %s is less even", seed, topic.Name)
			}
		}
		busiest := func(r *planner.Result) int64 {
			return slices.Max(slices.Collect(maps.Values(receivedBytes(s, r.Plan))))
		}
		if busiest(byBytes) > busiest(byCounts) {
			t.Fatalf("seed %d: the busiest receiver gets %d bytes, and %d by counts", seed, busiest(byBytes), busiest(byCounts))
		} else if busiest(byBytes) < busiest(byCounts) {
			relieved++
		}
	}
	if relieved < 150 {
		t.Errorf("the busiest receiver got less in only %d of 300 repairs", relieved)
	}
}
