package ingest_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/pkg/cluster"
)

const samples = "../../testdata/inputs"

// expectations is expected.json, which the README beside it explains.
type expectations struct {
	States map[string]clusterState `json:"states"`
	Cases  []sampleCase            `json:"cases"`
}

type clusterState struct {
	Brokers []struct {
		ID      int32    `json:"id"`
		Rack    string   `json:"rack"`
		Alive   bool     `json:"alive"`
		LogDirs []string `json:"log_dirs"`
	} `json:"brokers"`
	Topics     map[string]topicState `json:"topics"`
	Partitions []partitionState      `json:"partitions"`
}

type topicState struct {
	ID      string            `json:"id"`
	Configs map[string]string `json:"configs"`
}

type partitionState struct {
	cluster.PartitionID
	Replicas []int32         `json:"replicas"`
	Leader   int32           `json:"leader"`
	ISR      []int32         `json:"isr"`
	Adding   []int32         `json:"adding"`
	Removing []int32         `json:"removing"`
	Sizes    map[int32]int64 `json:"sizes"`
}

type sampleCase struct {
	Files    []string           `json:"files"`
	State    string             `json:"state"`
	Tells    []string           `json:"tells"`
	RacksOf  []int32            `json:"racks_of"`
	Only     []string           `json:"only"`
	Proposed map[string][]int32 `json:"proposed"`
}

func (c sampleCase) tells(what string) bool { return slices.Contains(c.Tells, what) }

func sample(t testing.TB, name string) ingest.Input {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(samples, name))
	if err != nil {
		t.Fatal(err)
	}
	return ingest.Input{Name: name, Text: text}
}

func expected(t testing.TB) expectations {
	t.Helper()
	var e expectations
	if err := json.Unmarshal(sample(t, "expected.json").Text, &e); err != nil {
		t.Fatal(err)
	}
	return e
}

func (c sampleCase) inputs(t testing.TB) []ingest.Input {
	t.Helper()
	var inputs []ingest.Input
	for _, file := range c.Files {
		inputs = append(inputs, sample(t, file))
	}
	return inputs
}

func mustRead(t testing.TB, hints ingest.Hints, inputs ...ingest.Input) (*cluster.Snapshot, []string) {
	t.Helper()
	snapshot, warnings, err := ingest.Snapshot(inputs, hints)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot, warnings
}

func same[T any](t testing.TB, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sameSet(t testing.TB, what string, got, want []int32) {
	t.Helper()
	same(t, what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func liveBrokers(s *cluster.Snapshot) (live []int32) {
	for _, b := range s.Brokers {
		if !b.Down {
			live = append(live, b.ID)
		}
	}
	return live
}

func TestSamplesReadToTheirStatedResults(t *testing.T) {
	e := expected(t)
	for _, c := range e.Cases {
		t.Run(strings.Join(c.Files, "+"), func(t *testing.T) {
			got, warnings := mustRead(t, ingest.Hints{}, c.inputs(t)...)
			want := e.States[c.State]
			checkPartitions(t, c, got, want)
			checkBrokers(t, c, got, want)
			if c.tells("topics") {
				topics := map[string]topicState{}
				for _, topic := range got.Topics {
					topics[topic.Name] = topicState{topic.ID, topic.Configs}
					minISR, ok := topic.Configs["min.insync.replicas"]
					if ok != topic.MinISR.Known || (ok && minISR != fmt.Sprint(topic.MinISR.Value)) {
						t.Errorf("topic %s has the minimum ISR %v", topic.Name, topic.MinISR)
					}
				}
				same(t, "topics", topics, want.Topics, cmpopts.EquateEmpty())
			}
			whole := c.Only == nil && c.tells("replicas")
			same(t, "partial", got.Partial, !whole)
			warned := slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "not a whole cluster") })
			same(t, "warned of a part", warned, !whole)
			switch {
			case whole && c.tells("sizes") && c.State == "2.8.2/dead":
				same(t, "warned of stray copies",
					len(warnings) == 1 && strings.Contains(warnings[0], "has copies of partitions orders-0,"), true)
			case whole && (c.tells("moves") || !strings.HasSuffix(c.State, "moving")):
				same(t, "warnings", warnings, nil)
			}
			if c.Proposed != nil {
				same(t, "proposal", targets(t, sample(t, c.Files[0])), c.Proposed)
			}
		})
	}
}

