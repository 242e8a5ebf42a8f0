//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/pkg/cluster"
)

// These are commands for a roll. Each notes its broker in the file that commanded reads.
const (
	noteBroker   = `echo $BROKER_ID@$BROKER_HOST@$BROKER_RACK >>commanded; `
	cleanRestart = noteBroker + `"$KAFKA" stop $BROKER_ID && "$KAFKA" start $BROKER_ID`
	// A broker that is started straight after a crash waits for its old session to end, so it is fenced only briefly.
	crashLater = noteBroker + `(sleep 2; "$KAFKA" kill $BROKER_ID; "$KAFKA" start $BROKER_ID) >/dev/null 2>&1 &`
)

// restarter returns an operator whose commands can run scripts/kafka, as $KAFKA.
func (c *testCluster) restarter() *operator {
	cache, err := os.UserCacheDir()
	must(c.t, err)
	return c.kbal().withEnv("KAFKA="+scriptPath(), "KAFKA_DIR="+clusterDir(), "XDG_CACHE_HOME="+cache,
		"PATH="+os.Getenv("PATH"), "JAVA_HOME="+os.Getenv("JAVA_HOME"), "TMPDIR="+c.t.TempDir())
}

// commanded returns the brokers for which a roll has run its command, in order.
func (o operator) commanded() (ids []int32) {
	o.t.Helper()
	text, _ := os.ReadFile(filepath.Join(o.home, "commanded"))
	for _, line := range strings.Fields(string(text)) {
		var id int32
		var rack rune
		if _, err := fmt.Sscanf(line, "%d@127.0.0.1@az-%c", &id, &rack); err != nil || rack != 'a'+(id-1)%3 {
			o.t.Fatalf("the command's environment gives %q", line)
		}
		ids = append(ids, id)
	}
	return ids
}

// listsAndLeaders describes the topics' partitions as one broker sees them.
func listsAndLeaders(v view, topics ...string) (text string) {
	for _, topic := range topics {
		for i, p := range v.topics[topic] {
			text += fmt.Sprintf("%s-%d %v led by %d; ", topic, i, p.replicas, p.leader)
		}
	}
	return text
}

func (c *testCluster) awaitListsAndLeaders(want string, topics ...string) {
	c.t.Helper()
	c.awaitEveryBroker("the lists and leaders", func(v view) error {
		if got := listsAndLeaders(v, topics...); got != want {
			return fmt.Errorf("they are\n%s, want\n%s", got, want)
		}
		return nil
	})
}

// strictWriter writes to every partition of a topic with acks=all, and never sends a record again.
type strictWriter struct {
	stop    context.CancelFunc
	writers sync.WaitGroup

	mu      sync.Mutex
	written checksums
	// refused counts the writes that failed for want of in-sync replicas, and failed the other failures.
	refused, failed int
}

func (c *testCluster) startStrictWriter(topic string) *strictWriter {
	client := c.client(kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.RecordRetries(0),
		kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(20*time.Second))
	ctx, stop := context.WithCancel(c.t.Context())
	w := &strictWriter{stop: stop, written: checksums{}}
	for partition := range c.partitions(topic) {
		w.writers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				record := &kgo.Record{Topic: topic, Partition: int32(partition), Value: fmt.Append(nil, partition, n)}
				w.note(record, client.ProduceSync(ctx, record).FirstErr())
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	c.t.Cleanup(w.end)
	return w
}

func (w *strictWriter) note(record *kgo.Record, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		w.written.add(record)
	case errors.Is(err, kerr.NotEnoughReplicas), errors.Is(err, kerr.NotEnoughReplicasAfterAppend):
		w.refused++
	case !errors.Is(err, context.Canceled):
		w.failed++
	}
}

func (w *strictWriter) end() {
	w.stop()
	w.writers.Wait()
}

