//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	benchTopic       = "bench"
	benchBytesPerSec = 1_000_000
	// benchLimitSeconds is long enough for a sender's bursts to average out.
	benchLimitSeconds = 92
	// benchRecordBytes makes batches of 16 KB, four of which fill a small fetch. Kafka counts the
	// batch that is cut off at the end of a fetch against the throttle, and then sends it again.
	benchRecordBytes = 4000
)

// BenchmarkThrottledPlan moves data among four brokers and compares the time with
// its lower limit: the most bytes into or out of one broker, divided by the rate.
func BenchmarkThrottledPlan(b *testing.B) {
	for _, fetches := range []struct {
		name       string
		properties []string
	}{
		{"small-fetches", nil},
		{"default-fetches", []string{"replica.fetch.max.bytes=1048576", "replica.fetch.backoff.ms=1000"}},
	} {
		b.Run(fetches.name, func(b *testing.B) {
			c := ownCluster(b, clusterSpec{brokers: 4, racks: "none", properties: fetches.properties})
			b.Run("kbal", func(b *testing.B) { benchMoves(b, c.within(b), moveWithKbal) })
			b.Run("kafka-tool", func(b *testing.B) { benchMoves(b, c.within(b), moveWithKafkasTool) })
		})
	}
}

// benchMoves times a run from its launch until nothing moves.
func benchMoves(b *testing.B, c *testCluster, move func(*testing.B, *testCluster, *operator, string) time.Duration) {
	for range b.N {
		plan, limit := c.prepareMoves()
		kbal := c.kbal()
		took := move(b, c, kbal, kbal.write("reassign.json", plan))
		c.awaitPlan(plan)
		c.deleteTopic(benchTopic)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(limit, "limit-s")
		b.ReportMetric(took.Seconds(), "took-s")
		b.ReportMetric(took.Seconds()/limit, "took/limit")
		b.ReportMetric(limit/took.Seconds(), "rate/throttle")
	}
}

func moveWithKbal(b *testing.B, _ *testCluster, kbal *operator, path string) time.Duration {
	rate := fmt.Sprint(benchBytesPerSec)
	var rehearsed struct {
		Seconds float64 `json:"seconds"`
	}
	dryRun := kbal.ok("execute", "--dry-run", "-o", "json", "--throttle", rate, path)
	must(b, json.Unmarshal([]byte(dryRun.stdout), &rehearsed))
	took := kbal.start("execute", "--throttle", rate, path).waitUpTo(3 * waitLimit).wantExit(0).took
	b.ReportMetric(rehearsed.Seconds, "dry-run-s")
	b.ReportMetric(rehearsed.Seconds/took.Seconds(), "dry-run/took")
	return took
}

func moveWithKafkasTool(_ *testing.B, c *testCluster, _ *operator, path string) time.Duration {
	began := time.Now()
	c.tool("reassign-partitions", "--execute", "--throttle", fmt.Sprint(benchBytesPerSec),
		"--reassignment-json-file", path).wantExit(0)
	for len(c.moving()) > 0 {
		time.Sleep(250 * time.Millisecond)
	}
	return time.Since(began)
}

// prepareMoves fills partitions of 0.5 to 4 MB. It returns the same plan every time,
// in which the follower of each partition goes to another broker.
func (c *testCluster) prepareMoves() (plan string, limitSeconds float64) {
	random := rand.New(rand.NewPCG(1, 0))
	var first, targets [][]int32
	bySize, planned := map[int][]int32{}, traffic{}
	for planned.seconds() < benchLimitSeconds {
		order := random.Perm(4)
		leader, follower, next := int32(order[0]+1), int32(order[1]+1), int32(order[2]+1)
		size := 500_000 * (1 + random.IntN(8))
		bySize[size] = append(bySize[size], int32(len(first)))
		first, targets = append(first, []int32{leader, follower}), append(targets, []int32{leader, next})
		planned.add(leader, next, int64(size))
	}
	c.createTopic(benchTopic, first)
	for size, partitions := range bySize {
		c.produce(benchTopic, size/benchRecordBytes, benchRecordBytes, partitions...)
	}
	c.awaitInSync()

	dirs, err := c.adm.DescribeAllLogDirs(c.t.Context(), nil)
	must(c.t, err)
	stored := traffic{}
	for i, target := range targets {
		log, _ := dirs[target[0]].LookupPartition(benchTopic, int32(i))
		stored.add(target[0], target[1], log.Size)
	}
	return planOf(benchTopic, targets), stored.seconds()
}

// traffic holds the bytes into each broker under its id, and those out of it under the negative.
type traffic map[int32]int64

func (t traffic) add(from, to int32, bytes int64) {
	t[-from] += bytes
	t[to] += bytes
}

func (t traffic) seconds() float64 {
	return float64(slices.Max(append(slices.Collect(maps.Values(t)), 0))) / benchBytesPerSec
}
