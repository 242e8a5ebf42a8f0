package sim_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

const megabyte = 1_000_000

// model is a cluster of four brokers with a disk of 100 MB each, and a topic "t".
type model struct {
	*sim.Cluster
	t *testing.T
}

func newModel(t *testing.T, sizeBytes int64, replicas ...[]int32) model {
	s := &cluster.Snapshot{}
	for id := int32(1); id <= 4; id++ {
		s.Brokers = append(s.Brokers,
			cluster.Broker{ID: id, LogDirs: []cluster.LogDir{{Path: "/d", TotalBytes: cluster.Known[int64](100 * megabyte)}}})
	}
	m := model{sim.New(s, sim.Options{}), t}
	m.CreateTopic("t", sizeBytes, replicas...)
	m.ResetRecord()
	return m
}

func id(number int32) cluster.PartitionID { return cluster.PartitionID{Topic: "t", Number: number} }

func accepted[K comparable](failures admin.Failures[K], err error) {
	if err != nil || len(failures) > 0 {
		panic(fmt.Sprint(failures, err))
	}
}

func (m model) throttle(bytesPerSec int) {
	rate := fmt.Sprint(bytesPerSec)
	for _, b := range m.State().Brokers {
		rates := []admin.ConfigEdit{{Key: admin.LeaderRate, Value: rate}, {Key: admin.FollowerRate, Value: rate}}
		accepted(m.AlterBrokers(m.t.Context(), map[int32][]admin.ConfigEdit{b.ID: rates}))
	}
	m.configure(admin.LeaderReplicas, "*")
	m.configure(admin.FollowerReplicas, "*")
}

func (m model) configure(key, value string) {
	accepted(m.AlterTopics(m.t.Context(), map[string][]admin.ConfigEdit{"t": {{Key: key, Value: value}}}))
}

func (m model) move(number int32, target ...int32) {
	accepted(m.Reassign(m.t.Context(), map[cluster.PartitionID][]int32{id(number): target}))
}

func (m model) partition(number int32) *cluster.Partition { return m.State().Partition(id(number)) }

// secondsToSettle gives up at 1000.
func (m model) secondsToSettle() (seconds int) {
	moving := func(p cluster.Partition) bool { return p.Moving() }
	for ; seconds < 1000 && slices.ContainsFunc(m.State().Partitions, moving); seconds++ {
		m.Advance(time.Second)
	}
	return seconds
}

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestMovesShareTheBusiestBrokersQuota(t *testing.T) {
	m := newModel(t, 10*megabyte, []int32{1}, []int32{1}, []int32{2}, []int32{3})
	m.throttle(megabyte)
	m.move(0, 4)
	m.move(1, 2)
	m.move(2, 4)
	m.move(3, 4)
	want(t, "seconds for 30 MB into one broker", m.secondsToSettle(), 30)
	record := m.Record()
	want(t, "bytes out of broker 1", record.Brokers[0].BytesOut, 20*megabyte)
	want(t, "bytes into broker 4", record.Brokers[3].BytesIn, 30*megabyte)
	want(t, "copies", len(record.Copies), 4)
	want(t, "moves without a throttle", slices.Concat(record.Unthrottled, record.HalfThrottled), nil)
}

func TestInSyncFollowersUseUpTheQuota(t *testing.T) {
	m := newModel(t, 10*megabyte, []int32{1, 2})
	m.SetWriteRate(id(0), 300_000)
	m.throttle(500_000)
	m.move(0, 1, 3)
	m.Advance(20 * time.Second)
	want(t, "bytes copied", m.partition(0).BytesOn(3).Value, 4*megabyte)
	want(t, "the leader's size", m.partition(0).SizeBytes.Value, 16*megabyte)
	m.throttle(1_600_000)
	want(t, "seconds to close 12 MB at 1 MB/s", m.secondsToSettle(), 12)
}

