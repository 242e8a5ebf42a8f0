package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// BenchmarkLoadGoals plans with --goals load on skewed traffic, and fails if a goal that can be met is not.
func BenchmarkLoadGoals(b *testing.B) {
	full := grown(300, 200_000)
	full.empty = 0
	for _, c := range []struct {
		name  string
		shape shape
		// oversized says that some partitions carry more than a broker's whole share.
		oversized bool
	}{
		{name: "grown", shape: grown(300, 200_000)},
		{name: "drifted", shape: full},
		{name: "out-of-reach", shape: grown(300, 200_000), oversized: true},
		{name: "1300000-replicas", shape: grown(300, 433_334)},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := c.shape.generate()
			addSkewedLoad(s, c.oversized)
			printed := measure(b, "plan", "--from", save(b, s), "--goals", "load", "-o", "json")
			var summary struct {
				Bytes float64            `json:"bytes"`
				Goals []planner.Standing `json:"goals"`
			}
			if err := json.Unmarshal(printed.stderr, &summary); err != nil {
				b.Fatal(err)
			}
			unmet := func(g planner.Standing) bool { return g.Status != planner.Met && !g.Hard }
			if !c.oversized && slices.ContainsFunc(summary.Goals, unmet) {
				b.Errorf("not every goal is met: %+v", summary.Goals)
			}
			reportChanges(b, printed.stdout)
			var all float64
			for _, p := range s.Partitions {
				all += float64(p.SizeBytes.Value) * float64(len(p.Replicas))
			}
			b.ReportMetric(100*summary.Bytes/all, "%-of-bytes-moved")
		})
	}
}

// addSkewedLoad gives each topic its own traffic, retention and number of
// consumer groups, and makes one partition in fifty ten times as hot as its topic's others.
// Unless oversized is set, none takes more than 10 MB/s, which is a fifth of what a broker leads.
func addSkewedLoad(s *cluster.Snapshot, oversized bool) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, topic := range s.Topics {
		rate := 2e4 * math.Exp(1.5*random.NormFloat64())
		hours, groups := []float64{6, 24, 72, 168}[random.IntN(4)], float64(random.IntN(7))
		partitions := s.PartitionsOf(topic.Name)
		for i := range partitions {
			p, in := &partitions[i], math.Round(rate*math.Exp(0.3*random.NormFloat64()))
			if random.IntN(50) == 0 {
				in *= 10
			}
			if !oversized {
				in = min(in, 10e6)
			}
			p.SizeBytes = cluster.Known(int64(in * hours * 3600))
			p.BytesInPerSec, p.BytesOutPerSec = cluster.Known(in), cluster.Known(in*groups)
			p.CPU, p.FollowerCPU = cluster.Known(in*(2+groups)*3e-10), cluster.Known(in*2e-10)
		}
	}
}
