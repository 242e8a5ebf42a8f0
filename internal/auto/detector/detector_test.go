package detector_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

var (
	noon     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	defaults = detector.Settings{Auto: config.Auto{Imbalance: 0.1}, StallAfter: 30 * time.Minute}
)

// build returns a cluster with one broker for each letter of racks, from id 1,
// where '.' is no rack. Each list is a partition of the topic "t".
func build(racks string, lists ...[]int32) *cluster.Snapshot {
	s := new(cluster.Snapshot)
	for i, rack := range racks {
		s.Brokers = append(s.Brokers, cluster.Broker{ID: int32(i + 1), Rack: strings.Trim(string(rack), ".")})
	}
	for i, list := range lists {
		s.Partitions = append(s.Partitions, cluster.Partition{
			PartitionID: cluster.PartitionID{Topic: "t", Number: int32(i)},
			Replicas:    list, ISR: list, Leader: cluster.Known(list[0]),
		})
	}
	s.Topics = []cluster.Topic{{Name: "t"}}
	return s
}

func three() *cluster.Snapshot {
	return build("abc", []int32{1, 2, 3}, []int32{2, 3, 1}, []int32{3, 1, 2})
}

// ring gives each broker one partition to lead, and the next broker a copy of it.
func ring(racks string) *cluster.Snapshot {
	var lists [][]int32
	for i := range int32(len(racks)) {
		lists = append(lists, []int32{i + 1, (i+1)%int32(len(racks)) + 1})
	}
	return build(racks, lists...)
}

func down(s *cluster.Snapshot, ids ...int32) *cluster.Snapshot {
	for _, id := range ids {
		s.Broker(id).Down = true
	}
	return s
}

func detect(s *cluster.Snapshot, at time.Time, memory detector.Memory) detector.Findings {
	return detector.Detect(context.Background(), detector.Observation{Snapshot: s, Now: at}, memory, defaults)
}

func summary(f detector.Findings) string {
	var parts []string
	for _, a := range f.Anomalies {
		parts = append(parts, fmt.Sprint(a.Severity, " ", a.ID()))
	}
	return strings.Join(parts, ", ")
}