func TestThrottleThatComesLateIsRecorded(t *testing.T) {
	m := newModel(t, 10*megabyte, []int32{1}, []int32{1})
	m.move(0, 2)
	m.throttle(megabyte)
	m.move(1, 3)
	want(t, "unthrottled", m.Record().Unthrottled, []cluster.PartitionID{id(0)})
	m.LoseThrottles()
	want(t, "seconds once the throttles are lost", m.secondsToSettle(), 1)
	want(t, "unthrottled", m.Record().Unthrottled, []cluster.PartitionID{id(0), id(1)})
}

func TestSpaceReturnsAMinuteLate(t *testing.T) {
	m := newModel(t, 40*megabyte, []int32{1}, []int32{2})
	free := func() int64 { return m.State().Broker(1).LogDirs[0].UsableBytes.Value }
	m.move(0, 3)
	m.secondsToSettle()
	m.move(1, 1)
	m.Advance(59 * time.Second)
	want(t, "free space before the deletion", free(), 20*megabyte)
	want(t, "the disk", m.Record().Brokers[0].Disks[0],
		sim.DiskRecord{Path: "/d", TotalBytes: cluster.Known[int64](100 * megabyte), StartBytes: 40 * megabyte,
			PeakBytes: 80 * megabyte, EndBytes: 40 * megabyte})
	m.Advance(time.Second)
	want(t, "free space after it", free(), 60*megabyte)
}

func TestFullDiskStopsItsBroker(t *testing.T) {
	m := newModel(t, 40*megabyte, []int32{1})
	m.FillDisk(2, "/d", 70*megabyte)
	m.move(0, 2)
	m.Advance(time.Minute)
	want(t, "broker 2 is alive", m.State().Alive(2), false)
	want(t, "ISR", m.partition(0).ISR, []int32{1})
}

func TestMovingALeaderlessPartitionCanLoseItsData(t *testing.T) {
	m := newModel(t, megabyte, []int32{1})
	m.StopBroker(1)
	m.move(0, 2)
	want(t, "seconds", m.secondsToSettle(), 1000)
	failures, _ := m.CancelMoves(t.Context(), []cluster.PartitionID{id(0)})
	want(t, "the cancel is refused", errors.Is(failures[id(0)], admin.ErrInvalidAssignment), true)
	m.configure(admin.UncleanElection, "true")
	m.move(0, 2)
	want(t, "replicas", m.partition(0).Replicas, []int32{2})
	want(t, "size", m.partition(0).SizeBytes.Value, 0)
	want(t, "lost", m.Record().Lost, []cluster.PartitionID{id(0)})
	want(t, "moved without a leader", m.Record().MovedLeaderless, []cluster.PartitionID{id(0)})
}

func TestRestartedBrokerIsLiveBeforeItIsInSync(t *testing.T) {
	m := newModel(t, megabyte, []int32{1, 2})
	m.After(time.Hour, func() { m.StopBroker(1) })
	m.After(2*time.Hour, func() { m.StartBroker(1) })
	m.Advance(2*time.Hour + time.Second)
	want(t, "alive", m.State().Alive(1), true)
	want(t, "ISR", m.partition(0).ISR, []int32{2})
	m.Advance(30 * 24 * time.Hour)
	want(t, "ISR", m.partition(0).ISR, []int32{2, 1})
	want(t, "leader", m.partition(0).Leader.Value, 2)
	want(t, "shortest ISR", m.Record().ShortestISR, 1)
}

func TestEventEndsASleep(t *testing.T) {
	m := newModel(t, 0, []int32{1})
	ctx, cancel := context.WithCancel(t.Context())
	m.After(time.Minute, cancel)
	want(t, "error", m.Sleep(ctx, time.Hour), context.Canceled)
	want(t, "time", m.Record().Elapsed, time.Minute)
}

