package healer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
)

// exposed returns a world in which the loss of broker 3 takes a partition offline and stops the writes to another.
func exposed(t *testing.T, yaml string) *world {
	s := &cluster.Snapshot{ClusterID: "model", Topics: []cluster.Topic{{Name: "pair", MinISR: cluster.Known[int32](2)}}}
	w := newWorld(t, "", yaml)
	for id := range int32(4) {
		s.Brokers = append(s.Brokers, broker(id+1, '.'))
	}
	s.Partitions = []cluster.Partition{{PartitionID: cluster.PartitionID{Topic: "pair"}, Replicas: []int32{2, 3}}}
	w.Cluster = sim.New(s, sim.Options{Version: sim.Kafka39})
	w.session.Clock = w.Cluster
	w.stripe("lone", 1, 1, small, 3)
	return w
}

func (w *world) wantEventsOf(prefixes string, events ...string) {
	w.t.Helper()
	w.events = lists.Filter(w.events, regexp.MustCompile("^("+prefixes+")").MatchString)
	w.wantEvents(events...)
}

const outageKinds = "brake|broker-down|partition-offline|under-min-isr"

func TestPartitionsThatADeadBrokerExplainsFollowItsGracePeriod(t *testing.T) {
	w := exposed(t, "auto: {heal: [none]}")
	w.StopBroker(3)
	w.wantSays(w.messages("partition-offline"), "lone-0")
	w.wantSays(w.messages("under-min-isr"), "pair-0")
	w.must(w.cronFor(15 * time.Minute).Err())
	w.wantEventsOf(outageKinds)
	w.must(w.cronFor(15 * time.Minute).Err())
	w.wantEventsOf(outageKinds,
		"broker-down/3 started", "partition-offline/lost-replicas started", "under-min-isr/lost-replicas started")
	w.wantNeedsPerson(w.auto().Err(), "broker 3 is down")
}

func TestPartitionsThatADeadBrokerExplainsFollowItsIgnoreRuleAndTheBrake(t *testing.T) {
	w := exposed(t, "auto: {ignore: [{kind: broker-down, broker: 3}]}")
	w.StopBroker(3)
	w.must(w.check().Err())

	w = exposed(t, "")
	w.StopBroker(2)
	w.StopBroker(3)
	w.wantSays(w.messages("partition-offline"), "lone-0 and pair-0")
	w.must(w.cronFor(30 * time.Minute).Err())
	w.wantEventsOf(outageKinds, "brake started")
}

func TestFragileTopicWaitsForAlertAfter(t *testing.T) {
	w := exposed(t, "")
	w.cronFor(15 * time.Minute)
	w.wantEventsOf("fragile")
	w.must(w.cronFor(time.Hour).Err())
	w.wantEventsOf("fragile", "fragile-topic/lone started", "fragile-topic/pair started")
}

func TestFullDiskIsAnnouncedBehindManyWarningsAndAgainWhenCritical(t *testing.T) {
	w := newWorld(t, "..", "")
	size := cluster.Known[int64](100e9)
	w.AddBroker(cluster.Broker{ID: 3, LogDirs: []cluster.LogDir{{Path: "/a", TotalBytes: size, UsableBytes: size}}})
	for i := range 300 {
		w.stripe(fmt.Sprint("lone", i), 1, 1, 0, int32(i%3+1))
	}
	w.cronFor(20 * time.Minute)
	w.events = nil
	w.FillDisk(3, "/a", 90e9)
	w.must(w.cronFor(10 * time.Minute).Err())
	w.wantEvents("disk-full/3 started")
	w.FillDisk(3, "/a", 8e9)
	w.wantNeedsPerson(w.cronFor(10*time.Minute).Err(), "98%")
	w.wantEvents("disk-full/3 started")
}

func TestTwoRestartsAnHourApartAreNoOutage(t *testing.T) {
	w := six(t, small, "")
	for range 2 {
		w.StopBroker(3)
		w.must(w.auto().Err())
		w.Advance(30 * time.Second)
		w.must(w.auto().Err())
		w.StartBroker(3)
		w.Advance(time.Hour)
	}
	w.wantCopies(0)
}

func TestLongGapsDelayARepairOnce(t *testing.T) {
	w := six(t, small, "")
	w.StopBroker(3)
	w.auto()
	w.Advance(time.Hour)
	w.wantSays(w.auto().Verdicts, "if it is still down")
	w.wantCopies(0)
	w.Advance(time.Hour)
	w.auto()
	w.wantCopies(12)

	w = six(t, small, "")
	w.StopBroker(3)
	w.auto()
	w.Advance(time.Hour)
	w.configure("auto: {heal-after: 0}")
	w.auto()
	w.wantCopies(12)
}

func TestDetectorsTextIsMadeValid(t *testing.T) {
	for script, want := range map[string]string{
		"echo 'caf\xe9' >&2; exit 1":       "exit status 1: caf\uFFFD",
		"echo '{\"message\":\"caf\xe9\"}'": "caf\uFFFD",
	} {
		path := filepath.Join(t.TempDir(), "detector")
		w := six(t, small, "")
		w.must(os.WriteFile(path, []byte(script), 0o600))
		w.configure(fmt.Sprintf(`auto: {detectors: [{name: mine, command: "sh %s"}]}`, path))
		w.wantSays(w.auto().Verdicts, want)
	}
}

func TestTextfileIsKeptFreshDuringAChange(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kbal.prom")
	w := six(t, large, fmt.Sprintf("auto: {heal-after: 0, textfile: %s}", path))
	w.StopBroker(3)
	var during []byte
	w.After(10*time.Minute, func() { during, _ = os.ReadFile(path) })
	w.auto()
	w.wantSays([]string{string(during)}, `kind="broker-down",severity="critical"} 1`)
}
