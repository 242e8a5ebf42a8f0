package load

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

// busyCluster is a Source in which every partition has a consumer group, and traffic that varies between samples.
type busyCluster struct {
	now      time.Time
	snapshot *cluster.Snapshot
	offsets  map[cluster.PartitionID]admin.Offsets
	commits  admin.Commits
	random   *rand.Rand
}

func newBusyCluster(b *testing.B, topics, partitionsEach int) *busyCluster {
	c := &busyCluster{
		now: epoch, snapshot: &cluster.Snapshot{}, offsets: map[cluster.PartitionID]admin.Offsets{},
		commits: admin.Commits{}, random: rand.New(rand.NewPCG(1, 2)),
	}
	for range topics {
		name := fmt.Sprintf("team-%03d.events.%08x", c.random.IntN(500), c.random.Uint32())
		c.snapshot.Topics = append(c.snapshot.Topics, cluster.Topic{Name: name, ID: fmt.Sprint(c.random.Uint64())})
		c.commits["readers-of-"+name] = map[cluster.PartitionID]int64{}
		for number := range int32(partitionsEach) {
			c.snapshot.Partitions = append(c.snapshot.Partitions, cluster.Partition{
				PartitionID: cluster.PartitionID{Topic: name, Number: number}, Replicas: []int32{c.random.Int32N(300)},
			})
		}
	}
	check(b, c.snapshot.Normalize())
	return c
}

func (c *busyCluster) Now() time.Time { return c.now }

func (c *busyCluster) Sleep(_ context.Context, d time.Duration) error {
	c.now = c.now.Add(d)
	for i := range c.snapshot.Partitions {
		p, records := &c.snapshot.Partitions[i], 1+int64(d.Seconds()*math.Exp(2+2*c.random.NormFloat64()))
		end := c.offsets[p.PartitionID].End + records
		c.offsets[p.PartitionID] = admin.Offsets{End: end}
		c.commits["readers-of-"+p.Topic][p.PartitionID] = end - c.random.Int64N(records)
		p.SizeBytes = cluster.Known(p.SizeBytes.Value + records*(1000+c.random.Int64N(50)))
	}
	return nil
}

func (c *busyCluster) Snapshot(context.Context, admin.Query) (*cluster.Snapshot, error) {
	return c.snapshot, nil
}

func (c *busyCluster) Offsets(context.Context, *cluster.Snapshot) (map[cluster.PartitionID]admin.Offsets, error) {
	return c.offsets, nil
}

func (c *busyCluster) Commits(context.Context) (admin.Commits, error) { return c.commits, nil }

func weekMonitor(b *testing.B, c *busyCluster) Monitor {
	settings := config.Sampling{Window: time.Hour, Windows: 7 * 24, MinSamples: 1}
	return Monitor{Sampling: settings, Records: state.Dir(b.TempDir()), Clock: c}
}

func (c *busyCluster) sampleAfter(b *testing.B, m Monitor, d time.Duration) {
	b.StopTimer()
	check(b, c.Sleep(b.Context(), d))
	b.StartTimer()
	_, err := m.Sample(b.Context(), c)
	check(b, err)
}

// BenchmarkSample records one more sample of 200,000 partitions and 20,000 groups. The brokers' part is left out.
func BenchmarkSample(b *testing.B) {
	c := newBusyCluster(b, 20_000, 10)
	m := weekMonitor(b, c)
	c.sampleAfter(b, m, time.Minute)
	c.sampleAfter(b, m, time.Minute)
	for b.Loop() {
		c.sampleAfter(b, m, time.Minute)
	}
}

// BenchmarkWeekOfWindows reads a week of hourly windows for 200,000 partitions, and fails if they take over 500 MB.
func BenchmarkWeekOfWindows(b *testing.B) {
	c, ctx := newBusyCluster(b, 20_000, 10), b.Context()
	m := weekMonitor(b, c)
	for range 3 {
		c.sampleAfter(b, m, 20*time.Minute)
	}
	// Each window is compressed alone, so one that was really sampled stands for every hour.
	h, _, err := loadHead(ctx, m.Records)
	check(b, err)
	w := h.window()
	for range m.Windows {
		w.Start, w.End = w.Start.Add(-time.Hour), w.End.Add(-time.Hour)
		check(b, saveRecord(ctx, m.Records, newKey(windowPrefix, w.Start.Unix()), w))
	}
	for b.Loop() {
		e, err := m.FromWindows(ctx, c.snapshot)
		check(b, err)
		if _, coverage := e.Apply(); coverage.MeasuredOut != 200_000 || coverage.Windows != m.Windows+1 {
			b.Fatal(coverage)
		}
	}
	stored := storedBytes(b, m.Records)
	b.ReportMetric(stored/1e6, "MB-stored")
	if stored > 500e6 {
		b.Errorf("the state holds %.0f MB", stored/1e6)
	}
}

func storedBytes(b *testing.B, r state.Records) (bytes float64) {
	keys, err := r.List(b.Context(), "")
	check(b, err)
	for _, key := range keys {
		value, err := r.Get(b.Context(), key)
		check(b, err)
		bytes += float64(len(value))
	}
	return bytes
}
