package ops

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
)

// risks is what a naive reading of a generated cluster finds.
type risks struct {
	offline, underMinISR []string
	critical             bool
}

// riskyCluster returns a snapshot as Kafka could report it, in which any broker, disk or replica may be in trouble.
func riskyCluster(r *rand.Rand) (*cluster.Snapshot, risks) {
	s, want := &cluster.Snapshot{}, risks{}
	trouble := r.Float64() * r.Float64() / 2
	rarely := func() bool { return r.Float64() < trouble }
	for id := range int32(3 + r.IntN(6)) {
		b := cluster.Broker{ID: id, Down: rarely()}
		if b.Unresponsive = !b.Down && rarely() && rarely(); !b.Down && !b.Unresponsive {
			used := int64(r.IntN(90))
			if rarely() {
				used = int64(90 + r.IntN(11))
			}
			b.LogDirs = []cluster.LogDir{
				{Path: "/a", TotalBytes: cluster.Known[int64](100e9), UsableBytes: cluster.Known((100 - used) * 1e9)},
				{Path: "/b", Offline: rarely()},
			}
			want.critical = want.critical || used > 95
		}
		s.Brokers, want.critical = append(s.Brokers, b), want.critical || b.Unresponsive
	}
	for topic := range 1 + r.IntN(4) {
		t := cluster.Topic{Name: fmt.Sprint("t", topic), MinISR: cluster.Known(1 + r.Int32N(3))}
		s.Topics = append(s.Topics, t)
		rf := 1 + r.IntN(3)
		for number := range 1 + r.Int32N(30) {
			p := cluster.Partition{PartitionID: cluster.PartitionID{Topic: t.Name, Number: number}, ISR: []int32{}}
			for _, at := range r.Perm(len(s.Brokers))[:rf] {
				b := s.Brokers[at]
				switch p.Replicas = append(p.Replicas, b.ID); {
				case b.Down || (b.LogDirs != nil && b.LogDirs[1].Offline && r.IntN(2) == 0):
					p.Offline, want.critical = append(p.Offline, b.ID), true
				case r.Float64() >= trouble*trouble:
					p.ISR = append(p.ISR, b.ID)
				}
			}
			switch p.Leader = cluster.Known(append(slices.Clip(p.ISR), cluster.NoLeader)[0]); {
			case len(p.ISR) == 0:
				want.offline = append(want.offline, p.String())
			case len(p.ISR) < min(int(t.MinISR.Value), rf):
				want.underMinISR = append(want.underMinISR, p.String())
			}
			s.Partitions = append(s.Partitions, p)
		}
	}
	want.critical = want.critical || want.offline != nil || want.underMinISR != nil
	return s, want
}

func TestCheckFailsExactlyWhenSomethingIsCritical(t *testing.T) {
	const seeds = 400
	failing := 0
	for seed := range uint64(seeds) {
		snapshot, want := riskyCluster(rand.New(rand.NewPCG(seed, 1)))
		settings := config.Defaults()
		settings.Goals.Goals = []config.Goal{"rack"}
		s := &Session{Settings: settings, Clock: clock.Real{}, Log: &warningLog{}, Backend: &Backend{}, Offline: snapshot}
		result, err := s.Check(t.Context())
		if err != nil {
			t.Fatal(seed, err)
		}
		if critical := fault.KindOf(result.Err()) == fault.NeedsPerson; critical != want.critical {
			t.Fatalf("seed %d: check gives %v, and something critical holds: %v", seed, result.Err(), want.critical)
		} else if critical {
			failing++
		}
		named := map[detector.Kind][]string{}
		for _, a := range result.Anomalies {
			if named[a.Kind] = append(named[a.Kind], a.PartitionNames...); a.PartitionNames != nil &&
				len(a.PartitionNames) != a.Partitions {
				t.Errorf("seed %d: %s counts %d partitions and names %v", seed, a.ID(), a.Partitions, a.PartitionNames)
			}
		}
		if !lists.SameItems(named[detector.PartitionOffline], want.offline) ||
			!lists.SameItems(named[detector.UnderMinISR], want.underMinISR) {
			t.Fatalf("seed %d: check names %v, want %+v", seed, named, want)
		}
	}
	if failing < seeds/4 || failing > 3*seeds/4 {
		t.Errorf("%d of %d clusters are critical, which tests one outcome too little", failing, seeds)
	}
}
