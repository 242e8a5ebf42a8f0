package executor_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/reassignment"
)

// frozen returns a world in which broker 1 hangs, and a plan that takes its place in two partitions, one of which it
// leads.
func frozen(t *testing.T) (*world, *reassignment.Plan) {
	w := newWorld(t, brokers(4), sim.Kafka44)
	w.model.CreateTopic("t", 4*mb, on(1, 2), on(3, 1))
	w.model.FreezeBroker(1, true)
	return w, w.plan("t", on(4, 2), on(3, 4))
}

func TestAFrozenBrokerIsDrainedAndItsRateIsOwed(t *testing.T) {
	w, plan := frozen(t)
	w.mustExecute(plan)
	w.wantDone(plan)
	w.wantAlwaysThrottled()
	w.wantSaid("checking the throttle of broker 1")
	w.model.FreezeBroker(1, false)
	if verdict := w.verify(plan); verdict.Err() != nil || !verdict.Settled || w.standing().Owed != nil {
		t.Errorf("verify gives %+v, and %v is owed", verdict, w.standing().Owed)
	}
	w.wantThrottles(nil)
}

func TestAHandOverOutlivesAKillAndACancel(t *testing.T) {
	for _, cancel := range []bool{false, true} {
		for point := 0; ; point++ {
			w, plan := frozen(t)
			if !w.dieAt(point, func() { w.mustExecute(plan) }) {
				break
			}
			if cancel {
				w.cancel(plan)
			} else {
				w.mustExecute(plan)
			}
			for _, target := range plan.Partitions {
				p := w.model.State().Partition(target.PartitionID)
				if !slices.Equal(p.Replicas, target.Replicas) && (!cancel || !slices.Equal(p.Replicas, target.From)) {
					t.Fatalf("killed at point %d, with cancel %v: %s is on %v", point, cancel, p.PartitionID, p.Replicas)
				}
			}
			w.wantSafe()
		}
	}
}

func TestALeaderThatFreezesInMidMoveIsReplacedOrNamed(t *testing.T) {
	w := newWorld(t, brokers(4), sim.Kafka44)
	w.model.CreateTopic("t", 20*mb, on(1, 2), on(1))
	w.model.After(3*time.Second, func() { w.model.FreezeBroker(1, true) })
	_, err := w.execute(w.plan("t", on(2, 3), on(4)))
	w.wantFault(err, fault.NeedsPerson, "t-1: its leader, broker 1, does not answer")
	if p := w.first("t"); !slices.Equal(p.Replicas, on(2, 3)) {
		t.Errorf("t-0 is on %v", p.Replicas)
	}
}
