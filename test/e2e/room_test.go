//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"
)

func TestFullBrokersTradeReplicasInTurn(t *testing.T) {
	// The offsets topic is on the first three brokers.
	c := sharedCluster(t, 1, 2, 3, 4, 5)
	c.createTopic("trade", [][]int32{{4}, {5}})
	records := c.produce("trade", 1000, 1000)
	withDisks := func(first, second string) *operator {
		const brokers = "KBAL_BROKERS=[{id: 4, disk: %s}, {id: 5, disk: %s}]"
		return c.kbal().withEnv(fmt.Sprintf(brokers, first, second))
	}
	const plan = `{"version":1,"partitions":[
		{"topic":"trade","partition":0,"replicas":[5]},{"topic":"trade","partition":1,"replicas":[4]}]}`
	wantReplicas := func(want ...[]int32) {
		t.Helper()
		if got := c.replicas("trade"); !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("the replicas are %v, want %v", got, want)
		}
	}

	// Each partition has about 1 MB, so both brokers would end with room to spare, but neither can begin.
	k := withDisks("1.7MB", "1.7MB")
	k.write("reassign.json", plan)
	k.run("execute").wantExit(2).wantOutput("at its peak", "does not fit")
	wantReplicas([]int32{4}, []int32{5})

	// Broker 5 takes its copy first. The other move then waits until Kafka would have deleted the old copy.
	k = withDisks("1.7MB", "2.7MB")
	k.write("reassign.json", plan)
	k.run("execute", "--max-runtime", "12s").wantExit(3).wantOutput("1 of 2 partitions done")
	wantReplicas([]int32{5}, []int32{5})
	k.ok("execute")
	wantReplicas([]int32{5}, []int32{4})
	c.checkRecords(records)
	c.awaitThrottles(nil)
}
