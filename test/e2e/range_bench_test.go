//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"
)

const (
	benchRange, benchCeiling, slowLink = "500KB..8MB", 8e6, 4e6
	// receiver takes every copy.
	receiver = 4
	// quotaSeconds is how long a rate is averaged for, since Kafka lets copies through in bursts.
	quotaSeconds = 12
)

// BenchmarkRange copies from three brokers to a fourth, with default fetches, while a producer writes to a topic on all
// four. Times count from the start of kbal execute. With RANGE_TRACE set, the run whose links change is written to that
// file for scripts/range.gnuplot.
func BenchmarkRange(b *testing.B) {
	c, links := linkedCluster(b, clusterSpec{brokers: 4, racks: "none", properties: defaultFetches})
	c.createTopic("clients", rotations(12, 3, 1, 2, 3, 4), "min.insync.replicas=2")
	producer := c.startSteadyProducer("clients")
	run := func(b *testing.B, throttle string, partitions int, phases ...phase) trace {
		b.ReportMetric(0, "ns/op")
		return c.within(b).traceCopy(producer, links, throttle, partitions, phases)
	}
	var fixed float64
	b.Run("slow-links/fixed", func(b *testing.B) {
		t := run(b, "8MB", 50, phase{slowLink, 75})
		fixed = t[15:].latency()
		b.ReportMetric(fixed, "latency-ms")
		b.ReportMetric(t[15:].copied(), "MB/s")
	})
	b.Run("slow-links/range", func(b *testing.B) {
		t := run(b, benchRange, 50, phase{slowLink, 165})
		for name, part := range map[string]trace{"by-45s": t[45-quotaSeconds : 45], "after-45s": t[45:]} {
			b.ReportMetric(part.latency(), "latency-ms-"+name)
			b.ReportMetric(part.copied(), "MB/s-"+name)
			if fixed > 0 {
				b.ReportMetric(part.latency()/fixed, "latency/fixed-"+name)
			}
		}
	})
	b.Run("changing-links/range", func(b *testing.B) {
		t := run(b, benchRange, 120, phase{rate.Inf, 100}, phase{slowLink, 120}, phase{rate.Inf, 120})
		b.ReportMetric(t.secondsToReach(0.7*benchCeiling), "s-to-70%")
		b.ReportMetric(t[145:220].latency(), "latency-ms-45s-after-slowing")
		b.ReportMetric(t[145:220].copied(), "MB/s-45s-after-slowing")
		b.ReportMetric(t[220:].secondsToReach(0.7*benchCeiling), "s-to-70%-again")
		b.ReportMetric(t[300:].copied(), "MB/s-80s-after-freeing")
		if path := os.Getenv("RANGE_TRACE"); path != "" {
			must(b, os.WriteFile(path, []byte(t.table()), 0o600))
		}
	})
}

type phase struct {
	link    rate.Limit
	seconds int
}

// second is what happened in one second of a run. The rates are the receiver's throttle and the lowest sender's.
type second struct {
	latencies
	link                     rate.Limit
	copied, rate, senderRate int64
}

type trace []second

// traceCopy moves partitions of 20 MB for as long as the phases last, and cancels the rest.
func (c *testCluster) traceCopy(p *steadyProducer, links links, throttle string, partitions int, phases []phase) trace {
	first := rotations(partitions, 2, 1, 2, 3)
	c.createTopic(benchTopic, first)
	var numbers []int32
	var targets [][]int32
	for i, list := range first {
		numbers, targets = append(numbers, int32(i)), append(targets, []int32{list[0], receiver})
	}
	for some := range slices.Chunk(numbers, 10) {
		c.produce(benchTopic, 1250, 16_000, some...)
	}
	// The disk would otherwise still be writing all that out when kbal measures the usual waits.
	syscall.Sync()
	links.limit(phases[0].link)
	time.Sleep(15 * time.Second)
	c.t.Logf("with no move, the producer's mean latency is %.0f ms", p.meanOver(10*time.Second))
	kbal := c.kbal()
	execute := kbal.start("execute", "--throttle", throttle, kbal.write("reassign.json", planOf(benchTopic, targets)))
	var t trace
	var before int64
	tick := time.Tick(time.Second)
	for _, phase := range phases {
		links.limit(phase.link)
		for range phase.seconds {
			<-tick
			bytes := c.bytesOn(receiver, benchTopic)
			lowest := min(c.followerRate(1), c.followerRate(2), c.followerRate(3))
			t = append(t, second{p.take(), phase.link, bytes - before, c.followerRate(receiver), lowest})
			before = bytes
		}
	}
	if !execute.running() {
		c.t.Fatalf("the job has ended before the measurement:\n%s", execute.wait())
	}
	links.limit(rate.Inf)
	kbal.ok("cancel")
	c.t.Log(execute.wait().stderr)
	c.deleteTopic(benchTopic)
	return t
}

