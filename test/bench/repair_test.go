package bench

import (
	"maps"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

// BenchmarkRepairBytes loses one broker, and compares the bytes of the busiest receiver with the least possible.
// The clusters are balanced first, except for the one whose name says otherwise.
func BenchmarkRepairBytes(b *testing.B) {
	for _, c := range []struct {
		name      string
		shape     shape
		generated bool
	}{
		{name: "6-brokers-rf-2", shape: shape{brokers: 6, partitions: 600, rfs: []int{2}}},
		{name: "12-brokers", shape: shape{brokers: 12, racks: "abc", partitions: 1_000}},
		{name: "30-brokers", shape: shape{brokers: 30, racks: "abc", partitions: 3_000}},
		{name: "30-brokers-no-racks", shape: shape{brokers: 30, partitions: 3_000}},
		{name: "300-brokers", shape: shape{brokers: 300, racks: "abc", partitions: 200_000}},
		{name: "30-brokers-unbalanced", shape: shape{brokers: 30, racks: "abc", partitions: 3_000}, generated: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.shape.sized = true
			s := c.shape.generate()
			if !c.generated {
				s = balanced(b, s)
			}
			s.Brokers[1].Down = true
			plan, err := reassignment.Parse(measure(b, "plan", "--strategy", "repair", "--from", save(b, s)).stdout)
			if err != nil {
				b.Fatal(err)
			}
			busiest, least := busiestReceiver(s, plan)
			b.ReportMetric(float64(len(plan.Partitions)), "moves")
			b.ReportMetric(busiest/least, "busiest/least")
		})
	}
}

func balanced(b *testing.B, s *cluster.Snapshot) *cluster.Snapshot {
	result, err := planner.Plan(s, planner.Options{})
	if err == nil {
		s, err = result.Plan.Apply(s)
	}
	if err != nil {
		b.Fatal(err)
	}
	return s
}

// busiestReceiver returns the most bytes that a plan sends to one broker, and a bound that no equally even layout can
// beat. The bound is the greatest of these:
//   - the largest partition;
//   - the mean over the brokers that can receive anything, which are those that do and those in their racks that end
//     with fewer replicas than one of them;
//   - the mean over the brokers that get the most copies, if each got one fewer and all of them the smallest.
func busiestReceiver(s *cluster.Snapshot, plan *reassignment.Plan) (busiest, least float64) {
	received, copies, ends := map[int32]float64{}, map[int32]int{}, map[int32]int{}
	for _, p := range s.Partitions {
		for _, id := range p.Replicas {
			ends[id]++
		}
	}
	var sizes []float64
	for _, t := range plan.Partitions {
		size := float64(s.Partition(t.PartitionID).SizeBytes.Value)
		for _, id := range lists.Without(t.Replicas, t.From) {
			received[id], sizes = received[id]+size, append(sizes, size)
			copies[id], ends[id], busiest = copies[id]+1, ends[id]+1, max(busiest, received[id])
		}
	}
	able := lists.Count(s.Brokers, func(b cluster.Broker) bool {
		fuller := func(other cluster.Broker) bool {
			return copies[other.ID] > 0 && other.Rack == b.Rack && ends[other.ID] > ends[b.ID]
		}
		return copies[b.ID] > 0 || (!b.Down && slices.ContainsFunc(s.Brokers, fuller))
	})
	slices.Sort(sizes)
	least = max(slices.Max(sizes), lists.Sum(sizes)/float64(able))
	counts, forced := slices.Sorted(maps.Values(copies)), 0
	slices.Reverse(counts)
	for i, count := range counts {
		forced += count - 1
		least = max(least, lists.Sum(sizes[:forced])/float64(i+1))
	}
	return busiest, least
}
