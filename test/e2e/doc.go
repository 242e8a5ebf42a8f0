// Package e2e tests the kbal binary against real Kafka, which scripts/kafka
// starts on loopback. The tests need the build tag e2e and run one at a time.
//
// The harness is in the files named harness_*. A test takes the shared cluster,
// reset to the brokers that it names, or starts one of its own:
//
//	c := sharedCluster(t, 1, 2, 3)
//	c.createTopic("orders", [][]int32{{1, 2}, {2, 3}})
//	records := c.produce("orders", 100, 1000)
//	k := c.kbal()
//	k.write("reassign.json", k.ok("plan").stdout)
//	k.ok("execute")
//	c.checkRecords(records)
package e2e