func TestEachDetector(t *testing.T) {
	type settings = detector.Settings
	for _, c := range []struct {
		name       string
		change     func(*cluster.Snapshot, *settings)
		want, says string
	}{
		{"healthy", func(*cluster.Snapshot, *settings) {}, "", ""},
		{"dead broker", func(s *cluster.Snapshot, _ *settings) {
			down(s, 3).Partitions[0].ISR = []int32{1, 2}
		}, "critical broker-down/3", "broker 3 is down with 3 replicas"},
		{"dead broker that holds nothing", func(s *cluster.Snapshot, _ *settings) {
			s.Brokers = append(s.Brokers, cluster.Broker{ID: 4, Down: true})
		}, "", ""},
		{"failed disk", func(s *cluster.Snapshot, _ *settings) {
			s.Broker(2).LogDirs = []cluster.LogDir{{Path: "/a"}, {Path: "/b", Offline: true}}
			s.Partitions[0].ISR, s.Partitions[0].Offline = []int32{1, 3}, []int32{2}
		}, "critical disk-failed/2", "failed log directory /b with 1 replica"},
		{"failed disk with nothing left on it", func(s *cluster.Snapshot, _ *settings) {
			s.Broker(2).LogDirs = []cluster.LogDir{{Path: "/a"}, {Path: "/b", Offline: true}}
		}, "warning disk-offline/2", "no replica left"},
		{"lagging", func(s *cluster.Snapshot, _ *settings) {
			s.Partitions[0].ISR = []int32{1, 2}
		}, "warning under-replicated", "t-0"},
		{"under the minimum", func(s *cluster.Snapshot, _ *settings) {
			s.Topics[0].MinISR, s.Partitions[0].ISR = cluster.Known[int32](2), []int32{1}
		}, "critical under-min-isr", "t-0"},
		{"offline", func(s *cluster.Snapshot, _ *settings) {
			s.Partitions[1].Leader = cluster.Known(cluster.NoLeader)
		}, "critical partition-offline", "t-1"},
		{"another leader", func(s *cluster.Snapshot, _ *settings) {
			s.Partitions[0].Leader = cluster.Known[int32](2)
		}, "warning leaders-not-preferred", "t-0"},
		{"another leader in a manual topic", func(s *cluster.Snapshot, set *settings) {
			s.Partitions[0].Leader, set.Planning.ManualTopics = cluster.Known[int32](2), []string{"t*"}
		}, "", ""},
		{"declared factor", func(_ *cluster.Snapshot, set *settings) {
			set.Topics = []config.Topic{
				{Match: "x*", ReplicationFactor: 3}, {Match: "t"},
				{Match: "t", ReplicationFactor: 2}, {Match: "*", ReplicationFactor: 3},
			}
		}, "warning rf-mismatch/t", "has RF 3, and the config declares 2"},
		{"mixed factors", func(s *cluster.Snapshot, _ *settings) {
			s.Partitions[0].Replicas = []int32{1, 2}
		}, "warning rf-mixed/t", "RF 2 and 3"},
		{"as many replicas as the minimum", func(s *cluster.Snapshot, _ *settings) {
			s.Topics[0].MinISR = cluster.Known[int32](3)
		}, "warning fragile-topic/t", `topic "t" has RF 3 and a min.insync.replicas of 3, so one restart would stop its`},
		{"one replica", func(s *cluster.Snapshot, _ *settings) {
			*s = *build("abc", []int32{1}, []int32{2}, []int32{3})
		}, "warning fragile-topic/t", "would take it offline"},
		{"no answer", func(s *cluster.Snapshot, _ *settings) {
			s.Broker(2).Unresponsive = true
		}, "critical broker-unresponsive/2", "does not answer"},
		{"dead broker that stops writes", func(s *cluster.Snapshot, set *settings) {
			down(s, 3).Topics[0].MinISR, set.Ignore = cluster.Known[int32](3), []config.Ignore{{Kind: "fragile-topic"}}
		}, "critical broker-down/3, critical under-min-isr/lost-replicas", ""},
		{"factor under the minimum", func(s *cluster.Snapshot, _ *settings) {
			s.Topics[0].MinISR = cluster.Known[int32](4)
		}, "warning rf-under-min-isr/t", "min.insync.replicas of 4"},
		{"large partition", func(s *cluster.Snapshot, set *settings) {
			s.Partitions[2].SizeBytes, set.MaxPartitionSize = cluster.Known[int64](3e9), 1e9
		}, "warning partition-too-large/t", "t-2 has 3.0 GB"},
		{"kept empty", func(s *cluster.Snapshot, set *settings) {
			s.Brokers, set.Planning.KeepEmpty = append(s.Brokers, cluster.Broker{ID: 4, Rack: "a"}), []int32{4}
		}, "warning kept-empty/4", "being kept empty"},
		{"topic being deleted", func(s *cluster.Snapshot, _ *settings) { down(s, 3).Topics[0].Deleting = true }, "", ""},
		{"ignored by topic", func(s *cluster.Snapshot, set *settings) {
			s.Partitions[0].ISR, set.Ignore = []int32{1, 2}, []config.Ignore{{Topic: "t*"}}
		}, "", ""},
		{"ignored for another broker", func(s *cluster.Snapshot, set *settings) {
			down(s, 3)
			set.Ignore = []config.Ignore{{Kind: "broker-down", Broker: new(int32(2))}, {Topic: "*"}}
		}, "critical broker-down/3", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, set := three(), defaults
			c.change(s, &set)
			found := detector.Detect(context.Background(), detector.Observation{Snapshot: s, Now: noon}, detector.Memory{}, set)
			if got := summary(found); got != c.want {
				t.Fatalf("found %q, want %q: %v", got, c.want, found.Anomalies)
			}
			if c.says != "" && !strings.Contains(found.Anomalies[0].Message, c.says) {
				t.Errorf("message %q lacks %q", found.Anomalies[0].Message, c.says)
			}
		})
	}
}

func repeat(n int, lists ...[]int32) [][]int32 { return slices.Repeat(lists, n) }

