//go:build e2e

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	releaseName   = flag.String("release", "", "write the state fixtures of this released `commit`")
	releaseBinary = flag.String("release-binary", "", "the absolute `path` of the kbal that was built from that commit")
)

// releaseConfig has short load windows, so that one closes within the test. The receiver is not
// installed while the fixtures are written, so its events stay in the outbox.
const releaseConfig = `max-disk-usage: 100%
load: {window: 10s, windows: 1000, min-samples: 2}
auto:
  alert-after: 0
  heal: [brokers]
  notify: [{command: kbal-test-receiver}]
`

// rawRecord is one line of a dump of a state topic. A null value is a tombstone.
type rawRecord struct {
	Topic  string  `json:"topic"`
	Offset int64   `json:"offset"`
	Key    string  `json:"key"`
	Value  *[]byte `json:"value"`
}

// TestWriteStateFixtures has a released binary write its state, and saves that for test/compat.
// docs/testing.md says how to run it.
func TestWriteStateFixtures(t *testing.T) {
	if *releaseName == "" || *releaseBinary == "" {
		t.Skip("it runs only with -release and -release-binary")
	}
	for _, store := range []string{"folder", "kafka"} {
		t.Run(store, func(t *testing.T) {
			out := filepath.Join(fixturesDir(), *releaseName, store)
			if _, err := os.Stat(out); err == nil {
				t.Fatalf("%s exists, and a release's fixtures are never rewritten", out)
			}
			c := sharedCluster(t, 1, 2, 3, 4, 5)
			today := c.kbal().withEnv("KBAL_STATE=" + store)
			today = today.withEnv("KBAL_CONFIG=" + today.write("kbal.yaml", releaseConfig))
			released := *today
			released.program = *releaseBinary

			finishChanges(c, &released)
			c.stop(5)
			released.run("auto")
			ownThrottles := killChangeInMidRun(c, &released)
			sampleLoad(c, &released)
			// Without the pause, auto would carry the change on.
			released.ok("pause")
			released.run("auto")
			saveFixture(c, &released, store, out)

			c.deleteGroups()
			today.ok("resume")
			today.ok("throttle", "50MB")
			today.ok("execute")
			c.awaitThrottles(ownThrottles)
		})
	}
}

func fixturesDir() string { return filepath.Join(repository, "test", "compat", "testdata", "state") }

// finishChanges leaves three changes in the history: broker 4 drained, broker 3 demoted, and one cancelled.
func finishChanges(c *testCluster, kbal *operator) {
	c.createTopic("orders", [][]int32{{1, 2}, {2, 1}, {1, 2}, {2, 1}})
	c.createTopic("audit", [][]int32{{2, 4}, {1, 5}, {3, 1}})
	c.createTopic("clicks", [][]int32{{1, 2}, {2, 1}})
	c.fill("orders", heldBytes)
	c.produce("audit", 10, 1000)
	// With --state kafka these create the state topics, which the drain then has to move too.
	kbal.ok("auto")
	kbal.ok("sample")
	c.awaitInSync()

	for _, plan := range [][]string{
		{"plan", "--strategy", "repair", "--remove-brokers", "4"},
		{"plan", "--strategy", "leaders", "--demote-brokers", "3", "--topics", "audit"},
	} {
		kbal.withStdin(kbal.ok(plan...).stdout).ok("execute", "-")
		c.awaitInSync()
	}
	cancelled := kbal.withStdin(planOf("orders", [][]int32{{1, 3}})).start("execute", "--throttle", holdingRate, "-")
	c.awaitMoving(1)
	kbal.ok("cancel")
	cancelled.wait()
	kbal.ok("resume")
	c.awaitThrottles(nil)
}

// killChangeInMidRun leaves a change with one partition done, two copying and one queued.
// It returns the throttles that an operator had set before, which the change must put back.
func killChangeInMidRun(c *testCluster, kbal *operator) map[string]string {
	c.setConfigs(onBroker(1), map[string]string{"leader.replication.throttled.rate": "777777"})
	c.setConfigs(onTopic("orders"), map[string]string{"follower.replication.throttled.replicas": "0:2"})
	own := c.throttles()
	plan := planOf("orders", [][]int32{{2, 1}, {2, 3}, {1, 3}, {2, 3}})
	killed := kbal.withStdin(plan).start("execute", "--throttle", holdingRate, "--concurrency", "2", "-")
	c.awaitMoving(2)
	kbal.ok("throttle", "2B")
	eventually(c.t, "the journal to show one partition done, and the brokers the new rate", func() error {
		status, rate := kbal.ok("status", "-o", "json"), c.configs(onBroker(3))["follower.replication.throttled.rate"]
		var shown struct {
			Pending struct{ Progress struct{ Done int } }
		}
		must(c.t, json.Unmarshal([]byte(status.stdout), &shown, json.MatchCaseInsensitiveNames(true)))
		if shown.Pending.Progress.Done != 1 || rate != "2" {
			return fmt.Errorf("the rate is %s, and %v", rate, status)
		}
		return nil
	})
	killed.kill()
	// This frees the lock in Kafka without the wait for its session to end.
	c.deleteGroups()
	return own
}

