//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/admintest"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/kafka"
	"github.com/kbal/kbal/pkg/cluster"
)

// TestContract runs the model's contract suite on real brokers. CONTRACT_KAFKA chooses the version.
func TestContract(t *testing.T) {
	version := cmp.Or(os.Getenv("CONTRACT_KAFKA"), "4.4.0")
	behaviour, known := map[string]sim.Version{
		"4.4.0": sim.Kafka44, "3.9.1": sim.Kafka39, "3.7.2": sim.Kafka37, "2.8.2": sim.Kafka28,
	}[version]
	if !known {
		t.Fatalf("the model knows Kafka 4.4.0, 3.9.1, 3.7.2 and 2.8.2, not %s", version)
	}
	c := ownCluster(t, clusterSpec{version: version, brokers: 4, logDirs: 2})
	client := c.connect()
	admintest.Run(t, admintest.Rig{
		Cluster: client, Version: behaviour,
		CreateTopic: func(t *testing.T, name string, sizeBytes int, replicas ...[]int32) {
			c.within(t).createTopic(name, replicas)
			c.within(t).fill(name, sizeBytes)
		},
		DeleteTopic: func(t *testing.T, name string) { c.within(t).deleteTopic(name) },
		StopBroker:  func(t *testing.T, id int32) { c.within(t).stop(id) },
		StartBroker: func(t *testing.T, id int32) { c.within(t).start(id) },
		Eventually:  func(t *testing.T, what string, check func() error) { t.Helper(); eventually(t, what, check) },
		Pause:       func() { time.Sleep(1500 * time.Millisecond) },
	})
	if behaviour == sim.Kafka44 {
		t.Run("cordoned-broker", func(t *testing.T) { cordonedBrokerIsShown(c.within(t), client) })
		t.Run("failed-disk", func(t *testing.T) { failedDiskIsShown(c.within(t), client) })
	}
	t.Run("hung-brokers", func(t *testing.T) { hungBrokerFailsNoSnapshot(c.within(t)) })
}

// within returns the same cluster for a subtest.
func (c testCluster) within(t testing.TB) *testCluster {
	c.t = t
	return &c
}

// connect returns kbal's own client.
func (c *testCluster) connect() *kafka.Client {
	c.t.Helper()
	client, err := kafka.Connect(c.t.Context(), kafka.Options{Bootstrap: strings.Split(c.bootstrap(), ",")})
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// fill writes sizeBytes of records to each partition.
func (c *testCluster) fill(topic string, sizeBytes int) checksums {
	c.t.Helper()
	const recordBytes = 5000
	return c.produce(topic, sizeBytes/recordBytes, recordBytes)
}

func (c *testCluster) deleteTopic(name string) {
	c.t.Helper()
	_, err := c.adm.DeleteTopic(c.t.Context(), name)
	must(c.t, err)
	c.awaitEveryBroker("the topic to go", func(v view) error {
		if v.topics[name] != nil {
			return errors.New("it is there")
		}
		// With ZooKeeper the name stays taken for a moment longer.
		responses, err := c.adm.ValidateCreateTopics(c.t.Context(), 1, 1, nil, name)
		return errors.Join(err, responses.Error())
	})
}

func (c *testCluster) awaitSnapshot(client admin.Cluster, what string, holds func(*cluster.Snapshot) bool) {
	c.t.Helper()
	eventually(c.t, what, func() error {
		s, err := client.Snapshot(c.t.Context(), admin.Everything)
		must(c.t, err)
		if !holds(s) {
			return fmt.Errorf("the brokers are %+v", s.Brokers)
		}
		return nil
	})
}

func cordonedBrokerIsShown(c *testCluster, client admin.Cluster) {
	c.createTopic("cordon", [][]int32{{1, 2}})
	c.setConfigs(onBroker(3), map[string]string{"cordoned.log.dirs": "*"})
	defer c.setConfigs(onBroker(3), map[string]string{"cordoned.log.dirs": ""})
	c.awaitSnapshot(client, "broker 3 to be cordoned", func(s *cluster.Snapshot) bool {
		return s.Broker(3).Cordoned() && !s.Broker(2).Cordoned()
	})
}

func failedDiskIsShown(c *testCluster, client admin.Cluster) {
	c.createTopic("disk", [][]int32{{1, 2}, {1, 2}})
	c.failLogDir(2, 1)
	c.awaitSnapshot(client, "the disk to fail", func(s *cluster.Snapshot) bool {
		dir := s.Broker(2).LogDir(c.logDir(2, 1))
		return s.Alive(2) && dir != nil && dir.Offline && !dir.TotalBytes.Known &&
			slices.ContainsFunc(s.Partitions, func(p cluster.Partition) bool {
				return slices.Equal(p.Offline, []int32{2}) && p.LogDirOn(2) == ""
			})
	})
}

// hungBrokerFailsNoSnapshot freezes the first bootstrap broker, which a new client talks to.
// Kafka goes on listing it as live for a few seconds.
func hungBrokerFailsNoSnapshot(c *testCluster) {
	client := c.connect()
	c.awaitSnapshot(client, "broker 1 to answer", func(s *cluster.Snapshot) bool { return s.Broker(1).Configs != nil })
	defer c.freeze("1")()

	began := time.Now()
	c.awaitSnapshot(client, "broker 1 to fall silent", func(s *cluster.Snapshot) bool {
		return s.Broker(1).Configs == nil && s.Broker(3).Configs != nil
	})
	c.t.Logf("the first snapshot with a hung broker took %v", time.Since(began))
	c.t.Log(c.kbal().ok("brokers"))
	c.awaitSnapshot(client, "broker 1 to be fenced", func(s *cluster.Snapshot) bool { return !s.Alive(1) })
}
