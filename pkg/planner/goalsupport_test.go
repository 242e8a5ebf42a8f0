package planner_test

import (
	"math"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// The checks in this file work from snapshots alone, and share nothing with the goals.

const (
	mb = 1_000_000
	gb = 1000 * mb
)

// figure is what a replica puts on its broker.
type figure func(p *cluster.Partition, leads bool) float64

func oneEach(*cluster.Partition, bool) float64       { return 1 }
func bytesHeld(p *cluster.Partition, _ bool) float64 { return float64(p.SizeBytes.Value) }
func bytesIn(p *cluster.Partition, _ bool) float64   { return p.BytesInPerSec.Value }

func potentialOut(p *cluster.Partition, _ bool) float64 {
	return p.BytesOutPerSec.Value + p.BytesInPerSec.Value*float64(len(p.Replicas)-1)
}

func ifLeading(of figure) figure {
	return func(p *cluster.Partition, leads bool) float64 {
		if leads {
			return of(p, true)
		}
		return 0
	}
}

var leaderIn, bytesOut = ifLeading(bytesIn), ifLeading(potentialOut)

func cpuUsed(p *cluster.Partition, leads bool) float64 {
	if leads {
		return p.CPU.Value
	}
	return p.FollowerCPU.Value
}

func loadOn(s *cluster.Snapshot, brokers []int32, of figure) []float64 {
	loads := make([]float64, len(brokers))
	for i := range s.Partitions {
		for position, id := range s.Partitions[i].Replicas {
			if b := slices.Index(brokers, id); b >= 0 {
				loads[b] += of(&s.Partitions[i], position == 0)
			}
		}
	}
	return loads
}

func meanOf(values []float64) (mean float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	return mean
}

// beyond returns the load that lies outside the tolerance around the mean, as a fraction of that mean.
func beyond(loads []float64, tolerance float64) (sum float64) {
	for _, load := range loads {
		sum += max(0, math.Abs(load/meanOf(loads)-1)-tolerance-1e-9)
	}
	return sum
}

func wantWithin(t tester, what string, loads []float64, tolerance float64) {
	t.Helper()
	if beyond(loads, tolerance) > 0 {
		t.Fatalf("%s: %v is not within %.2f%% of its mean", what, loads, 100*tolerance)
	}
}

func wantTrue(t tester, what string, holds bool) {
	t.Helper()
	if !holds {
		t.Fatalf("not so: %s", what)
	}
}

func topicsEven(s *cluster.Snapshot, brokers []int32) bool {
	return !slices.ContainsFunc(s.Topics, func(topic cluster.Topic) bool {
		partitions := s.PartitionsOf(topic.Name)
		counts := countOn(brokers, partitions, allReplicas)
		share, slack := float64(len(partitions)*len(partitions[0].Replicas))/float64(len(brokers)), 0.0
		if len(partitions) < len(brokers) {
			slack = 1
		}
		return float64(slices.Min(counts)) < math.Floor(share)-slack || float64(slices.Max(counts)) > math.Ceil(share)+slack
	})
}

func bytesCopied(s *cluster.Snapshot, result *planner.Result) (bytes int64) {
	for _, target := range result.Plan.Partitions {
		p := s.Partition(target.PartitionID)
		bytes += int64(newIn(target.Replicas, p.Replicas)) * p.SizeBytes.Value
	}
	return bytes
}

// pursuing returns options with the named goals.
func pursuing(names ...string) planner.Options {
	goals, err := planner.ParseGoals(names...)
	if err != nil {
		panic(err)
	}
	return planner.Options{GoalOptions: planner.GoalOptions{Goals: goals}}
}

func standingOn(t tester, standings []planner.Standing, goal string) planner.Standing {
	t.Helper()
	i := slices.IndexFunc(standings, func(s planner.Standing) bool { return s.Goal == goal })
	if i < 0 {
		t.Fatalf("%+v has no goal %s", standings, goal)
	}
	return standings[i]
}

func standingNow(t tester, s *cluster.Snapshot, options planner.Options, goal string) planner.Standing {
	t.Helper()
	standings, err := planner.Standings(s, options)
	if err != nil {
		t.Fatalf("no standings: %v", err)
	}
	return standingOn(t, standings, goal)
}

func wantAllMet(t tester, standings []planner.Standing) {
	t.Helper()
	missed := func(s planner.Standing) bool { return s.Status != planner.Met }
	if len(standings) == 0 || slices.ContainsFunc(standings, missed) {
		t.Fatalf("not every goal is met: %+v", standings)
	}
}

// weigh gives each partition a size, traffic and CPU, all in proportion to its weight.
func weigh(s *cluster.Snapshot, weight func(p *cluster.Partition) float64) {
	for i := range s.Partitions {
		p := &s.Partitions[i]
		w := weight(p)
		p.SizeBytes = cluster.Known(int64(w * gb))
		p.BytesInPerSec, p.BytesOutPerSec = cluster.Known(w*mb), cluster.Known(2*w*mb)
		p.CPU, p.FollowerCPU = cluster.Known(w/100), cluster.Known(w/400)
	}
}

func sameCapacity(s *cluster.Snapshot, c planner.Capacity) map[int32]planner.Capacity {
	capacities := map[int32]planner.Capacity{}
	for _, b := range s.Brokers {
		capacities[b.ID] = c
	}
	return capacities
}
