package planner_test

import (
	"slices"
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// withDisks returns two brokers. The first has the directories /a and /b of these sizes, and 200 GB in /a.
func withDisks(a, b int64) *cluster.Snapshot {
	s := onRacks("--")
	s.Brokers[0].LogDirs = []cluster.LogDir{
		{Path: "/a", TotalBytes: cluster.Known(a * gb)}, {Path: "/b", TotalBytes: cluster.Known(b * gb)},
	}
	s.Brokers[1].LogDirs = []cluster.LogDir{{Path: "/only"}}
	addRing(s, "events", 20, 2, 1, 2)
	weigh(s, func(*cluster.Partition) float64 { return 10 })
	for i := range s.Partitions {
		s.Partitions[i].LogDirs = [][]string{{"/a", "/only"}, {"/only", "/a"}}[i%2]
	}
	return s
}

// replanDirs plans, checks that no replica changes broker and that a second
// plan is empty, and returns the gigabytes in each directory of broker 1 afterwards.
func replanDirs(t *testing.T, s *cluster.Snapshot, options planner.Options) (*planner.Result, map[string]int64) {
	t.Helper()
	result, err := planner.Plan(s, options)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "moves between brokers", result.Moves, 0)
	equal(t, "reasons", len(result.Reasons), len(result.Plan.Partitions))
	after, err := result.Plan.Apply(s)
	if err != nil {
		t.Fatal(err)
	}
	if !result.Capped {
		wantNothingLeft(t, after, options)
	}
	held := map[string]int64{}
	for _, p := range after.Partitions {
		held[p.LogDirOn(1)] += p.SizeBytes.Value / gb
	}
	return result, held
}

func TestLogDirsAreEvenedByCapacity(t *testing.T) {
	s, options := withDisks(1000, 3000), pursuing("IntraBrokerDiskUsageDistributionGoal")
	equal(t, "before", standingNow(t, s, options, "log-dirs").Reason,
		"/a on broker 1 holds 200 GB against a fair share of 50 GB")
	result, held := replanDirs(t, s, options)
	equal(t, "held", held, map[string]int64{"/a": 50, "/b": 150})
	equal(t, "moves between directories", result.DirMoves, 15)
	wantAllMet(t, result.Goals)

	options.MaxBytes = cluster.Known[int64](45 * gb)
	result, held = replanDirs(t, s, options)
	equal(t, "held under a cap", held, map[string]int64{"/a": 160, "/b": 40})
	equal(t, "standing under a cap", standingOn(t, result.Goals, "log-dirs").Status, planner.Improved)

	wantNothingLeft(t, s, planner.Options{})
}

func TestAFullLogDirGivesNoMoreThanItMust(t *testing.T) {
	options := pursuing("IntraBrokerDiskCapacityGoal")
	_, held := replanDirs(t, withDisks(200, 200), options)
	equal(t, "held", held, map[string]int64{"/a": 170, "/b": 30})
	wantRefusal(t, withDisks(200, 20), options, "log-dir-capacity", "/a on broker 1 holds")
}

func TestLogDirsOnOneVolumeShareItsSize(t *testing.T) {
	s := withDisks(300, 300)
	for i := range s.Brokers[0].LogDirs {
		s.Brokers[0].LogDirs[i].UsableBytes = cluster.Known[int64](100 * gb)
	}
	// Two thirds of the volume are used, though /a holds more than half of it.
	equal(t, "capacity", standingNow(t, s, pursuing("log-dir-capacity"), "log-dir-capacity").Status, planner.Met)
	_, held := replanDirs(t, s, pursuing("log-dir-capacity", "log-dirs"))
	equal(t, "held", held, map[string]int64{"/a": 100, "/b": 100})
}

func TestDrainingALogDir(t *testing.T) {
	draining := func(paths ...string) planner.Options {
		return planner.Options{GoalOptions: planner.GoalOptions{DrainLogDirs: map[int32][]string{1: paths}}}
	}
	_, held := replanDirs(t, withDisks(1000, 1000), draining("/a"))
	equal(t, "held", held, map[string]int64{"/b": 200})

	wantRefusal(t, withDisks(1000, 1000), draining("/c"), `broker 1 has no log directory "/c"`, "/a and /b")
	wantRefusal(t, withDisks(1000, 1000), draining("/a", "/b"), "no log directory left", "--remove-brokers 1")
	wantRefusal(t, withDisks(1000, 200), draining("/a"), "short by 30 GB")

	s, options := withDisks(1000, 1000), draining("/a")
	options.Skip = []cluster.PartitionID{s.Partitions[3].PartitionID}
	result, held := replanDirs(t, s, options)
	equal(t, "held where one may not move", held, map[string]int64{"/a": 10, "/b": 190})
	equal(t, "left behind", result.Unfixed[0].Partitions, []int32{3})
}

func TestANewReplicaGoesToTheLogDirWithTheMostRoom(t *testing.T) {
	s := withDisks(1000, 830)
	s.Brokers[0].LogDirs = append(s.Brokers[0].LogDirs,
		cluster.LogDir{Path: "/cordoned", TotalBytes: cluster.Known[int64](9000 * gb), Cordoned: true})
	addRing(s, "single", 7, 1, 2)
	addRing(s, "twin", 1, 1, 1)
	weigh(s, func(*cluster.Partition) float64 { return 10 })
	s.PartitionsOf("twin")[0].LogDirs = []string{"/b"}
	result, after := run(t, s, planner.Options{ReplicationFactor: 2})
	var dirs []string
	for _, p := range after.PartitionsOf("single") {
		dirs = append(dirs, p.LogDirOn(1))
	}
	slices.Sort(dirs)
	equal(t, "directories", dirs, []string{"/a", "/a", "/a", "/b", "/b", "/b", "/b"})
	equal(t, "log_dirs for a broker with one directory", result.Plan.Partitions[7].LogDirs, nil)
}
