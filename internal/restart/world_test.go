package restart_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/restart"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

// world is the real operations on a model cluster.
type world struct {
	*sim.Cluster
	*ops.Session
	t     *testing.T
	store *hookedStore
	said  []string

	// A roll's command adds a line to the file commands, and the model then calls onCommand.
	commands  string
	commanded []int32
	onCommand func(id int32)
	// detached lets the model's time pass while a command runs.
	detached bool
}

// hookedStore calls before ahead of each read or write, which an error then fails.
type hookedStore struct {
	state.Memory
	before func(op, key string) error
}

func (s *hookedStore) hook(op, key string) error {
	if s.before == nil {
		return nil
	}
	return s.before(op, key)
}

func (s *hookedStore) List(ctx context.Context, prefix string) ([]string, error) {
	if err := s.hook("list", prefix); err != nil {
		return nil, err
	}
	return s.Memory.List(ctx, prefix)
}

func (s *hookedStore) Put(ctx context.Context, key string, value []byte) error {
	if err := s.hook("put", key); err != nil {
		return err
	}
	return s.Memory.Put(ctx, key, value)
}

func (s *hookedStore) Delete(ctx context.Context, key string) error {
	if err := s.hook("delete", key); err != nil {
		return err
	}
	return s.Memory.Delete(ctx, key)
}

func on(ids ...int32) []int32 { return ids }

// layout returns brokers 1 to n in the racks a, b and c in turn, and a topic "t" with these lists.
func layout(n, minISR int32, lists ...[]int32) *cluster.Snapshot {
	s := &cluster.Snapshot{ClusterID: "model"}
	s.Topics = []cluster.Topic{{Name: "t", ID: "t", MinISR: cluster.Known(minISR)}}
	for i := range n {
		s.Brokers = append(s.Brokers, cluster.Broker{
			ID: i + 1, Rack: string('a' + i%3), Host: fmt.Sprint("host", i+1), LogDirs: []cluster.LogDir{{Path: "/d"}},
		})
	}
	for i, list := range lists {
		s.Partitions = append(s.Partitions, cluster.Partition{
			PartitionID: partition(i), Replicas: list, SizeBytes: cluster.Known[int64](1e9),
		})
	}
	return s
}

// ring is six brokers, with a partition on each three neighbours and a min.insync.replicas of 2.
func ring(more ...[]int32) *cluster.Snapshot {
	return layout(6, 2, append([][]int32{{1, 2, 3}, {2, 3, 4}, {3, 4, 5}, {4, 5, 6}, {5, 6, 1}, {6, 1, 2}}, more...)...)
}

func partition(number int) cluster.PartitionID {
	return cluster.PartitionID{Topic: "t", Number: int32(number)}
}

func newWorld(t *testing.T, s *cluster.Snapshot, version sim.Version) *world {
	w := &world{t: t, store: new(hookedStore)}
	w.must(s.Normalize())
	w.Cluster = sim.New(s, sim.Options{Version: version})
	settings := config.Defaults()
	settings.Auto.TimeZone = "UTC"
	w.Session = &ops.Session{Settings: settings, Clock: w, Log: w, Backend: &ops.Backend{
		Connect:   func(context.Context) (admin.Cluster, error) { return w.Cluster, nil },
		OpenStore: func(context.Context, string) (state.Store, error) { return w.store, nil },
	}}
	return w
}

func (w *world) Note(text string) { w.said = append(w.said, text) }

func (w *world) Warn(text string) { w.Note(text) }

func (w *world) report(e restart.Event) {
	if len(w.said) == 0 || w.said[len(w.said)-1] != e.Text {
		w.Note(e.Text)
	}
}

// Sleep first lets the commands that run in real time end, and plays what they have asked for.
func (w *world) Sleep(ctx context.Context, d time.Duration) error {
	w.playCommands()
	return w.Cluster.Sleep(ctx, d)
}

func (w *world) playCommands() {
	if w.commands == "" {
		return
	}
	started, _ := filepath.Glob(filepath.Join(os.TempDir(), "kbal-job-*", "pid"))
	for _, pid := range started {
		if !w.detached {
			w.awaitFile(filepath.Join(filepath.Dir(pid), "status"))
		}
	}
	text, _ := os.ReadFile(w.commands)
	for _, word := range strings.Fields(string(text))[len(w.commanded):] {
		id, err := strconv.Atoi(word)
		w.must(err)
		w.commanded = append(w.commanded, int32(id))
		w.onCommand(int32(id))
	}
}

func (w *world) awaitFile(name string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if text, _ := os.ReadFile(name); len(text) > 0 {
			return
		}
	}
	w.t.Fatalf("%s is never written", name)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wantFault(err error, kind fault.Kind, phrases ...string) {
	w.t.Helper()
	if err == nil || fault.KindOf(err) != kind {
		w.t.Fatalf("want an error of kind %d, got %d: %v", kind, fault.KindOf(err), err)
	}
	wantPhrases(w.t, err.Error()+"\n"+fault.HintOf(err), phrases...)
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

// lists shows each partition as "[1 2 3]@1", with its leader.
func (w *world) lists() string {
	var all []string
	for _, p := range w.State().Partitions {
		all = append(all, fmt.Sprintf("%v@%d", p.Replicas, p.Leader.Value))
	}
	return strings.Join(all, " ")
}

func (w *world) wantLists(want string) {
	w.t.Helper()
	if got := w.lists(); got != want {
		w.t.Fatalf("the lists are\n%s, want\n%s", got, want)
	}
}

func (w *world) wantNoMaintenanceStored() {
	w.t.Helper()
	if keys, err := w.store.List(w.t.Context(), "maintenance/"); err != nil || keys != nil {
		w.t.Errorf("the state still has %v, error %v", keys, err)
	}
}

func (w *world) tryStart(ids ...int32) (*restart.Started, error) {
	started, err := w.StartMaintenance(w.t.Context(), restart.StartRequest{Question: restart.Question{Brokers: ids}}, nil)
	if err != nil {
		return nil, err
	}
	return started, started.Err()
}

func (w *world) start(ids ...int32) *restart.Started {
	w.t.Helper()
	started, err := w.tryStart(ids...)
	w.must(err)
	return started
}

func (w *world) end(ids ...int32) *restart.Ended {
	w.t.Helper()
	ended, err := w.EndMaintenance(w.t.Context(), restart.EndRequest{Brokers: ids, Wait: time.Hour}, w.report)
	w.must(err)
	return ended
}

func (w *world) reassign(number int, replicas ...int32) {
	w.t.Helper()
	failures, err := w.Reassign(w.t.Context(), map[cluster.PartitionID][]int32{partition(number): replicas})
	w.must(errors.Join(err, failures[partition(number)]))
}

var errKilled = errors.New("killed")

// killedAt runs work, and lets nothing through from its nth call to the cluster or write to the state on.
func (w *world) killedAt(n int, work func(context.Context) error) (killed bool, err error) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	step := func() error {
		if n--; n < 0 {
			cancel()
			return errKilled
		}
		return nil
	}
	w.BeforeCall(func(sim.Op) error { return step() })
	w.store.before = func(op, _ string) error {
		if op == "list" {
			return nil
		}
		return step()
	}
	err = work(ctx)
	w.BeforeCall(nil)
	w.store.before = nil
	return n < 0, err
}
