//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

const (
	// benchLimitSeconds is long enough for a sender's bursts to average out.
	benchLimitSeconds = 92
	// Kafka counts the batch that is cut off at the end of a fetch against the throttle, and then sends it again.
	// These sizes of a record make batches of 16 KB and of 15 KB, four of which fill 98% and 92% of a small fetch.
	recordBytesFor16KB, recordBytesFor15KB = 4000, 5000
)

// defaultFetches undoes the small fetches that scripts/kafka sets.
var defaultFetches = []string{"replica.fetch.max.bytes=1048576", "replica.fetch.backoff.ms=1000"}

// BenchmarkThrottledPlan moves data among four brokers, and compares the time with its lower limit: the most bytes into
// or out of one broker, divided by the rate. No leader is handed over, so that both tools make the same copies.
func BenchmarkThrottledPlan(b *testing.B) {
	for _, setup := range []struct {
		name        string
		properties  []string
		recordBytes int
	}{
		{"small-fetches/16KB-batches", nil, recordBytesFor16KB},
		{"small-fetches/15KB-batches", nil, recordBytesFor15KB},
		{"default-fetches/16KB-batches", defaultFetches, recordBytesFor16KB},
		{"default-fetches/15KB-batches", defaultFetches, recordBytesFor15KB},
	} {
		b.Run(setup.name, func(b *testing.B) {
			c := ownCluster(b, clusterSpec{brokers: 4, racks: "none", properties: setup.properties})
			race(b, c, func(c *testCluster) job { return c.mixedJob(setup.recordBytes) }, "--disable-hand-over")
		})
	}
}

// mixedJob is the same every time: the follower of each partition goes to another broker.
func (c *testCluster) mixedJob(recordBytes int) job {
	random := rand.New(rand.NewPCG(1, 0))
	var first, targets [][]int32
	var sizes []int
	for planned := (traffic{}); planned.seconds(true) < benchLimitSeconds; {
		order := random.Perm(4)
		leader, follower, next := int32(order[0]+1), int32(order[1]+1), int32(order[2]+1)
		size := randomSize(random)
		first, targets = append(first, []int32{leader, follower}), append(targets, []int32{leader, next})
		sizes = append(sizes, size)
		planned.add(leader, next, int64(size))
	}
	c.createSized(first, sizes, recordBytes)
	return job{plan: planOf(benchTopic, targets), sendersLimit: true}
}

// randomSize returns 0.5 to 4 MB.
func randomSize(random *rand.Rand) int { return 500_000 * (1 + random.IntN(8)) }

func (c *testCluster) createSized(lists [][]int32, sizes []int, recordBytes int) {
	c.createTopic(benchTopic, lists)
	bySize := map[int][]int32{}
	for i, size := range sizes {
		bySize[size] = append(bySize[size], int32(i))
	}
	delete(bySize, 0)
	for size, partitions := range bySize {
		c.produce(benchTopic, size/recordBytes, recordBytes, partitions...)
	}
	c.awaitInSync()
}

// BenchmarkDrain empties one of six brokers at RF 2, which leads half of its partitions. The limit is the receivers'.
func BenchmarkDrain(b *testing.B) {
	for name, properties := range map[string][]string{"small-fetches": nil, "default-fetches": defaultFetches} {
		b.Run(name, func(b *testing.B) {
			race(b, ownCluster(b, clusterSpec{brokers: 6, racks: "none", properties: properties}), (*testCluster).drainJob)
		})
	}
}

// drainJob lays out every pair of brokers equally often, and fills the partitions that are to move.
func (c *testCluster) drainJob() job {
	const partitions = 30 * 15
	random := rand.New(rand.NewPCG(1, 0))
	first, sizes := make([][]int32, partitions), make([]int, partitions)
	for i := range int32(partitions) {
		if first[i] = []int32{1 + i%6, 1 + (i+1+i/6%5)%6}; slices.Contains(first[i], 6) {
			sizes[i] = randomSize(random)
		}
	}
	c.createSized(first, sizes, recordBytesFor16KB)
	planned := c.kbal().withEnv(fmt.Sprint("KBAL_THROTTLE=", benchBytesPerSec)).
		ok("plan", "--remove-brokers", "6", "--strategy", "repair", "-o", "json")
	return job{plan: planned.stdout, planSeconds: secondsIn(c.t, planned.stderr)}
}

// BenchmarkEmptyPartitions moves one replica each of 800 partitions that hold nothing, from three brokers to a fourth.
// The time goes into creating logs, which varies widely and is slowest in a fresh broker, so there are several rounds.
func BenchmarkEmptyPartitions(b *testing.B) {
	c := ownCluster(b, clusterSpec{brokers: 4, racks: "none"})
	for round := range 5 {
		b.Run(fmt.Sprint("round-", round+1), func(b *testing.B) { race(b, c, (*testCluster).emptyJob) })
	}
}

func (c *testCluster) emptyJob() job {
	first := rotations(800, 2, 1, 2, 3)
	c.createTopic(benchTopic, first)
	var targets [][]int32
	for _, list := range first {
		targets = append(targets, []int32{list[0], 4})
	}
	return job{plan: planOf(benchTopic, targets)}
}
