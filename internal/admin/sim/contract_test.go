package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin/admintest"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/pkg/cluster"
)

func TestContract(t *testing.T) {
	for name, version := range map[string]sim.Version{
		"4.4": sim.Kafka44, "3.9": sim.Kafka39, "3.7": sim.Kafka37, "2.8": sim.Kafka28,
	} {
		t.Run(name, func(t *testing.T) { admintest.Run(t, rig(version)) })
	}
}

func rig(version sim.Version) admintest.Rig {
	s := &cluster.Snapshot{ClusterID: "model"}
	for id := int32(1); id <= 4; id++ {
		space := cluster.Known[int64](1e9)
		dirs := []cluster.LogDir{{Path: "/d1", TotalBytes: space, UsableBytes: space},
			{Path: "/d2", TotalBytes: space, UsableBytes: space}}
		s.Brokers = append(s.Brokers, cluster.Broker{ID: id, Rack: fmt.Sprint("rack-", id), LogDirs: dirs})
	}
	model := sim.New(s, sim.Options{Version: version})
	return admintest.Rig{
		Cluster: model, Version: version,
		CreateTopic: func(_ *testing.T, name string, sizeBytes int, replicas ...[]int32) {
			model.CreateTopic(name, int64(sizeBytes), replicas...)
		},
		DeleteTopic: func(_ *testing.T, name string) { model.DeleteTopic(name) },
		StopBroker:  func(_ *testing.T, id int32) { model.StopBroker(id) },
		StartBroker: func(_ *testing.T, id int32) { model.StartBroker(id) },
		Pause:       func() { model.Advance(2 * time.Second) },
		Eventually: func(t *testing.T, what string, check func() error) {
			t.Helper()
			for deadline := model.Now().Add(time.Minute); check() != nil; model.Advance(time.Second) {
				if model.Now().After(deadline) {
					t.Fatalf("gave up waiting for %s: %v", what, check())
				}
			}
		},
	}
}
