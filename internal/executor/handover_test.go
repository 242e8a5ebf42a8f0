package executor_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/state/roster"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// leadingDrain returns a plan that empties broker 1 of 6 at RF 2. That broker leads all its partitions, and each other
// broker is to get a fifth of them. In every second partition the new replica is to lead.
func leadingDrain(t *testing.T, s *cluster.Snapshot, partitions int, size int64) (*world, *reassignment.Plan) {
	w := newWorld(t, s, sim.Kafka44)
	var from, to [][]int32
	for i := range int32(partitions) {
		stays, added := 2+i%5, 2+(i+1+i/5%4)%5
		from, to = append(from, on(1, stays)), append(to, on(stays, added))
		if i%2 == 0 {
			slices.Reverse(to[i])
		}
	}
	w.model.CreateTopic("t", size, from...)
	return w, w.plan("t", to...)
}

// asKafkaWritesIt takes kbal's extras out of a plan.
func asKafkaWritesIt(plan *reassignment.Plan) *reassignment.Plan {
	bare := &reassignment.Plan{}
	for _, t := range plan.Partitions {
		bare.Partitions = append(bare.Partitions, reassignment.Target{PartitionID: t.PartitionID, Replicas: t.Replicas})
	}
	return bare
}

func (w *world) wantAsPlannedOrAsBefore(plan *reassignment.Plan) {
	w.Helper()
	for _, t := range plan.Partitions {
		if slices.Contains(w.model.State().Partition(t.PartitionID).Replicas, t.From[0]) {
			w.wantAt(t.PartitionID, t.From)
		} else {
			w.wantAt(t.PartitionID, t.Replicas)
		}
	}
	w.wantSafe()
	w.wantThrottles(nil)
}

func TestADrainTakesWhatItsReceiversNeed(t *testing.T) {
	const receiversNeed = 8 * 10
	for name, c := range map[string]struct {
		kafkas, disabled bool
		seconds          float64
		handOvers        int
	}{
		"kbal's plan":  {seconds: receiversNeed, handOvers: 32},
		"Kafka's plan": {kafkas: true, seconds: receiversNeed, handOvers: 32},
		"turned off":   {disabled: true, seconds: 5 * receiversNeed},
	} {
		t.Run(name, func(t *testing.T) {
			w, plan := leadingDrain(t, brokers(6), 40, 10*mb)
			if w.Settings.DisableHandOver = c.disabled; c.kafkas {
				plan = asKafkaWritesIt(plan)
			}
			estimate := executor.Estimate(w.Settings, w.model.State(), executor.Request{Plan: plan}, roster.Roster{})
			change := w.mustExecute(plan)
			w.wantDone(plan)
			w.wantAlwaysThrottled()
			w.wantThrottles(nil)
			took := w.model.Record().Elapsed.Seconds()
			if took < c.seconds || took > 1.15*c.seconds || change.HandOvers != c.handOvers {
				t.Errorf("it took %.0f s and %d hand-overs, want %.0f s and %d", took, change.HandOvers, c.seconds, c.handOvers)
			}
			first := slices.IndexFunc(w.events, func(e executor.Event) bool { return e.Kind == executor.Tick })
			if left := w.events[first].Progress.SecondsLeft; left != estimate.Seconds || left < 0.9*took || left > 1.1*took {
				t.Errorf("the estimate is %.1f s, and the progress says %.1f s of %.1f s", estimate.Seconds, left, took)
			}
		})
	}
}

func TestNoLeaderChangesWhereThatSavesNoTime(t *testing.T) {
	for name, arrange := range map[string]func() (*world, *reassignment.Plan){
		"one broker takes all": func() (*world, *reassignment.Plan) {
			w := simple(t, 6)
			return w, w.plan("t", on(4, 2, 3))
		},
		"one move at a time": func() (*world, *reassignment.Plan) {
			w, plan := leadingDrain(t, brokers(6), 10, 10*mb)
			w.Settings.Concurrency = 1
			return w, plan
		},
		"it is over in seconds": func() (*world, *reassignment.Plan) { return leadingDrain(t, brokers(6), 5, mb) },
	} {
		w, plan := arrange()
		if change := w.mustExecute(plan); change.HandOvers != 0 {
			t.Errorf("%s: %d hand-overs", name, change.HandOvers)
		}
	}
}

func TestALowerThrottleBringsHandOversThatDidNotPayBefore(t *testing.T) {
	w, plan := leadingDrain(t, brokers(6), 40, mb)
	w.Settings.Throttle, w.Settings.ConcurrencyPerBroker = units.Fixed(20*mb), 1
	w.model.After(time.Second/2, func() {
		_, err := w.SetRate(t.Context(), units.Fixed(mb/10))
		w.must(err)
	})
	change := w.mustExecute(plan)
	if took := w.model.Record().Elapsed; change.HandOvers < 25 || took > 150*time.Second {
		t.Errorf("%d hand-overs in %v", change.HandOvers, took)
	}
}