// sampleLoad takes samples until a window has closed and the next has two. Between samples each partition of
// clicks gets 20 records, which two groups read. Partition 1 loses records on request, as Kafka Streams has it.
func sampleLoad(c *testCluster, kbal *operator) {
	ctx := c.t.Context()
	for round := range int64(6) {
		c.produce("clicks", 20, 1000)
		var read, purged kadm.Offsets
		read.AddOffset("clicks", 0, 20*(round+1), -1)
		read.AddOffset("clicks", 1, 20*(round+1), -1)
		purged.AddOffset("clicks", 1, 20*round, -1)
		_, err := c.adm.DeleteRecords(ctx, purged)
		must(c.t, err)
		eventually(c.t, "the commits", func() error {
			return errors.Join(c.adm.CommitAllOffsets(ctx, "billing", read), c.adm.CommitAllOffsets(ctx, "search", read))
		})
		if round == 5 {
			// A topic that is sampled only once has the reason for its missing rate stored.
			c.createTopic("fresh", [][]int32{{1, 2}})
		}
		kbal.ok("sample")
		time.Sleep(2 * time.Second)
	}
}

// saveFixture saves the state, the cluster, and what the release itself reads from the two.
func saveFixture(c *testCluster, kbal *operator, store, out string) {
	t := c.t
	host, err := os.Hostname()
	must(t, err)
	anonymous := strings.NewReplacer(clusterDir(), "/var/lib/kafka", " on "+host, " on host")
	save := func(name, text string) {
		must(t, os.MkdirAll(out, 0o755))
		must(t, os.WriteFile(filepath.Join(out, name), []byte(anonymous.Replace(text)), 0o644))
	}
	save("kbal.yaml", releaseConfig)
	save("snapshot.json", kbal.ok("snapshot").stdout)
	save("status.json", kbal.ok("status", "-o", "json").stdout)
	save("brokers.json", kbal.ok("brokers", "-o", "json").stdout)
	save("check.json", kbal.run("check", "-o", "json").stdout)
	save("rollback-2.json", kbal.ok("rollback", "2").stdout)

	if store == "kafka" {
		var dump strings.Builder
		for _, record := range append(c.rawRecords("kbal-state"), c.rawRecords("kbal-load")...) {
			if strings.HasPrefix(record.Key, "kbal1 fence ") && record.Value != nil {
				record.Value = new([]byte(anonymous.Replace(string(*record.Value))))
			}
			must(t, json.MarshalWrite(&dump, record))
			dump.WriteString("\n")
		}
		save("records.jsonl", dump.String())
		return
	}
	folders, err := filepath.Glob(filepath.Join(kbal.home, store, "*"))
	must(t, err)
	must(t, os.CopyFS(filepath.Join(out, "records"), os.DirFS(folders[0])))
	holder, err := os.ReadFile(filepath.Join(out, "records", ".holder"))
	must(t, err)
	save("records/.holder", string(holder))
}

// rawRecords reads partition 0 of a topic to its end.
func (c *testCluster) rawRecords(topic string) (records []rawRecord) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), waitLimit)
	defer cancel()
	ends, err := c.adm.ListEndOffsets(ctx, topic)
	must(c.t, errors.Join(err, ends.Error()))
	consumer := c.client(kgo.ConsumeTopics(topic))
	defer consumer.Close()
	for int64(len(records)) < ends[topic][0].Offset {
		must(c.t, ctx.Err())
		for _, r := range consumer.PollFetches(ctx).Records() {
			record := rawRecord{Topic: topic, Offset: r.Offset, Key: string(r.Key)}
			if r.Value != nil {
				record.Value = &r.Value
			}
			records = append(records, record)
		}
	}
	return records
}
