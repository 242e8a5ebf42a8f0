//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	kafkastore "github.com/kbal/kbal/internal/kafka/store"
	"github.com/kbal/kbal/internal/state"
)

// pod returns an operator with the state in Kafka, and a home that no run has used.
func (c *testCluster) pod() *operator { return c.kbal().withEnv("KBAL_STATE=kafka") }

// wantNothingOn requires that no topic, kbal's own included, has a replica on the broker.
func (c *testCluster) wantNothingOn(broker int32) {
	c.t.Helper()
	c.awaitInSync()
	for topic, partitions := range c.view().topics {
		for i, p := range partitions {
			if slices.Contains(p.replicas, broker) || len(p.replicas) != 3 {
				c.t.Errorf("%s-%d is on %v", topic, i, p.replicas)
			}
		}
	}
	c.awaitThrottles(nil)
}

func TestStateInKafkaKeepsTheGracePeriodAndRepairsItsOwnLeader(t *testing.T) {
	const grace = 20 * time.Second
	c := sharedCluster(t, 1, 2, 3, 4)
	first := rotations(4, 3, 1, 2, 3, 4)
	c.createTopic("orders", first)
	records := c.produce("orders", 50, 1000)
	auto := []string{"auto", "--alert-after", "0", "--heal-after", grace.String()}
	c.pod().ok(auto...)
	// The broker to be lost leads the state topic and coordinates the lock.
	lost := c.lockCoordinator()
	c.placeState(lost, lost%3+1, 4)

	c.kill(lost)
	c.pod().ok(auto...).wantOutput(fmt.Sprint("broker ", lost, " is down"))
	firstSeen := time.Now()
	if lists := c.replicas("orders"); !slices.EqualFunc(lists, first, slices.Equal) {
		t.Fatalf("within the grace period the lists become %v", lists)
	}
	time.Sleep(time.Until(firstSeen.Add(grace)))

	repairer := c.pod()
	t.Log(repairer.ok(auto...))
	c.wantNothingOn(lost)
	c.checkRecords(records)
	if last := c.pod().ok(auto...); last.stdout+last.stderr != "" {
		t.Errorf("the next run has something to say: %v", last)
	}
	if files, err := os.ReadDir(repairer.home); err != nil || len(files) > 0 {
		t.Errorf("the home folder holds %v, error %v", files, err)
	}
}

func TestStateInKafkaStopsAFrozenRunThatHasLostItsLock(t *testing.T) {
	c, ctx := sharedCluster(t, 1, 2, 3, 4), t.Context()
	c.createTopic("orders", rotations(4, 3, 1, 2, 3, 4))
	records := c.fill("orders", heldBytes)
	c.pod().ok("auto")
	c.placeState(1, 2, 3)
	c.stop(4)
	frozen := c.pod().withEnv("KBAL_CONCURRENCY=1").start("auto", "--heal-after", "0", "--throttle", holdingRate)
	c.awaitMoving(1)
	// Kafka does not fence a request that the run is about to send, so the freeze waits until the run only polls.
	eventually(t, "the second line of progress", func() error {
		if progress := frozen.stderr.String(); strings.Count(progress, "1 running") < 2 {
			return errors.New(progress)
		}
		return nil
	})
	frozen.signal(syscall.SIGSTOP)

	var successor state.Lock
	store := c.openStore()
	eventually(t, "the frozen run's session to end", func() (err error) {
		successor, err = store.Lock(ctx, "successor")
		return err
	})
	// Without its throttles the move ends. A run that went on would put them back and start the next.
	c.clearThrottledLists("orders")
	c.awaitEveryBroker("the move to end", func(v view) error {
		if slices.ContainsFunc(v.topics["orders"], func(p partitionView) bool { return len(p.replicas) != 3 }) {
			return errors.New("it runs")
		}
		return nil
	})
	// A write that was under way at the freeze may still reach the topic, where readers must ignore it.
	observe := func() string {
		keys, err := store.List(ctx, "")
		must(t, err)
		stored := map[string]string{}
		for _, key := range keys {
			value, err := store.Get(ctx, key)
			must(t, err)
			stored[key] = string(value)
		}
		return fmt.Sprint(c.replicas("orders"), c.moving(), c.throttles(), stored)
	}
	before := observe()
	frozen.signal(syscall.SIGCONT)
	t.Log(frozen.wait().wantExit(3).wantOutput("the lock was lost"))
	if after := observe(); after != before {
		t.Errorf("the woken run has changed\n%s to\n%s", before, after)
	}
	must(t, errors.Join(successor.Held(ctx), successor.Release(ctx)))

	c.pod().ok("throttle", "50MB")
	c.pod().ok("auto", "--heal-after", "0")
	c.wantNothingOn(4)
	c.checkRecords(records)
}

func (c *testCluster) clearThrottledLists(topic string) {
	c.t.Helper()
	c.setConfigs(onTopic(topic), map[string]string{
		"leader.replication.throttled.replicas": "", "follower.replication.throttled.replicas": "",
	})
}

func TestStateIsCopiedToKafkaAndBack(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3)
	c.createTopic("orders", [][]int32{{1, 2}})
	laptop := c.kbal()
	laptop.run("state", "copy", "--to", "kafka").wantExit(2).wantOutput("no state to copy")
	laptop.write("reassign.json", planOf("orders", [][]int32{{3, 2}}))
	laptop.ok("execute")
	laptop.ok("sample")
	undo := laptop.ok("rollback").wantOutput("[1,2]").stdout

	t.Log(laptop.ok("state", "copy", "--to", "kafka"))
	laptop.ok("state", "copy", "--to", "kafka")
	pod := c.pod()
	pod.ok("state", "copy", "--to", "back")
	for _, elsewhere := range []*operator{pod, pod.withEnv("KBAL_STATE=back")} {
		if got := elsewhere.ok("rollback").stdout; got != undo {
			t.Errorf("the copy's way back is %s, want %s", got, undo)
		}
	}
	keys, err := c.openStore().List(t.Context(), state.LoadPrefix)
	if err != nil || len(keys) == 0 || len(c.partitions(kafkastore.LoadTopic)) != 1 {
		t.Errorf("load samples are %v, error %v", keys, err)
	}

	pod.ok("pause")
	t.Log(laptop.run("state", "copy", "--to", "kafka").wantExit(2).wantOutput("has state of its own", "--force"))
	laptop.ok("state", "copy", "--to", "kafka", "--force")
	pod.run("state", "copy", "--to", "kafka").wantExit(2).wantOutput("already")
}
