package executor_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/state/roster"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

func TestTheWindowKeepsItsBounds(t *testing.T) {
	w := simple(t, 30)
	w.model.CreateTopic("u", 7*mb, slices.Repeat([][]int32{{2, 3, 1}, {3, 1, 2}}, 15)...)
	w.Settings.ConcurrencyPerBroker, w.Settings.Concurrency = 3, 7
	most := 0
	w.beforeEachPoll(func() {
		in, out := map[int32]int{}, map[int32]int{}
		for _, p := range w.model.State().Partitions {
			for _, broker := range p.Adding {
				in[broker]++
				if out[p.Leader.Value]++; in[broker] > 3 || out[p.Leader.Value] > 3 {
					t.Fatalf("in %v, out %v", in, out)
				}
			}
		}
		most = max(most, w.moving())
	})
	plan := joined(
		w.plan("t", on(1, 2, 4), on(1, 2, 5), on(1, 2, 6)),
		w.plan("u", on(2, 3, 5), on(3, 1, 6), on(2, 3, 4), on(3, 1, 4)),
	)
	w.mustExecute(plan)
	w.wantDone(plan)
	if most != 7 {
		t.Errorf("at most %d moves ran at once, want 7", most)
	}
}

func (w *world) copyOrder() (topics []string) {
	for _, c := range w.model.Record().Copies {
		topics = append(topics, c.Topic)
	}
	return topics
}

func TestUrgentMovesGoFirst(t *testing.T) {
	s := brokers(6)
	s.Topics = []cluster.Topic{{Name: "d-min-isr", MinISR: cluster.Known[int32](2)}}
	s.Partitions = []cluster.Partition{
		{PartitionID: id("d-min-isr", 0), Replicas: on(2), SizeBytes: cluster.Known[int64](3 * mb)},
	}
	w := newWorld(t, s, sim.Kafka44)
	w.Settings.ConcurrencyPerBroker = 1
	w.model.CreateTopic("a-plain", 9*mb, on(1, 2, 3))
	w.model.CreateTopic("b-repair", 3*mb, on(1, 2, 6))
	w.model.CreateTopic("c-last-copy", 3*mb, on(1, 6))
	w.model.StopBroker(6)
	w.beforeEachPoll(func() {
		if w.first("d-min-isr").Moving() && w.moving() > 1 {
			t.Error("the partition under min.insync.replicas does not move alone")
		}
	})
	w.mustExecute(joined(
		w.plan("a-plain", on(1, 2, 4)), w.plan("b-repair", on(1, 2, 4)),
		w.plan("c-last-copy", on(1, 4)), w.plan("d-min-isr", on(5)),
	))
	if got := w.copyOrder(); !slices.Equal(got, []string{"d-min-isr", "c-last-copy", "b-repair", "a-plain"}) {
		t.Errorf("order %v", got)
	}
	w.wantSaid("d-min-isr-0: the replication factor is under min.insync.replicas")
}

// withDisks gives each broker log directories of 1,000 MB, each on a volume of its own.
func withDisks(s *cluster.Snapshot, paths ...string) *cluster.Snapshot {
	for i := range s.Brokers {
		for n, path := range paths {
			size := cluster.Known(1000*mb + int64(n))
			s.Brokers[i].LogDirs = append(s.Brokers[i].LogDirs, cluster.LogDir{Path: path, TotalBytes: size, UsableBytes: size})
		}
	}
	return s
}

// nearlyFull has broker 2 at 75%, to gain 30% and to lose 35%.
func nearlyFull(t *testing.T, s *cluster.Snapshot) (*world, *reassignment.Plan) {
	w := newWorld(t, s, sim.Kafka44)
	w.model.CreateTopic("gained", 50*mb, slices.Repeat([][]int32{{1}}, 6)...)
	w.model.CreateTopic("kept", 400*mb, on(2))
	w.model.CreateTopic("lost", 50*mb, slices.Repeat([][]int32{{2}}, 7)...)
	return w, joined(w.plan("gained", on(2)), w.plan("lost", on(3)))
}

func TestAFullBrokerGivesBeforeItTakes(t *testing.T) {
	w, plan := nearlyFull(t, withDisks(brokers(3), "/data"))
	w.mustExecute(plan)
	w.wantDone(plan)
	if peak := w.model.Record().Brokers[1].Disks[0].PeakBytes; peak > 850*mb {
		t.Errorf("broker 2 peaked at %d", peak)
	}
}

func TestAMoveStallsIfItsTurnNeverComes(t *testing.T) {
	w, plan := nearlyFull(t, withDisks(brokers(3), "/data"))
	w.Settings.Disks.MaxUsage = 0.8
	w.model.After(10*time.Second, func() { w.model.FillDisk(2, "/data", 190*mb) })
	_, err := w.execute(plan)
	w.wantFault(err, fault.NeedsPerson, "gained-4 and gained-5", "broker 2 has no room for it under the disk limit of 80%")
	w.wantThrottles(nil)
}

