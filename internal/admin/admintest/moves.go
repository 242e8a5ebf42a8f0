package admintest

import (
	"errors"
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/pkg/cluster"
)

func snapshotHoldsWhatIsAsked(t *testCase) {
	t.create([]int32{1, 2, 3}, []int32{4, 1, 2})
	t.awaitState(0, "[1 2 3] leader 1 isr [1 2 3]")

	full := t.read(admin.Everything)
	if full.ClusterID == "" || full.Partial || len(full.Brokers) != 4 {
		t.Fatalf("cluster %q, partial %v, brokers %+v", full.ClusterID, full.Partial, full.Brokers)
	}
	for _, b := range full.Brokers {
		if b.Down || b.Rack == "" || len(b.LogDirs) != 2 || b.Configs == nil {
			t.Errorf("broker %+v", b)
		}
		if _, free := b.Space(); !free.Known && t.rig.Version != sim.Kafka28 {
			t.Errorf("the free space of broker %+v is unknown", b)
		}
	}
	topic := full.Topic(t.topic)
	if topic.MinISR != cluster.Known[int32](1) || topic.ID == "" || sameConfigs(topic.Configs, nil) != nil {
		t.Errorf("topic %+v", topic)
	}
	p := full.Partition(t.id(1))
	for _, id := range p.Replicas {
		if p.SizeBytes.Value < sizeBytes || p.BytesOn(id) != p.SizeBytes || full.Broker(id).LogDir(p.LogDirOn(id)) == nil {
			t.Errorf("on broker %d, partition %+v", id, p)
		}
	}

	bare := t.read(admin.Query{Topics: []string{t.topic, "absent", t.topic}})
	if len(bare.Topics) != 1 || len(bare.Partitions) != 2 || bare.Partitions[0].SizeBytes.Known ||
		bare.Topics[0].Configs != nil || bare.Brokers[0].LogDirs != nil {
		t.Errorf("a bare snapshot of one topic is %+v", bare)
	}
	none := t.read(admin.Query{Topics: []string{}, Sizes: true})
	if len(none.Topics) > 0 || len(none.Brokers) != 4 || len(none.Brokers[0].LogDirs) != 2 {
		t.Errorf("a snapshot of no topic is %+v", none)
	}
}

// To Kafka, an election of no partitions means all of them.
func emptyWritesDoNothing(t *testCase) {
	t.create([]int32{1, 2})
	t.want(nil, t.reassign(0, 2, 1))
	c, ctx := t.rig.Cluster, t.Context()
	t.want(nil, errors.Join(
		outcome(c.ElectPreferred(ctx, nil)), outcome(c.CancelMoves(ctx, nil)), outcome(c.Reassign(ctx, nil)),
		outcome(c.AlterBrokers(ctx, nil)), outcome(c.AlterTopics(ctx, nil)), outcome(c.MoveLogDirs(ctx, nil)),
	))
	t.wantStill(0, "[2 1] leader 1 isr [1 2]")
}

func badTargetsFailAlone(t *testCase) {
	t.create([]int32{1, 2}, []int32{1, 2}, []int32{1, 2}, []int32{1, 2})
	absent := cluster.PartitionID{Topic: "absent"}
	failures, err := t.rig.Cluster.Reassign(t.Context(), map[cluster.PartitionID][]int32{
		t.id(0): {1, 3}, t.id(1): nil, t.id(2): {3, 3}, t.id(3): {1, 77}, t.id(9): {1, 2}, absent: {1, 2},
	})
	t.want(nil, err)
	t.want(nil, failures[t.id(0)])
	for _, number := range []int32{1, 2, 3} {
		t.want(admin.ErrInvalidAssignment, failures[t.id(number)])
	}
	t.want(admin.ErrUnknownPartition, failures[t.id(9)])
	t.want(admin.ErrUnknownPartition, failures[absent])
	t.want(admin.ErrUnknownPartition, t.elect(9))
	t.awaitState(0, "[1 3] leader 1 isr [1 3]")
	t.awaitState(1, "[1 2] leader 1 isr [1 2]")
}

func moveShowsTheUnionUntilItEnds(t *testCase) {
	t.create([]int32{1, 2, 3})
	release := t.hold("0:1,0:2,0:3")
	t.want(nil, t.reassign(0, 4, 3, 2))
	t.want(nil, t.reassign(0, 4, 3, 2))
	t.wantStill(0, "[4 3 2 1] leader 1 isr [1 2 3] adding [4] removing [1]")
	t.want(admin.ErrNotElectable, t.elect(0))
	t.await("the new replica's size", func(s *cluster.Snapshot) error {
		p := s.Partition(t.id(0))
		return same(p.BytesOn(4).Value < sizeBytes && p.SizeBytes.Value >= sizeBytes && !p.UnderReplicated(), true)
	})
	release()
	t.awaitState(0, "[4 3 2] leader 4 isr [2 3 4]")
}

func reorderEndsAtOnce(t *testCase) {
	t.create([]int32{1, 2, 3})
	t.want(nil, t.reassign(0, 3, 1, 2))
	t.awaitState(0, "[3 1 2] leader 1 isr [1 2 3]")
	t.want(admin.ErrNotMoving, t.cancel(0))
	t.want(nil, t.elect(0))
	t.awaitState(0, "[3 1 2] leader 3 isr [1 2 3]")
	t.want(nil, t.elect(0))
	t.want(nil, t.reassign(0, 2, 1))
	t.awaitState(0, "[2 1] leader 2 isr [1 2]")
}

func cancelLeavesAnotherOrder(t *testCase) {
	t.create([]int32{1, 2, 3})
	defer t.hold("*")()
	t.want(nil, t.reassign(0, 4, 3, 2))
	t.want(nil, t.cancel(0))
	t.awaitState(0, "[3 2 1] leader 1 isr [1 2 3]")
	t.want(admin.ErrNotMoving, t.cancel(0))
}

