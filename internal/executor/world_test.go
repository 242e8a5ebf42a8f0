package executor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

const mb = 1_000_000

var throttleKeys = []string{
	admin.LeaderRate, admin.FollowerRate, admin.LogDirRate, admin.LeaderReplicas, admin.FollowerReplicas,
}

// world is an operator with a state of their own, on a model cluster. The throttle is 1 MB/s.
type world struct {
	testing.TB
	*executor.Executor
	model  *sim.Cluster
	memory *state.Memory
	events []executor.Event
}

// brokers returns a cluster of brokers 1 to n, with no topics.
func brokers(n int32) *cluster.Snapshot {
	s := &cluster.Snapshot{ClusterID: "model"}
	for id := range n {
		s.Brokers = append(s.Brokers, cluster.Broker{ID: id + 1})
	}
	return s
}

func newWorld(t testing.TB, s *cluster.Snapshot, version sim.Version) *world {
	t.Helper()
	if err := s.Normalize(); err != nil {
		t.Fatal(err)
	}
	return operatorOf(t, sim.New(s, sim.Options{Version: version}))
}

func operatorOf(t testing.TB, model *sim.Cluster) *world {
	w := &world{TB: t, model: model, memory: new(state.Memory)}
	w.Executor = &executor.Executor{Cluster: model, Store: w.memory, Clock: model, Settings: executor.Settings{
		Execution: config.Execution{
			Throttle: units.Fixed(mb), ConcurrencyPerBroker: 5, Concurrency: 1000,
			PollInterval: time.Second, StallAfter: 30 * time.Second, GiveUpAfter: 30 * time.Minute,
		},
		Disks: safety.Limits{MaxUsage: 0.85},
	}}
	w.Report = func(e executor.Event) { w.events = append(w.events, e) }
	return w
}

// simple returns brokers 1 to 6, and a topic t of 20 MB partitions on brokers 1, 2 and 3.
func simple(t testing.TB, partitions int) *world {
	w := newWorld(t, brokers(6), sim.Kafka44)
	w.model.CreateTopic("t", 20*mb, slices.Repeat([][]int32{{1, 2, 3}}, partitions)...)
	return w
}

func on(ids ...int32) []int32 { return ids }

func id(topic string, number int) cluster.PartitionID {
	return cluster.PartitionID{Topic: topic, Number: int32(number)}
}

// plan sends a topic's partitions to the lists in turn, with the extras that kbal's own plans have.
func (w *world) plan(topic string, lists ...[]int32) *reassignment.Plan {
	s, plan := w.model.State(), &reassignment.Plan{}
	for i, p := range s.PartitionsOf(topic) {
		if list := lists[i%len(lists)]; list != nil {
			plan.Partitions = append(plan.Partitions, reassignment.Target{
				PartitionID: p.PartitionID, Replicas: list, From: p.Target(), TopicID: s.Topic(topic).ID,
			})
		}
	}
	return plan
}

func joined(plans ...*reassignment.Plan) *reassignment.Plan {
	all := &reassignment.Plan{}
	for _, plan := range plans {
		all.Partitions = append(all.Partitions, plan.Partitions...)
	}
	slices.SortFunc(all.Partitions, func(a, b reassignment.Target) int { return a.Compare(b.PartitionID) })
	return all
}

// locked calls do with the lock held.
func (w *world) locked(do func(state.Lock) (journal.Change, error)) (journal.Change, error) {
	lock, release, err := w.Lock(w.Context(), "test")
	if err != nil {
		return journal.Change{}, err
	}
	defer release()
	return do(lock)
}

func (w *world) executeIn(ctx context.Context, r executor.Request, o executor.RunOptions) (journal.Change, error) {
	return w.locked(func(lock state.Lock) (journal.Change, error) {
		change, err := w.Begin(ctx, lock, r)
		if err != nil {
			return change, err
		}
		if change.ID == 0 {
			return change, w.Settle(ctx, lock, r.Plan)
		}
		return w.Run(ctx, lock, o)
	})
}

func (w *world) request(r executor.Request) (journal.Change, error) {
	// A run that would never end fails its test rather than hang it.
	return w.executeIn(w.Context(), r, executor.RunOptions{Deadline: w.model.Now().Add(6 * time.Hour)})
}

func (w *world) execute(plan *reassignment.Plan) (journal.Change, error) {
	return w.request(executor.Request{Plan: plan})
}

func (w *world) mustExecute(plan *reassignment.Plan) journal.Change {
	w.Helper()
	change, err := w.execute(plan)
	if err != nil {
		w.Fatalf("execute: %v\n%s", err, w.said())
	}
	return change
}

// executeFor runs a plan for a while, and leaves it pending.
func (w *world) executeFor(d time.Duration, r executor.Request) {
	w.Helper()
	_, err := w.executeIn(w.Context(), r, executor.RunOptions{Deadline: w.model.Now().Add(d)})
	w.wantFault(err, fault.Unfinished, "out of time")
}

func (w *world) verify(plan *reassignment.Plan) *executor.Verdict {
	w.Helper()
	verdict, err := w.Verify(w.Context(), plan, false)
	w.must(err)
	return verdict
}

