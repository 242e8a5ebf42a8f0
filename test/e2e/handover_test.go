//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/admin"
)

// drainOfFourth returns lists that broker 4 leads, and targets without it. In half of them the new replica is to lead.
func drainOfFourth() (first, targets [][]int32) {
	return [][]int32{{4, 1}, {4, 2}, {4, 3}, {4, 1}, {4, 2}, {4, 3}},
		[][]int32{{2, 1}, {3, 2}, {1, 3}, {1, 3}, {2, 1}, {3, 2}}
}

func TestHandOverLeavesNoTrace(t *testing.T) { handOverThroughKills(t, sharedCluster(t, 1, 2, 3, 4)) }

// handOverThroughKills drains broker 4 under a writer. It cancels one run, kills and cancels the next, and kills the
// last, whose moves Kafka then finishes alone.
func handOverThroughKills(t *testing.T, c *testCluster) {
	first, targets := drainOfFourth()
	c.createTopic(chaosTopic, first, "min.insync.replicas=2")
	filled, acknowledged, producer := c.fill(chaosTopic, heldBytes), checksums{}, c.client()
	stopProducer := inBackground(t, func(ctx context.Context) { keepProducing(ctx, producer, acknowledged) })
	k := c.kbal()
	k.write("reassign.json", planOf(chaosTopic, targets))
	k.ok("execute", "--dry-run", "--throttle", "10KB").wantOutput("Hand-over: ")
	start := func() *process {
		execute := k.start("execute", "--throttle", holdingRate)
		c.awaitHandOvers(chaosTopic, len(first), 3)
		return execute
	}

	execute := start()
	k.ok("cancel")
	execute.wait().wantExit(3)
	c.awaitPreferred(chaosTopic, first)

	start().kill()
	k.run("verify").wantExit(3).wantOutput("6 running")
	k.ok("cancel")
	c.awaitPreferred(chaosTopic, first)
	c.awaitThrottles(nil)

	start().kill()
	c.setConfigs(onTopic(chaosTopic), map[string]string{admin.LeaderReplicas: "", admin.FollowerReplicas: ""})
	eventually(t, "Kafka to end the moves", func() error {
		if moving := c.moving(); moving != nil {
			return fmt.Errorf("%v are moving", moving)
		}
		return nil
	})
	c.awaitInSync()
	if c.countAt(chaosTopic, targets) == len(targets) {
		t.Error("no list is left for verify to put in order")
	}
	k.ok("verify")
	c.awaitPreferred(chaosTopic, targets)
	c.awaitThrottles(nil)

	k.withStdin(k.ok("rollback").stdout).ok("execute", "-")
	c.awaitPreferred(chaosTopic, first)
	if stopProducer(); len(acknowledged) == 0 {
		t.Error("no write was acknowledged")
	}
	c.checkRecords(filled, acknowledged)
	c.deleteTopic(chaosTopic)
}

// awaitHandOvers waits until a topic has so many moves, of which some are led by the first replica in their list, and
// that is not broker 4.
func (c *testCluster) awaitHandOvers(topic string, moves, least int) {
	c.t.Helper()
	c.awaitMoving(moves)
	c.awaitEveryBroker("the hand-overs", func(v view) error {
		handedOver := slices.DeleteFunc(slices.Clone(v.topics[topic]), func(p partitionView) bool {
			return p.leader == 4 || p.leader != p.replicas[0]
		})
		if len(handedOver) < least {
			return fmt.Errorf("the partitions are %+v", v.topics[topic])
		}
		return nil
	})
}

// awaitPreferred waits until a topic has these lists, and their first replicas lead. It elects nobody.
func (c *testCluster) awaitPreferred(topic string, lists [][]int32) {
	c.t.Helper()
	c.awaitLists(topic, lists)
	c.awaitEveryBroker("the preferred leaders", func(v view) error {
		if slices.ContainsFunc(v.topics[topic], func(p partitionView) bool { return p.leader != p.replicas[0] }) {
			return fmt.Errorf("the partitions are %+v", v.topics[topic])
		}
		return nil
	})
}

func TestHandOverFromACordonedBroker(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	first, targets := drainOfFourth()
	c.createTopic("orders", first)
	records, k := c.fill("orders", heldBytes), c.kbal()
	c.setConfigs(onBroker(4), map[string]string{"cordoned.log.dirs": "*"})
	k.write("reassign.json", planOf("orders", targets))

	execute := k.start("execute", "--throttle", holdingRate)
	c.awaitHandOvers("orders", len(first), 3)
	execute.kill()
	t.Log(k.run("cancel").wantExit(4).wantOutput("Kafka refuses their first order, [4,1], while broker 4 is cordoned"))
	c.awaitThrottles(nil)

	k.ok("execute")
	c.awaitPreferred("orders", targets)
	c.checkRecords(records)
}

func TestWrittenPartitionsShareFewerSlotsThanIdleOnes(t *testing.T) {
	const partitions, recordBytes = 60, 2500
	c := sharedCluster(t, 1, 2, 3, 4)
	for _, written := range []bool{false, true} {
		topic := fmt.Sprint("written-", written)
		c.createTopic(topic, slices.Repeat([][]int32{{1, 2}}, partitions))
		records, k, producer := c.produce(topic, 1, recordBytes), c.kbal(), c.client()
		// Each partition takes 25 kB/s, so that the followers of 20 use up half of the throttle.
		stopProducer := inBackground(t, func(ctx context.Context) {
			for tick := time.Tick(100 * time.Millisecond); written && ctx.Err() == nil; <-tick {
				for i := range int32(partitions) {
					producer.Produce(ctx, &kgo.Record{Topic: topic, Partition: i, Value: make([]byte, recordBytes)}, nil)
				}
			}
		})
		targets := slices.Repeat([][]int32{{1, 3}}, partitions)
		k.write("reassign.json", planOf(topic, targets))
		k.ok("pause")
		execute := k.start("execute", "--throttle", "1MB", "--max-runtime", "2m")
		execute.awaitOutput("paused")
		time.Sleep(3 * time.Second)
		k.ok("resume")
		started := c.awaitFirstWave(topic)
		if (written && started > partitions*3/4) || (!written && started != partitions) {
			t.Errorf("%d moves of topic %s started at once", started, topic)
		}
		stopProducer()
		execute.wait().wantExit(0)
		c.awaitLists(topic, targets)
		c.checkRecords(records)
	}
	c.awaitThrottles(nil)
}

// awaitFirstWave returns how many of a topic's partitions have a replica on broker 3 just after the first has.
func (c *testCluster) awaitFirstWave(topic string) (started int) {
	c.t.Helper()
	eventually(c.t, "the first moves", func() error {
		replicas, _ := shares(c.partitions(topic))
		if started = replicas[3]; started == 0 {
			return fmt.Errorf("no move of %s has started", topic)
		}
		return nil
	})
	return started
}
