package executor_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/throttle"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

func TestRepairThrottlesLiveBrokersOnly(t *testing.T) {
	for version := range sim.Kafka28 + 1 {
		w := newWorld(t, brokers(4), version)
		w.model.CreateTopic("t", 5*mb, on(1, 2, 3), on(3, 1, 2))
		w.model.StopBroker(3)
		plan, began := w.plan("t", on(1, 2, 4), on(4, 1, 2)), w.model.Now()
		w.beforeEachPoll(func() {
			if w.throttles()["3 "+admin.LeaderRate] != "" {
				t.Error("the dead broker has a rate")
			}
		})
		w.mustExecute(plan)
		w.wantDone(plan)
		w.wantThrottles(nil)
		if r := w.model.Record(); r.Copies[0].Started.Sub(began) > 2*time.Second || r.Elapsed > 15*time.Second ||
			r.HalfThrottled != nil || w.standing().Owed != nil {
			t.Errorf("version %d: %+v, owing %v", version, r, w.standing().Owed)
		}
	}
}

func TestEarlierThrottlesSurvive(t *testing.T) {
	for name, run := range map[string]func(*world, *reassignment.Plan){
		"success": func(w *world, plan *reassignment.Plan) { w.mustExecute(plan) },
		"cancel": func(w *world, plan *reassignment.Plan) {
			w.executeFor(3*time.Second, executor.Request{Plan: plan})
			w.cancel(nil)
		},
		"failure": func(w *world, plan *reassignment.Plan) {
			w.model.AfterCall(func(op sim.Op) error {
				if op == sim.OpCheckRights {
					w.model.Deny(admin.Alter)
				}
				return nil
			})
			change, err := w.execute(plan)
			w.wantFault(err, fault.Failed, "Alter")
			if change.State != journal.Failed || w.standing().Pending != nil {
				w.Errorf("the change is %s", change.State)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := simple(t, 2)
			w.model.CreateTopic("starred", 20*mb, on(1, 2, 3))
			w.model.CreateTopic("blank", 20*mb, on(1, 2, 3))
			w.setList("starred", admin.FollowerReplicas, "*")
			w.setList("blank", admin.FollowerReplicas, "")
			before := w.setOthersThrottles("t")
			run(w, joined(w.plan("t", on(4, 2, 3)), w.plan("starred", on(5, 2, 3)), w.plan("blank", on(6, 2, 3))))
			w.wantThrottles(before)
			w.wantAlwaysThrottled()
		})
	}
}

func TestAwkwardListsAreLeftWithTheirOwnEntries(t *testing.T) {
	for version := range sim.Kafka28 + 1 {
		w := newWorld(t, brokers(4), version)
		w.model.CreateTopic("t", 5*mb, on(1, 2, 3), on(1, 2, 3))
		w.setList("t", admin.LeaderReplicas, "7:1, 8:2")
		w.setList("t", admin.FollowerReplicas, ",9:3")
		w.mustExecute(w.plan("t", on(4, 2, 3)))
		w.wantThrottles(map[string]string{"t " + admin.LeaderReplicas: "7:1,8:2", "t " + admin.FollowerReplicas: "9:3"})
		if r := w.model.Record(); r.Unthrottled != nil || r.HalfThrottled != nil {
			t.Errorf("version %d: %+v", version, r)
		}
	}
}

func TestAListNeverOutgrowsKafkasLimit(t *testing.T) {
	w := newWorld(t, brokers(4), sim.Kafka44)
	w.model.CreateTopic("t", 1000, slices.Repeat([][]int32{{1, 2, 3}}, 2500)...)
	w.Settings.ConcurrencyPerBroker, w.Settings.Concurrency = 5000, 5000
	plan := w.plan("t", on(1, 2, 4))
	change := w.mustExecute(plan)
	w.wantThrottles(nil)
	w.wantAlwaysThrottled()
	if change.Progress.Done != 2500 || w.said() != "" {
		t.Errorf("%+v\n%s", change.Progress, w.said())
	}
}

