package planner_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// tester is what the tests and the property tests have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// onRacks returns a cluster with brokers 1, 2… in the racks that the letters name. A dash is no rack.
func onRacks(racks string) *cluster.Snapshot {
	s := &cluster.Snapshot{}
	for i, rack := range racks {
		s.Brokers = append(s.Brokers, cluster.Broker{ID: int32(i + 1), Rack: strings.Trim(string(rack), "-")})
	}
	return s
}

// addLists adds a topic with these replica lists.
func addLists(s *cluster.Snapshot, topic string, lists ...[]int32) {
	for i, list := range lists {
		id := cluster.PartitionID{Topic: topic, Number: int32(i)}
		s.Partitions = append(s.Partitions, cluster.Partition{PartitionID: id, Replicas: list})
	}
	if err := s.Normalize(); err != nil {
		panic(err)
	}
}

// addRing adds a topic whose partitions go round the brokers.
func addRing(s *cluster.Snapshot, topic string, partitions, rf int, brokers ...int32) {
	lists := make([][]int32, partitions)
	for i := range lists {
		for j := range rf {
			lists[i] = append(lists[i], brokers[(i+j)%len(brokers)])
		}
	}
	addLists(s, topic, lists...)
}

// run plans, checks what holds for every plan, and returns the cluster after it.
func run(t tester, s *cluster.Snapshot, options planner.Options) (*planner.Result, *cluster.Snapshot) {
	t.Helper()
	result, err := planner.Plan(s, options)
	if err != nil {
		t.Fatalf("refused: %v", err)
	}
	// Normalize refuses a list that is empty or repeats a broker.
	if err := result.Plan.Normalize(); err != nil {
		t.Fatalf("bad plan: %v", err)
	}
	moves, leaderChanges := 0, 0
	for i, target := range result.Plan.Partitions {
		p := s.Partition(target.PartitionID)
		if !slices.Equal(target.From, p.Replicas) || slices.Equal(target.Replicas, p.Replicas) ||
			p.Moving() || p.Leaderless() || result.Reasons[i] == "" {
			t.Fatalf("%+v is planned as %+v, because %q", p, target, result.Reasons[i])
		}
		for _, id := range target.Replicas {
			if !s.Alive(id) || s.Broker(id).Cordoned() || slices.Contains(p.Offline, id) {
				t.Fatalf("%s is planned on broker %d, which cannot take it", p.PartitionID, id)
			}
		}
		moves += newIn(target.Replicas, p.Replicas)
		if target.Replicas[0] != p.Replicas[0] {
			leaderChanges++
		}
	}
	equal(t, "reported moves", result.Moves, moves)
	equal(t, "reported leader changes", result.LeaderChanges, leaderChanges)
	after, err := result.Plan.Apply(s)
	if err != nil {
		t.Fatalf("cannot apply the plan: %v", err)
	}
	return result, after
}

func wantNothingLeft(t tester, s *cluster.Snapshot, options planner.Options) {
	t.Helper()
	if again, _ := run(t, s, options); len(again.Plan.Partitions) > 0 {
		t.Fatalf("a second plan changes %+v", again.Plan.Partitions)
	}
}

// wantRefusal checks that the error and its hint together have all of the phrases.
func wantRefusal(t tester, s *cluster.Snapshot, options planner.Options, phrases ...string) {
	t.Helper()
	_, err := planner.Plan(s, options)
	if fault.KindOf(err) != fault.Refused || fault.HintOf(err) == "" {
		t.Fatalf("got %v, want a refusal with a hint", err)
	}
	wantLine(t, []string{err.Error() + "; hint: " + fault.HintOf(err)}, phrases...)
}

// wantLine checks that one of the lines has all of the phrases.
func wantLine(t tester, lines []string, phrases ...string) {
	t.Helper()
	for _, line := range lines {
		if !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) }) {
			return
		}
	}
	t.Fatalf("no line of %q has all of %q", lines, phrases)
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func newIn(list, old []int32) (n int) {
	for _, id := range list {
		if !slices.Contains(old, id) {
			n++
		}
	}
	return n
}

func candidatesOf(s *cluster.Snapshot, options planner.Options) (ids []int32) {
	for _, b := range s.Brokers {
		if !b.Down && !slices.Contains(options.RemoveBrokers, b.ID) {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func everyBroker(s *cluster.Snapshot) []int32 { return candidatesOf(s, planner.Options{}) }

func allReplicas(list []int32) []int32 { return list }

func atPosition(i int) func([]int32) []int32 {
	return func(list []int32) []int32 { return list[i : i+1] }
}

// countOn counts for each broker the partitions whose picked replicas include it.
func countOn(brokers []int32, partitions []cluster.Partition, pick func([]int32) []int32) []int {
	counts := make([]int, len(brokers))
	for i := range partitions {
		for _, id := range pick(partitions[i].Target()) {
			if b := slices.Index(brokers, id); b >= 0 {
				counts[b]++
			}
		}
	}
	return counts
}

func squares(counts []int) (sum int) {
	for _, n := range counts {
		sum += n * n
	}
	return sum
}

func spread(counts []int) int { return slices.Max(counts) - slices.Min(counts) }

// perRack counts the brokers in each rack.
func perRack(s *cluster.Snapshot, brokers []int32) map[string]int {
	counts := map[string]int{}
	for _, id := range brokers {
		counts[s.Broker(id).Rack]++
	}
	return counts
}

// rackLimits returns the fewest and the most replicas that a rack may hold, as the rule is written.
func rackLimits(sizes map[string]int, rack string, rf int) (least, most int) {
	for k := rf; ; k-- {
		sum := 0
		for _, size := range sizes {
			sum += min(size, k)
		}
		if sum <= rf {
			return min(sizes[rack], k), min(sizes[rack], k+1)
		}
	}
}

func obeysRackRule(s *cluster.Snapshot, brokers, list []int32) bool {
	sizes, held := perRack(s, brokers), perRack(s, list)
	for rack := range sizes {
		if least, most := rackLimits(sizes, rack, len(list)); held[rack] < least || held[rack] > most {
			return false
		}
	}
	return newIn(list, brokers) == 0
}

func rackViolations(s *cluster.Snapshot, brokers []int32) (n int) {
	for i := range s.Partitions {
		if !obeysRackRule(s, brokers, s.Partitions[i].Target()) {
			n++
		}
	}
	return n
}

func listsOf(s *cluster.Snapshot, topic string) string {
	var lists [][]int32
	for _, p := range s.PartitionsOf(topic) {
		lists = append(lists, p.Replicas)
	}
	return fmt.Sprint(lists)
}
