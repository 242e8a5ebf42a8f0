package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// segment is a file of a log: the offsets from first on, and the bytes that are left of them.
type segment struct{ first, bytes int64 }

// fakeLog is a partition that keeps segments as Kafka does.
type fakeLog struct {
	perSecond, recordBytes, segmentBytes int64
	// cleanup runs every second, after the writes.
	cleanup func(*fakeLog)

	leader     int32
	start, end int64
	segments   []segment
}

func (l *fakeLog) size() (bytes int64) {
	for _, s := range l.segments {
		bytes += s.bytes
	}
	return bytes
}

func (l *fakeLog) second() {
	if n := len(l.segments); n == 0 || (l.segmentBytes > 0 && l.segments[n-1].bytes >= l.segmentBytes) {
		l.segments = append(l.segments, segment{first: l.end})
	}
	l.segments[len(l.segments)-1].bytes += l.perSecond * l.recordBytes
	l.end += l.perSecond
	if l.cleanup != nil {
		l.cleanup(l)
	}
}

// retain drops the oldest segments while more than the limit would remain.
func retain(limit int64) func(*fakeLog) {
	return func(l *fakeLog) {
		for len(l.segments) > 1 && l.size()-l.segments[0].bytes >= limit {
			l.segments = l.segments[1:]
			l.start = l.segments[0].first
		}
	}
}

// compact leaves a hundred records of all closed segments.
func compact(l *fakeLog) {
	if n := len(l.segments); n > 1 {
		l.segments = []segment{{first: l.start, bytes: 100 * l.recordBytes}, l.segments[n-1]}
	}
}

// purge deletes all but the last few records, which frees only the segments that are then empty.
func purge(l *fakeLog) {
	l.start = max(l.start, l.end-1-l.end%7)
	for len(l.segments) > 1 && l.segments[1].first <= l.start {
		l.segments = l.segments[1:]
	}
}

type fakeTopic struct {
	id, policy string
	logs       []*fakeLog
}

// fakeCluster is a Source and its clock.
type fakeCluster struct {
	mu     sync.Mutex
	now    time.Time
	topics map[string]*fakeTopic
	// groups maps a group to the topic that it reads, and lag to how many records it is behind.
	groups     map[string]string
	lag        map[string]int64
	commitsErr error
}

func newFake() *fakeCluster {
	return &fakeCluster{now: epoch, topics: map[string]*fakeTopic{}, groups: map[string]string{}, lag: map[string]int64{}}
}

func (c *fakeCluster) create(name, policy string, logs ...*fakeLog) {
	for _, l := range logs {
		l.leader = 1
	}
	c.topics[name] = &fakeTopic{id: fmt.Sprint(name, c.now.Unix()), policy: policy, logs: logs}
}

func (c *fakeCluster) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *fakeCluster) Sleep(ctx context.Context, d time.Duration) error {
	c.pass(d)
	return ctx.Err()
}

func (c *fakeCluster) pass(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range c.now.Add(d).Unix() - c.now.Unix() {
		for _, t := range c.topics {
			for _, l := range t.logs {
				l.second()
			}
		}
	}
	c.now = c.now.Add(d)
}

func (c *fakeCluster) each(do func(cluster.PartitionID, *fakeLog)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, t := range c.topics {
		for number, l := range t.logs {
			do(cluster.PartitionID{Topic: name, Number: int32(number)}, l)
		}
	}
}

func (c *fakeCluster) Snapshot(context.Context, admin.Query) (*cluster.Snapshot, error) {
	s := &cluster.Snapshot{Brokers: []cluster.Broker{{ID: 1}, {ID: 2}}}
	for _, name := range slices.Sorted(maps.Keys(c.topics)) {
		t := c.topics[name]
		configs := map[string]string{admin.CleanupPolicy: t.policy}
		s.Topics = append(s.Topics, cluster.Topic{Name: name, ID: t.id, Configs: configs})
	}
	c.each(func(id cluster.PartitionID, l *fakeLog) {
		s.Partitions = append(s.Partitions, cluster.Partition{
			PartitionID: id, Replicas: []int32{1, 2}, Leader: cluster.Known(l.leader), SizeBytes: cluster.Known(l.size()),
		})
	})
	return s, s.Normalize()
}

func (c *fakeCluster) Offsets(context.Context, *cluster.Snapshot) (map[cluster.PartitionID]admin.Offsets, error) {
	var err error
	offsets := map[cluster.PartitionID]admin.Offsets{}
	c.each(func(id cluster.PartitionID, l *fakeLog) {
		if l.leader == cluster.NoLeader {
			err = errors.New("leader not available")
		} else {
			offsets[id] = admin.Offsets{Start: l.start, End: l.end}
		}
	})
	return offsets, err
}

func (c *fakeCluster) Commits(context.Context) (admin.Commits, error) {
	commits := admin.Commits{}
	for group := range c.groups {
		commits[group] = map[cluster.PartitionID]int64{}
	}
	c.each(func(id cluster.PartitionID, l *fakeLog) {
		for group, topic := range c.groups {
			if topic == id.Topic {
				commits[group][id] = max(0, l.end-c.lag[group])
			}
		}
	})
	return commits, c.commitsErr
}

// rig is a monitor on a fake cluster.
type rig struct {
	*fakeCluster
	t       *testing.T
	monitor Monitor
}

func newRig(t *testing.T) *rig {
	c := newFake()
	return &rig{fakeCluster: c, t: t, monitor: Monitor{
		Sampling: config.Sampling{Window: 10 * time.Minute, Windows: 3, MinSamples: 3},
		Records:  new(state.Memory), Clock: c,
	}}
}

// sample takes n samples, each after a minute has passed, and returns the last.
func (r *rig) sample(n int) (last Sampled) {
	r.t.Helper()
	for range n {
		r.pass(time.Minute)
		var err error
		last, err = r.monitor.Sample(r.t.Context(), r)
		check(r.t, err)
	}
	return last
}

func (r *rig) snapshot() *cluster.Snapshot {
	s, err := r.Snapshot(r.t.Context(), admin.Everything)
	check(r.t, err)
	return s
}

func (r *rig) recall() (*cluster.Snapshot, Coverage) {
	r.t.Helper()
	s := r.snapshot()
	e, err := r.monitor.FromWindows(r.t.Context(), s)
	check(r.t, err)
	return e.Apply()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRate(t *testing.T, what string, got cluster.Optional[float64], want, tolerance float64) {
	t.Helper()
	if !got.Known || math.Abs(got.Value-want) > tolerance*want {
		t.Errorf("%s is %+v, want %g", what, got, want)
	}
}

func wantUnknown(t *testing.T, what string, got cluster.Optional[float64]) {
	t.Helper()
	if got.Known {
		t.Errorf("%s is %g, want it unknown", what, got.Value)
	}
}

func wantWarning(t *testing.T, warnings []string, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(warnings, "\n"), text) {
		t.Errorf("no warning has %q: %q", text, warnings)
	}
}
