//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"testing"
)

func TestSharedClusterIsResetBetweenTests(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("mess", [][]int32{{1, 2}, {2, 3, 1}})
	c.checkRecords(c.produce("mess", 20, 1000))
	c.setConfigs(onBroker(1), map[string]string{"leader.replication.throttled.rate": "1"})
	c.setConfigs(onTopic("mess"), map[string]string{"leader.replication.throttled.replicas": "*"})
	if got := c.throttles(); len(got) != 2 {
		t.Fatalf("throttles are %v, want two", got)
	}
	c.reassign("mess", [][]int32{{1, 3}})
	c.awaitMoving(1)
	c.kill(2)

	c = sharedCluster(t, 1, 3, 4)
	v := c.view()
	topics := slices.Collect(maps.Keys(v.topics))
	if !slices.Equal(topics, []string{offsetsTopic}) || !slices.Equal(v.brokers, []int32{1, 3, 4}) {
		t.Errorf("topics %v on brokers %v", topics, v.brokers)
	}
	if moving, throttles := c.moving(), c.throttles(); len(moving)+len(throttles) > 0 {
		t.Errorf("moves %v and throttles %v are left", moving, throttles)
	}
	c.awaitInSync()
}
