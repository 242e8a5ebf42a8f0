package compat_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

// fixture is what TestWriteStateFixtures in test/e2e saved of one release and one store.
type fixture struct {
	// source holds the release's outputs, and records a copy of its state that the test may change.
	source, records string
	// snapshot is the cluster as the release left it, without the load figures.
	snapshot *cluster.Snapshot
	// savedAt is the time of the release's last output.
	savedAt time.Time
}

// forEachFixture runs a test on a fresh copy of the state that each release left in a folder and in Kafka.
func forEachFixture(t *testing.T, test func(*testing.T, *fixture)) {
	releases := readLines(t, "releases.txt")
	if len(releases) == 0 {
		t.Fatal("releases.txt names no release")
	}
	for _, release := range releases {
		for _, store := range []string{"folder", "kafka"} {
			t.Run(release+"/"+store, func(t *testing.T) {
				test(t, openFixture(t, filepath.Join("testdata", "state", release, store)))
			})
		}
	}
}

func openFixture(t *testing.T, source string) *fixture {
	if _, err := os.Stat(source); err != nil {
		t.Fatalf("%v\nEvery release needs its state fixtures. docs/testing.md says how to write them.", err)
	}
	home := isolate(t)
	snapshot, err := cluster.Parse([]byte(read(t, source, "snapshot.json")))
	must(t, err)
	for i := range snapshot.Partitions {
		p := &snapshot.Partitions[i]
		p.BytesInPerSec, p.BytesOutPerSec = cluster.Optional[float64]{}, cluster.Optional[float64]{}
	}
	checked := decode[struct{ Time time.Time }](t, read(t, source, "check.json"))
	f := &fixture{source, filepath.Join(home, snapshot.ClusterID), snapshot, checked.Time}

	if filepath.Base(source) == "folder" {
		must(t, os.CopyFS(f.records, os.DirFS(filepath.Join(source, "records"))))
		return f
	}
	fake := startKafka(t, kfake.NumBrokers(1), kfake.ClusterID(snapshot.ClusterID))
	replay(t, fake.ListenAddrs()[0], filepath.Join(source, "records.jsonl"))
	succeed(t, "state", "copy", "--state", "kafka", "--to", home)
	return f
}

// replay writes a dump of the state topics to a cluster. Offsets must come out the same, because keys refer to them.
func replay(t *testing.T, address, dump string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ProducerLinger(0))
	must(t, err)
	defer client.Close()
	compacted := map[string]*string{"cleanup.policy": new("compact")}
	_, err = kadm.NewClient(client).CreateTopics(t.Context(), 1, 1, compacted, "kbal-state", "kbal-load")
	must(t, err)
	for _, line := range readLines(t, dump) {
		dumped := decode[struct {
			Topic, Key string
			Offset     int64
			Value      []byte
		}](t, line)
		record := &kgo.Record{Topic: dumped.Topic, Key: []byte(dumped.Key), Value: dumped.Value}
		must(t, client.ProduceSync(t.Context(), record).FirstErr())
		if record.Offset != dumped.Offset {
			t.Fatalf("record %q was replayed at offset %d, want %d", dumped.Key, record.Offset, dumped.Offset)
		}
	}
}

// sampledModel is a simulated cluster that can also be sampled for load.
type sampledModel struct {
	*sim.Cluster
	offsets map[cluster.PartitionID]admin.Offsets
	commits admin.Commits
}

func (m *sampledModel) Offsets(context.Context, *cluster.Snapshot) (map[cluster.PartitionID]admin.Offsets, error) {
	return m.offsets, nil
}

func (m *sampledModel) Commits(context.Context) (admin.Commits, error) { return m.commits, nil }

// start returns a session of today's code on the fixture's state, and on a model of its cluster as it was saved.
func (f *fixture) start(t *testing.T) (*ops.Session, *sampledModel) {
	settings, err := config.Read(filepath.Join(f.source, "kbal.yaml"), nil)
	must(t, err)
	m := &sampledModel{Cluster: sim.New(f.snapshot, sim.Options{Start: f.savedAt})}
	return &ops.Session{Settings: settings, Clock: m, Log: testLog{t}, Backend: &ops.Backend{
		Connect:   func(context.Context) (admin.Cluster, error) { return m, nil },
		OpenStore: func(context.Context, string) (state.Store, error) { return state.Dir(f.records), nil },
	}}, m
}

// testLog fails the test when kbal warns of a damaged record, which it would otherwise work around.
type testLog struct{ t *testing.T }

func (l testLog) Note(text string) { l.t.Log("note:", text) }

func (l testLog) Warn(text string) {
	l.t.Log("warning:", text)
	if strings.Contains(text, state.ErrDamaged.Error()) {
		l.t.Fail()
	}
}

// files returns the paths of the records that match a pattern, in order. There must be at least one.
func (f *fixture) files(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(f.records, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no record matches %s: %v", pattern, err)
	}
	slices.Sort(paths)
	return paths
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value, json.MatchCaseInsensitiveNames(true)))
	return value
}
