//go:build e2e

package e2e

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	benchTopic       = "bench"
	benchBytesPerSec = 1_000_000
)

// job is a plan for benchTopic, in which each partition gets one new replica.
type job struct {
	plan string
	// planSeconds is what kbal plan estimated, if it made the plan.
	planSeconds float64
	// sendersLimit says that the senders count for the job's limit, and not the receivers alone.
	sendersLimit bool
}

// race runs a job with kbal and then with Kafka's tool, which submits all moves at once. Kbal is timed until it exits,
// and the tool until nothing moves.
func race(b *testing.B, c *testCluster, prepare func(*testCluster) job, flags ...string) {
	var kbalTook time.Duration
	b.Run("kbal", func(b *testing.B) {
		kbalTook = timeJob(b, c.within(b), prepare, func(r *lap) time.Duration { return r.withKbal(flags) })
	})
	b.Run("kafka-tool", func(b *testing.B) {
		if took := timeJob(b, c.within(b), prepare, (*lap).withKafkasTool); kbalTook > 0 {
			b.ReportMetric(kbalTook.Seconds()/took.Seconds(), "kbal/tool")
		}
	})
}

// lap is one run of a job.
type lap struct {
	job
	b    *testing.B
	c    *testCluster
	kbal *operator
	path string
	// sources holds the leader that each partition was last seen to be copied from.
	sources []int32
}

func timeJob(b *testing.B, c *testCluster, prepare func(*testCluster) job, run func(*lap) time.Duration) time.Duration {
	l := &lap{job: prepare(c), b: b, c: c, kbal: c.kbal()}
	l.path = l.kbal.write("reassign.json", l.plan)
	before := c.partitions(benchTopic)
	for _, p := range before {
		l.sources = append(l.sources, p.leader)
	}
	dirs := c.awaitLogs(before)

	took := run(l)
	c.awaitPlan(l.plan)
	c.deleteTopic(benchTopic)
	planned, copied := traffic{}, traffic{}
	for _, target := range listedIn(b, l.plan) {
		was := before[target.Partition]
		log, _ := dirs[was.leader].LookupPartition(benchTopic, int32(target.Partition))
		added := slices.IndexFunc(target.Replicas, func(id int32) bool { return !slices.Contains(was.replicas, id) })
		planned.add(was.leader, target.Replicas[added], log.Size)
		copied.add(l.sources[target.Partition], target.Replicas[added], log.Size)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "took-s")
	if limit := planned.seconds(l.sendersLimit); limit > 0 {
		b.ReportMetric(limit, "limit-s")
		b.ReportMetric(took.Seconds()/limit, "took/limit")
		b.ReportMetric(copied.seconds(true)/took.Seconds(), "rate/throttle")
	}
	return took
}

// awaitLogs waits until the brokers have created every log of benchTopic, which for many takes long after the metadata.
func (c *testCluster) awaitLogs(partitions []partitionView) (dirs kadm.DescribedAllLogDirs) {
	eventually(c.t, "the logs", func() (err error) {
		dirs, err = c.adm.DescribeAllLogDirs(c.t.Context(), nil)
		for i, p := range partitions {
			for _, id := range p.replicas {
				if _, exists := dirs[id].LookupPartition(benchTopic, int32(i)); !exists {
					return fmt.Errorf("broker %d lacks partition %d", id, i)
				}
			}
		}
		return err
	})
	return dirs
}

// watch notes the leaders of the partitions that are being copied.
func (l *lap) watch() {
	time.Sleep(250 * time.Millisecond)
	for i, p := range l.c.partitions(benchTopic) {
		if len(p.isr) < len(p.replicas) {
			l.sources[i] = p.leader
		}
	}
}

func (l *lap) withKbal(flags []string) time.Duration {
	command := slices.Concat([]string{"execute", "--throttle", fmt.Sprint(benchBytesPerSec), l.path}, flags)
	rehearsed := secondsIn(l.b, l.kbal.ok(slices.Concat(command, []string{"--dry-run", "-o", "json"})...).stdout)
	began, execute := time.Now(), l.kbal.start(command...)
	// ends holds the durations that the progress has foretold.
	var ends []float64
	for asked := began; execute.running(); l.watch() {
		if time.Since(asked) > 10*time.Second {
			asked = time.Now()
			if left := l.secondsLeft(); left > 0 {
				ends = append(ends, time.Since(began).Seconds()+left)
			}
		}
	}
	ended := execute.wait().wantExit(0)
	took := ended.took.Seconds()
	l.b.ReportMetric(rehearsed/took, "dry-run/took")
	if l.planSeconds > 0 {
		l.b.ReportMetric(l.planSeconds/took, "plan/took")
	}
	if ends != nil {
		worst := slices.MaxFunc(ends, func(a, b float64) int { return int(math.Abs(a-took) - math.Abs(b-took)) })
		l.b.ReportMetric(worst/took, "worst-progress/took")
	}
	return ended.took
}

func (l *lap) secondsLeft() float64 {
	var status struct {
		Pending struct {
			Progress struct {
				SecondsLeft float64 `json:"seconds_left"`
			} `json:"progress"`
		} `json:"pending"`
	}
	must(l.b, json.Unmarshal([]byte(l.kbal.ok("status", "-o", "json").stdout), &status))
	return status.Pending.Progress.SecondsLeft
}

func (l *lap) withKafkasTool() time.Duration {
	began := time.Now()
	l.c.tool("reassign-partitions", "--execute", "--throttle", fmt.Sprint(benchBytesPerSec),
		"--reassignment-json-file", l.path).wantExit(0)
	for len(l.c.moving()) > 0 {
		l.watch()
	}
	return time.Since(began)
}

// secondsIn returns the duration in the JSON summary of a plan or a dry run.
func secondsIn(t testing.TB, text string) float64 {
	var summary struct {
		Seconds float64 `json:"seconds"`
	}
	must(t, json.Unmarshal([]byte(text), &summary))
	return summary.Seconds
}

// traffic holds the bytes into each broker under its id, and those out of it under the negative.
type traffic map[int32]int64

func (t traffic) add(from, to int32, bytes int64) {
	t[-from] += bytes
	t[to] += bytes
}

// seconds returns how long the busiest receiver takes at the throttle, or the busiest of receivers and senders.
func (t traffic) seconds(senders bool) float64 {
	var most int64
	for id, bytes := range t {
		if id > 0 || senders {
			most = max(most, bytes)
		}
	}
	return float64(most) / benchBytesPerSec
}
