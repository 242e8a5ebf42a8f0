package planner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

const gigabyte = 1_000_000_000

// giveSizes sizes the partitions in gigabytes. The last figure is also that of all that follow.
func giveSizes(s *cluster.Snapshot, sizes ...int64) {
	for i := range s.Partitions {
		s.Partitions[i].SizeBytes = cluster.Known(sizes[min(i, len(sizes)-1)] * gigabyte)
	}
}

// giveDisk gives a broker a disk of 100 GB.
func giveDisk(s *cluster.Snapshot, id int32, usedGigabytes int64) {
	s.Broker(id).LogDirs = []cluster.LogDir{
		{
			Path: "/d", TotalBytes: cluster.Known[int64](100 * gigabyte),
			UsableBytes: cluster.Known((100 - usedGigabytes) * gigabyte),
		},
	}
}

func TestCapsPutSafetyFirst(t *testing.T) {
	s := onRacks("aabbc-c")
	s.Brokers[5].Down = true
	addLists(s, "orders",
		[]int32{1, 3}, []int32{1, 3}, []int32{1, 3}, []int32{1, 2}, []int32{1, 7}, []int32{1, 3, 6}, []int32{1, 6})
	options := planner.Options{RemoveBrokers: []int32{6, 7}, MaxMoves: cluster.Known[int64](1)}
	for _, want := range []int32{6, 5, 4, 3} {
		result, after := run(t, s, options)
		equal(t, "moves", result.Moves, 1)
		equal(t, "capped", result.Capped, true)
		equal(t, "copies made for the most urgent partition",
			newIn(after.Partitions[want].Replicas, s.Partitions[want].Replicas), 1)
		wantLine(t, result.Notes, "for later")
		s = after
	}
}

func TestCapRelievesTheFullestBrokerFirst(t *testing.T) {
	s := onRacks("----")
	addRing(s, "orders", 16, 1, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)
	_, after := run(t, s, planner.Options{MaxMoves: cluster.Known[int64](4)})
	equal(t, "replicas", totalsOf(after), []int{6, 6, 2, 2})
}

func TestDeadReplicasGoTogetherOrNotAtAll(t *testing.T) {
	s := onRacks("-----")
	s.Brokers[0].Down, s.Brokers[1].Down = true, true
	addLists(s, "orders", []int32{1, 2, 3})
	result, _ := run(t, s, planner.Options{Strategy: planner.Repair, MaxMoves: cluster.Known[int64](1)})
	equal(t, "changes", len(result.Plan.Partitions), 0)
	wantLine(t, []string{result.Unfixed[0].Reason}, "raise the cap")
}

func TestByteCapHoldsAndConverges(t *testing.T) {
	s := onRacks("----")
	addRing(s, "orders", 24, 2, 1, 2, 3)
	giveSizes(s, 5, 4, 3, 3, 2, 2, 2, 1)
	options := planner.Options{MaxBytes: cluster.Known[int64](5 * gigabyte)}
	for runs, capped := 0, true; capped; runs++ {
		result, after := run(t, s, options)
		if result.Bytes.Value > 5*gigabyte || result.Moves == 0 || runs > 8 {
			t.Fatalf("run %d copies %d bytes in %d moves", runs, result.Bytes.Value, result.Moves)
		}
		s, capped = after, result.Capped
	}
	equal(t, "replicas", totalsOf(s), []int{12, 12, 12, 12})
	wantNothingLeft(t, s, options)
}

func TestSmallestReplicasMoveFirst(t *testing.T) {
	s := onRacks("--")
	addRing(s, "orders", 6, 1, 1)
	giveSizes(s, 9, 1, 8, 2, 7, 3)
	result, _ := run(t, s, planner.Options{Tolerance: 1})
	equal(t, "bytes", result.Bytes, cluster.Known[int64](6*gigabyte))
}

func TestLargePartitionsStayUnlessTheyMustMove(t *testing.T) {
	s := onRacks("---")
	addRing(s, "orders", 6, 1, 1)
	giveSizes(s, 50, 50, 50, 50, 1)
	options := planner.Options{KeepLargerThan: 10 * gigabyte}
	result, after := run(t, s, options)
	equal(t, "bytes", result.Bytes.Value, 2*gigabyte)
	equal(t, "replicas", totalsOf(after), []int{4, 1, 1})
	wantLine(t, result.Notes, "larger than 10 GB", "orders-0")
	wantNothingLeft(t, after, options)

	options.RemoveBrokers = []int32{1}
	_, after = run(t, s, options)
	equal(t, "replicas after a drain", totalsOf(after), []int{0, 3, 3})
}