func TestRollByRackUnderAWriterAndThroughAKill(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4, 5, 6)
	// The last partition has two replicas in rack az-a.
	c.createTopic("orders", append(rotations(6, 3, 1, 2, 3, 4, 5, 6), []int32{1, 4, 2}), "min.insync.replicas=2")
	before := listsAndLeaders(c.view(), "orders", offsetsTopic)
	// Broker 4 is restarted only once the kbal that ran its command is dead, and another has taken over.
	const holdBack = `while [ $BROKER_ID = 4 ] && [ -e "$HOME/held" ]; do sleep 0.1; done; `
	kbal := c.restarter().withEnv("KBAL_STATE=kafka")
	roll, held := []string{"roll", "--by-rack", "--exec", holdBack + cleanRestart}, kbal.write("held", "")
	kbal.run("check", "--without-rack", "az-a").wantExit(4).wantOutput("would-refuse-writes: 1 partition", "orders-6")
	kbal.ok("check", "--without-rack", "az-b")
	writer := c.startStrictWriter("orders")

	first := kbal.start(roll...)
	first.awaitOutput("running the command for broker 4")
	kbal.ok("status").wantOutput("A roll is running", "Broker 4 is in maintenance")
	t.Log(first.kill())
	kbal.ok("status").wantOutput("A roll was interrupted")
	second := kbal.start(roll...)
	second.awaitOutput("carrying on")
	must(t, os.Remove(held))
	t.Log(second.wait().wantExit(0).wantOutput("brokers 2 and 5 are in maintenance", "6 of 6 brokers restarted"))

	writer.end()
	t.Logf("%d records were written, %d refused, and %d failed otherwise",
		len(writer.written), writer.refused, writer.failed)
	if ids := kbal.commanded(); writer.refused > 0 || len(writer.written) < 100 ||
		!slices.Equal(slices.Sorted(slices.Values(ids)), c.live()) {
		t.Errorf("the command has run for %v", ids)
	}
	c.awaitListsAndLeaders(before, "orders", offsetsTopic)
	c.checkRecords(writer.written)

	// The writer does see the error where the stop that kbal has refused is made.
	c.stop(1, 4)
	control := c.startStrictWriter("orders")
	eventually(t, "a write to be refused", func() error {
		control.mu.Lock()
		defer control.mu.Unlock()
		if control.refused == 0 {
			return fmt.Errorf("%d have failed otherwise", control.failed)
		}
		return nil
	})
}

func TestRollWithACommandThatDoesNothingOrReturnsAtOnce(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("orders", rotations(3, 3, 1, 2, 3), "min.insync.replicas=2")
	before, kbal := listsAndLeaders(c.view(), "orders", offsetsTopic), c.restarter()
	nothing := []string{"roll", "--brokers", "3,1", "--leave-within", "2s", "--exec", noteBroker + "true"}
	t.Log(kbal.run(nothing...).wantExit(4).wantOutput("broker 3 was never seen away"))
	kbal.run(nothing...).wantExit(4).wantOutput("broker 3 was never seen away")
	c.awaitListsAndLeaders(before, "orders", offsetsTopic)

	t.Log(kbal.ok("roll", "--brokers", "3,1", "--retry", "3", "--skip", "1", "--exec", crashLater).
		wantOutput("broker 3 has left"))
	if ids := kbal.commanded(); !slices.Equal(ids, []int32{3, 3}) {
		t.Errorf("the command has run for %v", ids)
	}
	c.awaitListsAndLeaders(before, "orders", offsetsTopic)
}

func TestOfTwoMaintenancesAtOnceOneStarts(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("orders", rotations(3, 3, 1, 2, 3), "min.insync.replicas=2")
	before := listsAndLeaders(c.view(), "orders", offsetsTopic)
	for _, kbal := range []*operator{c.kbal(), c.kbal(), c.pod(), c.pod()} {
		one, two := kbal.start("maintenance", "start", "1"), kbal.start("maintenance", "start", "2")
		winner, loser, id := one.wait(), two.wait(), "1"
		if winner.exit != 0 {
			winner, loser, id = loser, winner, "2"
		}
		winner.wantExit(0)
		loser.wantExit(4).wantOutput("would-refuse-writes", "maintenance of broker "+id)
		kbal.ok("maintenance", "end", id)
		c.awaitListsAndLeaders(before, "orders", offsetsTopic)
	}
}

