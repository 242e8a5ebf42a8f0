package healer_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/executor/throttle"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

const (
	cron = 5 * time.Minute
	// large takes 200 seconds to copy at the default throttle.
	large = 10_000_000_000
	small = 50_000_000
)

// world is the real auto, planner and executor on a model cluster.
type world struct {
	*sim.Cluster
	t       *testing.T
	session *ops.Session
	store   *state.Memory
	// events lists what auto has announced so far, as "broker-down/3 started".
	events []string

	mu       sync.Mutex
	warnings []string
}

func (w *world) Note(string) {}

func (w *world) Warn(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.warnings = append(w.warnings, text)
}

func broker(id int32, rack rune) cluster.Broker {
	dirs := []cluster.LogDir{{Path: "/a"}, {Path: "/b"}}
	return cluster.Broker{ID: id, Rack: strings.Trim(string(rack), "."), LogDirs: dirs}
}

// newWorld has one broker for each letter of racks, from id 1, where '.' is no rack.
// It runs as Kafka 3.9 does, which forgets a dead broker's rack and ends no move that keeps one.
func newWorld(t *testing.T, racks, yaml string) *world {
	s := &cluster.Snapshot{ClusterID: "model"}
	for i, rack := range racks {
		s.Brokers = append(s.Brokers, broker(int32(i+1), rack))
	}
	w := &world{Cluster: sim.New(s, sim.Options{Version: sim.Kafka39}), t: t, store: new(state.Memory)}
	w.session = &ops.Session{Clock: w.Cluster, Log: w, Backend: &ops.Backend{
		Connect:   func(context.Context) (admin.Cluster, error) { return w.Cluster, nil },
		OpenStore: func(context.Context, string) (state.Store, error) { return w.store, nil },
	}}
	w.configure(yaml)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) configure(yaml string) {
	w.t.Helper()
	file := filepath.Join(w.t.TempDir(), "kbal.yaml")
	w.must(os.WriteFile(file, []byte(yaml), 0o600))
	settings, err := config.Read(file, nil)
	w.must(err)
	settings.Auto.TimeZone, settings.Execution.PollInterval = "UTC", 10*time.Second
	w.session.Settings = settings
}

// stripe adds a topic laid out round-robin over the brokers.
func (w *world) stripe(topic string, partitions, rf int, size int64, brokers ...int32) {
	lists := make([][]int32, partitions)
	for i := range lists {
		for j := range rf {
			lists[i] = append(lists[i], brokers[(i+j)%len(brokers)])
		}
	}
	w.CreateTopic(topic, size, lists...)
}

func (w *world) try(ctx context.Context) (*ops.AutoResult, error) {
	result, err := w.session.Auto(ctx, ops.AutoRequest{})
	for _, event := range result.Events {
		w.events = append(w.events, fmt.Sprint(event.Anomaly.ID(), " ", event.Stage))
	}
	return result, err
}

func (w *world) auto() *ops.AutoResult {
	w.t.Helper()
	result, err := w.try(w.t.Context())
	w.must(err)
	return result
}

// cronFor runs auto now and then every five minutes, and returns the last result once d has passed.
func (w *world) cronFor(d time.Duration) (last *ops.AutoResult) {
	w.t.Helper()
	for end := w.Now().Add(d); w.Now().Before(end); {
		last = w.auto()
		w.Advance(w.Now().Truncate(cron).Add(cron).Sub(w.Now()))
	}
	return last
}

func (w *world) check() *ops.CheckResult {
	w.t.Helper()
	result, err := w.session.Check(w.t.Context())
	w.must(err)
	return result
}

func (w *world) plan(options planner.Options) *reassignment.Plan {
	w.t.Helper()
	proposal, err := w.session.Plan(w.t.Context(), ops.PlanRequest{Options: options})
	w.must(err)
	return proposal.Plan
}

// execute runs a plan as a person does. With a limit it leaves the change pending.
func (w *world) execute(plan *reassignment.Plan, limit time.Duration) {
	w.t.Helper()
	request := ops.ExecuteRequest{Request: executor.Request{Plan: plan}, MaxRuntime: limit}
	_, err := w.session.Execute(w.t.Context(), request)
	if limit == 0 {
		w.must(err)
	} else if fault.KindOf(err) != fault.Unfinished {
		w.t.Fatalf("the change was to stay pending: %v", err)
	}
}

func (w *world) held(id int32) int {
	usage := w.State().Usage()
	return usage[slices.IndexFunc(usage, func(u cluster.Usage) bool { return u.Broker == id })].Replicas
}

func (w *world) wantCopies(n int) {
	w.t.Helper()
	if copies := w.Record().Copies; len(copies) != n {
		w.t.Fatalf("%d copies, want %d: %v", len(copies), n, copies)
	}
}

// wantEvents checks the events since the last call.
func (w *world) wantEvents(events ...string) {
	w.t.Helper()
	if !slices.Equal(w.events, events) {
		w.t.Fatalf("got events %q, want %q", w.events, events)
	}
	w.events = nil
}

func (w *world) wantSays(lines []string, text string) {
	w.t.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), text) {
		w.t.Fatalf("%q lacks %q", lines, text)
	}
}

// wantHealthy checks that every replica is in sync, no throttle is left and nothing unsafe was done.
func (w *world) wantHealthy() {
	w.t.Helper()
	s, err := w.Snapshot(w.t.Context(), admin.Everything)
	w.must(err)
	for p := range detector.Partitions(s) {
		if p.UnderReplicated() || p.Moving() {
			w.t.Fatalf("not whole: %+v", p)
		}
	}
	if throttles := throttle.Settings(s); len(throttles) > 0 {
		w.t.Fatalf("throttles are left: %v", throttles)
	}
	if r := w.Record(); len(r.Retargeted)+len(r.MovedLeaderless)+len(r.Lost) > 0 {
		w.t.Fatalf("retargeted %v, moved without a leader %v, lost %v", r.Retargeted, r.MovedLeaderless, r.Lost)
	}
}
