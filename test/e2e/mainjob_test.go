//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
)

func TestMainJobEvensAClusterThatHasGrown(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("orders", rotations(12, 3, 1, 2, 3))
	c.createTopic("clicks", rotations(6, 2, 1, 2, 3))
	orders, clicks := c.fill("orders", 100_000), c.fill("clicks", 50_000)
	c.start(4, 5, 6)

	kbal := c.kbal()
	kbal.write("reassign.json", kbal.ok("plan").stdout)
	kbal.ok("execute", "--throttle")
	kbal.ok("verify")

	c.awaitShares("orders", c.live(), 6, 2)
	c.awaitShares("clicks", c.live(), 2, 1)
	replicas, leaders := shares(slices.Concat(slices.Collect(maps.Values(c.view().topics))...))
	for what, counts := range map[string]map[int32]int{"replicas": replicas, "leaders": leaders} {
		if all := slices.Sorted(maps.Values(counts)); len(all) != 6 || all[5]-all[0] > 1 {
			t.Errorf("%s by broker, internal topics included: %v", what, counts)
		}
	}
	c.wantRacksSpread("orders")
	c.wantRacksSpread("clicks")
	c.checkRecords(orders, clicks)
	c.awaitThrottles(nil)
	if again := kbal.ok("plan").stdout; strings.Contains(again, `"topic"`) {
		t.Errorf("a second plan is not empty:\n%s", again)
	}
}

func TestMainJobReplacesADeadBroker(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("orders", rotations(3, 3, 1, 2, 3))
	c.createTopic("clicks", rotations(3, 2, 1, 2, 3))
	orders, clicks := c.fill("orders", 100_000), c.fill("clicks", 50_000)
	c.kill(3)
	c.start(replacementBroker)

	kbal := c.kbal()
	want := []string{
		offsetsTopic + "-0", offsetsTopic + "-1", offsetsTopic + "-2",
		"clicks-1", "clicks-2", "orders-0", "orders-1", "orders-2",
	}
	got := partitionsIn(t, kbal.ok("describe", "--under-replicated-partitions", "-o", "json").stdout)
	if !slices.Equal(got, want) {
		t.Errorf("under-replicated are %v, want %v", got, want)
	}
	kbal.write("reassign.json", kbal.ok("plan", "--remove-brokers", "3").stdout)
	kbal.ok("execute", "--throttle")
	kbal.ok("verify")

	c.awaitInSync()
	c.awaitShares("orders", c.live(), 3, 1)
	c.awaitShares("clicks", c.live(), 2, 1)
	if got := partitionsIn(t, kbal.ok("describe", "--under-replicated-partitions", "-o", "json").stdout); len(got) > 0 {
		t.Errorf("%v are still under-replicated", got)
	}
	c.checkRecords(orders, clicks)
	c.awaitThrottles(nil)
}

func TestMainJobExchangesPlansWithKafkasTool(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("orders", rotations(4, 2, 1, 2))
	orders := c.fill("orders", 100_000)
	kbal := c.kbal()

	ours := kbal.ok("plan", "--strategy", "round-robin", "--topics", "orders").stdout
	path := kbal.write("ours.json", ours)
	c.tool("reassign-partitions", "--execute", "--reassignment-json-file", path).wantExit(0)
	c.awaitPlan(ours)
	verified := c.tool("reassign-partitions", "--verify", "--reassignment-json-file", path).wantExit(0)
	if moves := len(partitionsIn(t, ours)); moves == 0 || strings.Count(verified.stdout, "is completed") != moves {
		t.Errorf("want %d completed moves from %v", moves, verified)
	}

	topics := kbal.write("topics.json", `{"version":1,"topics":[{"topic":"orders"}]}`)
	generated := c.tool("reassign-partitions", "--generate",
		"--topics-to-move-json-file", topics, "--broker-list", "3,4").wantExit(0)
	_, theirs, _ := strings.Cut(generated.stdout, "Proposed partition reassignment configuration")
	kbal.write("theirs.json", theirs)
	kbal.ok("execute", "theirs.json")
	kbal.ok("verify", "theirs.json")
	c.awaitPlan(theirs)
	c.awaitShares("orders", []int32{3, 4}, 4, 2)
	c.checkRecords(orders)
	c.awaitThrottles(nil)
}

func TestMainJobCancelsFromASecondProcess(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	first := rotations(3, 3, 1, 2, 3)
	c.createTopic("orders", first)
	orders := c.fill("orders", heldBytes)
	kbal := c.kbal()
	kbal.write("reassign.json", planOf("orders", [][]int32{{4, 3, 2}, {4, 1, 3}, {2, 4, 1}}))

	execute := kbal.start("execute", "--throttle", holdingRate)
	c.awaitMoving(3)
	kbal.run("verify").wantExit(3)
	if len(c.throttles()) == 0 {
		t.Error("verify has removed the throttles of running moves")
	}
	if got := partitionsIn(t, kbal.ok("describe", "--under-replicated-partitions", "-o", "json").stdout); len(got) > 0 {
		t.Errorf("%v are called under-replicated because they move", got)
	}
	kbal.ok("cancel")
	execute.wait()

	c.awaitLists("orders", first)
	c.awaitThrottles(nil)
	c.checkRecords(orders)
}

func TestMainJobRefusesBadPlans(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	first := rotations(2, 2, 1, 2)
	c.createTopic("orders", first)
	c.stop(4)
	// Each plan starts with a good move, which must not start either.
	planWith := func(entry string) string {
		return `{"version":1,"partitions":[` + "\n" +
			`{"topic":"orders","partition":0,"replicas":[1,3]},` + "\n" + entry + "]}"
	}
	for name, bad := range map[string]struct{ plan, cause string }{
		"broken":              {planWith(`{"topic":"orders" "partition":1}`), "broken.json: line 3, column 19"},
		"empty":               {"", "is empty"},
		"duplicate-partition": {planWith(`{"topic":"orders","partition":0,"replicas":[2,3]}`), "orders-0"},
		"duplicate-replica":   {planWith(`{"topic":"orders","partition":1,"replicas":[3,3]}`), "broker 3"},
		"unknown-topic":       {planWith(`{"topic":"odrers","partition":1,"replicas":[2,3]}`), "odrers"},
		"unknown-partition":   {planWith(`{"topic":"orders","partition":7,"replicas":[2,3]}`), "orders-7"},
		"unknown-broker":      {planWith(`{"topic":"orders","partition":1,"replicas":[2,77]}`), "broker 77"},
		"dead-target":         {planWith(`{"topic":"orders","partition":1,"replicas":[2,4]}`), "broker 4"},
	} {
		t.Run(name, func(t *testing.T) {
			kbal := c.within(t).kbal()
			kbal.write(name+".json", bad.plan)
			if refusal := kbal.run("execute", name+".json").wantExit(2).wantOutput(bad.cause); refusal.stdout != "" {
				t.Errorf("stdout is not empty: %v", refusal)
			}
		})
	}
	lists, throttles := c.replicas("orders"), c.throttles()
	if fmt.Sprint(lists) != fmt.Sprint(first) || len(throttles) > 0 {
		t.Errorf("the lists are %v and the throttles %v", lists, throttles)
	}
}

func TestMainJobNamesAnUnreachableAddress(t *testing.T) {
	listener, err := net.Listen("tcp", loopback(0))
	must(t, err)
	address := listener.Addr().String()
	must(t, listener.Close())
	t.Log(newOperator(t).run("plan", "--bootstrap-server", address).wantExit(1).wantOutput(address))
}