func TestGoalViolations(t *testing.T) {
	sized := build("..", repeat(4, []int32{1}, []int32{2})...)
	for i := range sized.Partitions {
		sized.Partitions[i].SizeBytes = cluster.Known(int64(1e9 + i%2*9e9))
	}
	for _, c := range []struct {
		name string
		s    *cluster.Snapshot
		want string
	}{
		{"two replicas in one rack", build("aabb", []int32{1, 2}, []int32{3, 4}, []int32{2, 3}, []int32{4, 1}),
			"warning rack-violation"},
		{"new broker", build("...", repeat(3, []int32{1}, []int32{2})...), "warning empty-broker/3"},
		{"one broker holds most", build("..", repeat(3, []int32{1}, []int32{1}, []int32{1}, []int32{2})...),
			"warning replica-imbalance, warning goal-violation/topics"},
		{"one broker leads all", build("..", repeat(6, []int32{1, 2})...), "warning leader-imbalance"},
		{"even counts and uneven disks", sized, "warning disk-imbalance"},
		{"within the threshold",
			build("..", slices.Concat(repeat(50, []int32{1}, []int32{2}), repeat(4, []int32{1}))...), ""},
		{"too few replicas to fill a broker", build("...", []int32{1}, []int32{2}), ""},
		{"skew that a small rack forces", build("aaabbc", repeat(2, []int32{1, 4, 6}, []int32{2, 5, 6}, []int32{3, 4, 6},
			[]int32{5, 1, 6}, []int32{4, 2, 6}, []int32{6, 3, 5})...), ""},
	} {
		found := detect(c.s, noon, detector.Memory{})
		other := func(a detector.Anomaly) bool { return a.Kind != detector.FragileTopic }
		found.Anomalies = lists.Filter(found.Anomalies, other)
		if got := summary(found); got != c.want {
			t.Errorf("%s: found %q, want %q", c.name, got, c.want)
		}
	}
}

func TestConfiguredLoadGoalIsJudgedOnlyWithLoad(t *testing.T) {
	set := defaults
	set.Planning.Goals, _ = planner.ParseGoals("leader-bytes-in")
	bare := build("..", repeat(2, []int32{1, 2}, []int32{2, 1})...)
	hot := bare.Clone()
	for i := range hot.Partitions {
		hot.Partitions[i].BytesInPerSec = cluster.Known(float64(1e6 + i%2*9e6))
	}
	first := detector.Detect(context.Background(), detector.Observation{Snapshot: hot, Now: noon}, detector.Memory{}, set)
	if got := summary(first); got != "warning goal-violation/leader-bytes-in" {
		t.Fatalf("found %q", got)
	}
	second := detector.Detect(context.Background(), detector.Observation{Snapshot: bare, Now: noon}, first.Memory, set)
	if len(second.Anomalies) != 0 || len(second.Memory.Open) != 1 ||
		!strings.Contains(fmt.Sprint(second.Notes), "leader-bytes-in is not judged") {
		t.Errorf("without load the goal must be neither violated nor resolved: %+v", second)
	}
}

func TestBrake(t *testing.T) {
	forgotten := down(ring("abcabcabc"), 1, 5)
	forgotten.Broker(5).Rack = ""
	for _, c := range []struct {
		name string
		s    *cluster.Snapshot
		want string
	}{
		{"one broker that is its whole rack", down(ring("abc"), 3), ""},
		{"two racks lose one each", down(ring("abcabc"), 1, 2), ""},
		{"a whole rack", down(ring("abcabc"), 1, 4), `whole of rack "a"`},
		{"a rack that is not known", forgotten, "not all their racks are known"},
		{"no racks at all", down(ring("......"), 1, 4), ""},
		{"just 40%", down(ring("....."), 1, 3), ""},
		{"over 40%", down(ring("...."), 1, 3), "over 40%"},
		{"ten", down(ring(strings.Repeat(".", 40)), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10), ""},
		{"eleven", down(ring(strings.Repeat(".", 40)), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), "more than 10"},
	} {
		first := detect(c.s, noon, detector.Memory{}).Anomalies[0]
		if on := first.Kind == detector.Brake; on != (c.want != "") || !strings.Contains(first.Message, c.want) {
			t.Errorf("%s: %q, want the brake for %q", c.name, first.Message, c.want)
		}
	}
}

func TestRackOutlastsItsBrokers(t *testing.T) {
	memory := detect(ring("abcabc"), noon, detector.Memory{}).Memory
	dark := down(ring("abcabc"), 1, 4)
	dark.Broker(1).Rack, dark.Broker(4).Rack = "", ""
	for range 2 {
		found := detect(dark, noon, memory)
		if memory = found.Memory; !strings.Contains(found.Anomalies[0].Message, `rack "a"`) || dark.Broker(1).Rack != "" {
			t.Fatalf("found %v", found.Anomalies)
		}
	}
}

