package executor_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
)

func TestATopicDeletedInMidMove(t *testing.T) {
	for name, recreate := range map[string]bool{"stays gone": false, "is created again": true} {
		t.Run(name, func(t *testing.T) {
			w := simple(t, 2)
			w.Settings.ConcurrencyPerBroker = 2
			w.model.CreateTopic("x", 20*mb, slices.Repeat([][]int32{{2, 3, 1}}, 5)...)
			kept := w.plan("t", on(4, 2, 3))
			plan := joined(kept, w.plan("x", on(5, 3, 1)))
			w.model.After(5*time.Second, func() {
				if w.model.DeleteTopic("x"); recreate {
					w.model.CreateTopic("x", 20*mb, slices.Repeat([][]int32{{2, 3, 1}}, 5)...)
				}
			})
			change := w.mustExecute(plan)
			w.wantDone(kept)
			w.wantThrottles(nil)
			w.wantSaid(`topic "x" is gone`)
			verdict := w.verify(plan)
			if w.must(verdict.Err()); change.Progress.Dropped != 5 || verdict.Counts[executor.Gone] != 5 {
				t.Errorf("progress %+v, counts %v", change.Progress, verdict.Counts)
			}
			if recreate {
				w.wantAt(id("x", 4), on(2, 3, 1))
			}
		})
	}
}

func TestProducersOutrunTheThrottle(t *testing.T) {
	w := simple(t, 1)
	w.model.SetWriteRate(id("t", 0), 5*mb)
	plan := w.plan("t", on(4, 2, 3))
	w.model.After(2*time.Minute, func() {
		w.wantSaid("t-0: it cannot finish: producers write 5.0 MB/s", "under a throttle of 1.0 MB/s", "kbal throttle 30MB")
		if stalls := w.standing().Pending.Stalls; len(stalls) != 1 || strings.Count(w.said(), "cannot finish") != 1 {
			t.Errorf("stalls %+v\n%s", stalls, w.said())
		}
		_, err := w.SetRate(t.Context(), units.Fixed(30*mb))
		w.must(err)
	})
	w.mustExecute(plan)
	w.wantDone(plan)
	if copies := w.model.Record().Copies; len(copies) != 1 {
		t.Errorf("the move was restarted: %v", copies)
	}
}

func TestProgressTellsBytesRateAndTimeLeft(t *testing.T) {
	w := simple(t, 8)
	w.executeFor(40*time.Second, executor.Request{Plan: w.plan("t", on(4, 2, 3))})
	near := func(got, want float64) bool { return got > 0.95*want && got < 1.05*want }
	p := w.events[len(w.events)-1].Progress
	if p.Running != 5 || p.Queued != 3 || !near(float64(p.BytesCopied), 40*mb) ||
		!near(float64(p.BytesLeft), 120*mb) || !near(p.BytesPerSec, mb) || !near(p.SecondsLeft, 120) {
		t.Errorf("progress %+v", p)
	}
	// Kafka copies on with no kbal running, and a status sees that.
	w.model.Advance(time.Hour)
	change := w.standing().Pending
	placements, err := w.Observe(t.Context(), w.model.State(), change)
	w.must(err)
	if p := change.Progress; len(placements) != 8 || p.Done != 5 || p.BytesLeft != 60*mb || p.BytesPerSec != 0 {
		t.Errorf("an hour later, progress %+v", p)
	}
}

func TestADestinationDies(t *testing.T) {
	w := simple(t, 12)
	w.Settings.ConcurrencyPerBroker, w.Settings.DisableHandOver = 2, true
	plan := w.plan("t", on(4, 3, 2), on(5, 3, 2))
	sent := 0
	w.model.After(5*time.Second, func() { w.model.StopBroker(4); sent = len(w.model.Record().Copies) })
	change, err := w.execute(plan)
	w.wantFault(err, fault.NeedsPerson, "30m", "t-0", "broker 4 is down", "kbal cancel")
	w.wantSaid("stalled: t-0: its target broker 4 is down")
	if change.Progress.Done != 6 || change.Progress.Stalled != 6 || w.model.Record().Elapsed > 35*time.Minute {
		t.Errorf("progress %+v after %v", change.Progress, w.model.Record().Elapsed)
	}
	if slices.ContainsFunc(w.model.Record().Copies[sent:], func(c sim.Copy) bool { return c.Broker == 4 }) {
		t.Error("a move was sent to the dead broker")
	}
	w.cancel(nil)
	for number := 0; number < 12; number += 2 {
		w.wantAt(id("t", number), on(1, 2, 3))
	}
	w.wantSafe()
}

func TestAPartitionWithoutALeaderWaits(t *testing.T) {
	w := newWorld(t, brokers(3), sim.Kafka44)
	w.model.CreateTopic("t", 5*mb, on(1), on(2))
	plan := w.plan("t", on(3))
	w.model.StopBroker(1)
	w.model.After(5*time.Minute, func() { w.model.StartBroker(1) })
	w.mustExecute(plan)
	w.wantDone(plan)
	w.wantSaid("stalled: t-0: it has no leader")
}

