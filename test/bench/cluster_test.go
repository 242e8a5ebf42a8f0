package bench

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
)

// shape describes a cluster to generate. The same shape always gives the same cluster.
type shape struct {
	// brokers is their number, with ids from 1 up. empty is how many of the last ones hold no replica.
	brokers, empty int
	// racks gives the brokers their racks in turn, one letter each. Without any they have none.
	racks      string
	partitions int
	// topicSize is the number of partitions in each topic. By default it varies from 1 to 99.
	topicSize int
	// rfs are the replication factors from which each topic draws one. The default is 3.
	rfs []int
	// ring puts each partition on neighbouring brokers, as a round-robin layout does.
	ring bool
	// shifted puts the followers side by side at a distance from the leader that each topic draws,
	// as Kafka's own placement does.
	shifted bool
	// sized gives the partitions sizes, which differ widely between topics and a little within one.
	sized bool
}

// grown returns a cluster with three racks, in which the last tenth of the brokers is empty.
func grown(brokers, partitions int) shape {
	return shape{brokers: brokers, empty: brokers / 30 * 3, racks: "abc", partitions: partitions}
}

// generate gives each topic its leaders in turn from a random broker, and by default random followers in other racks.
func (sh shape) generate() *cluster.Snapshot {
	random := rand.New(rand.NewPCG(1, 2))
	s := &cluster.Snapshot{ClusterID: "bench", Partitions: make([]cluster.Partition, 0, sh.partitions)}
	for i := range sh.brokers {
		s.Brokers = append(s.Brokers, cluster.Broker{ID: int32(i + 1)})
		if sh.racks != "" {
			s.Brokers[i].Rack = "az-" + string(sh.racks[i%len(sh.racks)])
		}
	}
	old, racks := s.Brokers[:sh.brokers-sh.empty], len(slices.Compact(slices.Sorted(slices.Values([]byte(sh.racks)))))
	for len(s.Partitions) < sh.partitions {
		topic, count, rf := fmt.Sprintf("topic-%06d", len(s.Topics)), sh.topicSize, 3
		if count == 0 {
			count = 1 + random.IntN(99)
		}
		if len(sh.rfs) > 0 {
			rf = sh.rfs[random.IntN(len(sh.rfs))]
		}
		s.Topics = append(s.Topics, cluster.Topic{Name: topic})
		first, size := random.IntN(len(old)), 1e9*math.Exp(1.2*random.NormFloat64())
		shift := 0
		if sh.shifted {
			shift = racks * random.IntN(len(old)/racks)
		}
		for number := range min(count, sh.partitions-len(s.Partitions)) {
			replicas := place(random, old, (first+number)%len(old), rf, racks)
			for i := 1; (sh.ring || sh.shifted) && i < rf; i++ {
				replicas[i] = old[(first+number+shift+i)%len(old)].ID
			}
			p := cluster.Partition{
				PartitionID: cluster.PartitionID{Topic: topic, Number: int32(number)},
				Replicas:    replicas, ISR: replicas, Leader: cluster.Known(replicas[0]),
			}
			if noise := math.Exp(0.3 * random.NormFloat64()); sh.sized {
				p.SizeBytes = cluster.Known(int64(size * noise))
			}
			s.Partitions = append(s.Partitions, p)
		}
	}
	return s
}

func place(random *rand.Rand, brokers []cluster.Broker, leader, rf, racks int) []int32 {
	replicas := append(make([]int32, 0, rf), brokers[leader].ID)
	for len(replicas) < rf {
		b := &brokers[random.IntN(len(brokers))]
		conflicts := func(id int32) bool {
			return id == b.ID || (len(replicas) < racks && brokers[id-1].Rack == b.Rack)
		}
		if !slices.ContainsFunc(replicas, conflicts) {
			replicas = append(replicas, b.ID)
		}
	}
	return replicas
}

// save writes a snapshot to a file that lasts as long as the benchmark, and returns its path.
func save(b *testing.B, s *cluster.Snapshot) string {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "snapshot.json"))
	if err != nil {
		b.Fatal(err)
	}
	if err := errors.Join(s.Write(file), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}
