//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	workloadRecordBytes = 4000
	// workloadTick is how often clients write, read and commit.
	workloadTick = 250 * time.Millisecond
)

// meter counts the bytes that the test's clients send or receive.
type meter struct {
	mu    sync.Mutex
	since time.Time
	bytes map[cluster.PartitionID]float64
}

func (m *meter) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.since, m.bytes = time.Now(), map[cluster.PartitionID]float64{}
}

func (m *meter) count(r *kgo.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes[cluster.PartitionID{Topic: r.Topic, Number: r.Partition}] += float64(len(r.Key) + len(r.Value))
}

func (m *meter) rates() map[cluster.PartitionID]float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	rates := map[cluster.PartitionID]float64{}
	for id, bytes := range m.bytes {
		rates[id] = bytes / time.Since(m.since).Seconds()
	}
	return rates
}

// workload is a set of producers and consumers that run until the test ends.
type workload struct {
	c          *testCluster
	ctx        context.Context
	running    sync.WaitGroup
	sent, read meter
}

func startWorkload(t *testing.T, c *testCluster) *workload {
	f := &workload{c: c, ctx: t.Context()}
	f.sent.reset()
	f.read.reset()
	t.Cleanup(f.running.Wait)
	return f
}

func (f *workload) every(d time.Duration, do func()) {
	f.running.Go(func() {
		for tick := time.Tick(d); ; do() {
			select {
			case <-f.ctx.Done():
				return
			case <-tick:
			}
		}
	})
}

// produce writes to each partition of the topic at its own number of records a second, under few keys.
func (f *workload) produce(topic string, perSecond ...int) {
	client, start, written := f.c.client(), time.Now(), make([]int, len(perSecond))
	value := make([]byte, workloadRecordBytes)
	_, _ = rand.Read(value)
	f.every(workloadTick, func() {
		for partition, rate := range perSecond {
			for ; written[partition] < int(time.Since(start).Seconds()*float64(rate)); written[partition]++ {
				key := fmt.Append(nil, written[partition]%10)
				record := &kgo.Record{Topic: topic, Partition: int32(partition), Key: key, Value: value}
				client.Produce(f.ctx, record, func(r *kgo.Record, err error) {
					if err == nil {
						f.sent.count(r)
					}
				})
			}
		}
	})
}

func (f *workload) consume(group string, topics ...string) {
	client := f.c.client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.AutoCommitInterval(workloadTick),
		kgo.GreedyAutoCommit(), kgo.FetchMaxWait(workloadTick))
	f.every(workloadTick, func() { client.PollFetches(f.ctx).EachRecord(f.read.count) })
}

// purge keeps deleting all but the last record of a topic's first partition, as Kafka Streams deletes what it has read.
func (f *workload) purge(topic string) {
	admin := kadm.NewClient(f.c.client())
	// The period is out of step with the samples, so that each finds the log at another length.
	f.every(1700*time.Millisecond, func() {
		ends, _ := admin.ListEndOffsets(f.ctx, topic)
		if end, ok := ends.Lookup(topic, 0); ok && end.Offset > 0 {
			_, _ = admin.DeleteRecords(f.ctx, kadm.OffsetsList{{Topic: topic, At: end.Offset - 1}}.Offsets())
		}
	})
}

// sample runs kbal sample five times in a new state folder, and returns the snapshot that then shows the load.
func (f *workload) sample(t *testing.T, over time.Duration) (
	k *operator, s *cluster.Snapshot, sent, read map[cluster.PartitionID]float64,
) {
	k = f.c.kbal()
	k.ok("sample").wantOutput("this window counts after 2 more samples")
	f.sent.reset()
	f.read.reset()
	k.ok("brokers").wantOutput("too few samples")
	for range 4 {
		time.Sleep(over / 4)
		t.Log(k.ok("sample").wantOutput("/s in"))
	}
	sent, read = f.sent.rates(), f.read.rates()
	s, err := cluster.Parse([]byte(k.ok("snapshot").wantOutput("load covers").stdout))
	must(t, err)
	return k, s, sent, read
}

func wantWithinTenPercent(t *testing.T, what string, got cluster.Optional[float64], want float64) {
	t.Helper()
	t.Logf("%s: %.0f B/s, against %.0f", what, got.Value, want)
	if !got.Known || math.Abs(got.Value-want) > want/10 {
		t.Errorf("%s is %+v, want %.0f within 10%%", what, got, want)
	}
}

