package safety_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

func parse(t *testing.T, brokers, partitions string) *cluster.Snapshot {
	t.Helper()
	const format = `{"version":1,"brokers":[%s],"topics":[{"name":"t","min_isr":2}],"partitions":[%s]}`
	s, err := cluster.Parse(fmt.Appendf(nil, format, brokers, partitions))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func partition(number int, broker int32, dir string, size int64) string {
	const format = `{"topic":"t","partition":%d,"replicas":[%d],"log_dirs":[%q],"size_bytes":%d}`
	return fmt.Sprintf(format, number, broker, dir, size)
}

func id(number int32) cluster.PartitionID { return cluster.PartitionID{Topic: "t", Number: number} }

func to(number, broker int32) reassignment.Target {
	return reassignment.Target{PartitionID: id(number), Replicas: []int32{broker}}
}

func planOf(targets ...reassignment.Target) *reassignment.Plan {
	return &reassignment.Plan{Partitions: targets}
}

func limits(capacities map[int32]safety.Capacity) safety.Limits {
	return safety.Limits{MaxUsage: 1, Capacities: capacities}
}

func TestSizeAndUseOfABroker(t *testing.T) {
	const reported = `{"path":"/a","total_bytes":1000,"usable_bytes":600}`
	const unsized = `{"path":"/a"},{"path":"/b"}`
	threeDirs := map[string]int64{"/a": 300, "/b": 300, "/c": 300}
	for name, c := range map[string]struct {
		dirs     string
		capacity safety.Capacity
		want     string
	}{
		"unknown":                        {unsized, safety.Capacity{}, "unknown"},
		"reported, with other files":     {reported, safety.Capacity{}, "400 of 1000"},
		"size without free space":        {`{"path":"/a","total_bytes":1000}`, safety.Capacity{}, "100 of 1000"},
		"configured":                     {unsized, safety.Capacity{DiskBytes: 500}, "100 of 500"},
		"configured as reported":         {reported, safety.Capacity{DiskBytes: 1000}, "400 of 1000"},
		"a share of a volume":            {reported, safety.Capacity{DiskBytes: 500}, "100 of 500"},
		"a share that others have taken": {reported, safety.Capacity{DiskBytes: 900}, "300 of 900"},
		"configured above the report":    {reported, safety.Capacity{DiskBytes: 5000}, "400 of 5000"},
		"a directory that it lacks":      {unsized, safety.Capacity{LogDirBytes: threeDirs}, "100 of 600"},
		"a directory that has failed": {
			`{"path":"/a"},{"path":"/b","offline":true}`, safety.Capacity{LogDirBytes: threeDirs}, "100 of 300",
		},
		"a directory that only Kafka knows": {
			`{"path":"/a"},{"path":"/z","total_bytes":50,"usable_bytes":45}`,
			safety.Capacity{LogDirBytes: threeDirs}, "105 of 350",
		},
		"its directories unknown": {"", safety.Capacity{LogDirBytes: threeDirs}, "100 of 900"},
	} {
		s := parse(t, `{"id":1,"log_dirs":[`+c.dirs+`]}`, partition(0, 1, "/a", 100))
		got := "unknown"
		if d := safety.NewRoom(s, limits(map[int32]safety.Capacity{1: c.capacity})).Broker(1); d != nil {
			got = fmt.Sprintf("%d of %d", d.Used, d.Total)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAlikeDirectoriesAreOneDiskWhereTopicsAreHidden(t *testing.T) {
	const figures = `"total_bytes":100,"usable_bytes":40`
	s := parse(t, `{"id":1,"log_dirs":[{"path":"/a",`+figures+`},{"path":"/b",`+figures+`}]}`, "")
	for partial, want := range map[bool]int64{false: 200, true: 100} {
		if s.Partial = partial; safety.NewRoom(s, limits(nil)).Broker(1).Total != want {
			t.Errorf("with partial %v, the total is not %d", partial, want)
		}
	}
}

func TestACopyMustFitOneDirectoryWhateverTheTotal(t *testing.T) {
	const unsized = `{"path":"/a"},{"path":"/b"}`
	const reported = `{"path":"/a","total_bytes":100,"usable_bytes":40},{"path":"/b","total_bytes":100,"usable_bytes":45}`
	for dirs, capacity := range map[string]safety.Capacity{
		unsized:  {LogDirBytes: map[string]int64{"/a": 100, "/b": 100}},
		reported: {DiskBytes: 10_000},
	} {
		s := parse(t, `{"id":1,"log_dirs":[`+dirs+`]},{"id":2}`,
			partition(0, 1, "/a", 60)+","+partition(1, 1, "/b", 55)+","+partition(2, 2, "", 46)+","+partition(3, 2, "", 45))
		own := limits(map[int32]safety.Capacity{1: capacity})
		stuck := safety.Order(s, own, planOf(to(2, 1))).Stuck
		if len(stuck) != 1 || stuck[0].Disk.String() != "/b on broker 1" || stuck[0].Disk.Used != 101 {
			t.Errorf("%s: 46 bytes into 40 and 45 leaves %v stuck", dirs, stuck)
		}
		if stuck := safety.Order(s, own, planOf(to(3, 1))).Stuck; stuck != nil {
			t.Errorf("%s: 45 bytes into 40 and 45 leaves %v stuck", dirs, stuck)
		}
	}
}

// swap has brokers 1 and 2 trade partitions 0 and 1, while broker 3 sends partition 2 to broker 2.
// All fits only if broker 2 takes partition 0 first.
func swap(t *testing.T, sizeOfBroker2 int64) (*cluster.Snapshot, safety.Limits, *reassignment.Plan) {
	t.Helper()
	s := parse(t, `{"id":1},{"id":2},{"id":3}`,
		partition(0, 1, "", 50)+","+partition(1, 2, "", 50)+","+partition(2, 3, "", 50))
	own := limits(map[int32]safety.Capacity{1: {DiskBytes: 60}, 2: {DiskBytes: sizeOfBroker2}})
	return s, own, planOf(to(2, 2), to(1, 1), to(0, 2))
}

func TestOrderLetsTheMovesThatMakeRoomGoFirst(t *testing.T) {
	got := safety.Order(swap(t, 100))
	if got.Stuck != nil || got.Turns[id(0)] != 1 || got.Turns[id(1)] != 2 || got.Turns[id(2)] != 3 {
		t.Errorf("got %+v", got)
	}
	if got := safety.Order(swap(t, 99)); len(got.Stuck) != 3 {
		t.Errorf("with no room to begin, got %+v", got)
	}
	if got := safety.Order(swap(t, 150)); got.Stuck != nil || len(got.Turns) != 1 {
		t.Errorf("with room on broker 2 for all, only the move to broker 1 needs a turn; got %+v", got)
	}
}

func TestOrderPutsARepairFirstUnlessThatBlocksThePlan(t *testing.T) {
	s, own, plan := swap(t, 100)
	s.Broker(3).Down = true
	if got := safety.Order(s, own, plan); got.Turns[id(2)] != 3 || got.Stuck != nil {
		t.Errorf("where all fits only with the repair last, got %+v", got)
	}
	plan.Partitions = planOf(to(2, 2), to(0, 2)).Partitions
	if got := safety.Order(s, own, plan); got.Turns[id(2)] != 1 || len(got.Stuck) != 1 {
		t.Errorf("where only one move fits, got %+v", got)
	}
}

func TestOrderCountsMovesUnderWay(t *testing.T) {
	const moving = `{"topic":"t","partition":0,"replicas":[2,1],"adding":[2],"removing":[1],"size_bytes":60}`
	s := parse(t, `{"id":1},{"id":2},{"id":3}`, moving+","+partition(1, 3, "", 60))
	own := limits(map[int32]safety.Capacity{1: {DiskBytes: 100}, 2: {DiskBytes: 100}})
	if got := safety.Order(s, own, planOf(to(1, 2))); len(got.Stuck) != 1 {
		t.Errorf("the receiver of a running move has no room left; got %+v", got)
	}
	if got := safety.Order(s, own, planOf(to(1, 1))); got.Stuck != nil {
		t.Errorf("its sender will have room; got %+v", got)
	}
}

func TestLedgerAdmitsMovesInAnOrderThatEnds(t *testing.T) {
	s, own, plan := swap(t, 100)
	ledger, now := safety.NewLedger(s, own, plan.Partitions, safety.Order(s, own, plan).Turns), time.Unix(0, 0)
	admits := func(number int32) bool {
		_, full := ledger.Admit(id(number), 0)
		return full == nil
	}
	ledger.Observe(s.Brokers, now)
	if admits(2) || admits(1) || !admits(0) {
		t.Fatal("partition 2 fits, but would take the room of partition 0, which alone may start")
	}
	ledger.End(id(0), true, now)
	if ledger.Observe(s.Brokers, now.Add(safety.DeleteDelay-1)); admits(1) {
		t.Fatal("partition 1 starts before Kafka has deleted the old copy of partition 0")
	}
	if ledger.Observe(s.Brokers, now.Add(safety.DeleteDelay)); !admits(1) || admits(2) {
		t.Fatal("partition 1 alone is to start once that copy is gone")
	}
}

func TestHealth(t *testing.T) {
	const brokers = `{"id":1},{"id":2},{"id":3,"alive":false},{"id":4,"alive":false}`
	short := safety.Health{UnderReplicated: true, UnderMinISR: true}
	for lists, want := range map[string]safety.Health{
		`"replicas":[1,2],"leader":1,"isr":[1,2]`:                {},
		`"replicas":[1,2]`:                                       {},
		`"replicas":[1,2,3],"leader":1,"isr":[1,2],"adding":[3]`: {},
		`"replicas":[1,2,3]`:                                     {UnderReplicated: true},
		`"replicas":[1,2],"leader":1,"isr":[1]`:                  short,
		`"replicas":[1,3],"leader":1,"isr":[1,3]`:                short,
		`"replicas":[1,3]`:                                       short,
		`"replicas":[3,4]`:                                       {true, true, true},
		`"replicas":[1,2],"leader":-1,"isr":[]`:                  {true, true, true},
	} {
		s := parse(t, brokers, `{"topic":"t","partition":0,`+lists+`}`)
		if got := safety.HealthOf(s, &s.Partitions[0]); got != want {
			t.Errorf("%s: got %+v, want %+v", lists, got, want)
		}
	}
}