func secondTargetAppliesToTheUnion(t *testCase) {
	t.create([]int32{1, 2}, []int32{1, 2}, []int32{1, 2})
	release := t.hold("*")
	for number, second := range [][]int32{{1, 4}, {1, 2}, {1, 2, 3}} {
		t.want(nil, t.reassign(int32(number), 1, 3))
		t.want(nil, t.reassign(int32(number), second...))
	}
	t.want(nil, t.cancel(0))
	release()
	if t.rig.Version == sim.Kafka28 {
		t.awaitState(0, "[1 2] leader 1 isr [1 2]")
		t.awaitState(1, "[1 2] leader 1 isr [1 2]")
		t.awaitState(2, "[1 2 3] leader 1 isr [1 2 3]")
		return
	}
	t.awaitState(0, "[1 2 3] leader 1 isr [1 2 3]")
	t.awaitState(2, "[1 3] leader 1 isr [1 3]")
	if t.rig.Version != sim.Kafka39 {
		t.wantStill(1, "[1 2 3] leader 1 isr [1 2 3] adding [3] removing [3]")
		t.want(nil, t.cancel(1))
	}
	t.awaitState(1, "[1 2] leader 1 isr [1 2]")
}

func deletionEndsMoves(t *testCase) {
	t.create([]int32{1, 2})
	first := t.read(admin.Query{}).Topic(t.topic).ID
	defer t.hold("*")()
	t.want(nil, t.reassign(0, 1, 3))
	if t.rig.Version == sim.Kafka28 {
		// ZooKeeper's controller puts a deletion off until the topic's moves have ended.
		t.want(nil, t.cancel(0))
	}
	t.rig.DeleteTopic(t.T, t.topic)
	t.awaitState(0, "absent")
	t.want(admin.ErrUnknownPartition, t.editList(admin.Set, "0:1"))
	t.create([]int32{2, 4})
	t.awaitState(0, "[2 4] leader 2 isr [2 4]")
	t.awaitConfigs(nil)
	if second := t.read(admin.Query{}).Topic(t.topic).ID; second == first {
		t.Errorf("the new topic has the old id %q", first)
	}
}

func deadBrokerKeepsWhatItHad(t *testCase) {
	t.create([]int32{4, 1, 2}, []int32{4}, []int32{1, 2}, []int32{1, 4}, []int32{1, 2, 4}, []int32{1, 4})
	t.want(nil, t.editBroker(4, admin.Set, admin.FollowerRate, "900000000"))
	t.awaitRates(4, map[string]string{admin.FollowerRate: "900000000"})
	t.rig.StopBroker(t.T, 4)

	t.awaitState(0, "[4 1 2] leader 1 isr [1 2] offline [4]")
	s := t.await("the broker to be down", func(s *cluster.Snapshot) error { return same(s.Alive(4), false) })
	if b := s.Broker(4); b.Configs != nil || b.LogDirs != nil || (b.Rack != "") != (t.rig.Version == sim.Kafka44) {
		t.Errorf("the dead broker is %+v", b)
	}
	if p := s.Partition(t.id(0)); p.ReplicaBytes[0].Known || p.SizeBytes.Value < sizeBytes {
		t.Errorf("its partition is %+v", p)
	}
	t.want(admin.ErrBrokerDown, t.editBroker(4, admin.Delete, admin.FollowerRate, ""))
	t.want(admin.ErrNotElectable, t.elect(0))
	lastReplicaIsDown(t)
	movesNameADeadBroker(t)

	t.rig.StartBroker(t.T, 4)
	t.awaitState(0, "[4 1 2] leader 1 isr [1 2 4]")
	t.awaitState(1, "[4] leader 4 isr [4]")
	if t.rig.Version != sim.Kafka28 {
		t.awaitState(2, "[1 4] leader 1 isr [1 4]")
	}
	t.awaitRates(4, map[string]string{admin.FollowerRate: "900000000"})
}

func lastReplicaIsDown(t *testCase) {
	if t.rig.Version != sim.Kafka44 {
		t.awaitState(1, "[4] leader -1 isr [4] offline [4]")
		return
	}
	p := t.awaitState(1, "[4] leader -1 isr [] offline [4]")
	if !slices.Equal(p.ELR, []int32{4}) || p.SizeBytes.Known || p.ISR == nil {
		t.Errorf("the leaderless partition is %+v", p)
	}
}

func movesNameADeadBroker(t *testCase) {
	t.want(nil, t.reassign(3, 1, 3))
	t.awaitState(3, "[1 3] leader 1 isr [1 3]")
	if t.rig.Version == sim.Kafka28 {
		t.want(admin.ErrInvalidAssignment, t.reassign(2, 1, 4))
		return
	}
	t.want(nil, t.reassign(2, 1, 4))
	t.want(nil, t.reassign(4, 1, 4))
	t.want(nil, t.reassign(5, 3, 4))
	t.wantStill(2, "[1 4 2] leader 1 isr [1 2] adding [4] removing [2] offline [4]")
	if t.rig.Version == sim.Kafka37 {
		t.awaitState(4, "[1 4] leader 1 isr [1] offline [4]")
	} else {
		t.awaitState(4, "[1 4 2] leader 1 isr [1 2] adding [] removing [2] offline [4]")
	}
	if t.rig.Version == sim.Kafka39 {
		t.awaitState(5, "[3 4 1] leader 1 isr [1 3] adding [3] removing [1] offline [4]")
	} else {
		t.awaitState(5, "[3 4] leader 3 isr [3] offline [4]")
	}
}
