package admintest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/pkg/cluster"
)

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
