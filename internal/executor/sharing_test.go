package executor_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/state/roster"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// smallMoves returns a plan that copies so many partitions from broker 1 to broker 4, where slots may be shared.
func smallMoves(t *testing.T, partitions int, size cluster.Optional[int64]) (*world, *reassignment.Plan) {
	s := brokers(4)
	for i := range partitions {
		p := cluster.Partition{PartitionID: id("t", i), Replicas: on(1, 2, 3), SizeBytes: size}
		s.Partitions = append(s.Partitions, p)
	}
	w := newWorld(t, s, sim.Kafka44)
	w.Settings.ShareSlots = true
	return w, w.plan("t", on(1, 2, 4))
}

// mostAtOnce runs a plan, and returns the most moves that Kafka had at one time.
func (w *world) mostAtOnce(plan *reassignment.Plan) (most int) {
	w.model.AfterCall(func(op sim.Op) error {
		if op == sim.OpReassign {
			most = max(most, w.moving())
		}
		return nil
	})
	w.mustExecute(plan)
	if w.wantThrottles(nil); w.Settings.Throttle.Ceiling != units.NoLimit {
		w.wantAlwaysThrottled()
	}
	return most
}

func TestSmallPartitionsShareASlot(t *testing.T) {
	size := cluster.Known[int64]
	for name, c := range map[string]struct {
		size   cluster.Optional[int64]
		adjust func(*executor.Settings)
		want   int
	}{
		"empty":                        {size: size(0), want: 195},
		"an eighth of a slot each":     {size: size(62_500), want: 40},
		"as large as a slot":           {size: size(500_000), want: 5},
		"of unknown size":              {want: 5},
		"under a low throttle":         {size(62_500), func(s *executor.Settings) { s.Throttle = units.Fixed(250_000) }, 10},
		"under no throttle":            {size(1 << 18), func(s *executor.Settings) { s.Throttle = units.Throttle{} }, 20},
		"with the user's own limit":    {size(0), func(s *executor.Settings) { s.ShareSlots = false }, 5},
		"under the limit on all moves": {size(0), func(s *executor.Settings) { s.Concurrency = 30 }, 30},
	} {
		t.Run(name, func(t *testing.T) {
			w, plan := smallMoves(t, 200, c.size)
			if c.adjust != nil {
				c.adjust(&w.Settings)
			}
			estimate := executor.Estimate(w.Settings, w.model.State(), executor.Request{Plan: plan}, roster.Roster{})
			most := w.mostAtOnce(plan)
			if most != c.want {
				t.Errorf("%d moves at once, want %d", most, c.want)
			}
			// The model creates logs in no time, and the estimate gives each 10 ms.
			const creating = 2
			took := w.model.Record().Elapsed.Seconds()
			if estimate.Seconds < 0.85*took || estimate.Seconds > 1.15*(took+creating)+1 {
				t.Errorf("the estimate is %.1f s, and it took %.1f s", estimate.Seconds, took)
			}
		})
	}
}

// growing shows the size of every partition rising by a rate, as producers make it on Kafka.
type growing struct {
	*sim.Cluster
	since       time.Time
	bytesPerSec float64
}

func (g growing) Snapshot(ctx context.Context, query admin.Query) (*cluster.Snapshot, error) {
	s, err := g.Cluster.Snapshot(ctx, query)
	for i := 0; err == nil && i < len(s.Partitions); i++ {
		s.Partitions[i].SizeBytes.Value += int64(g.bytesPerSec * g.Now().Sub(g.since).Seconds())
	}
	return s, err
}

func TestWrittenPartitionsLeaveTheCopiesHalfOfTheThrottle(t *testing.T) {
	const followers, halfTheThrottle = 2, mb / 2
	for _, bytesPerSec := range []float64{2_000, 10_000, 60_000} {
		w, plan := smallMoves(t, 300, cluster.Known[int64](0))
		w.Cluster = growing{w.model, w.model.Now(), bytesPerSec}
		want := max(5, int(halfTheThrottle/(bytesPerSec*followers)))
		if most := w.mostAtOnce(plan); most > want || most < want*9/10 {
			t.Errorf("at %.0f B/s, %d moves ran at once, want %d", bytesPerSec, most, want)
		}
	}
}

func TestSharedSlotsKeepAListUnderKafkasLimit(t *testing.T) {
	s := &cluster.Snapshot{ClusterID: "model"}
	ids := on(1000001, 1000002, 1000003, 1000004)
	for _, broker := range ids {
		s.Brokers = append(s.Brokers, cluster.Broker{ID: broker})
	}
	w := newWorld(t, s, sim.Kafka44)
	w.Settings.ShareSlots, w.Settings.Concurrency = true, 5000
	w.model.CreateTopic("t", 0, slices.Repeat([][]int32{ids[:3]}, 2000)...)
	if most := w.mostAtOnce(w.plan("t", ids[1:])); most < 800 || most > 1000 || w.said() != "" {
		t.Errorf("%d moves at once\n%s", most, w.said())
	}
}

func TestAStatusKnowsThatRunningMovesShareSlots(t *testing.T) {
	w, plan := smallMoves(t, 100, cluster.Known[int64](20_000))
	w.executeFor(time.Second, executor.Request{Plan: plan})
	change := w.standing().Pending
	w.model.FreezeBroker(4, true)
	w.model.Advance(time.Minute)
	_, err := w.Observe(t.Context(), w.model.State(), change)
	if w.must(err); change.Progress.Running != 95 || change.Progress.SecondsLeft > 6 {
		t.Errorf("progress %+v", change.Progress)
	}
}