func TestStaleReadShowsAFinishedMoveAsAPlainUnion(t *testing.T) {
	m := newModel(t, megabyte, []int32{1, 2})
	m.StaleReads(func() bool { return true })
	read := func() string {
		s, err := m.Snapshot(t.Context(), admin.Everything)
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(s.Partitions[0].Replicas, s.Partitions[0].Moving(), len(s.Topics[0].Configs))
	}
	m.configure(admin.LeaderReplicas, "*")
	m.move(0, 1, 3)
	want(t, "after the writes", read(), "[1 3 2] true 0")
	m.Advance(time.Second)
	want(t, "as the move ends", read(), "[1 3 2] false 1")
	m.Advance(time.Second)
	want(t, "a second later", read(), "[1 3] false 1")
}

func TestHooksFailACallBeforeOrAfterItApplies(t *testing.T) {
	m := newModel(t, megabyte, []int32{1, 2})
	lost := errors.New("lost")
	reorder := func() error {
		_, err := m.Reassign(t.Context(), map[cluster.PartitionID][]int32{id(0): {2, 1}})
		return err
	}
	m.BeforeCall(func(sim.Op) error { return lost })
	want(t, "error", reorder(), lost)
	want(t, "replicas", m.partition(0).Replicas, []int32{1, 2})
	m.BeforeCall(nil)
	m.AfterCall(func(sim.Op) error { return lost })
	want(t, "error", reorder(), lost)
	want(t, "replicas", m.partition(0).Replicas, []int32{2, 1})
	want(t, "writes", m.Record().Writes(), 2)
}

func TestDeniedRightIsNamedWithItsACL(t *testing.T) {
	m := newModel(t, megabyte, []int32{1, 2})
	m.Deny(admin.AlterConfigs)
	want(t, "without a throttle", m.CheckRights(t.Context(), admin.Needs{}), nil)
	err := m.CheckRights(t.Context(), admin.Needs{Throttle: true})
	if !errors.Is(err, admin.ErrDenied) || fault.KindOf(err) != fault.Refused ||
		!strings.Contains(fault.HintOf(err), "--operation AlterConfigs --cluster") {
		t.Errorf("got %v with the hint %q", err, fault.HintOf(err))
	}
}

func TestModelCarriesOnFromASnapshot(t *testing.T) {
	s, err := cluster.Parse([]byte(`{"version":1,
		"brokers":[{"id":1, "configs":{"leader.replication.throttled.rate":"1000"}}, {"id":2}, {"id":3}],
		"topics":[{"name":"t", "configs":{"leader.replication.throttled.replicas":"0:1"}}],
		"partitions":[
			{"topic":"t", "partition":0, "replicas":[2,1], "adding":[2], "removing":[1], "size_bytes":10000,
				"replica_bytes":[4000,10000]},
			{"topic":"t", "partition":1, "replicas":[9,3], "log_dirs":["/a","/b"]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	m := model{sim.New(s, sim.Options{}), t}
	want(t, "seconds for the last 6000 bytes", m.secondsToSettle(), 6)
	p := m.partition(1)
	want(t, "a partition on a dead broker",
		fmt.Sprint(p.Leader.Value, p.ISR, p.Offline, p.SizeBytes.Known, p.LogDirOn(3) == "/b"), "3 [3] [9] false true")
}

func BenchmarkHundredThousandMoves(b *testing.B) {
	const brokers, moves, window = 100, 100_000, 500
	s := &cluster.Snapshot{}
	for i := range int32(moves) {
		s.Partitions = append(s.Partitions, cluster.Partition{
			PartitionID: id(i), Replicas: []int32{i % brokers, (i + 1) % brokers},
			SizeBytes: cluster.Known[int64](100 * megabyte),
		})
	}
	if err := s.Normalize(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		m := sim.New(s, sim.Options{})
		for batch := range slices.Chunk(s.Partitions, window) {
			targets := map[cluster.PartitionID][]int32{}
			for _, p := range batch {
				targets[p.PartitionID] = []int32{p.Replicas[0], (p.Replicas[0] + 2) % brokers}
			}
			accepted(m.Reassign(b.Context(), targets))
			m.Advance(5 * time.Second)
			if _, err := m.Snapshot(b.Context(), admin.Everything); err != nil {
				b.Fatal(err)
			}
		}
	}
}