func TestNoHandOverToABrokerThatMustNotLead(t *testing.T) {
	for name, bar := range map[string]func(*world, *reassignment.Plan){
		"demoted by the plan": func(_ *world, plan *reassignment.Plan) { plan.Intent.Demoted = on(3) },
		"leaving by the plan": func(_ *world, plan *reassignment.Plan) { plan.Intent.Removed = on(3) },
		"demoted earlier": func(w *world, _ *reassignment.Plan) {
			w.must(roster.Remember(w.Context(), w.Store, roster.Roster{Demoted: on(3)}, 0, w.model.Now()))
		},
		"drained earlier": func(w *world, _ *reassignment.Plan) {
			drains := []roster.Drain{{Place: roster.Place{Broker: 3}}}
			w.must(roster.Remember(w.Context(), w.Store, roster.Roster{Drains: drains}, 0, w.model.Now()))
		},
		"kept empty": func(w *world, _ *reassignment.Plan) {
			w.Settings.Brokers = map[int32]config.Broker{3: {ID: 3, KeepEmpty: true}}
		},
		"out of sync": func(w *world, _ *reassignment.Plan) {
			w.model.StopBroker(3)
			w.model.StartBroker(3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := simple(t, 9)
			plan := w.plan("t", on(4, 2, 3), on(5, 2, 3), on(6, 2, 3))
			bar(w, plan)
			change := w.mustExecute(plan)
			w.wantDone(plan)
			if sent := w.model.Record().Brokers[2].BytesOut; sent != 0 || change.HandOvers == 0 {
				t.Errorf("broker 3 sent %d bytes, in %d hand-overs", sent, change.HandOvers)
			}
		})
	}
}

func TestAStandInThatFallsOutOfSyncBeforeItsTurnIsPassedOver(t *testing.T) {
	w := simple(t, 6)
	plan := w.plan("t", on(4, 2, 3), on(5, 2, 3), on(6, 2, 3))
	w.must(w.Pause(t.Context(), 5*time.Second))
	w.model.After(4500*time.Millisecond, func() {
		w.model.StopBroker(3)
		w.model.StartBroker(3)
	})
	w.beforeEachPoll(func() {
		for _, p := range w.model.State().Partitions {
			if p.Moving() && p.Replicas[0] == 3 && !p.InSync(3) {
				t.Fatalf("%s moves to %v with %v in sync", p.PartitionID, p.Replicas, p.ISR)
			}
		}
	})
	w.mustExecute(plan)
	w.wantSaid("other replicas lead 4 partitions")
	w.wantDone(plan)
}

func TestTheListBacksTheStandIn(t *testing.T) {
	w, plan := leadingDrain(t, brokers(6), 10, 10*mb)
	w.executeFor(2*time.Second, executor.Request{Plan: plan})
	for _, p := range w.model.State().Partitions {
		if p.Leader.Value != 1 && p.Leader.Value != p.Replicas[0] {
			t.Errorf("Kafka's leader balancer would take %s from broker %d: %v", p.PartitionID, p.Leader.Value, p.Replicas)
		}
	}
}

func TestAHandOverLeavesNoTraceAfterAKillAtAnyAction(t *testing.T) {
	for name, then := range map[string]func(*world, *reassignment.Plan){
		"execute": func(w *world, plan *reassignment.Plan) {
			w.mustExecute(plan)
			w.wantDone(plan)
		},
		"execute with the journal lost": func(w *world, plan *reassignment.Plan) {
			w.loseState()
			w.mustExecute(plan)
			w.wantDone(plan)
		},
		"execute Kafka's file with the journal lost": func(w *world, plan *reassignment.Plan) {
			w.loseState()
			w.mustExecute(asKafkaWritesIt(plan))
			w.wantDone(plan)
		},
		"cancel": func(w *world, plan *reassignment.Plan) {
			w.cancel(plan)
			w.wantAsPlannedOrAsBefore(plan)
		},
		"cancel and roll back": func(w *world, plan *reassignment.Plan) {
			if w.cancel(plan); w.model.Record().Copies != nil {
				back, err := w.Rollback(w.Context(), 0)
				w.must(err)
				w.mustExecute(back.Plan)
			}
			for _, t := range plan.Partitions {
				w.wantAt(t.PartitionID, t.From)
			}
		},
		"verify": func(w *world, plan *reassignment.Plan) {
			if verdict := w.verify(plan); verdict.Counts[executor.Diverged] > 0 {
				w.Errorf("verify gives %+v", verdict.Partitions)
			}
		},
	} {
		for _, downtime := range []time.Duration{0, time.Minute} {
			t.Run(fmt.Sprint(name, " after ", downtime), func(t *testing.T) {
				for point := 0; ; point++ {
					w, plan := leadingDrain(t, brokers(6), 4, 3*mb)
					var change journal.Change
					if !w.dieAt(point, func() { change = w.mustExecute(plan) }) {
						if change.HandOvers != 3 {
							t.Errorf("%d hand-overs", change.HandOvers)
						}
						return
					}
					w.model.Advance(downtime)
					if then(w, plan); t.Failed() || len(w.model.Record().Unthrottled) > 0 {
						t.Fatalf("killed at point %d", point)
					}
				}
			})
		}
	}
}

