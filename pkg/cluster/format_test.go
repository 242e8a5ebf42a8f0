package cluster_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func fixture(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/snapshot-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(t *testing.T, text string) *cluster.Snapshot {
	t.Helper()
	s, err := cluster.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func write(t *testing.T, s *cluster.Snapshot) string {
	t.Helper()
	var text bytes.Buffer
	if err := s.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func id(topic string, number int32) cluster.PartitionID {
	return cluster.PartitionID{Topic: topic, Number: number}
}

var (
	known32 = cluster.Known[int32]
	known64 = cluster.Known[int64]
)

func TestVersionOneOpensWholeAndIsWrittenAsItWas(t *testing.T) {
	want := &cluster.Snapshot{
		ClusterID: "MkU3OEVBNTcwNTJENDM2Qk",
		Partial:   true,
		Brokers: []cluster.Broker{{
			ID: 0, Rack: "az-a", CPU: cluster.Known(0.5),
			LogDirs: []cluster.LogDir{
				{Path: "/d1", TotalBytes: known64(1000), UsableBytes: known64(0)}, {Path: "/d2", Offline: true, Cordoned: true},
			},
			Configs: map[string]string{"leader.replication.throttled.rate": "50000000"},
		}, {ID: 1}, {ID: 2, Down: true}},
		Topics: []cluster.Topic{
			{Name: "old", Deleting: true},
			{
				Name: "orders", ID: "q3Zt0mXbR9Wc1-Ld7_hYkA", MinISR: known32(2),
				Configs: map[string]string{"cleanup.policy": "compact,delete"},
			},
		},
		Partitions: []cluster.Partition{
			{
				PartitionID: id("old", 0), Replicas: []int32{2}, Leader: known32(cluster.NoLeader), ISR: []int32{}, ELR: []int32{2},
			},
			{
				PartitionID: id("orders", 0), Replicas: []int32{1, 0, 2}, Leader: known32(0), ISR: []int32{0},
				Adding: []int32{1}, Removing: []int32{2}, Offline: []int32{2}, LogDirs: []string{"/d1", "/d1", ""},
				ReplicaBytes: []cluster.Optional[int64]{known64(0), known64(700), {}}, SizeBytes: known64(700),
				BytesInPerSec: cluster.Known(10.5), BytesOutPerSec: cluster.Known(0.0),
				CPU: cluster.Known(0.25), FollowerCPU: cluster.Known(0.125),
			},
			{PartitionID: id("orders", 1), Replicas: []int32{0}},
		},
		DirMoves: []cluster.DirMove{{PartitionID: id("orders", 0), Broker: 0, LogDir: "/d3", Bytes: 20}},
	}
	same(t, "read", parse(t, string(fixture(t))), want)
	same(t, "written", write(t, want), string(fixture(t)))
}

func TestTheLeastSnapshotIsCompletedAndSorted(t *testing.T) {
	got := parse(t, `{"partitions":[
		{"topic":"b","partition":10,"replicas":[3],"later_key":1},
		{"topic":"b","partition":9,"replicas":[2],"size_bytes":null,"leader":null,"isr":null},
		{"topic":"a","partition":0,"replicas":[1]}], "brokers":[{"id":3},{"id":1}], "version":1}`)
	same(t, "snapshot", got, &cluster.Snapshot{
		Brokers: []cluster.Broker{{ID: 1}, {ID: 2, Down: true}, {ID: 3}},
		Topics:  []cluster.Topic{{Name: "a"}, {Name: "b"}},
		Partitions: []cluster.Partition{
			{PartitionID: id("a", 0), Replicas: []int32{1}},
			{PartitionID: id("b", 9), Replicas: []int32{2}},
			{PartitionID: id("b", 10), Replicas: []int32{3}},
		},
	})
}

func TestBadSnapshotsAreRefused(t *testing.T) {
	partition := func(fields string) string {
		return `{"version":1,"partitions":[{"topic":"t","partition":0,` + fields + `}]}`
	}
	var crowd strings.Builder
	for broker := range cluster.MaxBrokers {
		fmt.Fprintf(&crowd, `{"id":%d},`, broker+1)
	}
	for _, c := range []struct{ text, want string }{
		{`{}`, `no "version"`},
		{`{"version":2}`, "version 2"},
		{`{"version":1,"brokers":[{"rack":"a"}]}`, `entry 1 of "brokers" lacks "id"`},
		{`{"version":1,"brokers":[{"id":-1}]}`, "broker id -1 is negative"},
		{`{"version":1,"brokers":[{"id":1},{"id":1}]}`, "broker 1 is listed twice"},
		{`{"version":1,"brokers":[` + crowd.String() + `{"id":0}]}`, "more than 10,000 brokers"},
		{`{"version":1,"topics":[{"name":"t"},{"name":"t"}]}`, `topic "t" is listed twice`},
		{`{"version":1,"topics":[{}]}`, "a topic has no name"},
		{`{"version":1,"partitions":[{"topic":"t","replicas":[1]}]}`, `lacks "topic" or "partition"`},
		{
			`{"version":1,"partitions":[{"topic":"t","partition":null,"replicas":[1]}]}`,
			"partitions/0/partition: null stands where",
		},
		{`{"version":1,"partitions":[{"topic":"t","partition":-1,"replicas":[1]}]}`, "negative number"},
		{partition(`"replicas":[1]},{"topic":"t","partition":0,"replicas":[2]`), "partition t-0 is listed twice"},
		{partition(`"replicas":[]`), "t-0 has no replicas"},
		{partition(`"replicas":[1,null]`), "partitions/0/replicas/1: null stands where"},
		{partition(`"replicas":[1],"removing":[1]`), "t-0 has no replicas"},
		{partition(`"replicas":[1,1]`), "lists broker 1 twice"},
		{partition(`"replicas":[-2]`), "negative broker id -2"},
		{partition(`"replicas":[1],"adding":[2]`), "adding or removing broker 2"},
		{partition(`"replicas":[1],"log_dirs":[]`), "1 replicas and 0 log_dirs"},
		{partition(`"replicas":[1],"replica_bytes":[1,2]`), "1 replicas and 2 replica_bytes"},
		{partition(`"replicas":[1],"size_bytes":-1`), "negative size"},
		{partition(`"replicas":[1],"bytes_in_per_sec":-1`), "negative load"},
		{partition(`"replicas":[1],"size_bytes":"1"`), "partitions/0/size_bytes must be a whole number"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := cluster.Parse([]byte(c.text))
			if fault.KindOf(err) != fault.Refused || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a refusal with %q", err, c.want)
			}
		})
	}
}

func TestTooManyPartitionsAreRefusedBeforeTheyAreRead(t *testing.T) {
	_, err := cluster.Parse(bytes.Repeat([]byte(`"replicas"`), cluster.MaxPartitions+1))
	if err == nil || !strings.Contains(err.Error(), "more than 5,000,000 partitions") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fixture(f))
	f.Add([]byte(`{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1],"leader":7,"isr":[8]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := cluster.Parse(data)
		if err != nil {
			same(t, "kind of "+err.Error(), fault.KindOf(err), fault.Refused)
			return
		}
		same(t, "brokers with totals", len(s.Usage()), len(s.Brokers))
		written := write(t, s)
		same(t, "written twice", write(t, parse(t, written)), written)
	})
}
