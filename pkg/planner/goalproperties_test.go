package planner_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// drawLoaded draws a small cluster of equal racks, with skewed load that its goals can often not all even out.
func drawLoaded(t *rapid.T) *cluster.Snapshot {
	s := onRacks(rapid.SampledFrom([]string{"---", "----", "abab", "abcabc"}).Draw(t, "racks"))
	for topic := range rapid.IntRange(1, 3).Draw(t, "topics") {
		rf, lists := rapid.IntRange(1, 3).Draw(t, "rf"), make([][]int32, rapid.IntRange(2, 9).Draw(t, "partitions"))
		for i := range lists {
			lists[i] = rapid.Permutation(everyBroker(s)).Draw(t, "replicas")[:rf]
		}
		addLists(s, fmt.Sprint("t", topic), lists...)
	}
	amount := rapid.SampledFrom([]float64{3, 4, 5, 6, 8, 11, 15, 40})
	weigh(s, func(*cluster.Partition) float64 { return amount.Draw(t, "traffic") })
	for i := range s.Partitions {
		s.Partitions[i].SizeBytes = cluster.Known(int64(amount.Draw(t, "size") * gb))
	}
	return s
}

// misses measures each goal on a snapshot. It is 0 where the goal is met.
func misses(s *cluster.Snapshot) map[string]float64 {
	brokers := everyBroker(s)
	off := func(of figure) float64 { return beyond(loadOn(s, brokers, of), planner.DefaultTolerance) }
	return map[string]float64{
		"replicas": float64(max(0, spread(countOn(brokers, s.Partitions, allReplicas))-1)),
		"topics":   map[bool]float64{false: 1}[topicsEven(s, brokers)],
		"disk":     off(bytesHeld), "network-in": off(bytesIn),
		"network-out": off(bytesOut), "leader-bytes-in": off(leaderIn),
	}
}

func drawGoals(t *rapid.T) []string {
	all := []string{"topics", "replicas", "disk", "leaders", "network-in", "network-out", "leader-bytes-in"}
	return rapid.Permutation(all).Draw(t, "goals")[:rapid.IntRange(1, 4).Draw(t, "count")]
}

func TestNoGoalUndoesAnEarlierOneAndASecondPlanIsEmpty(t *testing.T) {
	checkSeeded(t, 25, func(t *rapid.T) {
		s, goals := drawLoaded(t), drawGoals(t)
		result, after := run(t, s, pursuing(goals...))
		equal(t, "rack violations", rackViolations(after, everyBroker(s)), 0)
		_, alone := run(t, s, pursuing(goals[0]))
		if first := goals[0]; misses(alone)[first] == 0 && misses(after)[first] > 0 {
			t.Fatalf("%s is met alone, and not before %v", first, goals[1:])
		}
		for goal, miss := range misses(after) {
			if slices.Contains(goals, goal) {
				equal(t, goal+" is said to be met", standingOn(t, result.Goals, goal).Status == planner.Met, miss == 0)
			}
		}
		wantNothingLeft(t, after, pursuing(goals...))
	})
}

func TestHardGoalsHoldOrThereIsNoPlan(t *testing.T) {
	checkSeeded(t, 15, func(t *rapid.T) {
		s, options := drawLoaded(t), pursuing(append([]string{"disk-capacity", "network-out-capacity"}, drawGoals(t)[0])...)
		room := rapid.SampledFrom([]float64{0.9, 1.2, 1.6, 3}).Draw(t, "room")
		disk := math.Round(room * meanOf(loadOn(s, everyBroker(s), bytesHeld)))
		network := room * meanOf(loadOn(s, everyBroker(s), bytesOut))
		options.Capacities = sameCapacity(s, planner.Capacity{DiskBytes: int64(disk), NetworkOutBytesPerSec: network})
		options.MaxDiskUsage, options.MaxNetworkUsage = 1, 1
		result, err := planner.Plan(s, options)
		if err != nil {
			equal(t, "kind of error", fault.KindOf(err), fault.Refused)
			wantLine(t, []string{err.Error()}, "hard goal", "against a limit of")
			wantTrue(t, "a refused cluster misses a goal",
				rackViolations(s, everyBroker(s)) > 0 || !under(bytesHeld, disk)(s) || !under(bytesOut, network)(s))
			return
		}
		after, _ := result.Plan.Apply(s)
		wantTrue(t, "the hard goals hold", under(bytesHeld, disk)(after) && under(bytesOut, network)(after))
		equal(t, "rack violations", rackViolations(after, everyBroker(s)), 0)
	})
}
