package compat_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

const keepStoredNames = "What a release stored must open in every later one. " +
	"Restore the stored name or type, or give the record a new version and migrate the old one."

// corrected replaces the figures in a release's output that were worked out and not stored, and were wrong.
// The time left in d72c518 lacks the three seconds in which a run closes.
var corrected = strings.NewReplacer(`"seconds_left": 603550.5`, `"seconds_left": 603553.5`).Replace

// TestReleasedStateReadsTheSame compares today's reading of a release's state with the release's own.
func TestReleasedStateReadsTheSame(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f *fixture) {
		session, _ := f.start(t)
		ctx := t.Context()

		status, err := session.Status(ctx)
		must(t, err)
		wantValues(t, "status", corrected(read(t, f.source, "status.json")), encode(t, status))
		if len(status.History) != 3 || status.Pending == nil || !status.Paused {
			t.Errorf("want three finished changes, a pending one and a pause, got %+v", status)
		}

		brokers, err := session.Brokers(ctx)
		must(t, err)
		wantValues(t, "brokers", read(t, f.source, "brokers.json"), encode(t, brokers))

		checked, err := session.Check(ctx)
		must(t, err)
		wantValues(t, "check", read(t, f.source, "check.json"), encode(t, checked))

		var text strings.Builder
		loaded, _, err := session.Overview(ctx)
		must(t, err)
		must(t, loaded.Write(&text))
		wantValues(t, "snapshot", read(t, f.source, "snapshot.json"), text.String())

		text.Reset()
		rollback, err := session.Rollback(ctx, 2)
		must(t, err)
		must(t, rollback.Plan.Write(&text))
		wantValues(t, "rollback 2", read(t, f.source, "rollback-2.json"), text.String())
	})
}

func TestReleasedChangeRunsToItsEnd(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f *fixture) {
		session, model := f.start(t)
		ctx := t.Context()
		before := decode[struct{ Pending map[string]any }](t, read(t, f.source, "status.json")).Pending
		must(t, session.Resume(ctx))
		_, err := session.SetThrottle(ctx, units.Fixed(50e6))
		must(t, err)
		change, err := session.Execute(ctx, ops.ExecuteRequest{MaxRuntime: time.Hour})
		must(t, err)
		before["state"], before["throttle_bytes_per_sec"] = "done", 50e6
		before["progress"] = map[string]int{"partitions": 4, "done": 4, "dropped": 0, "bytes_left": 0}
		wantValues(t, "the finished change", encode(t, before), encode(t, change))

		after := model.State()
		for i, want := range [][]int32{{2, 1}, {2, 3}, {1, 3}, {2, 3}} {
			if p := after.PartitionsOf("orders")[i]; !slices.Equal(p.Replicas, want) || p.Leader.Value != want[0] {
				t.Errorf("orders-%d is on %v and led by %d, want %v", i, p.Replicas, p.Leader.Value, want)
			}
		}
		operatorsOwn := map[string]string{
			"1 leader.replication.throttled.rate":            "777777",
			"orders follower.replication.throttled.replicas": "0:2",
		}
		if diff := cmp.Diff(operatorsOwn, throttles(after)); diff != "" {
			t.Errorf("the throttles are not those from before the change (-want +got):\n%s%s", diff, keepStoredNames)
		}
	})
}

func throttles(s *cluster.Snapshot) map[string]string {
	found := map[string]string{}
	add := func(owner any, configs map[string]string) {
		for key, value := range configs {
			if strings.Contains(key, ".throttled.") {
				found[fmt.Sprint(owner, " ", key)] = value
			}
		}
	}
	for _, broker := range s.Brokers {
		add(broker.ID, broker.Configs)
	}
	for _, topic := range s.Topics {
		add(topic.Name, topic.Configs)
	}
	return found
}

