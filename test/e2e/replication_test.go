//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"
)

func TestReplicationFactorGoesUpAndDown(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	first := [][]int32{{1, 2}, {2, 3}, {3, 4}, {4, 2}, {1, 3}, {2, 4}, {3, 1}, {4, 3}}
	c.createTopic("orders", first)
	orders := c.fill("orders", 50_000)
	kbal := c.kbal()
	for _, factor := range []int{3, 2} {
		plan := kbal.ok("plan", "--topics", "orders", "--replication-factor", fmt.Sprint(factor)).stdout
		kbal.write("reassign.json", plan)
		kbal.ok("execute")
		kbal.ok("verify")
		c.awaitPlan(plan)
		for i, p := range c.partitions("orders") {
			if len(p.replicas) != factor || p.replicas[0] != first[i][0] || p.leader != first[i][0] {
				t.Errorf("at a factor of %d, partition %d has gone from %v to %+v", factor, i, first[i], p)
			}
		}
		c.wantRacksSpread("orders")
		c.checkRecords(orders)
	}
	c.awaitThrottles(nil)
}

func TestDrainedBrokerEndsEmpty(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("orders", [][]int32{{1, 2, 3}, {2, 3, 4}, {3, 1, 2}})
	c.createTopic("single", [][]int32{{1}, {1}, {2}})
	orders, single := c.fill("orders", 50_000), c.fill("single", 50_000)
	kbal := c.kbal()
	plan := kbal.ok("plan", "--remove-brokers", "1").stdout
	kbal.write("reassign.json", plan)
	kbal.ok("execute")
	kbal.ok("verify").wantOutput("empty")

	c.awaitPlan(plan)
	for _, topic := range []string{"orders", offsetsTopic} {
		c.awaitShares(topic, []int32{2, 3, 4}, 3, 1)
	}
	c.awaitShares("single", []int32{2, 3, 4}, 1, 1)
	c.checkRecords(orders, single)
	c.awaitThrottles(nil)
	for _, target := range listedIn(t, kbal.ok("plan").stdout) {
		if slices.Contains(target.Replicas, 1) {
			t.Errorf("a later plan refills the drained broker: %+v", target)
		}
	}
}
