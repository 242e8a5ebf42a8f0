//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const (
	// holdingRate keeps the move of a partition of heldBytes in flight.
	holdingRate = "1B"
	heldBytes   = 400_000
)

// rotations returns replica lists that go round the brokers.
func rotations(partitions, replicas int, brokers ...int32) [][]int32 {
	lists := make([][]int32, partitions)
	for i := range lists {
		for j := range replicas {
			lists[i] = append(lists[i], brokers[(i+j)%len(brokers)])
		}
	}
	return lists
}

// planOf returns a plan in Kafka's own form. A nil list leaves its partition out.
func planOf(topic string, lists [][]int32) string {
	var entries []string
	for i, list := range lists {
		if list != nil {
			entries = append(entries, fmt.Sprintf(`{"topic":%q,"partition":%d,"replicas":[%s]}`, topic, i, joinIDs(list)))
		}
	}
	return `{"version":1,"partitions":[` + strings.Join(entries, ",\n") + "]}"
}

type listedPartition struct {
	Topic     string  `json:"topic"`
	Partition int     `json:"partition"`
	Replicas  []int32 `json:"replicas"`
}

// listedIn reads the partitions of a plan or of a table in JSON.
func listedIn(t testing.TB, text string) []listedPartition {
	t.Helper()
	var document struct {
		Partitions []listedPartition `json:"partitions"`
	}
	must(t, json.Unmarshal([]byte(text), &document))
	return document.Partitions
}

func partitionsIn(t testing.TB, text string) (names []string) {
	t.Helper()
	for _, p := range listedIn(t, text) {
		names = append(names, fmt.Sprintf("%s-%d", p.Topic, p.Partition))
	}
	return names
}

// awaitPlan waits until each partition of the plan has its target, in sync. Unlike settle, it changes nothing.
func (c *testCluster) awaitPlan(plan string) {
	c.t.Helper()
	targets := listedIn(c.t, plan)
	c.awaitEveryBroker("the planned replica lists", func(v view) error {
		for _, target := range targets {
			p := v.topics[target.Topic][target.Partition]
			if !slices.Equal(p.replicas, target.Replicas) || len(p.isr) != len(p.replicas) {
				return fmt.Errorf("want %+v in sync, got %+v", target, p)
			}
		}
		return nil
	})
}

func (c *testCluster) awaitLists(topic string, lists [][]int32) {
	c.t.Helper()
	c.awaitPlan(planOf(topic, lists))
}

// shares counts each broker's replicas and actual leaders.
func shares(partitions []partitionView) (replicas, leaders map[int32]int) {
	replicas, leaders = map[int32]int{}, map[int32]int{}
	for _, p := range partitions {
		leaders[p.leader]++
		for _, id := range p.replicas {
			replicas[id]++
		}
	}
	return replicas, leaders
}

// awaitShares waits until just these brokers hold the topic, each with as many replicas and actual leaders.
func (c *testCluster) awaitShares(topic string, brokers []int32, replicasEach, leadersEach int) {
	c.t.Helper()
	wantReplicas, wantLeaders := map[int32]int{}, map[int32]int{}
	for _, id := range brokers {
		wantReplicas[id], wantLeaders[id] = replicasEach, leadersEach
	}
	c.awaitEveryBroker(topic+" to be even", func(v view) error {
		replicas, leaders := shares(v.topics[topic])
		if !maps.Equal(replicas, wantReplicas) || !maps.Equal(leaders, wantLeaders) {
			return fmt.Errorf("replicas by broker are %v and leaders %v, want %d and %d each",
				replicas, leaders, replicasEach, leadersEach)
		}
		return nil
	})
}

// wantRacksSpread requires that no partition has two replicas in one of the three racks.
func (c *testCluster) wantRacksSpread(topic string) {
	c.t.Helper()
	for i, list := range c.replicas(topic) {
		racks := map[int32]bool{}
		for _, id := range list {
			racks[id%3] = true
		}
		if len(racks) != len(list) {
			c.t.Errorf("%s-%d has two replicas in one rack: %v", topic, i, list)
		}
	}
}

// countAt returns how many of the topic's partitions have reached these lists.
func (c *testCluster) countAt(topic string, lists [][]int32) (count int) {
	c.t.Helper()
	for i, list := range c.replicas(topic) {
		if slices.Equal(list, lists[i]) {
			count++
		}
	}
	return count
}
