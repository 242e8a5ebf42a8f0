//go:build e2e

package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// bytesByLogDir returns what the replicas in each of a broker's log directories take, and how many there are.
func bytesByLogDir(c *testCluster, broker int32) (bytes map[string]float64, replicas map[string]int, err error) {
	dirs, err := c.adm.DescribeBrokerLogDirs(c.t.Context(), broker, nil)
	bytes, replicas = map[string]float64{}, map[string]int{}
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		bytes[p.Dir] += float64(p.Size)
		replicas[p.Dir]++
	})
	return bytes, replicas, err
}

func TestLogDirsAreEvenedAndDrained(t *testing.T) {
	c := ownCluster(t, clusterSpec{brokers: 2, logDirs: 2})
	first, second := c.logDir(1, 1), c.logDir(1, 2)
	lists := slices.Repeat([][]int32{{1}}, 12)
	c.createTopic("events", lists)

	// Kafka spreads partitions over directories by their number, so filling only those in one makes the broker lopsided.
	var heavy []int32
	eventually(t, "broker 1 has six partitions in its first directory", func() error {
		dirs, err := c.adm.DescribeBrokerLogDirs(t.Context(), 1, nil)
		heavy = nil
		for number := range dirs[first].Topics["events"] {
			heavy = append(heavy, number)
		}
		if len(heavy) != 6 {
			return fmt.Errorf("it has %v (%w)", heavy, err)
		}
		return err
	})
	records := []checksums{c.produce("events", 5, 1000), c.produce("events", 400, 1000, heavy...)}

	k := c.kbal().withEnv("KBAL_TOLERANCE_BYTES=1KB")
	run := func(args ...string) result {
		t.Helper()
		plan := k.ok(append([]string{"plan"}, args...)...)
		k.write("reassign.json", plan.stdout)
		k.ok("execute", "--throttle")
		k.ok("verify")
		t.Log(plan.stderr)
		return plan
	}
	k.ok("goals").wantOutput(first + " on broker 1 holds")
	run("--goals", "log-dir-capacity,log-dirs").wantOutput("0 moves, 3 moves between log directories")
	eventually(t, "the directories are within 5% of their mean", func() error {
		bytes, _, err := bytesByLogDir(c, 1)
		if mean := (bytes[first] + bytes[second]) / 2; err != nil || math.Abs(bytes[first]-mean) > 0.05*mean {
			return fmt.Errorf("they hold %v (%w)", bytes, err)
		}
		return nil
	})
	k.ok("plan", "--goals", "log-dirs").wantOutput("nothing to change")

	// Both directories of broker 1 are on one volume, which counts once.
	volume, err := c.adm.DescribeBrokerLogDirs(t.Context(), 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	k.ok("brokers", "-o", "json").wantOutput(fmt.Sprintf(`"disk_bytes": %d,`, volume[first].TotalBytes))

	k.run("plan", "--drain-log-dirs", "1:/nowhere").wantExit(2).wantOutput(first, second)
	run("--goals", "rack", "--drain-log-dirs", "1:"+second)
	eventually(t, "the drained directory is empty", func() error {
		if _, replicas, err := bytesByLogDir(c, 1); err != nil || replicas[second] > 0 || replicas[first] != len(lists) {
			return fmt.Errorf("the directories hold %v replicas (%w)", replicas, err)
		}
		return nil
	})
	if got := c.replicas("events"); !slices.EqualFunc(got, lists, slices.Equal) {
		t.Errorf("replicas left their broker: %v", got)
	}

	// Kafka puts a new partition into the directory with the fewest.
	c.createTopic("late", [][]int32{{1}})
	eventually(t, "check to see the late topic", func() error {
		if r := k.ok("check"); !strings.Contains(r.stdout, second+` on broker 1 still holds 1 replica of topic "late"`) {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
	k.run("verify").wantExit(4).wantOutput("late-0")
	run("--strategy", "repair").wantOutput("1 move between log directories")
	k.ok("check").wantOutput(second + " on broker 1 is being kept empty")
	c.deleteTopic("late")

	// Broker 2 has room for a partition of 0.4 MB in all, but in neither of its directories.
	k.write("capacity.json", fmt.Sprintf(`{"brokerCapacities":[{"brokerId":"-1","capacity":
		{"DISK":{%q:"0.3",%q:"0.3","/absent":"99"},"CPU":"100","NW_IN":"9","NW_OUT":"9"}}]}`, c.logDir(2, 1), c.logDir(2, 2)))
	k.write("one.json", fmt.Sprintf(`{"partitions":[{"topic":"events","partition":%d,"replicas":[2]}]}`, heavy[0]))
	k.withEnv("KBAL_CAPACITY_FILE=capacity.json").run("execute", "one.json").wantExit(2).wantOutput("on broker 2 to")

	// New replicas go by bytes, where Kafka would go by their number.
	run("--replication-factor", "2")
	eventually(t, "the new replicas fill broker 2's directories evenly", func() error {
		bytes, _, err := bytesByLogDir(c, 2)
		if a, b := bytes[c.logDir(2, 1)], bytes[c.logDir(2, 2)]; err != nil || a == 0 || math.Abs(a-b) > 0.05*a {
			return fmt.Errorf("they hold %v (%w)", bytes, err)
		}
		return nil
	})
	c.checkRecords(records...)
	c.awaitThrottles(nil)
}
