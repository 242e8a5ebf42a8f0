package restart_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/restart"
	"github.com/kbal/kbal/pkg/cluster"
)

// troubledCluster has brokers that are down, replicas that lag, moves that add or remove, and voters that lag.
func troubledCluster(r *rand.Rand) *cluster.Snapshot {
	s, trouble := &cluster.Snapshot{Controllers: &cluster.Controllers{}}, r.Float64()*r.Float64()/2
	for id := range int32(5 + r.IntN(5)) {
		s.Brokers = append(s.Brokers, cluster.Broker{ID: id, Rack: fmt.Sprint("r", id%4), Down: r.Float64() < trouble/2})
	}
	first := []int32{0, 3, 100}[r.IntN(3)]
	for id := first; id < first+1+r.Int32N(5); id++ {
		s.Controllers.Voters = append(s.Controllers.Voters, cluster.Voter{ID: id, InSync: r.Float64() >= trouble})
	}
	for topic := range 1 + r.IntN(3) {
		t := cluster.Topic{Name: fmt.Sprint("t", topic), MinISR: cluster.Known(1 + r.Int32N(3)*r.Int32N(2))}
		s.Topics = append(s.Topics, t)
		rf := []int{1, 2, 3, 3, 4, 4}[r.IntN(6)]
		for number := range 1 + r.Int32N(4) {
			order := lists.Map(r.Perm(len(s.Brokers)), func(i int) int32 { return int32(i) })
			p := cluster.Partition{PartitionID: cluster.PartitionID{Topic: t.Name, Number: number}, ISR: []int32{}}
			original, target := order[:rf], order[:rf]
			if r.Float64() < trouble {
				target = order[r.IntN(2):][:1+r.IntN(4)]
			}
			p.Adding, p.Removing = lists.Without(target, original), lists.Without(original, target)
			p.Replicas = slices.Concat(target, p.Removing)
			for _, id := range original {
				if !s.Brokers[id].Down && r.Float64() >= trouble {
					p.ISR = append(p.ISR, id)
				}
			}
			p.Leader = cluster.Known(append(slices.Clip(p.ISR), cluster.NoLeader)[0])
			s.Partitions = append(s.Partitions, p)
		}
	}
	return s
}

// playOut stops the brokers, once before each move has ended and once after, and names what breaks.
func playOut(s *cluster.Snapshot, stopped []int32, allowed string) map[string][]string {
	broken := map[string][]string{}
	for _, p := range s.Partitions {
		minISR := int(s.Topic(p.Topic).MinISR.Value)
		arrived := lists.Filter(p.Adding, s.Alive)
		offline, refuses := false, false
		for _, phase := range []struct{ replicas, isr []int32 }{
			{lists.Without(p.Replicas, p.Adding), p.ISR},
			{lists.Without(p.Replicas, p.Removing), lists.Without(slices.Concat(p.ISR, arrived), p.Removing)},
		} {
			rf, after := len(phase.replicas), lists.Without(phase.isr, stopped)
			if len(after) == len(phase.isr) || (p.Topic == allowed && (rf == 1 || rf <= minISR)) {
				continue
			}
			offline, refuses = offline || len(after) == 0, refuses || len(after) < min(minISR, rf)
		}
		if offline {
			broken["would-go-offline"] = append(broken["would-go-offline"], p.String())
		} else if refuses {
			broken["would-refuse-writes"] = append(broken["would-refuse-writes"], p.String())
		}
	}
	voting, affected := 0, false
	for _, v := range s.Controllers.Voters {
		switch {
		case !v.InSync:
		case slices.Contains(stopped, v.ID):
			affected = true
		case s.Broker(v.ID) == nil || s.Alive(v.ID):
			voting++
		}
	}
	if affected && voting < len(s.Controllers.Voters)/2+1 {
		broken["would-lose-quorum"] = nil
	}
	return broken
}