func TestTwoOperators(t *testing.T) {
	for name, sizes := range map[string][2]int64{
		"the first finishes first":  {20, 90},
		"the second finishes first": {200, 10},
	} {
		for _, rate := range []units.Rate{mb, 2 * mb} {
			t.Run(name+" at "+rate.String(), func(t *testing.T) {
				first := newWorld(t, brokers(6), sim.Kafka44)
				second := operatorOf(t, first.model)
				first.model.CreateTopic("x", sizes[0]*mb, on(1, 2, 3))
				first.model.CreateTopic("y", sizes[1]*mb, on(1, 2, 3))
				x, y := first.plan("x", on(4, 2, 3)), first.plan("y", on(4, 5, 3))
				first.executeFor(2*time.Second, executor.Request{Plan: x})

				_, err := second.execute(y)
				second.wantFault(err, fault.Refused, "x-0", "--additional")
				second.executeFor(2*time.Second, executor.Request{Plan: y, Additional: true, Rate: new(units.Fixed(rate))})

				if sizes[0] > sizes[1] {
					first, second = second, first
				}
				first.mustExecute(nil)
				second.mustExecute(nil)
				first.wantDone(joined(x, y))
				first.wantThrottles(nil)
				if r := first.model.Record(); r.Unthrottled != nil || r.HalfThrottled != nil {
					t.Errorf("unthrottled %v, half throttled %v", r.Unthrottled, r.HalfThrottled)
				}
			})
		}
	}
}

func TestRemovedThrottlesArePutBackOnce(t *testing.T) {
	w := simple(t, 4)
	w.Settings.ConcurrencyPerBroker = 1
	w.model = sim.New(w.model.State(), sim.Options{UnthrottledBytesPerSec: 2 * mb})
	w.Cluster, w.Clock = w.model, w.model
	plan := w.plan("t", on(4, 2, 3))
	w.model.After(3*time.Second, w.model.LoseThrottles)
	w.model.After(7*time.Second, func() {
		if got := w.throttles(); got["t "+admin.FollowerReplicas] != "0:4" || got["4 "+admin.FollowerRate] != "1000000" {
			t.Errorf("not put back: %v", got)
		}
	})
	w.model.After(25*time.Second, w.model.LoseThrottles)
	change, err := w.execute(plan)
	w.wantFault(err, fault.NeedsPerson, "keeps removing")
	w.wantThrottles(nil)
	if p := change.Progress; p.Done != 2 || p.Queued != 2 || w.moving() != 0 {
		t.Errorf("progress %+v", p)
	}
	w.mustExecute(nil)
	w.wantDone(plan)
}

func TestARateThatSomeoneChangedStays(t *testing.T) {
	w := simple(t, 1)
	w.model.After(3*time.Second, func() { w.setRate(4, admin.FollowerRate, "12345678") })
	w.mustExecute(w.plan("t", on(4, 2, 3)))
	w.wantThrottles(map[string]string{"4 " + admin.FollowerRate: "12345678"})
}

func TestTheRateOfABrokerThatIsDownStaysOwed(t *testing.T) {
	w := simple(t, 1)
	plan := w.plan("t", on(4, 2, 1))
	w.model.After(3*time.Second, func() { w.model.StopBroker(3) })
	w.mustExecute(plan)
	w.wantSaid("restoring the throttle of broker 3")
	w.model.StartBroker(3)
	w.must(w.verify(plan).Err())
	w.wantThrottles(nil)
	if owed := w.standing().Owed; owed != nil {
		t.Errorf("still owed: %v", owed)
	}
}

func TestBrokersHaveRatesOfTheirOwn(t *testing.T) {
	w := simple(t, 1)
	w.Settings.Brokers = map[int32]config.Broker{1: {LeaderRate: 3 * mb}, 4: {FollowerRate: 500_000}}
	w.executeFor(time.Second, executor.Request{Plan: w.plan("t", on(4, 2, 3))})
	rates := func() string {
		got := w.throttles()
		return got["1 "+admin.LeaderRate] + " " + got["2 "+admin.LeaderRate] + " " + got["4 "+admin.FollowerRate]
	}
	if got := rates(); got != "3000000 1000000 500000" {
		t.Errorf("rates %s", got)
	}
	_, err := w.SetRate(t.Context(), units.Fixed(700_000))
	w.must(err)
	if got := rates(); got != "700000 700000 500000" {
		t.Errorf("after slowing down, rates %s", got)
	}
	_, err = w.SetRate(t.Context(), units.Fixed(units.NoLimit))
	w.must(err)
	w.wantThrottles(nil)
}

func TestVerifyOfAFinishedPlanLeavesLaterThrottles(t *testing.T) {
	w := simple(t, 1)
	plan := w.plan("t", on(1, 2, 4))
	w.mustExecute(plan)
	later := w.setOthersThrottles("t")
	w.must(w.verify(plan).Err())
	w.mustExecute(plan)
	w.wantThrottles(later)
}