func TestEverySampleHasACase(t *testing.T) {
	files, err := filepath.Glob(samples + "/*/*")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d samples: %v", len(files), err)
	}
	cases := expected(t).Cases
	for _, file := range files {
		name := filepath.Base(filepath.Dir(file)) + "/" + filepath.Base(file)
		if !slices.ContainsFunc(cases, func(c sampleCase) bool { return slices.Contains(c.Files, name) }) {
			t.Errorf("no case reads %s", name)
		}
	}
}

func checkPartitions(t *testing.T, c sampleCase, got *cluster.Snapshot, state clusterState) {
	t.Helper()
	listed := 0
	for _, want := range state.Partitions {
		name, p := want.String(), got.Partition(want.PartitionID)
		if (c.Only != nil && !slices.Contains(c.Only, name)) ||
			(!c.tells("replicas") && (!c.tells("sizes") || len(want.Sizes) == 0)) {
			continue
		}
		if listed++; p == nil {
			t.Fatalf("%s is missing", name)
		}
		if c.tells("replicas") {
			same(t, name+" replicas", p.Replicas, want.Replicas)
		}
		if c.tells("leader") {
			same(t, name+" leader", p.Leader, cluster.Known(want.Leader))
		}
		if same(t, name+" has an ISR", p.ISR != nil, c.tells("isr")); c.tells("isr") {
			sameSet(t, name+" ISR", p.ISR, want.ISR)
		}
		if c.tells("moves") {
			sameSet(t, name+" adding", p.Adding, want.Adding)
			sameSet(t, name+" removing", p.Removing, want.Removing)
		}
		if c.tells("sizes") {
			checkSizes(t, p, want)
		}
	}
	same(t, "number of partitions", len(got.Partitions), listed)
}

func checkSizes(t *testing.T, p *cluster.Partition, want partitionState) {
	t.Helper()
	sizes := map[int32]int64{}
	for i, bytes := range p.ReplicaBytes {
		if bytes.Known {
			sizes[p.Replicas[i]] = bytes.Value
		}
	}
	// A snapshot has no place for a copy that a cancelled move left on a broker outside the replica list.
	onReplicas := maps.Clone(want.Sizes)
	maps.DeleteFunc(onReplicas, func(broker int32, _ int64) bool { return !slices.Contains(p.Replicas, broker) })
	same(t, want.String()+" sizes", sizes, onReplicas, cmpopts.EquateEmpty())
	size, known := want.Sizes[want.Leader]
	same(t, want.String()+" size", p.SizeBytes, cluster.Optional[int64]{Value: size, Known: known})
}

func checkBrokers(t *testing.T, c sampleCase, got *cluster.Snapshot, state clusterState) {
	t.Helper()
	var live []int32
	for _, want := range state.Brokers {
		b := got.Broker(want.ID)
		if b == nil {
			b = new(cluster.Broker)
		}
		if want.Alive {
			live = append(live, want.ID)
		}
		if !slices.Contains(c.RacksOf, want.ID) {
			want.Rack = ""
		}
		same(t, fmt.Sprint("rack of ", want.ID), b.Rack, want.Rack)
		if c.tells("log_dirs") && want.Alive {
			var dirs []string
			for _, dir := range b.LogDirs {
				dirs = append(dirs, dir.Path)
			}
			same(t, fmt.Sprint("log directories of ", want.ID), dirs, want.LogDirs)
		}
	}
	// Every broker of the samples holds replicas, so the ISRs of a whole cluster tell the live ones too.
	if c.tells("alive") || (c.tells("isr") && c.Only == nil) {
		same(t, "live brokers", liveBrokers(got), live)
	}
}

func targets(t testing.TB, input ingest.Input) map[string][]int32 {
	t.Helper()
	plan, err := ingest.Plan(input)
	if err != nil {
		t.Fatal(err)
	}
	replicas := map[string][]int32{}
	for _, target := range plan.Partitions {
		replicas[target.String()] = target.Replicas
	}
	return replicas
}
