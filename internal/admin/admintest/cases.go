package admintest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	controllers := t.read(admin.WithControllers).Controllers
	if full.Controllers != nil || controllers == nil ||
		slices.ContainsFunc(controllers.Voters, func(v cluster.Voter) bool { return !v.InSync }) {
		t.Errorf("the controllers are %+v when asked for, and otherwise %+v", controllers, full.Controllers)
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
	watching, stopWatching := context.WithCancel(t.Context())
	seenAway := t.rig.Cluster.WatchDepartures(watching, []int32{2, 4}, []string{t.topic})
	t.rig.StopBroker(t.T, 4)

	t.awaitState(0, "[4 1 2] leader 1 isr [1 2] offline [4]")
	s := t.await("the broker to be down", func(s *cluster.Snapshot) error { return same(s.Alive(4), false) })
	if b := s.Broker(4); b.Configs != nil || b.LogDirs != nil || (b.Rack != "") != (t.rig.Version == sim.Kafka44) {
		t.Errorf("the dead broker is %+v", b)
	}
	t.rig.Eventually(t.T, "the departure to be seen", func() error { return same(fmt.Sprint(seenAway()), "[4]") })
	stopWatching()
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

func listsAreEditedAsKafkaDoes(t *testCase) {
	t.create([]int32{1, 2})
	type step struct {
		op          admin.ConfigOp
		value, want string
		err         error
	}
	steps := []step{
		{admin.Set, "0:1", "0:1", nil},
		{admin.Append, "0:2,0:3", "0:1,0:2,0:3", nil},
		{admin.Subtract, "0:2,5:5", "0:1,0:3", nil},
		{admin.Subtract, "0:1,0:3", "", nil},
		{admin.Set, "*", "*", nil},
		{admin.Append, "0:1", "*", admin.ErrInvalidConfig},
		{admin.Subtract, "0:1", "*", nil},
		{admin.Set, "0-1", "*", admin.ErrInvalidConfig},
		{admin.Set, strings.Repeat("0:1,", 9000) + "0:1", "*", admin.ErrInvalidConfig},
		{admin.Set, "0:1, 0:2", "0:1,0:2", nil},
	}
	if t.rig.Version == sim.Kafka28 {
		steps = append(steps, step{admin.Set, "", "", nil}, step{admin.Append, "0:1", ",0:1", nil},
			step{admin.Append, "0:1", ",0:1,0:1", nil})
	} else {
		steps = append(steps, step{admin.Subtract, "0:2", "0:1,0:2", nil}, step{admin.Set, "", "", nil},
			step{admin.Append, "0:1", "0:1", nil}, step{admin.Append, "0:1,0:2", "0:1,0:2", nil})
	}
	for _, step := range steps {
		t.want(step.err, t.editList(step.op, step.value))
		t.awaitConfigs(map[string]string{admin.LeaderReplicas: step.want})
	}
	twice := map[string][]admin.ConfigEdit{t.topic: {
		{Op: admin.Append, Key: admin.LeaderReplicas, Value: "0:3"},
		{Op: admin.Subtract, Key: admin.LeaderReplicas, Value: "0:1"},
	}}
	t.want(admin.ErrInvalidConfig, outcome(t.rig.Cluster.AlterTopics(t.Context(), twice)))
	t.want(nil, t.editList(admin.Delete, ""))
	t.awaitConfigs(nil)
}

func leadingCommaThrottlesNothing(t *testCase) {
	t.create([]int32{1, 2})
	defer t.hold(",0:1")()
	t.want(nil, t.reassign(0, 1, 3))
	t.awaitState(0, "[1 3] leader 1 isr [1 3]")
	// A broker of Kafka 2.8 does not start while such a list exists.
	t.want(nil, t.editList(admin.Delete, ""))
}

func ratesAreSetOnEachBroker(t *testCase) {
	t.create([]int32{1, 2})
	failures, err := t.rig.Cluster.AlterBrokers(t.Context(), map[int32][]admin.ConfigEdit{
		2:  {{Key: admin.LeaderRate, Value: "0"}, {Key: admin.LogDirRate, Value: "5000"}},
		3:  {{Key: admin.FollowerRate, Value: "50MB"}},
		77: {{Key: admin.FollowerRate, Value: "5000"}},
	})
	t.want(nil, errors.Join(err, failures[2]))
	t.want(admin.ErrInvalidConfig, failures[3])
	t.want(admin.ErrBrokerDown, failures[77])
	t.awaitRates(2, map[string]string{admin.LeaderRate: "0", admin.LogDirRate: "5000"})
	t.awaitRates(3, nil)
	t.want(nil, t.editBroker(2, admin.Delete, admin.LeaderRate, ""))
	t.want(nil, t.editBroker(2, admin.Delete, admin.LogDirRate, ""))
	t.want(nil, t.editBroker(2, admin.Delete, admin.FollowerRate, ""))
	t.awaitRates(2, nil)
}

func checkingRightsChangesNothing(t *testCase) {
	t.create([]int32{1, 2})
	t.want(nil, t.rig.Cluster.CheckRights(t.Context(), admin.Needs{Topics: []string{t.topic, "absent"}, Throttle: true}))
	t.rig.Pause()
	s := t.read(admin.Everything)
	t.want(nil, errors.Join(sameConfigs(s.Topic(t.topic).Configs, nil), sameConfigs(s.Broker(1).Configs, nil),
		same(s.Topic("absent"), nil)))
}

func replicasMoveBetweenLogDirs(t *testCase) {
	// A broker copies 1 MiB at a time between its disks, whatever the rate.
	t.rig.CreateTopic(t.T, t.topic, 4_000_000, []int32{1, 2})
	s := t.read(admin.Everything)
	from, to := s.Partition(t.id(0)).LogDirOn(2), s.Broker(2).LogDirs[0].Path
	if to == from {
		to = s.Broker(2).LogDirs[1].Path
	}
	t.want(admin.ErrUnknownLogDir, t.moveTo(2, to+"/"))
	t.want(admin.ErrBrokerDown, t.moveTo(77, to))

	t.want(nil, t.editBroker(2, admin.Set, admin.LogDirRate, "1"))
	t.awaitRates(2, map[string]string{admin.LogDirRate: "1"})
	t.want(nil, t.moveTo(2, to))
	t.awaitDirs(2, from, to)
	t.want(nil, t.moveTo(2, from))
	t.awaitDirs(2, from, "")
	t.want(nil, t.editBroker(2, admin.Delete, admin.LogDirRate, ""))
	t.want(nil, t.moveTo(2, to))
	t.awaitDirs(2, to, "")

	for id, dir := range map[int32]string{3: s.Broker(3).LogDirs[0].Path, 4: s.Broker(4).LogDirs[1].Path} {
		t.want(admin.ErrReplicaAbsent, t.moveTo(id, dir))
		t.want(nil, t.reassign(0, 1, id))
		t.awaitState(0, fmt.Sprintf("[1 %d] leader 1 isr [1 %[1]d]", id))
		t.awaitDirs(id, dir, "")
	}
}

func (t *testCase) moveTo(broker int32, dir string) error {
	dirs := map[admin.Replica]string{{PartitionID: t.id(0), Broker: broker}: dir}
	return outcome(t.rig.Cluster.MoveLogDirs(t.Context(), dirs))
}

// awaitDirs waits until the replica is in one directory and has a future copy in another, or none.
func (t *testCase) awaitDirs(broker int32, present, future string) {
	t.Helper()
	t.await("the replica's directories", func(s *cluster.Snapshot) error {
		got := [2]string{s.Partition(t.id(0)).LogDirOn(broker), ""}
		for _, move := range s.DirMoves {
			got[1] += move.LogDir
		}
		return same(got, [2]string{present, future})
	})
}

func leadersTellTheirWatermarks(t *testCase) {
	t.create([]int32{1, 2}, []int32{2, 3})
	t.awaitState(1, "[2 3] leader 2 isr [2 3]")
	// Broker 1 does not lead partition 1, and there is no broker 9.
	asked := map[int32][]cluster.PartitionID{1: {t.id(0), t.id(1)}, 9: {t.id(1)}}
	marks, failures := t.rig.Cluster.Watermarks(t.Context(), asked)
	if mark, told := marks[t.id(0)]; !told || mark.High != mark.End || len(marks) != 1 {
		t.Errorf("with no write in flight, the watermarks are %v", marks)
	}
	if failures[9] == nil || len(failures) != 1 {
		t.Errorf("the failures are %v", failures)
	}
}