func TestAMoveIsNotCancelledWhileNoOriginalIsInSync(t *testing.T) {
	w := newWorld(t, brokers(3), sim.Kafka44)
	w.model.CreateTopic("t", 50*mb, on(1), on(2))
	w.executeFor(2*time.Second, executor.Request{Plan: w.plan("t", on(3))})
	w.model.StopBroker(1)
	w.executeFor(time.Minute/2+2*time.Second, executor.Request{})
	w.wantSaid("t-0: its leader is gone")
	_, err := w.Cancel(t.Context(), executor.CancelRequest{})
	w.wantFault(err, fault.NeedsPerson, "t-0 cannot be cancelled")
	w.wantAt(id("t", 1), on(2))
	w.model.StartBroker(1)
	w.model.Advance(5 * time.Second)
	w.cancel(nil)
	w.wantAt(id("t", 0), on(1))
	w.wantSafe()
	w.wantThrottles(nil)
}

func TestAShrinkWaitsRatherThanDropAnInSyncCopy(t *testing.T) {
	w := newWorld(t, brokers(3), sim.Kafka37)
	w.model.CreateTopic("t", 5*mb, on(1, 2, 3))
	w.model.StopBroker(3)
	w.model.Advance(time.Minute)
	w.model.StartBroker(3)
	w.model.ResetRecord()
	plan := w.plan("t", on(2, 3))
	plan.Intent.ReplicationFactor = 2
	w.mustExecute(plan)
	w.wantDone(plan)
	if least := w.model.Record().ShortestISR; least != 2 {
		t.Errorf("the ISR fell to %d", least)
	}
}

func TestAPartitionThatSomeoneElseChangesIsGivenUp(t *testing.T) {
	w := simple(t, 3)
	w.Settings.ConcurrencyPerBroker = 1
	plan := w.plan("t", on(4, 2, 3))
	w.model.After(5*time.Second, func() { w.reassign(id("t", 2), 1, 2, 6) })
	change, err := w.execute(plan)
	w.wantFault(err, fault.NeedsPerson, "t-2: changed by someone else")
	w.wantAt(id("t", 2), on(1, 2, 6))
	w.wantThrottles(nil)
	if change.State != journal.Failed || change.Progress.Done != 2 {
		t.Errorf("change %+v", change)
	}
	w.wantFault(w.verify(plan).Err(), fault.NeedsPerson, "1 partition has diverged", "t-2")
}

func TestAnotherMoveOfTheSamePartitionIsWaitedFor(t *testing.T) {
	w := simple(t, 1)
	w.model.CreateTopic("big", 2000*mb, on(1, 2, 3))
	w.reassign(id("big", 0), 1, 2, 5)
	w.Settings.Throttle = units.Fixed(100 * mb)
	plan := w.plan("big", on(6, 2, 5))
	_, err := w.request(executor.Request{Plan: plan, Additional: true})
	w.must(err)
	w.wantDone(plan)
}

func TestLeadersFollowTheirReplicas(t *testing.T) {
	w := newWorld(t, brokers(3), sim.Kafka44)
	w.model.CreateTopic("t", 5*mb, on(1, 2), on(2, 1))
	w.reassign(id("t", 1), 1, 2)
	plan := w.plan("t", on(3, 1), nil)
	w.executeFor(time.Second, executor.Request{Plan: plan})
	w.model.Advance(time.Minute)
	_, _ = w.locked(func(state.Lock) (journal.Change, error) {
		verdict := w.verify(plan)
		if at := verdict.Partitions[0]; at.Stage != executor.Arrived || at.LeaderInPlace {
			t.Errorf("before the election: %+v", at)
		}
		w.wantFault(verdict.Err(), fault.Unfinished, "holds the lock")
		return journal.Change{}, nil
	})
	if at := w.verify(plan).Partitions[0]; !at.LeaderInPlace {
		t.Errorf("after the election: %+v", at)
	}
	w.wantAt(id("t", 1), on(1, 2))
}

func TestAnElectionForABrokerThatIsDownStaysOwed(t *testing.T) {
	w := simple(t, 1)
	plan := w.plan("t", on(3, 2, 1))
	w.model.StopBroker(3)
	w.mustExecute(plan)
	w.wantSaid("electing the preferred leaders of t")
	w.model.StartBroker(3)
	w.model.Advance(time.Minute)
	w.cancel(nil)
	w.wantDone(plan)
}

func TestMovesThatWaitTakeNoSlots(t *testing.T) {
	w := newWorld(t, brokers(3), sim.Kafka44)
	w.model.CreateTopic("leaderless", 100*mb, slices.Repeat([][]int32{{1}}, 100)...)
	w.model.CreateTopic("sound", 2*mb, slices.Repeat([][]int32{{2}}, 50)...)
	plan := joined(w.plan("leaderless", on(3)), w.plan("sound", on(3)))
	w.model.StopBroker(1)
	w.executeFor(115*time.Second, executor.Request{Plan: plan})
	if p := w.standing().Pending.Progress; p.Done != 50 || p.Stalled != 100 {
		t.Errorf("progress %+v", p)
	}
}

func TestInspectJudgesAMoveThatSomeoneElseStarted(t *testing.T) {
	w := simple(t, 1)
	w.setList("t", admin.FollowerReplicas, "0:4")
	w.setRate(4, admin.FollowerRate, "1000000")
	w.reassign(id("t", 0), 1, 2, 4)
	w.model.Advance(5 * time.Second)
	if left, blockedBy := executor.Inspect(w.model.State(), w.first("t")); left.Value/mb != 15 || blockedBy != "" {
		t.Errorf("%v bytes left, blocked by %q", left, blockedBy)
	}
	w.model.StopBroker(4)
	if _, blockedBy := executor.Inspect(w.model.State(), w.first("t")); blockedBy != "its target broker 4 is down" {
		t.Errorf("blocked by %q", blockedBy)
	}
}
