//go:build e2e

package e2e

import (
	"testing"

	"github.com/kbal/kbal/pkg/cluster"
)

func TestDecommissionWithALateTopic(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("orders", rotations(4, 3, 1, 2, 3, 4))
	records, k := c.fill("orders", heldBytes), c.kbal()
	k.write("drain.json", k.ok("plan", "--remove-brokers", "4", "--strategy", "repair").stdout)
	execute := k.start("execute", "drain.json", "--throttle", holdingRate)
	c.awaitMoving(1)
	k.ok("brokers").wantOutput("kept-empty")
	c.createTopic("late", [][]int32{{4, 2, 3}})
	k.ok("throttle", "50MB")
	t.Log(execute.wait().wantExit(4).wantOutput("broker 4", `topic "late"`))
	t.Log(k.run("verify", "drain.json").wantExit(4).wantOutput("drain.json", "late-0"))
	k.run("execute", "drain.json").wantExit(4).wantOutput(`topic "late"`)
	t.Log(k.ok("check").wantOutput("drain-incomplete", `topic "late"`))
	k.ok("auto", "--heal", "leaders,balance")
	c.awaitLists("late", [][]int32{{4, 2, 3}})
	k.withStdin(k.ok("plan").stdout).ok("execute", "-")
	c.wantNothingOn(4)

	c.createTopic("later", [][]int32{{2, 4, 3}})
	t.Log(k.ok("auto").wantOutput("drain of broker 4"))
	c.wantNothingOn(4)

	k.run("brokers", "--unregister", "4").wantExit(2).wantOutput("broker 4 is up")
	c.createTopic("last", [][]int32{{3, 4}})
	c.stop(4)
	k.run("brokers", "--unregister", "4").wantExit(2).wantOutput(`topic "last"`)
	c.deleteTopic("last")
	t.Log(k.ok("brokers", "--unregister", "4").wantOutput("broker 4 is unregistered"))
	c.awaitSnapshot(c.connect(), "broker 4 to be gone", func(s *cluster.Snapshot) bool { return s.Broker(4) == nil })
	k.run("brokers", "--unregister", "4").wantExit(2).wantOutput("no broker 4")
	c.awaitThrottles(nil)
	c.checkRecords(records)
}
