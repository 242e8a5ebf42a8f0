package sim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/pkg/cluster"
)

func twoDiskModel(t *testing.T, version sim.Version) model {
	m := model{rig(version).Cluster.(*sim.Cluster), t}
	m.CreateTopic("t", 3*megabyte, []int32{1, 2}, []int32{2, 3, 4}, []int32{4})
	m.throttle(megabyte)
	return m
}

// disturb does one thing at random. Its writes may well be refused.
func (m model) disturb(random *rand.Rand) {
	ctx, broker, partition := m.t.Context(), 1+random.Int32N(4), id(random.Int32N(3))
	switch random.IntN(9) {
	case 0, 1:
		var target []int32
		for _, i := range random.Perm(4)[:1+random.IntN(3)] {
			target = append(target, int32(i+1))
		}
		_, _ = m.Reassign(ctx, map[cluster.PartitionID][]int32{partition: target})
	case 2:
		_, _ = m.CancelMoves(ctx, []cluster.PartitionID{partition})
	case 3:
		_, _ = m.ElectPreferred(ctx, []cluster.PartitionID{partition})
	case 4:
		_, _ = m.MoveLogDirs(ctx,
			map[admin.Replica]string{{PartitionID: partition, Broker: broker}: fmt.Sprint("/d", 1+random.IntN(2))})
	case 5:
		m.StopBroker(broker)
	case 6:
		m.StartBroker(broker)
	default:
		m.Advance(time.Duration(random.IntN(4000)) * time.Millisecond)
	}
}

func checkSound(s *cluster.Snapshot) error {
	if err := s.Normalize(); err != nil {
		return err
	}
	for _, p := range s.Partitions {
		stray := slices.ContainsFunc(p.ISR, func(id int32) bool { return !slices.Contains(p.Replicas, id) })
		if stray || (!p.Leaderless() && (!p.InSync(p.Leader.Value) || !s.Alive(p.Leader.Value))) {
			return fmt.Errorf("partition %+v", p)
		}
	}
	return nil
}

func TestAnyHistoryLeavesASoundCluster(t *testing.T) {
	for seed := range uint64(400) {
		m, random := twoDiskModel(t, sim.Version(seed%4)), rand.New(rand.NewPCG(seed, 0))
		for range 60 {
			m.disturb(random)
			if err := checkSound(m.State()); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		for broker := range int32(4) {
			m.StartBroker(broker + 1)
		}
		m.Advance(time.Hour)
		s := m.State()
		for _, b := range s.Brokers {
			for _, dir := range b.LogDirs {
				held := int64(0)
				for _, p := range s.Partitions {
					if p.LogDirOn(b.ID) == dir.Path {
						held += p.BytesOn(b.ID).Value
					}
				}
				want(t, fmt.Sprintf("seed %d: bytes in %s of broker %d", seed, dir.Path, b.ID),
					dir.TotalBytes.Value-dir.UsableBytes.Value, held)
			}
		}
	}
}

func TestModelServesSeveralCallers(t *testing.T) {
	m := twoDiskModel(t, sim.Kafka44)
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 200 {
				m.disturb(random)
				if err := checkSound(m.State()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
}
