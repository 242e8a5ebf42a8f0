package restart_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/restart"
	"github.com/kbal/kbal/internal/state/maintenance"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

// These tests are about what plans, changes and auto do beside a maintenance.

func (w *world) change(targets map[int][]int32) ops.ExecuteRequest {
	plan := &reassignment.Plan{}
	for _, number := range slices.Sorted(maps.Keys(targets)) {
		target := reassignment.Target{PartitionID: partition(number), Replicas: targets[number]}
		plan.Partitions = append(plan.Partitions, target)
	}
	return ops.ExecuteRequest{Request: executor.Request{Plan: plan, Force: true}}
}

// queue records a change, and starts none of its moves.
func (w *world) queue(targets map[int][]int32) {
	run, err := w.Start(w.t.Context(), w.change(targets))
	w.must(err)
	run.Leave()
}

func (w *world) anomalies() string {
	result, err := w.Check(w.t.Context())
	w.must(err)
	var all []string
	for _, a := range result.Anomalies {
		all = append(all, fmt.Sprint(a.Severity, " ", a.ID()))
	}
	return strings.Join(all, ", ")
}

// cronFor runs auto every five minutes, and returns its events and steps.
func (w *world) cronFor(d time.Duration) (done []string) {
	for end := w.Now().Add(d); w.Now().Before(end); w.Advance(5 * time.Minute) {
		result, err := w.Auto(w.t.Context(), ops.AutoRequest{})
		w.must(err)
		for _, event := range result.Events {
			done = append(done, fmt.Sprint(event.Anomaly.ID(), " ", event.Stage))
		}
		for _, step := range result.Steps {
			done = append(done, step.Reason)
		}
		if result.Err() != nil {
			done = append(done, "exit 4")
		}
	}
	return done
}

func TestAutoLeavesABrokerAloneUntilItsMaintenanceRunsOut(t *testing.T) {
	w := newWorld(t, ring(), sim.Kafka39)
	w.Settings.Auto.Heal = []config.Scope{config.HealAll}
	w.start(1)
	quiet := w.cronFor(30 * time.Minute)
	w.StopBroker(1)
	if quiet = append(quiet, w.cronFor(85*time.Minute)...); quiet != nil || w.anomalies() != "warning broker-down/1" {
		t.Errorf("during the maintenance auto does %v, and check finds %s", quiet, w.anomalies())
	}
	// The broker has been down for longer than the grace period, so the repair does not wait for another.
	w.Advance(5 * time.Minute)
	wantPhrases(t, fmt.Sprint(w.cronFor(time.Minute)), "broker-down/1 started", "repair of broker 1")
	w.end(1)
	w.wantNoMaintenanceStored()
}

func TestMaintenanceThatHasRunOutIsReported(t *testing.T) {
	w := newWorld(t, ring(), sim.Kafka44)
	before := w.lists()
	w.start(1)
	wantPhrases(t, fmt.Sprint(w.cronFor(3*time.Hour)), "maintenance-expired/1 started")
	w.start(2)
	w.end(1, 2)
	w.wantLists(before)
}

func TestAnotherBrokersRepairGoesAheadAndAvoidsTheMaintenance(t *testing.T) {
	w := newWorld(t, layout(7, 2, on(1, 2, 3), on(4, 5, 6), on(5, 6, 4), on(4, 2, 3), on(2, 3, 7)), sim.Kafka44)
	w.start(1)
	w.StopBroker(4)
	wantPhrases(t, fmt.Sprint(w.cronFor(time.Hour)), "repair of broker 4")
	for _, p := range w.State().Partitions {
		if slices.Contains(p.Replicas, 4) || (p.Number > 0 && slices.Contains(p.Replicas, 1)) || p.Leader.Value == 1 {
			t.Fatalf("the lists are %s", w.lists())
		}
	}
}

func TestBrakeCountsABrokerInMaintenance(t *testing.T) {
	w := newWorld(t, ring(), sim.Kafka44)
	w.start(1)
	w.StopBroker(1)
	w.StopBroker(4)
	done := fmt.Sprint(w.cronFor(time.Hour))
	if wantPhrases(t, done, "brake started"); strings.Contains(done, "repair") {
		t.Errorf("auto does %s", done)
	}

	w = newWorld(t, ring(), sim.Kafka44)
	w.start(1, 4)
	w.StopBroker(1)
	w.StopBroker(4)
	if done := w.cronFor(time.Hour); done != nil {
		t.Errorf("with a whole rack in maintenance, auto does %v", done)
	}
}

