package executor_test

import (
	"testing"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/reassignment"
)

func TestRefusalsChangeNothing(t *testing.T) {
	type plan = reassignment.Plan
	for name, c := range map[string]struct {
		spoil func(*world, *plan)
		want  []string
	}{
		"unknown topic": {
			func(_ *world, p *plan) { p.Partitions[0].Topic, p.Partitions[0].TopicID = "ordes", "" },
			[]string{`"ordes"`, `did you mean "orders"`},
		},
		"unknown partition": {
			func(_ *world, p *plan) { p.Partitions[1].Number = 7 },
			[]string{"orders-7", "2 partitions"},
		},
		"unknown broker": {
			func(_ *world, p *plan) { p.Partitions[0].Replicas = on(9, 2, 3) },
			[]string{"broker 9", "1, 2, 3, 4 and 5"},
		},
		"dead target": {
			func(w *world, _ *plan) { w.model.StopBroker(4) },
			[]string{"broker 4 is down", "--remove-brokers 4"},
		},
		"dead replica that stays": {
			func(w *world, _ *plan) { w.model.StopBroker(3) },
			[]string{"broker 3 is down"},
		},
		"another cluster": {
			func(_ *world, p *plan) { p.Intent.ClusterID = "elsewhere" },
			[]string{"cluster elsewhere", "cluster model"},
		},
		"moved since": {
			func(w *world, _ *plan) { w.reassign(id("orders", 1), 2, 1, 3) },
			[]string{"stale", "orders-1 was on [1,2,3] and is on [2,1,3]"},
		},
		"moving elsewhere": {
			func(w *world, _ *plan) { w.reassign(id("orders", 1), 1, 2, 5) },
			[]string{"stale", "is moving to [1,2,5]"},
		},
		"recreated topic": {func(w *world, _ *plan) {
			w.model.DeleteTopic("orders")
			w.model.CreateTopic("orders", mb, on(1, 2, 3), on(1, 2, 3))
		}, []string{"created again"}},
		"a typo that drops a copy": {
			func(_ *world, p *plan) { p.Partitions[1].Replicas = on(1, 2) },
			[]string{"orders-1 from [1,2,3] to [1,2]", "--force"},
		},
		"another factor than was asked for": {func(_ *world, p *plan) {
			p.Intent.ReplicationFactor, p.Partitions[1].Replicas = 2, on(1)
		}, []string{"orders-1", "--force"}},
		"unknown log directory": {
			func(_ *world, p *plan) { inDirs(p, "/data/", "any", "any") },
			[]string{`"/data/" on broker 4`, "are /data;"},
		},
		"full disk": {
			func(w *world, _ *plan) { w.model.FillDisk(4, "/data", 820*mb) },
			[]string{"broker 4 to 86%", "limit of 85%"},
		},
		"no right to reassign": {
			func(w *world, _ *plan) { w.model.Deny(admin.Alter) },
			[]string{"Alter", "kafka-acls"},
		},
		"no right to throttle": {
			func(w *world, _ *plan) { w.model.Deny(admin.AlterConfigs) },
			[]string{"AlterConfigs", "kafka-acls"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, withDisks(brokers(5), "/data"), sim.Kafka44)
			w.model.CreateTopic("orders", 20*mb, on(1, 2, 3), on(1, 2, 3))
			plan := w.plan("orders", on(4, 2, 3))
			c.spoil(w, plan)
			w.model.ResetRecord()
			_, err := w.execute(plan)
			w.wantFault(err, fault.Refused, c.want...)
			if keys, _ := w.Store.List(t.Context(), ""); w.model.Record().Writes() > 0 || keys != nil {
				t.Errorf("calls %v, records %v", w.model.Record().Calls, keys)
			}
		})
	}
}

func TestForceLowersAReplicationFactor(t *testing.T) {
	w := simple(t, 1)
	plan := w.plan("t", on(1, 2))
	_, err := w.request(executor.Request{Plan: plan, Force: true})
	w.must(err)
	w.wantDone(plan)
}

func TestNoThrottleNeedsNoRightToConfigs(t *testing.T) {
	w := simple(t, 1)
	w.model.Deny(admin.AlterConfigs, admin.DescribeConfigs)
	w.Settings.Throttle = units.Fixed(units.NoLimit)
	plan := w.plan("t", on(4, 2, 3))
	w.mustExecute(plan)
	w.wantDone(plan)
}

func TestAWorseRackSpreadIsWarnedOf(t *testing.T) {
	s := brokers(4)
	for i, rack := range []string{"a", "b", "c", "a"} {
		s.Brokers[i].Rack = rack
	}
	w := newWorld(t, s, sim.Kafka44)
	w.model.CreateTopic("t", mb, on(1, 2, 3), on(1, 2, 3))
	w.mustExecute(w.plan("t", on(4, 2, 3), on(1, 2, 4)))
	w.wantSaid(" t-1: the replicas end up in fewer racks")
}

func TestKafkasOwnPlan(t *testing.T) {
	w := newWorld(t, withDisks(brokers(4), "/data"), sim.Kafka44)
	w.model.CreateTopic("t", 5*mb, on(1, 2), on(2, 3), on(3, 1))
	plan, err := reassignment.Parse([]byte(`{"version":1,"partitions":[
		{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["/data","/data"]},
		{"topic":"t","partition":1,"replicas":[4,2],"log_dirs":["/data","/data"]},
		{"topic":"t","partition":2,"replicas":[3,1],"log_dirs":["any","any"]}]}`))
	w.must(err)
	w.wantFault(w.verify(plan).Err(), fault.Unfinished, "1 queued")
	change := w.mustExecute(plan)
	w.wantDone(plan)
	w.wantThrottles(nil)
	again := w.mustExecute(plan)
	if change.Progress.Partitions != 1 || again.ID != 0 || w.verify(plan).Counts[executor.Arrived] != 3 {
		t.Errorf("first %+v, then %+v", change, again)
	}
}
