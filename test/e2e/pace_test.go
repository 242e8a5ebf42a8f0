//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

func TestTheWatermarksShowWritesThatWait(t *testing.T) { showWritesThatWait(sharedCluster(t, 1, 2, 3)) }

// showWritesThatWait has a hung follower hold the high watermark back, while a producer waits for the leader alone.
func showWritesThatWait(c *testCluster) {
	t := c.t
	c.createTopic("waits", [][]int32{{1, 2}})
	c.produce("waits", 5, 100)
	client, id := c.connect(), cluster.PartitionID{Topic: "waits"}
	quick := c.client(kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))
	write := func() { must(t, quick.ProduceSync(t.Context(), &kgo.Record{Topic: "waits"}).FirstErr()) }
	await := func(want admin.Watermarks) {
		eventually(t, "the watermarks", func() error {
			marks, failures := client.Watermarks(t.Context(), map[int32][]cluster.PartitionID{1: {id}})
			if marks[id] != want {
				return fmt.Errorf("they are %+v (%v), want %+v", marks, failures, want)
			}
			return nil
		})
	}
	write()
	await(admin.Watermarks{High: 6, End: 6})
	thaw := c.freeze("2")
	write()
	await(admin.Watermarks{High: 6, End: 7})
	thaw()
	await(admin.Watermarks{High: 7, End: 7})
	c.deleteTopic("waits")
}

func TestARangeReadsWaitsRisesAndLeavesNothingAfterAKill(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("orders", [][]int32{{1, 2}, {2, 1}})
	written := c.fill("orders", 5_000_000)
	c.createTopic("clients", rotations(3, 3, 1, 2, 3))
	c.setConfigs(onBroker(3), map[string]string{"follower.replication.throttled.rate": "77000000"})
	before, k, writer := c.throttles(), c.kbal(), c.startStrictWriter("clients")
	plan := planOf("orders", [][]int32{{1, 3}, {2, 3}})

	run := k.start("execute", "--throttle", "20KB..80KB", k.write("reassign.json", plan))
	run.awaitOutput("ms, usually")
	// On a busy machine the writes may be slow enough to hold the rate, which without them must rise.
	writer.end()
	eventually(t, "a higher rate on the receiver", func() error {
		if rate := c.followerRate(3); rate != 40_000 && rate != 80_000 {
			return fmt.Errorf("it is %d", rate)
		}
		return nil
	})
	t.Log(run.kill())
	t.Log(k.ok("status").wantOutput("at 20 kB/s to 80 kB/s per broker", "WHY"))
	k.ok("throttle", "5MB..50MB")
	k.ok("execute")
	c.awaitPlan(plan)
	c.awaitThrottles(before)
	c.checkRecords(written, writer.written)
}

// hourFrom returns a window in Kathmandu, whose clocks differ from UTC by no whole hour.
func hourFrom(t *testing.T, opens time.Time) string {
	zone, err := time.LoadLocation("Asia/Kathmandu")
	must(t, err)
	return opens.In(zone).Format("15:04-") + opens.Add(time.Hour).In(zone).Format("15:04")
}

func TestAWindowHoldsAllMovesButRepairs(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("orders", [][]int32{{1, 2}, {1, 4}})
	written := c.fill("orders", 100_000)
	k, plan := c.kbal(), planOf("orders", [][]int32{{1, 3}, {1, 3}})
	k.write("reassign.json", plan)
	later := hourFrom(t, time.Now().Add(3*time.Hour))
	k.withEnv("TZ=Asia/Kathmandu").run("execute", "--window", later, "--max-runtime", "2s").
		wantExit(3).wantOutput("outside the window "+later+" Asia/Kathmandu", "before the window opens")
	k.ok("auto")
	c.awaitThrottles(nil)
	c.awaitPlan(planOf("orders", [][]int32{{1, 2}, {1, 4}}))

	c.stop(4)
	k.run("execute", "--max-runtime", "10s").wantExit(3)
	c.awaitPlan(planOf("orders", [][]int32{{1, 2}, {1, 3}}))
	c.start(4)

	opens := time.Now().Add(5 * time.Second).Truncate(time.Minute).Add(time.Minute)
	run := k.start("execute", "--window", hourFrom(t, opens), "--time-zone", "Asia/Kathmandu")
	time.Sleep(time.Until(opens) - 2*time.Second)
	if lists := c.replicas("orders"); time.Now().Before(opens) && fmt.Sprint(lists[0]) != "[1 2]" {
		t.Errorf("before the window, the lists are %v", lists)
	}
	t.Log(run.wait().wantExit(0))
	c.awaitPlan(plan)
	c.awaitThrottles(nil)
	c.checkRecords(written)
}
