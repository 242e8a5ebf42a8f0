//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
)

var (
	fullChaos = flag.Bool("chaos", false, "run TestChaos at full length")
	chaosSeed = flag.Uint64("chaos-seed", 1, "the seed of TestChaos")
)

const (
	chaosTopic      = "chaos"
	chaosPartitions = 6
	restartEvery    = 30 * time.Second
)

// TestChaos scales from three brokers to six and back while brokers restart, kbal is killed and a producer writes.
func TestChaos(t *testing.T) {
	sizeBytes := 800_000
	if *fullChaos {
		sizeBytes = 6_000_000
	}
	c := sharedCluster(t, 1, 2, 3, 4, 5, 6)
	c.createTopic(chaosTopic, rotations(chaosPartitions, 3, 1, 2, 3), "min.insync.replicas=2")
	c.createTopic("bystander", rotations(1, 3, 1, 2, 3))
	c.setConfigs(onBroker(1), map[string]string{admin.LeaderRate: "77000000"})
	c.setConfigs(onBroker(4), map[string]string{admin.FollowerRate: "66000000"})
	c.setConfigs(onTopic(chaosTopic), map[string]string{admin.LeaderReplicas: "0:1"})
	c.setConfigs(onTopic("bystander"), map[string]string{admin.FollowerReplicas: "*"})
	throttles, filled := c.throttles(), c.fill(chaosTopic, sizeBytes)

	acknowledged, shortest := checksums{}, 3
	producer, watcher := c.client(), c.client()
	stopProducer := inBackground(t, func(ctx context.Context) { keepProducing(ctx, producer, acknowledged) })
	stopWatcher := inBackground(t, func(ctx context.Context) { shortest = shortestList(ctx, watcher) })
	kbal, random := c.kbal(), rand.New(rand.NewPCG(*chaosSeed, 0))
	for _, brokers := range [][]int32{{1, 2, 3, 4, 5, 6}, {1, 2, 3}} {
		plan := kbal.ok("plan", "--topics", chaosTopic, "--brokers", joinIDs(brokers)).stdout
		kbal.write("reassign.json", plan)
		restarts := rand.New(rand.NewPCG(random.Uint64(), 0))
		stopRestarts := inBackground(t, func(ctx context.Context) { keepRestarting(ctx, t, restarts) })
		executeThroughKills(t, kbal, random)
		stopRestarts()

		// The last restart has moved leaders, and a broker that was down may still have kbal's throttles.
		c.awaitBrokers()
		c.awaitInSync()
		kbal.ok("verify", "reassign.json")
		c.awaitPlan(plan)
		c.awaitShares(chaosTopic, brokers, 3*chaosPartitions/len(brokers), chaosPartitions/len(brokers))
		c.awaitThrottles(throttles)
	}
	stopProducer()
	stopWatcher()
	if shortest != 3 || len(acknowledged) == 0 {
		t.Errorf("the shortest replica list had %d brokers, and %d records were acknowledged", shortest, len(acknowledged))
	}
	c.checkRecords(filled, acknowledged)
	t.Logf("read back %d records from before and %d that were acknowledged on the way", len(filled), len(acknowledged))
}

// inBackground runs work until stop is called or the test ends. Stop waits for it.
func inBackground(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { work(ctx) })
	stop = func() { cancel(); group.Wait() }
	t.Cleanup(stop)
	return stop
}

// sleep waits for d, and reports false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func executeThroughKills(t *testing.T, kbal *operator, random *rand.Rand) {
	t.Helper()
	began := time.Now()
	for kills := 0; time.Since(began) < 3*waitLimit; {
		execute := kbal.start("execute", "--throttle", "200KB", "reassign.json")
		// Half of the kills fall in the first second, where kbal writes most.
		life := time.Duration(random.Int64N(int64([]time.Duration{time.Second, 12 * time.Second}[random.IntN(2)])))
		select {
		case <-execute.ended:
		case <-time.After(life):
		}
		switch ended := execute.kill(); {
		case ended.exit == 0:
			t.Logf("done after %v and %d kills", time.Since(began).Round(time.Second), kills)
			return
		case ended.exit == -1:
			kills++
		case ended.exit == 2 && strings.Contains(ended.stderr, "down"):
			// No run has yet recorded the change, and a new one needs its targets up.
			sleep(t.Context(), time.Second)
		default:
			t.Fatal(ended)
		}
	}
	t.Fatalf("the moves have not finished: %v", kbal.run("status"))
}

// keepRestarting stops or crashes a broker and starts it again, after three seconds and then every restartEvery.
func keepRestarting(ctx context.Context, t *testing.T, random *rand.Rand) {
	for next := time.Now().Add(3 * time.Second); sleep(ctx, time.Until(next)); next = next.Add(restartEvery) {
		id, how := fmt.Sprint(1+random.IntN(6)), []string{"stop", "kill"}[random.IntN(2)]
		t.Logf("%s and start broker %s", how, id)
		for _, command := range []string{how, "start"} {
			if output, err := script(command, id).CombinedOutput(); err != nil {
				t.Errorf("scripts/kafka %s %s: %v\n%s", command, id, err, output)
				return
			}
		}
	}
}

func keepProducing(ctx context.Context, producer *kgo.Client, acknowledged checksums) {
	for round := 0; sleep(ctx, 200*time.Millisecond); round++ {
		var records []*kgo.Record
		for partition := range int32(chaosPartitions) {
			value := fmt.Appendf(nil, "%500d/%d", round, partition)
			records = append(records, &kgo.Record{Topic: chaosTopic, Partition: partition, Value: value})
		}
		for _, produced := range producer.ProduceSync(ctx, records...) {
			if produced.Err == nil {
				acknowledged.add(produced.Record)
			}
		}
	}
}

// shortestList watches the topic and returns the length of the shortest replica list that it saw, or 0 if it saw none.
func shortestList(ctx context.Context, client *kgo.Client) (shortest int) {
	for sleep(ctx, 200*time.Millisecond) {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: new(chaosTopic)}}
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			continue
		}
		for _, p := range response.Topics[0].Partitions {
			if shortest == 0 || len(p.Replicas) < shortest {
				shortest = len(p.Replicas)
			}
		}
	}
	return shortest
}
