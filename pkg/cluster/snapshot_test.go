package cluster_test

import (
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
)

func TestLookUps(t *testing.T) {
	s := parse(t, string(fixture(t)))
	same(t, "broker", s.Broker(0).Rack, "az-a")
	same(t, "unknown broker", s.Broker(3), nil)
	same(t, "alive", []bool{s.Alive(1), s.Alive(2), s.Alive(3)}, []bool{true, false, false})
	same(t, "topic", s.Topic("orders").MinISR, known32(2))
	same(t, "prefix of a topic", s.Topic("order"), nil)
	same(t, "partition", s.Partition(id("orders", 1)).Replicas, []int32{0})
	same(t, "unknown partition", s.Partition(id("old", 1)), nil)
	same(t, "partitions of topics",
		[]int{len(s.PartitionsOf("old")), len(s.PartitionsOf("order")), len(s.PartitionsOf("orders"))}, []int{1, 0, 2})
	same(t, "log directory", s.Broker(0).LogDir("/d2").Offline, true)
	same(t, "unknown log directory", s.Broker(0).LogDir("/d"), nil)
}

func TestBrokersAreFoundAcrossGapsInTheirIDs(t *testing.T) {
	s := &cluster.Snapshot{Brokers: []cluster.Broker{{ID: 5}, {ID: 6}, {ID: 8}, {ID: 9}, {ID: 1001}}}
	var found []int32
	for id := int32(-1); id < 1010; id++ {
		if b := s.Broker(id); b != nil {
			found = append(found, b.ID)
		}
	}
	same(t, "brokers", found, []int32{5, 6, 8, 9, 1001})
	same(t, "a broker of an empty cluster", new(cluster.Snapshot).Broker(0), nil)
}

func TestACloneChangesOnItsOwn(t *testing.T) {
	s := parse(t, string(fixture(t)))
	clone := s.Clone()
	clone.Brokers[0].Down, clone.Topics[0].Name, clone.Partitions[0].Replicas, clone.DirMoves[0].Bytes = true, "x", nil, 0
	same(t, "the original", write(t, s), string(fixture(t)))
}

func TestAPartitionInMidMove(t *testing.T) {
	p := parse(t, string(fixture(t))).Partition(id("orders", 0))
	same(t, "moving", p.Moving(), true)
	same(t, "target", p.Target(), []int32{1, 0})
	same(t, "original", p.Original(), []int32{0, 2})
	same(t, "replicas", p.Replicas, []int32{1, 0, 2})
	same(t, "own sizes, or else the partition's",
		[]int64{p.BytesOn(1).Value, p.BytesOn(2).Value, p.BytesOn(9).Value}, []int64{0, 700, 700})
	same(t, "log directories", []string{p.LogDirOn(0), p.LogDirOn(2), p.LogDirOn(9)}, []string{"/d1", "", ""})
}

func TestHealth(t *testing.T) {
	for fields, want := range map[string]struct{ UnderReplicated, UnderMinISR bool }{
		`"replicas":[1,2]`:                            {},
		`"replicas":[1,2],"isr":[2,1]`:                {},
		`"replicas":[1,2,3],"isr":[1,2],"adding":[3]`: {},
		`"replicas":[1,2,3],"isr":[1,2]`:              {UnderReplicated: true},
		`"replicas":[1,2],"offline":[2]`:              {UnderReplicated: true},
		`"replicas":[1],"isr":[1]`:                    {UnderMinISR: true},
		`"replicas":[1,2],"isr":[1]`:                  {true, true},
		`"replicas":[1,2],"isr":[1,2],"leader":-1`:    {true, true},
		`"replicas":[1,2,3],"isr":[1,3],"adding":[3]`: {UnderReplicated: true},
	} {
		s := parse(t,
			`{"version":1,"topics":[{"name":"t","min_isr":2}],"partitions":[{"topic":"t","partition":0,`+fields+`}]}`)
		same(t, fields+" under-replicated", s.Partitions[0].UnderReplicated(), want.UnderReplicated)
		same(t, fields+" under the minimum ISR", s.UnderMinISR(&s.Partitions[0]), want.UnderMinISR)
	}
}

func TestUsageCountsTargetsAndLeavesOutDeletedTopics(t *testing.T) {
	in, zero := cluster.Known(10.5), cluster.Known(0.0)
	same(t, "usage", parse(t, string(fixture(t))).Usage(), []cluster.Usage{
		{
			Broker: 0, Replicas: 2, PreferredLeaders: 1, Leaders: 2, Bytes: known64(700),
			BytesInPerSec: in, LeaderBytesInPerSec: in, BytesOutPerSec: in,
		},
		{
			Broker: 1, Replicas: 1, PreferredLeaders: 1, Bytes: known64(0),
			BytesInPerSec: in, LeaderBytesInPerSec: zero, BytesOutPerSec: zero,
		},
		{Broker: 2, Bytes: known64(0), BytesInPerSec: zero, LeaderBytesInPerSec: zero, BytesOutPerSec: zero},
	})
}

func TestUsageIsUnknownWithoutFigures(t *testing.T) {
	s := parse(t, `{"version":1,"brokers":[{"id":1},{"id":2}],"partitions":[{"topic":"t","partition":0,"replicas":[1]}]}`)
	same(t, "usage", s.Usage(), []cluster.Usage{{Broker: 1, Replicas: 1, PreferredLeaders: 1, Leaders: 1}, {Broker: 2}})
}

func TestSpace(t *testing.T) {
	dir := func(total, usable int64) cluster.LogDir {
		return cluster.LogDir{TotalBytes: known64(total), UsableBytes: known64(usable)}
	}
	for name, c := range map[string]struct {
		dirs          []cluster.LogDir
		total, usable cluster.Optional[int64]
	}{
		"no directories":      {},
		"two volumes":         {[]cluster.LogDir{dir(100, 40), dir(100, 50)}, known64(200), known64(90)},
		"one volume twice":    {[]cluster.LogDir{dir(100, 40), dir(100, 40)}, known64(100), known64(40)},
		"two empty volumes":   {[]cluster.LogDir{dir(100, 100), dir(100, 100)}, known64(200), known64(200)},
		"a failed disk":       {[]cluster.LogDir{dir(100, 40), {Offline: true}}, known64(100), known64(40)},
		"one of unknown size": {dirs: []cluster.LogDir{dir(100, 40), {}}},
		"unknown free space":  {dirs: []cluster.LogDir{{TotalBytes: known64(100)}}, total: known64(100)},
	} {
		total, usable := (&cluster.Broker{LogDirs: c.dirs}).Space()
		same(t, name+": total", total, c.total)
		same(t, name+": usable", usable, c.usable)
	}
}

func TestABrokerIsCordonedWhenAllItsDirectoriesAre(t *testing.T) {
	cordoned := func(dirs ...cluster.LogDir) bool { return (&cluster.Broker{LogDirs: dirs}).Cordoned() }
	shut := cluster.LogDir{Cordoned: true}
	same(t, "none, some, all",
		[]bool{cordoned(), cordoned(shut, cluster.LogDir{}), cordoned(shut, shut)}, []bool{false, false, true})
}