func TestTimeAwayIsNeverOverstated(t *testing.T) {
	type observation struct {
		minute int
		up     bool
	}
	for _, c := range []struct {
		name         string
		observations []observation
		want         time.Duration
	}{
		{"across runs", []observation{{minute: 0}, {minute: 5}, {minute: 20}}, 20 * time.Minute},
		{"back in between", []observation{{minute: 0}, {minute: 5, up: true}, {minute: 20}, {minute: 25}}, 5 * time.Minute},
		{"the clock jumps back", []observation{{minute: 0}, {minute: 25}, {minute: 10}, {minute: 15}}, 5 * time.Minute},
		{"the clock jumps back and is put right", []observation{{minute: 0}, {minute: -600}, {minute: 10}}, 0},
		{"first missed under the wrong clock",
			[]observation{{minute: 0, up: true}, {minute: -600}, {minute: 300}, {minute: 305}}, 5 * time.Minute},
		{"another host is a little behind",
			[]observation{{minute: 0}, {minute: 10}, {minute: 9}, {minute: 15}}, 15 * time.Minute},
	} {
		var found detector.Findings
		for _, l := range c.observations {
			s := three()
			s.Broker(3).Down = !l.up
			found = detect(s, noon.Add(time.Duration(l.minute)*time.Minute), found.Memory)
		}
		if got := found.Memory.LookedAt.Sub(found.Anomalies[0].Since); got != c.want {
			t.Errorf("%s: away for %s, want %s", c.name, got, c.want)
		}
	}
}

func moving(copied int64) *cluster.Snapshot {
	s := build(".....", []int32{1, 4, 5, 2, 3}, []int32{2, 3, 1}, []int32{3, 2, 4})
	p, full := &s.Partitions[0], cluster.Known[int64](1000)
	p.Adding, p.Removing, p.ISR, p.SizeBytes = []int32{4, 5}, []int32{2, 3}, []int32{1, 2, 3}, full
	p.ReplicaBytes = []cluster.Optional[int64]{full, cluster.Known(copied), cluster.Known(copied), full, full}
	return s
}

func TestMoveCountsAsItsTarget(t *testing.T) {
	set := defaults
	set.Topics = []config.Topic{{Match: "t", ReplicationFactor: 3}}
	found := detector.Detect(t.Context(), detector.Observation{Snapshot: moving(0), Now: noon}, detector.Memory{}, set)
	if len(found.Anomalies) != 0 || !slices.Contains(found.Notes, "1 partition is moving: t-0") {
		t.Errorf("found %v with notes %q", found.Anomalies, found.Notes)
	}
}

func TestOwnChangeRaisesNoPassingAlarms(t *testing.T) {
	s := three()
	s.Partitions[0].Leader, s.Partitions[1].Replicas = cluster.Known[int32](2), []int32{2, 3}
	before := detect(s, noon, detector.Memory{})
	changing := detector.Observation{Snapshot: s, Now: noon, Changing: true}
	during := detector.Detect(t.Context(), changing, before.Memory, defaults)
	if len(before.Anomalies) != 2 || len(during.Anomalies) != 0 || len(during.Memory.Open) != 2 {
		t.Errorf("found %q before and %q during the change, with %d open",
			summary(before), summary(during), len(during.Memory.Open))
	}
}

func TestStalledMove(t *testing.T) {
	var found detector.Findings
	for i, c := range []struct {
		copied int64
		want   string
	}{{0, ""}, {100, ""}, {100, ""}, {90, "critical move-stalled"}, {200, ""}} {
		found = detect(moving(c.copied), noon.Add(time.Duration(i)*20*time.Minute), found.Memory)
		if got := summary(found); got != c.want {
			t.Fatalf("observation %d found %q, want %q", i, got, c.want)
		}
	}
	got := summary(detect(down(moving(0), 5), noon, detector.Memory{}))
	if got != "critical broker-down/5, warning move-stalled" {
		t.Errorf("with a dead target, found %q", got)
	}
}

func TestMemoryFitsOneRecord(t *testing.T) {
	s := build("...")
	s.Topics = nil
	for i := range 3000 {
		name := fmt.Sprintf("%0249d", i)
		s.Topics = append(s.Topics, cluster.Topic{Name: name, MinISR: cluster.Known[int32](3)})
		s.Partitions = append(s.Partitions, cluster.Partition{
			PartitionID: cluster.PartitionID{Topic: name}, Replicas: []int32{1, 3}, Adding: []int32{3},
		})
	}
	found := detect(down(s, 1), noon, detector.Memory{})
	stored, err := json.Marshal(found.Memory)
	// The healer keeps an id beside each anomaly, and up to 55 KB of its own.
	if size := len(stored) + 300*len(found.Memory.Open) + 55_000; err != nil || size > state.MaxRecordBytes {
		t.Errorf("the memory takes %d bytes: %v", size, err)
	}
	if len(found.Anomalies) < 3000 || found.Memory.Open[0].Kind != detector.BrokerDown {
		t.Errorf("found %d anomalies, and remembers %s first", len(found.Anomalies), found.Memory.Open[0].Kind)
	}
}

