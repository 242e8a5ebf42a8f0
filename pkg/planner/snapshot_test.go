package planner_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

func grownCluster() *cluster.Snapshot {
	s := onRacks("abcabc")
	addRing(s, "clicks", 6, 2, 1, 2, 3)
	addRing(s, "orders", 6, 3, 1, 2, 3)
	weigh(s, func(*cluster.Partition) float64 { return 1 })
	return s
}

// answers is all that the entry points say about a snapshot.
type answers struct {
	result    *planner.Result
	standings []planner.Standing
}

func outcome(t *testing.T, s *cluster.Snapshot, options planner.Options) answers {
	t.Helper()
	result, planErr := planner.Plan(s, options)
	standings, standingsErr := planner.Standings(s, options)
	if err := errors.Join(planErr, standingsErr); err != nil {
		t.Fatal(err)
	}
	return answers{result, standings}
}

func TestAnUnorderedSnapshotGivesTheSamePlanAndStaysAsItIs(t *testing.T) {
	ordered := grownCluster()
	for name, disorder := range map[string]func(*cluster.Snapshot){
		"brokers":    func(s *cluster.Snapshot) { slices.Reverse(s.Brokers) },
		"topics":     func(s *cluster.Snapshot) { slices.Reverse(s.Topics) },
		"partitions": func(s *cluster.Snapshot) { slices.Reverse(s.Partitions) },
		"no topics":  func(s *cluster.Snapshot) { s.Topics = nil },
	} {
		t.Run(name, func(t *testing.T) {
			s := ordered.Clone()
			disorder(s)
			before := s.Clone()
			for _, strategy := range allStrategies {
				options := planner.Options{Strategy: strategy, DemoteBrokers: []int32{1}, Tolerance: 0.5}
				equal(t, string(strategy), outcome(t, s, options), outcome(t, ordered, options))
			}
			equal(t, "the caller's snapshot", s, before)
		})
	}
}

func TestAReplicaOnAnUnlistedBrokerCountsAsDown(t *testing.T) {
	listed, options := grownCluster(), planner.Options{Strategy: planner.Repair}
	unlisted := listed.Clone()
	listed.Brokers[0] = cluster.Broker{ID: 1, Down: true}
	unlisted.Brokers = slices.Delete(unlisted.Brokers, 0, 1)
	// The list has spare capacity, which is the caller's too.
	backing := unlisted.Brokers[:len(listed.Brokers)]
	before := slices.Clone(backing)
	equal(t, "outcome", outcome(t, unlisted, options), outcome(t, listed, options))
	equal(t, "the caller's brokers", backing, before)
}

func TestASnapshotThatContradictsItselfIsRefused(t *testing.T) {
	with := func(damage func(*cluster.Snapshot)) *cluster.Snapshot {
		s := grownCluster()
		damage(s)
		return s
	}
	for want, s := range map[string]*cluster.Snapshot{
		"the snapshot is nil":      nil,
		"lists no brokers":         {},
		"broker 1 is listed twice": with(func(s *cluster.Snapshot) { s.Brokers[3].ID = 1 }),
		`"clicks" is listed twice`: with(func(s *cluster.Snapshot) { s.Topics[1].Name = "clicks" }),
		"clicks-0 is listed twice": with(func(s *cluster.Snapshot) { s.Partitions[3].Number = 0 }),
		"has no replicas":          with(func(s *cluster.Snapshot) { s.Partitions[3].Replicas = nil }),
		"lists broker 2 twice":     with(func(s *cluster.Snapshot) { s.Partitions[3].Replicas = []int32{2, 2} }),
	} {
		t.Run(want, func(t *testing.T) {
			_, planErr := planner.Plan(s, planner.Options{})
			_, standingsErr := planner.Standings(s, planner.Options{})
			for _, err := range []error{planErr, standingsErr} {
				equal(t, "kind of error", fault.KindOf(err), fault.Refused)
				wantLine(t, []string{err.Error()}, want)
			}
		})
	}
}