func TestAConfiguredCapacityCountsToo(t *testing.T) {
	w, plan := nearlyFull(t, brokers(3))
	w.Settings.Disks.Capacities = map[int32]safety.Capacity{2: {DiskBytes: 1000 * mb}}
	w.beforeEachPoll(func() {
		var held int64
		for _, p := range w.model.State().Partitions {
			if slices.Contains(p.Replicas, 2) {
				held += p.SizeBytes.Value
			}
		}
		if held > 850*mb {
			t.Fatalf("broker 2 holds %d", held)
		}
	})
	w.mustExecute(plan)
	w.wantDone(plan)
}

func TestNoCopyStartsOnADiskThatFillsMeanwhile(t *testing.T) {
	w := newWorld(t, withDisks(brokers(2), "/data"), sim.Kafka44)
	w.Settings.ConcurrencyPerBroker = 1
	w.model.CreateTopic("t", 50*mb, on(1), on(1), on(1))
	w.model.After(10*time.Second, func() { w.model.FillDisk(2, "/data", 780*mb) })
	change, err := w.execute(w.plan("t", on(2)))
	w.wantFault(err, fault.NeedsPerson, "t-1 and t-2", "broker 2 has no room for it under the disk limit of 85%")
	w.wantThrottles(nil)
	if change.Progress.Done != 1 {
		t.Errorf("progress %+v", change.Progress)
	}
}

func inDirs(plan *reassignment.Plan, dirs ...string) *reassignment.Plan {
	for i := range plan.Partitions {
		plan.Partitions[i].LogDirs = dirs
	}
	return plan
}

func jbod(t *testing.T) *world {
	w := newWorld(t, withDisks(brokers(3), "/a", "/b"), sim.Kafka44)
	w.model.CreateTopic("t", 20*mb, on(1, 2))
	if dirs := w.first("t").LogDirs; !slices.Equal(dirs, []string{"/a", "/a"}) {
		t.Fatalf("the model starts in %v", dirs)
	}
	return w
}

func TestMovesBetweenLogDirs(t *testing.T) {
	for name, c := range map[string]struct {
		replicas   []int32
		dirs, want []string
		seconds    float64
	}{
		"of a replica that stays": {on(1, 2), []string{"/b", "any"}, []string{"/b", "/a"}, 10},
		"of a new replica":        {on(1, 3), []string{"/a", "/b"}, []string{"/a", "/b"}, 20},
		"of both":                 {on(3, 1), []string{"/b", "/b"}, []string{"/b", "/b"}, 20},
	} {
		t.Run(name, func(t *testing.T) {
			w := jbod(t)
			rate := 2 * w.Settings.Throttle.Ceiling
			w.Settings.LogDirThrottle = &rate
			plan := inDirs(w.plan("t", c.replicas), c.dirs...)
			w.mustExecute(plan)
			w.wantDone(plan)
			w.wantThrottles(nil)
			took := w.model.Record().Elapsed.Seconds()
			if dirs := w.first("t").LogDirs; !slices.Equal(dirs, c.want) || took < c.seconds || took > c.seconds+5 {
				t.Errorf("in %v after %.0f s", dirs, took)
			}
			back, err := w.Rollback(t.Context(), 0)
			w.must(err)
			w.mustExecute(back.Plan)
			if p := w.first("t"); !slices.Equal(p.Replicas, on(1, 2)) || p.LogDirs[0] != "/a" {
				t.Errorf("rolled back to %v in %v", p.Replicas, p.LogDirs)
			}
		})
	}
}

func TestCancelStopsAMoveBetweenLogDirs(t *testing.T) {
	w := jbod(t)
	w.executeFor(3*time.Second, executor.Request{Plan: inDirs(w.plan("t", on(1, 2)), "/b", "any")})
	if got := w.throttles(); len(got) != 1 || got["1 "+admin.LogDirRate] != "1000000" {
		t.Errorf("throttles %v", got)
	}
	w.wantFault(w.verify(nil).Err(), fault.Unfinished, "1 running")
	change, err := w.SetRate(t.Context(), units.Fixed(mb/2))
	if w.must(err); change.Progress.Running != 1 || w.throttles()["1 "+admin.LogDirRate] != "500000" {
		t.Errorf("progress %+v, throttles %v", change.Progress, w.throttles())
	}
	w.cancel(nil)
	w.model.Advance(time.Minute)
	w.wantThrottles(nil)
	if dirs := w.first("t").LogDirs; dirs[0] != "/a" {
		t.Errorf("in %v", dirs)
	}
}

func TestANewReplicaGoesWhereThereIsMostRoom(t *testing.T) {
	w := jbod(t)
	w.model.FillDisk(3, "/a", 500*mb)
	w.mustExecute(w.plan("t", on(1, 3)))
	if dirs := w.first("t").LogDirs; dirs[1] != "/b" {
		t.Errorf("in %v", dirs)
	}
}