func TestAnswerIsWhatPlayingTheStopOutShows(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 17))
		s := troubledCluster(r)
		if err := s.Normalize(); err != nil {
			t.Fatal(seed, err)
		}
		q := restart.Question{AllowDowntime: []string{fmt.Sprint("t", r.IntN(4))}}
		var stopped []int32
		if r.IntN(4) == 0 {
			q.Racks = []string{"r0"}
			stopped = lists.Filter(on(0, 4, 8), func(id int32) bool { return s.Broker(id) != nil })
		} else {
			q.Brokers = lists.Map(r.Perm(len(s.Brokers))[:1+r.IntN(2)], func(i int) int32 { return int32(i) })
			stopped = q.Brokers
		}
		answer, err := restart.AskOf(s, q, nil, time.Time{})
		if err != nil {
			t.Fatal(seed, err)
		}
		got, want := map[string][]string{}, playOut(s, stopped, q.AllowDowntime[0])
		for _, a := range answer.Anomalies {
			if got[string(a.Kind)] = a.PartitionNames; a.Partitions != len(a.PartitionNames) {
				t.Fatalf("seed %d: %+v miscounts", seed, a)
			}
			outcomes[string(a.Kind)]++
		}
		diff := cmp.Diff(want, got)
		if diff != "" || answer.Safe != (len(want) == 0) || answer.Safe != (answer.Err() == nil) {
			t.Fatalf("seed %d, without %v: safe is %v, -want +got:\n%s", seed, stopped, answer.Safe, diff)
		}
		if answer.Safe {
			outcomes["safe"]++
		}
	}
	for _, outcome := range []string{"safe", "would-go-offline", "would-refuse-writes", "would-lose-quorum"} {
		if outcomes[outcome] < 300 {
			t.Errorf("too few cases are %s: %v", outcome, outcomes)
		}
	}
}

func (w *world) ask(q restart.Question) error {
	answer, err := w.Ask(w.t.Context(), q, w.report)
	if err != nil {
		return err
	}
	return answer.Err()
}

func TestWaitPollsUntilTheOtherBrokerIsInSync(t *testing.T) {
	w := newWorld(t, ring(), sim.Kafka44)
	w.StopBroker(2)
	w.After(5*time.Minute, func() { w.StartBroker(2) })
	began := w.Now()
	w.wantFault(w.ask(restart.Question{Brokers: on(1), Wait: time.Minute}), fault.NeedsPerson, "t-0 and t-5")
	w.must(w.ask(restart.Question{Brokers: on(5)}))
	w.must(w.ask(restart.Question{Brokers: on(1), Wait: time.Hour}))
	if waited := w.Now().Sub(began); waited <= 5*time.Minute || waited > 6*time.Minute {
		t.Errorf("the answer takes %v", waited)
	}
}

func TestBrokerThatHangsCountsAsStoppedAndMayItselfBeRestarted(t *testing.T) {
	w := newWorld(t, ring(), sim.Kafka44)
	w.FreezeBroker(2, true)
	w.wantFault(w.ask(restart.Question{Brokers: on(1)}), fault.NeedsPerson, "refuse writes")
	w.must(w.ask(restart.Question{Brokers: on(2)}))
}

func TestNothingIsCalledSafeThatCannotBeSeen(t *testing.T) {
	for name, c := range map[string]struct {
		partial bool
		denied  []admin.Operation
		phrase  string
	}{
		"hidden topics": {partial: true, phrase: "the topics that this principal may not describe"},
		"no configs":    {denied: []admin.Operation{admin.DescribeConfigs}, phrase: `min.insync.replicas of topic "t"`},
		"no cluster":    {denied: []admin.Operation{admin.Describe}, phrase: "lacks Describe on the cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			s := ring()
			s.Partial = c.partial
			w := newWorld(t, s, sim.Kafka44)
			request, before := w.rolling(), w.lists()
			_, err := w.Store(t.Context())
			w.must(err)
			w.Deny(c.denied...)
			w.wantFault(w.ask(restart.Question{Brokers: on(1)}), fault.NeedsPerson, c.phrase, "kafka-acls")
			_, err = w.tryStart(1)
			w.wantFault(err, fault.NeedsPerson, c.phrase)
			w.wantFault(w.roll(request), fault.NeedsPerson, c.phrase)
			w.wantLists(before)
			w.wantCommanded()
			w.wantNoMaintenanceStored()
		})
	}
}