func TestSampledLoadIsTrueAndAPlanEvensIt(t *testing.T) {
	// Retention and compaction run every few minutes by default, and cannot be made faster on a running broker.
	c := ownCluster(t, clusterSpec{properties: []string{
		"log.retention.check.interval.ms=500", "log.initial.task.delay.ms=0", "log.cleaner.backoff.ms=500",
	}})
	c.createTopic("hot", [][]int32{{1, 2}, {1, 3}, {1, 2}, {2, 3}, {2, 1}, {2, 3}, {3, 1}, {3, 2}, {3, 1}})
	c.createTopic("aged", [][]int32{{1, 2}}, "segment.ms=2000", "retention.ms=6000")
	c.createTopic("keyed", [][]int32{{2, 3}},
		"segment.ms=12000", "cleanup.policy=compact", "min.cleanable.dirty.ratio=0.01")
	c.createTopic("purged", [][]int32{{3, 1}})

	f := startWorkload(t, c)
	f.produce("hot", 48, 48, 48, 12, 12, 12, 12, 12, 12)
	f.produce("aged", 16)
	f.produce("keyed", 16)
	f.produce("purged", 16)
	f.consume("billing", "hot")
	f.consume("audit", "hot", "aged")
	f.purge("purged")
	eventually(t, "both groups to catch up", func() error {
		lags, err := c.adm.Lag(t.Context(), "billing", "audit")
		for _, group := range lags {
			behind := group.Lag.IsEmpty() || group.Lag.Total() > 500
			if err == nil && (group.Error() != nil || group.State != "Stable" || behind) {
				err = fmt.Errorf("group %s is %s and lags by %d, having read %v",
					group.Group, group.State, group.Lag.Total(), f.read.rates())
			}
		}
		if err == nil && len(f.read.rates()) < 10 {
			err = fmt.Errorf("%d partitions are being read", len(f.read.rates()))
		}
		return err
	})

	k, before, sent, read := f.sample(t, 20*time.Second)
	for id, rate := range sent {
		p := before.Partition(id)
		wantWithinTenPercent(t, id.String()+" in", p.BytesInPerSec, rate)
		wantWithinTenPercent(t, id.String()+" out", p.BytesOutPerSec, read[id])
		if (id.Topic == "aged" || id.Topic == "keyed") && float64(p.SizeBytes.Value) > 20*rate {
			t.Errorf("%s holds %d bytes, so nothing has left its log", id, p.SizeBytes.Value)
		}
	}
	starts, err := c.adm.ListStartOffsets(t.Context(), "purged")
	if start, _ := starts.Lookup("purged", 0); err != nil || start.Offset <= 0 {
		t.Errorf("nothing was purged: %+v, %v", start, err)
	}
	if usage := before.Usage(); usage[0].LeaderBytesInPerSec.Value < 2*usage[1].LeaderBytesInPerSec.Value {
		t.Fatalf("broker 1 is not hot: %+v", usage)
	}

	plan := k.ok("plan", "--goals", "load", "--sample", "8s").wantOutput("measuring load for 8s")
	t.Log(plan)
	k.write("reassign.json", plan.stdout)
	k.ok("execute")

	_, after, _, _ := f.sample(t, 12*time.Second)
	mean := 0.0
	for _, u := range after.Usage() {
		mean += u.LeaderBytesInPerSec.Value / 3
	}
	for _, u := range after.Usage() {
		wantWithinTenPercent(t, fmt.Sprint("leader bytes in of broker ", u.Broker), u.LeaderBytesInPerSec, mean)
	}
}

func TestSampledLoadOutlivesALockARecreatedTopicAndALostBroker(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("moving", [][]int32{{1, 2}})
	c.createTopic("recreated", [][]int32{{2, 1}})
	c.createTopic("single", [][]int32{{3}})
	c.produce("moving", 100, 1000)
	k := c.kbal().withEnv("KBAL_STATE=kafka")
	// Each sample runs in an empty home folder, as a pod's would.
	fresh := func(args ...string) result { return c.kbal().withEnv("KBAL_STATE=kafka").ok(args...) }
	sample := func() result {
		time.Sleep(load.MinInterval)
		return fresh("sample").wantOutput("sampled")
	}
	recreatedIn := func() cluster.Optional[float64] {
		s, err := cluster.Parse([]byte(fresh("snapshot").stdout))
		must(t, err)
		return s.Partition(cluster.PartitionID{Topic: "recreated"}).BytesInPerSec
	}

	k.write("reassign.json", `{"version":1,"partitions":[{"topic":"moving","partition":0,"replicas":[1,3]}]}`)
	execute := k.start("execute", "--throttle", "1B")
	c.awaitMoving(1)
	sample()
	c.produce("recreated", 100, 1000)
	sample()
	sample()
	if in := recreatedIn(); in.Value <= 0 {
		t.Errorf("the stored samples give the load %+v", in)
	}
	if !execute.running() {
		t.Fatalf("nothing held the lock: %v", execute.wait())
	}
	k.ok("throttle", "none")
	execute.wait().wantExit(0)

	_, err := c.adm.DeleteTopic(t.Context(), "recreated")
	must(t, err)
	c.awaitEveryBroker("the topic to go", func(v view) error {
		if len(v.topics["recreated"]) > 0 {
			return errors.New("it is still listed")
		}
		return nil
	})
	c.createTopic("recreated", [][]int32{{2, 1}})
	c.produce("recreated", 200, 1000)
	c.stop(3)
	t.Log(sample().wantOutput("(recreated-0): the topic was deleted and created again",
		"(single-0): no leader told size and offsets"))
	if in := recreatedIn(); in.Known {
		t.Errorf("the new topic has the load %g", in.Value)
	}
}