func (w *world) cancel(plan *reassignment.Plan) journal.Change {
	w.Helper()
	change, err := w.Cancel(w.Context(), executor.CancelRequest{Plan: plan})
	w.must(err)
	return change
}

func (w *world) standing() executor.Standing {
	w.Helper()
	standing, err := w.Standing(w.Context())
	w.must(err)
	return standing
}

// loseState forgets all that kbal has stored.
func (w *world) loseState() {
	w.memory = new(state.Memory)
	w.Store = w.memory
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatalf("%v\n%s", err, w.said())
	}
}

// reassign starts a move as another tool would.
func (w *world) reassign(partition cluster.PartitionID, replicas ...int32) {
	w.Helper()
	failures, err := w.model.Reassign(w.Context(), map[cluster.PartitionID][]int32{partition: replicas})
	w.must(err)
	w.must(failures[partition])
}

func (w *world) setRate(broker int32, key, value string) {
	w.Helper()
	edits := map[int32][]admin.ConfigEdit{broker: {{Op: admin.Set, Key: key, Value: value}}}
	failures, err := w.model.AlterBrokers(w.Context(), edits)
	w.must(err)
	w.must(failures[broker])
}

func (w *world) setList(topic, key, value string) {
	w.Helper()
	edits := map[string][]admin.ConfigEdit{topic: {{Op: admin.Set, Key: key, Value: value}}}
	failures, err := w.model.AlterTopics(w.Context(), edits)
	w.must(err)
	w.must(failures[topic])
}

// throttles returns every throttle setting, empty ones and those of dead brokers included.
func (w *world) throttles() map[string]string {
	s, all := w.model.State(), map[string]string{}
	note := func(owner string, configs map[string]string) {
		for _, key := range throttleKeys {
			if value, ok := configs[key]; ok {
				all[owner+" "+key] = value
			}
		}
	}
	for _, b := range s.Brokers {
		note(fmt.Sprint(b.ID), b.Configs)
	}
	for _, topic := range s.Topics {
		note(topic.Name, topic.Configs)
	}
	return all
}

func (w *world) wantThrottles(want map[string]string) {
	w.Helper()
	if want == nil {
		want = map[string]string{}
	}
	if diff := cmp.Diff(want, w.throttles()); diff != "" {
		w.Errorf("throttles (-want +got):\n%s%s", diff, w.said())
	}
}

// first returns a topic's first partition.
func (w *world) first(topic string) *cluster.Partition {
	return w.model.State().Partition(id(topic, 0))
}

func (w *world) moving() int {
	return len(slices.DeleteFunc(w.model.State().Partitions, func(p cluster.Partition) bool { return !p.Moving() }))
}

func (w *world) wantAt(partition cluster.PartitionID, replicas []int32) {
	w.Helper()
	p := w.model.State().Partition(partition)
	if p.Moving() || !slices.Equal(p.Replicas, replicas) || p.Leader.Value != replicas[0] {
		w.Errorf("%s is on %v (adding %v) and led by %d, want %v\n%s",
			partition, p.Replicas, p.Adding, p.Leader.Value, replicas, w.said())
	}
}

// wantDone checks that the plan's replicas and leaders are in place, and that they got there safely.
func (w *world) wantDone(plan *reassignment.Plan) {
	w.Helper()
	for _, t := range plan.Partitions {
		w.wantAt(t.PartitionID, t.Replicas)
	}
	w.wantSafe()
}

func (w *world) wantSafe() {
	w.Helper()
	if r := w.model.Record(); len(r.Retargeted)+len(r.MovedLeaderless)+len(r.Lost) > 0 {
		w.Errorf("retargeted %v, moved without a leader %v, lost %v", r.Retargeted, r.MovedLeaderless, r.Lost)
	}
}

func (w *world) wantAlwaysThrottled() {
	w.Helper()
	if r := w.model.Record(); len(r.Unthrottled) > 0 {
		w.Errorf("copied without a throttle: %v\n%s", r.Unthrottled, w.said())
	}
}

func (w *world) wantFault(err error, kind fault.Kind, phrases ...string) {
	w.Helper()
	if err == nil || fault.KindOf(err) != kind {
		w.Fatalf("error %v of kind %d, want kind %d\n%s", err, fault.KindOf(err), kind, w.said())
	}
	for _, phrase := range phrases {
		if text := err.Error() + "\n" + fault.HintOf(err); !strings.Contains(text, phrase) {
			w.Errorf("error %q lacks %q", text, phrase)
		}
	}
}

// said returns the notes and warnings so far.
func (w *world) said() string {
	var text strings.Builder
	for _, e := range w.events {
		if e.Kind != executor.Tick {
			fmt.Fprintln(&text, e.At.Format(time.TimeOnly), e.Text)
		}
	}
	return text.String()
}

func (w *world) wantSaid(phrases ...string) {
	w.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(w.said(), phrase) {
			w.Errorf("nothing said %q:\n%s", phrase, w.said())
		}
	}
}

// beforeEachPoll calls do whenever the executor is about to read the cluster.
func (w *world) beforeEachPoll(do func()) {
	w.model.BeforeCall(func(op sim.Op) error {
		if op == sim.OpSnapshot {
			do()
		}
		return nil
	})
}