// randomMoves returns a cluster, and a plan that moves one replica of every partition.
// If newBrokers is not 0, all moves go to that many empty brokers.
func randomMoves(t testing.TB, brokerCount, newBrokers int32, moves int) (*world, *reassignment.Plan) {
	random, s, plan := rand.New(rand.NewPCG(1, 2)), brokers(brokerCount), &reassignment.Plan{}
	old := brokerCount - newBrokers
	for i := range moves {
		var picked []int32
		for len(picked) < 4 {
			if broker := 1 + random.Int32N(old); !slices.Contains(picked, broker) {
				picked = append(picked, broker)
			}
		}
		if newBrokers > 0 {
			picked[3] = old + 1 + random.Int32N(newBrokers)
		}
		at := id(fmt.Sprintf("topic-%05d", i/50), i%50)
		s.Partitions = append(s.Partitions, cluster.Partition{
			PartitionID: at, Replicas: picked[:3:3], SizeBytes: cluster.Known((20 + random.Int64N(200)) * mb),
		})
		plan.Partitions = append(plan.Partitions, reassignment.Target{
			PartitionID: at, From: picked[:3:3], Replicas: on(picked[0], picked[1], picked[3]),
		})
	}
	w := newWorld(t, s, sim.Kafka44)
	w.Settings.Throttle = units.Fixed(50 * mb)
	return w, plan
}

// timeRun runs a plan, and returns its time as a multiple of the limit and the most calls that one poll made.
func (w *world) timeRun(plan *reassignment.Plan) (ofLimit float64, callsPerPoll int) {
	calls, at := 0, w.model.Now()
	w.model.BeforeCall(func(sim.Op) error {
		if now := w.model.Now(); now != at {
			calls, at = 0, now
		}
		calls++
		callsPerPoll = max(callsPerPoll, calls)
		return nil
	})
	w.Report = nil
	if change := w.mustExecute(plan); change.Progress.Done != len(plan.Partitions) {
		w.Fatalf("progress %+v", change.Progress)
	}
	var busiest int64
	record := w.model.Record()
	for _, b := range record.Brokers {
		busiest = max(busiest, b.BytesIn, b.BytesOut)
	}
	return record.Elapsed.Seconds() / (float64(busiest) / float64(w.Settings.Throttle.Ceiling)), callsPerPoll
}

// mostCallsPerPoll is two observations, each followed by one write of each kind.
const mostCallsPerPoll = 10

func TestTheBusiestBrokerIsKeptBusy(t *testing.T) {
	for _, newBrokers := range on(0, 3) {
		w, plan := randomMoves(t, 12, newBrokers, 900)
		if ofLimit, calls := w.timeRun(plan); ofLimit > 1.15 || calls > mostCallsPerPoll {
			t.Errorf("with %d new brokers it took %.2f times the limit, and %d calls in one poll", newBrokers, ofLimit, calls)
		}
		w.wantThrottles(nil)
	}
}

func TestFastForwardChangesNoResult(t *testing.T) {
	var took [2]time.Duration
	var polls [2]int
	for i, fast := range []bool{false, true} {
		w, plan := randomMoves(t, 6, 0, 12)
		if w.Settings.Throttle = units.Fixed(100_000); fast {
			w.Settings.FastForward = w.model
		}
		w.mustExecute(plan)
		took[i], polls[i] = w.model.Record().Elapsed, w.model.Record().Calls[sim.OpSnapshot]
	}
	if (took[0]-took[1]).Abs() > took[0]/100 || polls[1] > polls[0]/5 {
		t.Errorf("took %v in %v polls", took, polls)
	}
}

func TestFastForwardKeepsThePaceOfALongQueue(t *testing.T) {
	for name, arrange := range map[string]func() (*world, *reassignment.Plan){
		"mixed": func() (*world, *reassignment.Plan) { return randomMoves(t, 12, 0, 900) },
		"grown": func() (*world, *reassignment.Plan) { return randomMoves(t, 12, 3, 900) },
		"drain": func() (*world, *reassignment.Plan) { return leadingDrain(t, brokers(6), 900, 100*mb) },
	} {
		w, plan := arrange()
		w.Settings.Throttle, w.Settings.FastForward = units.Fixed(5*mb), w.model
		estimate := executor.Estimate(w.Settings, w.model.State(), executor.Request{Plan: plan}, roster.Roster{})
		w.mustExecute(plan)
		record := w.model.Record()
		if took := record.Elapsed.Seconds(); took > 1.08*estimate.Seconds || record.Calls[sim.OpSnapshot] > 1000 {
			t.Errorf("%s took %.0f s in %d reads, and the estimate is %.0f s",
				name, took, record.Calls[sim.OpSnapshot], estimate.Seconds)
		}
	}
}

func BenchmarkHundredThousandMoves(b *testing.B) {
	for _, c := range []struct {
		name       string
		newBrokers int32
		moves      int
	}{{"mixed/10000", 0, 10_000}, {"mixed/100000", 0, 100_000}, {"grown/100000", 30, 100_000}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				w, plan := randomMoves(b, 300, c.newBrokers, c.moves)
				ofLimit, calls := w.timeRun(plan)
				b.ReportMetric(ofLimit, "time/limit")
				b.ReportMetric(float64(calls), "calls/poll")
				b.ReportMetric(w.model.Record().Elapsed.Seconds(), "polls")
				if ofLimit > 1.15 || calls > mostCallsPerPoll {
					b.Errorf("%.2f times the limit, and %d calls in one poll", ofLimit, calls)
				}
			}
		})
	}
}