func TestVerifyWithNoRecordKeepsRatesThatAListNeeds(t *testing.T) {
	w := simple(t, 2)
	plan := w.plan("t", on(1, 2, 4), nil)
	w.setList("t", admin.LeaderReplicas, "0:1,0:2,0:3,1:2")
	w.setList("t", admin.FollowerReplicas, "0:4")
	for _, broker := range on(1, 2, 3, 4, 5) {
		w.setRate(broker, admin.LeaderRate, "9000000")
	}
	w.reassign(id("t", 0), 1, 2, 4)
	w.wantFault(w.verify(plan).Err(), fault.Unfinished, "1 running")
	w.model.Advance(time.Minute)
	w.must(w.verify(plan).Err())
	w.wantSaid("earlier values are unknown")
	w.wantThrottles(map[string]string{
		"t " + admin.LeaderReplicas: "1:2", "2 " + admin.LeaderRate: "9000000", "5 " + admin.LeaderRate: "9000000",
	})
}

func TestPreservedThrottlesAreClearedByTheNextVerify(t *testing.T) {
	w := simple(t, 1)
	plan := w.plan("t", on(4, 2, 3))
	w.executeFor(time.Second, executor.Request{Plan: plan})
	during := w.throttles()
	w.model.Advance(time.Minute)
	_, err := w.Verify(t.Context(), plan, true)
	w.must(err)
	w.wantDone(plan)
	w.wantThrottles(during)
	w.verify(plan)
	w.wantThrottles(nil)
}

func TestClearRemovesWhatNoMoveNeeds(t *testing.T) {
	w := simple(t, 2)
	w.setList("t", admin.FollowerReplicas, "0:4,1:5")
	w.setRate(4, admin.FollowerRate, "1000")
	w.setRate(5, admin.FollowerRate, "1000")
	w.reassign(id("t", 0), 4, 2, 3)
	var cleared []throttle.Setting
	_, err := w.locked(func(lock state.Lock) (_ journal.Change, err error) {
		cleared, err = w.ClearThrottles(t.Context(), lock)
		return journal.Change{}, err
	})
	w.must(err)
	w.wantThrottles(map[string]string{"t " + admin.FollowerReplicas: "0:4", "4 " + admin.FollowerRate: "1000"})
	if len(cleared) != 2 || cleared[0].Broker.Value != 5 || !slices.Equal(cleared[1].Idle, []string{"1:5"}) {
		t.Errorf("cleared %+v", cleared)
	}
}

func TestNoMoveStartsWithoutItsThrottle(t *testing.T) {
	for _, failing := range []sim.Op{sim.OpAlterBrokers, sim.OpAlterTopics} {
		w := simple(t, 1)
		w.model.BeforeCall(func(op sim.Op) error {
			if op == failing {
				return errors.New("the request timed out")
			}
			return nil
		})
		_, err := w.execute(w.plan("t", on(4, 2, 3)))
		w.wantFault(err, fault.NeedsPerson, "its throttle cannot be set")
		if calls := w.model.Record().Calls[sim.OpReassign]; calls != 0 {
			t.Errorf("%d reassignments although %s fails", calls, failing)
		}
	}
}

// lateConfigs is a cluster whose brokers show each config as it was some time ago.
type lateConfigs struct {
	*sim.Cluster
	delay time.Duration
	past  []*cluster.Snapshot
}

func (c *lateConfigs) Snapshot(ctx context.Context, query admin.Query) (*cluster.Snapshot, error) {
	s, err := c.Cluster.Snapshot(ctx, query)
	if err != nil || !query.Configs {
		return s, err
	}
	c.past = append(c.past, c.State())
	c.After(c.delay, func() { c.past = c.past[min(1, len(c.past)-1):] })
	for i, b := range s.Brokers {
		s.Brokers[i].Configs = c.past[0].Broker(b.ID).Configs
	}
	for i, topic := range s.Topics {
		s.Topics[i].Configs = c.past[0].Topic(topic.Name).Configs
	}
	return s, nil
}

func TestAThrottleThatShowsLateWasNotRemoved(t *testing.T) {
	w := simple(t, 4)
	w.Settings.ConcurrencyPerBroker, w.Cluster = 1, &lateConfigs{Cluster: w.model, delay: 12 * time.Second}
	plan := w.plan("t", on(4, 2, 3))
	w.mustExecute(plan)
	if strings.Contains(w.said(), "removed") {
		t.Error(w.said())
	}
	w.wantDone(plan)
	w.wantAlwaysThrottled()
	w.wantThrottles(nil)
}

func TestAThrottleThatNeverShowsWasRemoved(t *testing.T) {
	w := simple(t, 20)
	w.model = sim.New(w.model.State(), sim.Options{UnthrottledBytesPerSec: mb / 10})
	w.Cluster, w.Clock = w.model, w.model
	w.beforeEachPoll(w.model.LoseThrottles)
	_, err := w.execute(w.plan("t", on(4, 2, 3)))
	w.wantFault(err, fault.NeedsPerson, "keeps removing")
}