func TestVerifyEndsTheHandOversOfARunThatHasGone(t *testing.T) {
	w, plan := leadingDrain(t, brokers(6), 5, 10*mb)
	w.executeFor(2*time.Second, executor.Request{Plan: plan})
	w.wantFault(w.verify(plan).Err(), fault.Unfinished, "5 running and 0 queued")
	w.model.Advance(time.Minute)
	if verdict := w.verify(plan); verdict.Err() != nil || !verdict.Settled {
		t.Errorf("verify gives %+v", verdict)
	}
	w.wantDone(plan)
	w.wantThrottles(nil)
}

func TestCancelWithTheJournalLostEndsTheHandOvers(t *testing.T) {
	for _, downtime := range []time.Duration{0, time.Minute} {
		w, plan := leadingDrain(t, brokers(6), 5, 10*mb)
		w.executeFor(2*time.Second, executor.Request{Plan: plan})
		w.model.Advance(downtime)
		w.loseState()
		w.cancel(plan)
		for _, target := range plan.Partitions {
			if p := w.model.State().Partition(target.PartitionID); downtime == 0 {
				w.wantAt(target.PartitionID, target.From)
			} else if !slices.Equal(p.Replicas, target.Replicas) {
				t.Errorf("%s is on %v, want %v", p.PartitionID, p.Replicas, target.Replicas)
			}
		}
		w.wantThrottles(nil)
	}
}

func TestAnOrderThatSomeoneSetsAfterTheChangeIsNoHandOver(t *testing.T) {
	w, plan := leadingDrain(t, brokers(6), 5, 10*mb)
	w.mustExecute(plan)
	target := plan.Partitions[0].Replicas
	w.reassign(id("t", 0), target[1], target[0])
	w.wantFault(w.verify(plan).Err(), fault.NeedsPerson, "t-0")
	_, err := w.execute(plan)
	w.wantFault(err, fault.Refused, "the plan is stale")
}

func TestAReplacingChangeEndsTheHandOvers(t *testing.T) {
	for _, downtime := range []time.Duration{0, time.Minute} {
		w, plan := leadingDrain(t, brokers(6), 5, 10*mb)
		w.model.CreateTopic("u", mb, on(2, 3))
		w.executeFor(2*time.Second, executor.Request{Plan: plan})
		w.model.Advance(downtime)
		_, err := w.request(executor.Request{Plan: w.plan("u", on(2, 4)), Replace: true})
		w.must(err)
		w.wantDone(plan)
		w.wantThrottles(nil)
	}
}

func TestAMoveThatIsTrimmedGetsItsLeaderBack(t *testing.T) {
	w := simple(t, 4)
	w.executeFor(2*time.Second, executor.Request{Plan: w.plan("t", on(4, 3, 2), on(5, 3, 2))})
	if leader := w.first("t").Leader.Value; leader == 1 {
		t.Fatal("t-0 was not handed over")
	}
	w.model.StopBroker(4)
	_, err := w.locked(func(lock state.Lock) (journal.Change, error) { return w.Trim(t.Context(), lock, on(4)) })
	w.must(err)
	w.wantAt(id("t", 0), on(1, 2, 3))
}

func TestTurningHandOversOffLastsAsLongAsTheChange(t *testing.T) {
	w, plan := leadingDrain(t, brokers(6), 10, 10*mb)
	w.Settings.DisableHandOver = true
	w.executeFor(2*time.Second, executor.Request{Plan: plan})
	w.Settings.DisableHandOver = false
	if change := w.mustExecute(nil); change.HandOvers != 0 {
		t.Errorf("%d hand-overs", change.HandOvers)
	}
}

func TestACordonedBrokerIsDrainedByHandOversAndCancelSaysWhatItCannotUndo(t *testing.T) {
	cordoned := func() (*world, *reassignment.Plan) {
		s := withDisks(brokers(6), "/data")
		s.Brokers[0].LogDirs[0].Cordoned = true
		return leadingDrain(t, s, 5, 10*mb)
	}
	w, plan := cordoned()
	if change := w.mustExecute(plan); change.HandOvers != 4 {
		t.Errorf("%d hand-overs", change.HandOvers)
	}
	w.wantDone(plan)

	w, plan = cordoned()
	w.executeFor(2*time.Second, executor.Request{Plan: plan})
	_, err := w.Cancel(t.Context(), executor.CancelRequest{})
	w.wantFault(err, fault.NeedsPerson,
		"t-0: back on its first brokers, but Kafka refuses their first order, [1,2], while broker 1 is cordoned")
	w.wantThrottles(nil)
}