// TestAutoCarriesOnFromReleasedMemory runs auto on an unchanged cluster. It must deliver the events that the release
// left in the outbox, announce none of their anomalies again, and store the memory that it read.
func TestAutoCarriesOnFromReleasedMemory(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f *fixture) {
		bin := t.TempDir()
		write(t, bin, "kbal-test-receiver", "#!/bin/sh\ncat >>\"$0.in\"")
		t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
		memory := read(t, f.records, "auto", "memory")
		outbox := decode[struct{ Data []any }](t, read(t, f.files(t, "auto/outbox/*")[0])).Data

		session, _ := f.start(t)
		_, err := session.Auto(t.Context(), ops.AutoRequest{})
		must(t, err)

		delivered := readLines(t, filepath.Join(bin, "kbal-test-receiver.in"))
		wantValues(t, "the events delivered", encode(t, outbox), "["+strings.Join(delivered, ",")+"]")
		wantValues(t, "auto's memory", memory, read(t, f.records, "auto", "memory"), "looked_at")
	})
}

// TestSamplingCarriesOnFromReleasedLoad takes the next sample, which is measured from the release's last one.
func TestSamplingCarriesOnFromReleasedLoad(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f *fixture) {
		released := map[string][]string{}
		for _, kind := range []string{"heads", "windows"} {
			for _, path := range f.files(t, "load/"+kind+"/*.parts/*") {
				released[kind] = append(released[kind], read(t, path))
			}
		}

		// The release saw six rounds of 20 records on each partition of clicks, read by two groups. One more follows.
		first, second := cluster.PartitionID{Topic: "clicks"}, cluster.PartitionID{Topic: "clicks", Number: 1}
		var written float64
		for _, id := range []cluster.PartitionID{first, second} {
			p := f.snapshot.Partition(id)
			growth := p.SizeBytes.Value / 6
			p.SizeBytes.Value, p.ReplicaBytes = p.SizeBytes.Value+growth, nil
			written += float64(growth)
		}
		session, model := f.start(t)
		model.offsets = map[cluster.PartitionID]admin.Offsets{first: {End: 140}, second: {Start: 120, End: 140}}
		model.commits = admin.Commits{"billing": {first: 140, second: 140}, "search": {first: 140, second: 140}}
		model.Advance(10 * time.Second)
		sampled, err := session.Sample(t.Context())
		must(t, err)

		coverage := decode[struct {
			Coverage struct{ LastSample time.Time } `json:"load_coverage"`
		}](t, read(t, f.source, "brokers.json")).Coverage
		seconds := model.Now().Sub(coverage.LastSample).Seconds()
		wantValues(t, "the next sample", encode(t, map[string]float64{
			"interval_seconds": seconds, "bytes_in_per_sec": written / seconds, "bytes_out_per_sec": 2 * written / seconds,
		}), encode(t, sampled))

		// That sample closed a window, so the last record of each kind is one of today's.
		for kind, records := range released {
			paths := f.files(t, "load/"+kind+"/*.parts/*")
			today := read(t, paths[len(paths)-1])
			if slices.Contains(records, today) {
				t.Fatalf("the sample wrote no record under load/%s", kind)
			}
			wantGobFields(t, "load/"+kind, records, today)
		}
	})
}

// unstable names the keys whose values do not come from the state: sentences for people,
// the free space of a real disk, and the order in which Kafka lists the ISR.
var unstable = []string{"message", "hint", "notes", "warnings", "usable_bytes", "disk_used", "isr"}

// wantValues requires every value of the released JSON in today's, which may have further keys.
func wantValues(t *testing.T, what, released, today string, ignored ...string) {
	t.Helper()
	lines := differences("", decode[any](t, released), decode[any](t, today), append(ignored, unstable...))
	if len(lines) > 0 {
		t.Errorf("%s differs from what the release stored:\n\t%s\n%s", what, strings.Join(lines, "\n\t"), keepStoredNames)
	}
}

func differences(path string, want, got any, ignored []string) (lines []string) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				if !slices.Contains(ignored, key) {
					lines = append(lines, differences(path+"."+key, want[key], got[key], ignored)...)
				}
			}
			return lines
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				lines = append(lines, differences(fmt.Sprintf("%s[%d]", path, i), want[i], got[i], ignored)...)
			}
			return lines
		}
	case float64:
		if got, ok := got.(float64); ok && math.Abs(got-want) <= 1e-9*math.Abs(want) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %v, want %v", path, got, want)}
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}