// followerRate returns 0 if the broker has none.
func (c *testCluster) followerRate(broker int32) (bytesPerSec int64) {
	if text := c.configs(onBroker(broker))["follower.replication.throttled.rate"]; text != "" {
		must(c.t, json.Unmarshal([]byte(text), &bytesPerSec))
	}
	return bytesPerSec
}

// latency returns the mean of all writes, in milliseconds.
func (t trace) latency() float64 {
	var all latencies
	for _, s := range t {
		all = latencies{all.sum + s.sum, all.count + s.count}
	}
	return all.mean()
}

// copied returns the mean rate in MB/s.
func (t trace) copied() (rate float64) {
	for _, s := range t {
		rate += float64(s.copied) / 1e6 / float64(len(t))
	}
	return rate
}

// secondsToReach returns when the copy has first kept up a rate for quotaSeconds, or -1.
func (t trace) secondsToReach(bytesPerSec float64) float64 {
	for end := quotaSeconds; end <= len(t); end++ {
		if t[end-quotaSeconds:end].copied()*1e6 >= bytesPerSec {
			return float64(end)
		}
	}
	return -1
}

func (t trace) table() string {
	text := "second slow_links throttle_MB/s copied_MB/s latency_ms lowest_sender_MB/s\n"
	for i, s := range t {
		slow := slices.Index([]rate.Limit{rate.Inf, slowLink}, s.link)
		text += fmt.Sprintf("%d %d %.2f %.2f %.1f %.2f\n", i+1, slow, float64(s.rate)/1e6,
			t[max(0, i+1-quotaSeconds):i+1].copied(), t[max(0, i-3):i+1].latency(), float64(s.senderRate)/1e6)
	}
	return text
}

type latencies struct {
	sum   time.Duration
	count int
}

func (l latencies) mean() float64 { return l.sum.Seconds() * 1000 / float64(max(1, l.count)) }

// steadyProducer writes 200 records of 1 KB in a second with acks=all, however long the answers take.
type steadyProducer struct {
	mu    sync.Mutex
	acked latencies
}

func (c *testCluster) startSteadyProducer(topic string) *steadyProducer {
	client, partitions := c.client(kgo.ProducerLinger(0)), len(c.partitions(topic))
	p := &steadyProducer{}
	ctx, stop := context.WithCancel(c.t.Context())
	c.t.Cleanup(stop)
	go func() {
		for n, due := 0, time.Now(); ctx.Err() == nil; n, due = n+1, due.Add(5*time.Millisecond) {
			time.Sleep(time.Until(due))
			record := &kgo.Record{Topic: topic, Partition: int32(n % partitions), Value: make([]byte, 1000)}
			sent := time.Now()
			client.Produce(ctx, record, func(_ *kgo.Record, err error) {
				if err != nil && ctx.Err() == nil {
					c.t.Errorf("a write has failed: %v", err)
				}
				p.mu.Lock()
				defer p.mu.Unlock()
				p.acked = latencies{p.acked.sum + time.Since(sent), p.acked.count + 1}
			})
		}
	}()
	return p
}

// take returns the latencies since it was last called.
func (p *steadyProducer) take() (acked latencies) {
	p.mu.Lock()
	defer p.mu.Unlock()
	acked, p.acked = p.acked, latencies{}
	return acked
}

func (p *steadyProducer) meanOver(span time.Duration) float64 {
	p.take()
	time.Sleep(span)
	return p.take().mean()
}