func TestCustomOutput(t *testing.T) {
	for output, want := range map[string]string{
		"":                                  "",
		"[]\r\n":                            "",
		`[{"message":"a"},{"message":"b"}]`: "warning mine/a, warning mine/b",
		`{"kind":"broker-down","broker":3,"severity":"critical","message":"m"}` + "\n" +
			`{"kind":"lag","topic":"t","message":"m"}`: "critical mine:broker-down/3, warning mine:lag/t",
		`{"anomalies":[]}`:                  "its anomaly 1 has no message",
		`{"message":"m","severity":"high"}`: `its anomaly 1 has the severity "high"`,
		`{"message":5}`:                     "its output is not a list of anomalies",
		"all is well":                       "its output is not JSON",
		`[{"message":"m"}`:                  "its output is not JSON",
	} {
		found, err := detector.ParseCustom("mine", []byte(output))
		got := summary(detector.Findings{Anomalies: found})
		if (err == nil && got != want) || (err != nil && (want == "" || !strings.HasPrefix(err.Error(), want))) {
			t.Errorf("%q gives %q and %v, want %q", output, got, err, want)
		}
	}
}

func TestMixedFactorsAreToBecomeTheCommonest(t *testing.T) {
	two, three := []int32{1, 2}, []int32{1, 2, 3}
	for want, s := range map[string]*cluster.Snapshot{"2": build("...", two, three, two), "3": build("...", two, three)} {
		found := detect(s, noon, detector.Memory{}).Anomalies
		if hint := found[len(found)-1].Hint; !strings.HasSuffix(hint, "--replication-factor "+want) {
			t.Errorf("the hint is %q, want the factor %s", hint, want)
		}
	}
}

func TestFullDisks(t *testing.T) {
	volume := func(path string, total, used int64) cluster.LogDir {
		return cluster.LogDir{Path: path, TotalBytes: cluster.Known(total), UsableBytes: cluster.Known(total - used)}
	}
	type dirs = []cluster.LogDir
	for _, c := range []struct {
		name       string
		dirs       dirs
		limit      float64
		configured int64
		want       detector.Severity
	}{
		{"at the limit", dirs{volume("/a", 100e9, 85e9)}, 0.85, 0, ""},
		{"past it, with other files", dirs{volume("/a", 100e9, 86e9)}, 0.85, 0, detector.Warning},
		{"at 95%", dirs{volume("/a", 100e9, 95e9)}, 0.85, 0, detector.Warning},
		{"past 95%", dirs{volume("/a", 100e9, 96e9)}, 0.85, 0, detector.Critical},
		{"under a higher limit", dirs{volume("/a", 100e9, 96e9)}, 0.97, 0, ""},
		{"past a higher limit", dirs{volume("/a", 100e9, 98e9)}, 0.97, 0, detector.Critical},
		{"one of two", dirs{volume("/a", 100e9, 1e9), volume("/b", 100e9, 98e9)}, 0.85, 0, detector.Critical},
		{"a configured size", nil, 0.85, 33e9, detector.Warning},
		{"a configured size on a larger volume", dirs{volume("/a", 1000e9, 900e9)}, 0.85, 200e9, ""},
		{"an unknown size", nil, 0.85, 0, ""},
		{"elastic volumes", dirs{volume("/a", math.MaxInt64, 30e9), volume("/b", math.MaxInt64, 1e15)}, 1, 0, ""},
	} {
		s, set := three(), defaults
		for i := range s.Partitions {
			s.Partitions[i].SizeBytes = cluster.Known[int64](10e9)
		}
		s.Broker(1).LogDirs = c.dirs
		set.Disks = safety.Limits{MaxUsage: c.limit, Capacities: map[int32]safety.Capacity{1: {DiskBytes: c.configured}}}
		found := detector.Detect(t.Context(), detector.Observation{Snapshot: s, Now: noon}, detector.Memory{}, set)
		var got detector.Severity
		for _, a := range found.Anomalies {
			if a.ID() == "disk-full/1" {
				got = a.Severity
			}
		}
		if got != c.want {
			t.Errorf("%s: found %v, want %q", c.name, found.Anomalies, c.want)
		}
	}
}

func TestTheDocsListEveryKind(t *testing.T) {
	page, err := os.ReadFile("../../../docs/unattended.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range detector.Kinds {
		if !regexp.MustCompile("(?m)^\\|[^|]*`" + string(kind) + "`[^|]*\\| (critical|warning)").Match(page) {
			t.Errorf("the table of anomalies has no row for %s", kind)
		}
	}
}