func TestMaintenanceBesideAChangeACordonAndAuto(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("moved", [][]int32{{1, 2}, {1, 2}})
	c.createTopic("orders", [][]int32{{1, 2, 3}, {1, 2, 3}, {1, 2, 4}})
	// Broker 1 leads orders-1 without being its first replica.
	c.reassign("orders", [][]int32{nil, {2, 1, 3}})
	c.awaitLists("orders", [][]int32{{1, 2, 3}, {2, 1, 3}, {1, 2, 4}})
	c.fill("moved", heldBytes)
	c.setConfigs(onBroker(4), map[string]string{"cordoned.log.dirs": "*"})
	before, kbal := listsAndLeaders(c.view(), "orders", offsetsTopic), c.kbal()
	kbal.write("reassign.json", planOf("moved", [][]int32{{1, 2, 3}, {1, 2, 3}}))
	execute := kbal.start("execute", "--throttle", holdingRate, "--concurrency", "1", "--disable-hand-over")
	c.awaitMoving(1)

	t.Log(kbal.ok("maintenance", "start", "1").wantOutput(": moving", ": queued", "orders-2: on a cordoned broker"))
	c.awaitListsAndLeaders("orders-0 [3 2 1] led by 3; orders-1 [2 1 3] led by 2; orders-2 [1 2 4] led by 1; ", "orders")
	kbal.ok("cancel")
	execute.wait().wantExit(3)
	kbal.ok("resume")
	c.stop(1)
	auto := []string{"auto", "--alert-after", "0", "--heal-after", "0"}
	if quiet := kbal.ok(auto...); strings.Contains(quiet.stdout+quiet.stderr, "broker 1") {
		t.Errorf("auto speaks of the broker: %v", quiet)
	}
	kbal.run("maintenance", "end", "1", "--wait", "1s").wantExit(3).wantOutput("broker 1 is down")
	c.start(1)
	t.Log(kbal.ok("maintenance", "end", "1"))
	c.awaitListsAndLeaders(before, "orders", offsetsTopic)
}

// activeController returns the node that kbal takes for the active controller.
func (o operator) activeController() int32 {
	o.t.Helper()
	s, err := cluster.Parse([]byte(o.ok("snapshot").stdout))
	must(o.t, err)
	return s.Controllers.Active
}

// rollControllerLast rolls the active controller, if it is a broker, and one other broker.
func rollControllerLast(c *testCluster) {
	kbal, want := c.restarter(), []int32{1}
	if active := kbal.activeController(); c.running[active] {
		want = []int32{active%3 + 1, active}
	}
	before, asked := listsAndLeaders(c.view(), "orders"), slices.Clone(want)
	slices.Reverse(asked)
	c.t.Log(kbal.ok("roll", "--brokers", joinIDs(asked), "--exec", cleanRestart))
	if ids := kbal.commanded(); !slices.Equal(ids, want) {
		c.t.Errorf("the command has run for %v, want %v", ids, want)
	}
	c.awaitListsAndLeaders(before, "orders")
}

func TestCombinedNodesKeepTheirQuorum(t *testing.T) {
	// The long timeout keeps a busy machine from causing an election.
	c := ownCluster(t, clusterSpec{voters: "1,2,3", properties: []string{"controller.quorum.fetch.timeout.ms=10000"}})
	c.createTopic("orders", rotations(3, 3, 1, 2, 3))
	kbal := c.restarter()
	kbal.ok("check", "--without", "1", "--wait", "1m")
	kbal.run("check", "--without", "1,2").wantExit(4).wantOutput("would-lose-quorum", "stop fewer voters")

	active := kbal.activeController()
	down, next := active%3+1, joinIDs([]int32{(active+1)%3 + 1})
	c.stop(down)
	const lost = "would have 1 of its 3 voters in sync, and needs 2"
	t.Log(kbal.run("check", "--without", next).wantExit(4).wantOutput("would-lose-quorum", lost))
	kbal.run("check", "--without", next, "--from", kbal.write("s.json", kbal.ok("snapshot").stdout)).
		wantExit(4).wantOutput(lost)
	kbal.run("maintenance", "start", next).wantExit(4).wantOutput(lost)
	t.Log(kbal.run("roll", "--wait", "2s", "--exec", cleanRestart).wantExit(4).wantOutput(lost, "left out of the roll"))
	if ids := kbal.commanded(); ids != nil {
		t.Errorf("the command has run for %v", ids)
	}

	c.start(down)
	kbal.ok("check", "--without", next, "--wait", "1m")
	c.settle("orders", rotations(3, 3, 1, 2, 3))
	rollControllerLast(c)
}
