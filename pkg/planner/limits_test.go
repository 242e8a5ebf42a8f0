package planner_test

import (
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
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