func TestUnknownSizeIsNotZero(t *testing.T) {
	s := onRacks("--")
	addRing(s, "orders", 3, 1, 1)
	giveSizes(s, 2, 4)
	s.Partitions[2].SizeBytes = cluster.Optional[int64]{}
	result, _ := run(t, s, planner.Options{RemoveBrokers: []int32{1}})
	equal(t, "bytes", result.Bytes.Value, 9*gigabyte)
	wantLine(t, result.Notes, "unknown size", "orders-2")
}

func TestNoStrategyOverfillsADisk(t *testing.T) {
	for _, options := range []planner.Options{{IgnoreSizes: true}, {}, {Strategy: planner.RoundRobin, IgnoreSizes: true}} {
		s := onRacks("--")
		addRing(s, "orders", 8, 1, 1)
		giveSizes(s, 10)
		giveDisk(s, 2, 60)
		result, after := run(t, s, options)
		equal(t, "replicas", totalsOf(after), []int{6, 2})
		if options.IgnoreSizes {
			wantLine(t, result.Warnings, "broker 2", "max-disk-usage")
		}
	}
}

func TestRepairPlacesWhatFitsFewestCopiesFirst(t *testing.T) {
	s := onRacks("-----")
	s.Brokers[4].Down = true
	addLists(s, "orders", []int32{1, 2, 5}, []int32{1, 2, 5}, []int32{1, 2, 5}, []int32{1, 2, 5})
	s.Partitions[1].ISR, s.Partitions[2].ISR, s.Partitions[3].ISR = []int32{1}, []int32{1}, []int32{1}
	giveSizes(s, 10)
	giveDisk(s, 3, 80)
	result, after := run(t, s,
		planner.Options{Strategy: planner.Repair, Capacities: map[int32]planner.Capacity{4: {DiskBytes: 40 * gigabyte}}})
	equal(t, "replicas", totalsOf(after), []int{4, 4, 0, 3})
	equal(t, "unfixed partitions", result.Unfixed[0].Partitions, []int32{0})
	wantLine(t, []string{result.Unfixed[0].Reason}, "room", "85%")
	equal(t, "capped", result.Capped, false)
}

func TestEachCapTakesTheMovesThatBuyMostForIt(t *testing.T) {
	s := onRacks("--")
	addLists(s, "large", slices.Repeat([][]int32{{1}}, 4)...)
	addLists(s, "small", slices.Repeat([][]int32{{1}}, 4)...)
	giveSizes(s, 100, 100, 100, 100, 1, 1, 1, 1)
	topics := func(options planner.Options) []string {
		result, _ := run(t, s, options)
		return lists.Map(result.Plan.Partitions, func(t reassignment.Target) string { return t.Topic })
	}
	equal(t, "under a cap on moves", topics(planner.Options{MaxMoves: cluster.Known[int64](1)}), []string{"large"})
	oneLarge := s.Partitions[0].SizeBytes
	equal(t, "under a cap on bytes", topics(planner.Options{MaxBytes: oneLarge}), []string{"small", "small"})
}

// unevenTopics returns four brokers that each hold a topic of their own, the first with some partitions more.
func unevenTopics(more int) *cluster.Snapshot {
	s := onRacks("----")
	for id := range int32(4) {
		addLists(s, fmt.Sprint("t", id), slices.Repeat([][]int32{{id + 1}}, 80+more)...)
		more = 0
	}
	return s
}

func TestAPlanThatMovesMuchForLittleGainNamesTheCapThatGetsMostOfIt(t *testing.T) {
	s := unevenTopics(40)
	result, _ := run(t, s, planner.Options{})
	wantLine(t, result.Notes, "moves much for little gain", "--max-moves 27 gets 90%", "270 moves")
	_, after := run(t, s, planner.Options{MaxMoves: cluster.Known[int64](27)})
	equal(t, "replicas under that cap, of the 90 that each is to have", totalsOf(after), []int{93, 90, 89, 88})

	giveSizes(s, slices.Repeat([]int64{1}, len(s.Partitions))...)
	result, _ = run(t, s, planner.Options{})
	wantLine(t, result.Notes, "--max-bytes 27GB gets 90%", "270 GB")

	result, _ = run(t, unevenTopics(0), planner.Options{})
	wantLine(t, result.Notes, "moves much for little gain", "--topic-slack")
}

func TestFillingNewBrokersIsNotCalledLittleGain(t *testing.T) {
	s := onRacks("------")
	addRing(s, "orders", 120, 2, 1, 2, 3)
	result, _ := run(t, s, planner.Options{})
	equal(t, "notes", len(result.Notes), 0)
}
