package planner_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

func TestBadOptionsAreRefusedWithTheWayOut(t *testing.T) {
	s := onRacks("abc")
	addRing(s, "orders", 3, 3, 1, 2, 3)
	for name, c := range map[string]struct {
		options planner.Options
		phrases []string
	}{
		"strategy": {planner.Options{Strategy: "even"}, []string{`"even"`, "round-robin"}},
		"rf": {
			planner.Options{ReplicationFactor: 4},
			[]string{"factor of 4", "brokers 1, 2 and 3", "--replication-factor 3"},
		},
		"rf, one removed": {
			planner.Options{ReplicationFactor: 3, KeepEmpty: []int32{3}},
			[]string{"brokers 1 and 2", "broker 3 is kept empty"},
		},
		"negative rf":   {planner.Options{ReplicationFactor: -1}, []string{"replication-factor", "-1"}},
		"negative cap":  {planner.Options{MaxMoves: cluster.Known[int64](-1)}, []string{"max-moves", "-1"}},
		"tolerance":     {planner.Options{Tolerance: math.NaN()}, []string{"tolerance", "NaN"}},
		"disk usage":    {planner.Options{MaxDiskUsage: 85}, []string{"above 100%"}},
		"bytes unknown": {planner.Options{MaxBytes: cluster.Known[int64](1)}, []string{"max-bytes", "--max-moves"}},
		"brokers": {
			planner.Options{Brokers: []int32{1, 8, 9}},
			[]string{"--brokers names brokers 8 and 9", "brokers 1, 2 and 3"},
		},
		"removed":     {planner.Options{RemoveBrokers: []int32{9}}, []string{"--remove-brokers names broker 9"}},
		"demoted":     {planner.Options{DemoteBrokers: []int32{9}}, []string{"--demote-brokers names broker 9"}},
		"all removed": {planner.Options{RemoveBrokers: []int32{1, 2, 3}}, []string{"no broker is left"}},
		"all demoted": {planner.Options{DemoteBrokers: []int32{1, 2, 3}}, []string{"no broker is left to lead"}},
		"drain": {
			planner.Options{RemoveBrokers: []int32{3}},
			[]string{`cannot drain broker 3: topic "orders" needs 3 brokers, and 2`, "--replication-factor 2"},
		},
		"leaders, drain": {
			planner.Options{Strategy: planner.Leaders, RemoveBrokers: []int32{3}},
			[]string{"--demote-brokers 3"},
		},
		"leaders, rf": {planner.Options{Strategy: planner.Leaders, ReplicationFactor: 2}, []string{"moves no data"}},
		"topic": {
			planner.Options{Topics: []string{"orders", "order"}},
			[]string{`--topics "order" matches no topic`, `did you mean "orders"`},
		},
		"excluded topic": {
			planner.Options{ExcludeTopics: []string{"zz*"}},
			[]string{`--exclude-topics "zz*" matches no topic`},
		},
		"broken pattern": {planner.Options{Topics: []string{"or[ders"}}, []string{`"or[ders" is not a valid pattern`}},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, s, c.options, c.phrases...) })
	}
}

func TestRacksOnOnlySomeBrokers(t *testing.T) {
	s := onRacks("aa-b-")
	addRing(s, "orders", 5, 2, 1, 2, 3, 4, 5)
	wantRefusal(t, s, planner.Options{}, "brokers 3 and 5 have no rack", "--disable-rack-aware")
	wantNothingLeft(t, s, planner.Options{IgnoreRacks: true})
	_, after := run(t, s, planner.Options{RemoveBrokers: []int32{3, 5}})
	equal(t, "rack violations", rackViolations(after, []int32{1, 2, 4}), 0)
}

func TestRestartingBrokerIsNotEmptied(t *testing.T) {
	s := onRacks("----")
	addRing(s, "orders", 4, 2, 1, 2, 3, 4)
	s.Brokers[1].Down = true
	for _, options := range []planner.Options{{}, dealing, {Brokers: []int32{1, 2, 3}}, {KeepEmpty: []int32{2}}} {
		wantRefusal(t, s, options, "broker 2 is down", "wait", "restart", "--strategy repair", "--remove-brokers 2")
	}
	_, after := run(t, s, planner.Options{Brokers: []int32{1, 3, 4}})
	wantNothingLeft(t, after, planner.Options{})
}

func TestTooManyTopicsForSoManyBrokers(t *testing.T) {
	s := onRacks(strings.Repeat("-", cluster.MaxBrokers))
	for i := range int32(2 * 25_001) {
		id := cluster.PartitionID{Topic: fmt.Sprintf("t%05d", i/2), Number: i % 2}
		s.Partitions = append(s.Partitions, cluster.Partition{PartitionID: id, Replicas: []int32{1}})
	}
	addLists(s, "single", []int32{1})
	wantRefusal(t, s, planner.Options{}, "25,001 topics", "10,000 brokers", "250,000,000", "--topics")
}

func TestClusterWithoutPartitionsGetsAnEmptyPlan(t *testing.T) {
	for _, strategy := range allStrategies {
		wantNothingLeft(t, onRacks("abc"), planner.Options{Strategy: strategy})
	}
	wantRefusal(t, &cluster.Snapshot{}, planner.Options{}, "no brokers")
}