func TestNoPlanGivesABrokerInMaintenanceAReplicaOrALeadership(t *testing.T) {
	lists := slices.Repeat([][]int32{{2, 3, 4}, {3, 4, 5}, {4, 5, 6}, {2, 3, 1}}, 6)
	for _, options := range []planner.Options{
		{}, {Strategy: planner.RoundRobin}, {Strategy: planner.Leaders}, {RemoveBrokers: on(2)}, {RemoveBrokers: on(4)},
		{Brokers: on(1, 2, 3, 4, 5, 6)}, {ReplicationFactor: 4}, {DemoteBrokers: on(2)},
	} {
		w := newWorld(t, layout(7, 2, lists...), sim.Kafka44)
		w.start(1)
		proposal, err := w.Plan(t.Context(), ops.PlanRequest{Options: options})
		w.must(err)
		wantPhrases(t, fmt.Sprint(proposal.Notes), "broker 1 is in maintenance")
		if len(proposal.Plan.Partitions) == 0 || strings.Contains(fmt.Sprint(proposal.Notes), "--release") {
			t.Errorf("%+v: the plan has %d partitions, and the notes %v", options, proposal.Partitions, proposal.Notes)
		}
		for _, target := range proposal.Plan.Partitions {
			if target.Replicas[0] == 1 || (slices.Contains(target.Replicas, 1) && !slices.Contains(target.From, 1)) {
				t.Errorf("%+v: %v goes from %v to %v", options, target.PartitionID, target.From, target.Replicas)
			}
		}
	}
}

func TestMovesThatNeedABrokerWaitForTheEndOfItsMaintenance(t *testing.T) {
	w := newWorld(t, layout(5, 2, on(2, 3, 4), on(2, 3, 1), on(2, 3, 1), on(2, 3, 1), on(2, 3, 1)), sim.Kafka44)
	w.start(1)
	// That is far longer than a change may stall.
	w.After(90*time.Minute, func() {
		w.wantLists("[2 3 4]@2 [2 3 1]@2 [2 3 1]@2 [2 5 1]@2 [2 3 5]@2")
		w.must(maintenance.Forget(t.Context(), w.store, on(1)))
	})
	_, err := w.Execute(t.Context(), w.change(map[int][]int32{
		0: on(2, 3, 1), 1: on(1, 2, 3), 2: on(2, 1), 3: on(2, 5, 1), 4: on(2, 3, 5),
	}))
	w.must(err)
	w.wantLists("[2 3 1]@2 [1 2 3]@1 [2 1]@2 [2 5 1]@2 [2 3 5]@2")
	said := strings.Join(w.said, "\n")
	wantPhrases(t, said, "broker 1 is in maintenance, so the moves that need it wait")
	if strings.Contains(said, "stalled") {
		t.Errorf("the run says:\n%s", said)
	}
}

// The maintenance starts between any two steps of a run whose move would leave a partition depending on the broker.
func TestMoveAndMaintenanceNeverBothGoAhead(t *testing.T) {
	granted := 0
	for n := range 12 {
		w := newWorld(t, layout(4, 2, on(2, 3, 1)), sim.Kafka44)
		w.queue(map[int][]int32{0: on(4, 1)})
		steps, refusal := 0, error(fault.Fail("not asked"))
		w.store.before = func(string, string) error {
			if steps++; steps == n+1 {
				_, refusal = w.tryStart(1)
			}
			return nil
		}
		w.BeforeCall(func(sim.Op) error { return w.store.before("", "") })
		_, _ = w.Execute(t.Context(), ops.ExecuteRequest{MaxRuntime: 10 * time.Minute})
		if moved := w.lists() != "[2 3 1]@2"; moved == (refusal == nil) {
			t.Fatalf("at step %d the maintenance gets %v, and the lists are %s", n, refusal, w.lists())
		}
		if refusal == nil {
			granted++
		}
	}
	if granted == 0 || granted == 12 {
		t.Errorf("the maintenance wins %d times of 12", granted)
	}
}

func TestChangeElectsNoBrokerInMaintenance(t *testing.T) {
	w := newWorld(t, layout(5, 1, on(1, 2, 3), on(2, 3, 4)), sim.Kafka44)
	w.Settings.Topics = []config.Topic{{Match: "t", Manual: true}}
	w.start(1)
	w.StopBroker(1)
	w.StartBroker(1)
	_, err := w.Execute(t.Context(), w.change(map[int][]int32{1: on(2, 3, 5)}))
	w.must(err)
	w.wantLists("[1 2 3]@2 [2 3 5]@2")
}

func TestVerifyTakesNoReorderOfAMaintenanceForADivergence(t *testing.T) {
	w := newWorld(t, layout(4, 2, on(2, 3, 4)), sim.Kafka44)
	_, err := w.Execute(t.Context(), w.change(map[int][]int32{0: on(1, 2, 3)}))
	w.must(err)
	w.start(1)
	verdict, err := w.Verify(t.Context(), ops.VerifyRequest{})
	w.must(err)
	w.must(verdict.Err())
	w.wantLists("[2 3 1]@2")
}

func TestForcedEndLetsAutoRepair(t *testing.T) {
	w := newWorld(t, ring(), sim.Kafka44)
	w.start(1)
	w.StopBroker(1)
	w.cronFor(time.Hour)
	_, err := w.EndMaintenance(t.Context(), restart.EndRequest{Brokers: on(1), Force: true}, nil)
	w.must(err)
	wantPhrases(t, fmt.Sprint(w.cronFor(time.Minute)), "repair of broker 1")
}
