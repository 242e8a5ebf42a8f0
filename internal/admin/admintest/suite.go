// Package admintest tests an [admin.Cluster] against its contract. The client for real brokers and the model both
// run it, so that the model cannot drift from Kafka.
package admintest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/pkg/cluster"
)

// Rig is a cluster of the live brokers 1 to 4, each with a rack and two log directories.
// Its functions fail the test that they are given.
type Rig struct {
	Cluster admin.Cluster
	// Version says which of the controllers' behaviours to expect.
	Version sim.Version
	// CreateTopic makes a topic whose partitions hold at least sizeBytes each and are led by their first replicas.
	CreateTopic func(t *testing.T, name string, sizeBytes int, replicas ...[]int32)
	DeleteTopic func(t *testing.T, name string)
	StopBroker  func(t *testing.T, id int32)
	StartBroker func(t *testing.T, id int32)
	// Eventually lets time pass until check returns nil.
	Eventually func(t *testing.T, what string, check func() error)
	// Pause lets a few seconds pass, in which a small move would end unless something held it.
	Pause func()
}

// sizeBytes is several fetches' worth, so that a throttle holds even a partition with one replica.
const sizeBytes = 300_000

// Run runs the suite. Each case has a topic of its own, named as the case is.
func Run(t *testing.T, rig Rig) {
	for _, c := range []struct {
		name string
		run  func(*testCase)
	}{
		{"snapshot", snapshotHoldsWhatIsAsked},
		{"empty-writes", emptyWritesDoNothing},
		{"bad-targets", badTargetsFailAlone},
		{"move", moveShowsTheUnionUntilItEnds},
		{"reorder", reorderEndsAtOnce},
		{"cancel", cancelLeavesAnotherOrder},
		{"retarget", secondTargetAppliesToTheUnion},
		{"recreate", deletionEndsMoves},
		{"lists", listsAreEditedAsKafkaDoes},
		{"spoiled-list", leadingCommaThrottlesNothing},
		{"rates", ratesAreSetOnEachBroker},
		{"log-dirs", replicasMoveBetweenLogDirs},
		{"watermarks", leadersTellTheirWatermarks},
		{"rights", checkingRightsChangesNothing},
		{"dead-broker", deadBrokerKeepsWhatItHad},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(&testCase{T: t, rig: rig, topic: c.name}) })
	}
}

// testCase is one running case, with its own topic.
type testCase struct {
	*testing.T
	rig   Rig
	topic string
}

func (t *testCase) create(replicas ...[]int32) {
	t.rig.CreateTopic(t.T, t.topic, sizeBytes, replicas...)
}

func (t *testCase) id(number int32) cluster.PartitionID {
	return cluster.PartitionID{Topic: t.topic, Number: number}
}

func (t *testCase) read(query admin.Query) *cluster.Snapshot {
	t.Helper()
	s, err := t.rig.Cluster.Snapshot(t.Context(), query)
	t.want(nil, err)
	return s
}

// await waits for a snapshot of the topic that check accepts, and returns it.
func (t *testCase) await(what string, check func(*cluster.Snapshot) error) (s *cluster.Snapshot) {
	t.Helper()
	t.rig.Eventually(t.T, what, func() error {
		s = t.read(admin.Query{Topics: []string{t.topic}, Sizes: true, Configs: true})
		return check(s)
	})
	return s
}

// state sums up a partition, with the lists whose order Kafka does not fix sorted.
func state(p *cluster.Partition) string {
	if p == nil {
		return "absent"
	}
	sorted := func(ids []int32) []int32 { return slices.Sorted(slices.Values(ids)) }
	text := fmt.Sprintf("%v leader %d isr %v", p.Replicas, p.Leader.Value, sorted(p.ISR))
	if p.Moving() {
		text += fmt.Sprintf(" adding %v removing %v", sorted(p.Adding), sorted(p.Removing))
	}
	if len(p.Offline) > 0 {
		text += fmt.Sprintf(" offline %v", p.Offline)
	}
	return text
}

func (t *testCase) awaitState(number int32, want string) *cluster.Partition {
	t.Helper()
	id := t.id(number)
	return t.await(want, func(s *cluster.Snapshot) error { return same(state(s.Partition(id)), want) }).Partition(id)
}

// wantStill requires that the partition has the state now, and still has it after a pause.
func (t *testCase) wantStill(number int32, want string) {
	t.Helper()
	t.awaitState(number, want)
	t.rig.Pause()
	t.want(nil, same(state(t.read(admin.Query{}).Partition(t.id(number))), want))
}

func (t *testCase) awaitConfigs(want map[string]string) {
	t.Helper()
	t.await("topic configs", func(s *cluster.Snapshot) error { return sameConfigs(s.Topic(t.topic).Configs, want) })
}

func (t *testCase) awaitRates(id int32, want map[string]string) {
	t.Helper()
	t.await("the broker's rates", func(s *cluster.Snapshot) error { return sameConfigs(s.Broker(id).Configs, want) })
}

func same[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// sameConfigs compares the throttle settings, which must have been read.
func sameConfigs(got, want map[string]string) error {
	got = maps.Clone(got)
	delete(got, admin.CleanupPolicy)
	if got == nil || !maps.Equal(got, want) {
		return fmt.Errorf("got %#v, want %v", got, want)
	}
	return nil
}

// outcome returns the error of a write of one item.
func outcome[K comparable](failures admin.Failures[K], err error) error {
	return errors.Join(append(slices.Collect(maps.Values(failures)), err)...)
}

// want requires that err is or wraps target. A nil target requires success.
func (t *testCase) want(target, err error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v", err, target)
	}
}

func (t *testCase) reassign(number int32, target ...int32) error {
	return outcome(t.rig.Cluster.Reassign(t.Context(), map[cluster.PartitionID][]int32{t.id(number): target}))
}

func (t *testCase) cancel(number int32) error {
	return outcome(t.rig.Cluster.CancelMoves(t.Context(), []cluster.PartitionID{t.id(number)}))
}

func (t *testCase) elect(number int32) error {
	return outcome(t.rig.Cluster.ElectPreferred(t.Context(), []cluster.PartitionID{t.id(number)}))
}

func (t *testCase) editList(op admin.ConfigOp, value string) error {
	edits := map[string][]admin.ConfigEdit{t.topic: {{Op: op, Key: admin.LeaderReplicas, Value: value}}}
	return outcome(t.rig.Cluster.AlterTopics(t.Context(), edits))
}

func (t *testCase) editBroker(id int32, op admin.ConfigOp, key, value string) error {
	edits := map[int32][]admin.ConfigEdit{id: {{Op: op, Key: key, Value: value}}}
	return outcome(t.rig.Cluster.AlterBrokers(t.Context(), edits))
}

// hold keeps every move of a partition that broker 1 leads in flight, until release is called.
func (t *testCase) hold(list string) (release func()) {
	t.Helper()
	t.want(nil, t.editBroker(1, admin.Set, admin.LeaderRate, "1"))
	t.want(nil, t.editList(admin.Set, list))
	t.awaitRates(1, map[string]string{admin.LeaderRate: "1"})
	t.awaitConfigs(map[string]string{admin.LeaderReplicas: list})
	// The in-sync followers' idle fetches have to use up the quota first.
	t.rig.Pause()
	return func() {
		t.want(nil, t.editBroker(1, admin.Delete, admin.LeaderRate, ""))
		t.awaitRates(1, nil)
	}
}
