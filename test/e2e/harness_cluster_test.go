//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// replacementBroker is in broker 3's rack, because ids take the racks az-a, az-b and az-c in turn.
	replacementBroker int32 = 9
	// portsPerCluster is the range that scripts/kafka uses from its first port on.
	portsPerCluster = 100
)

// clusterSpec describes a cluster that a test starts for itself. A zero field takes the default of scripts/kafka.
type clusterSpec struct {
	version              string
	brokers              int
	racks                string
	voters               string
	logDirs              int
	port                 int
	properties           []string
	controllerProperties []string
	jvmOptions           []string
}

// testCluster is a running Kafka as one test sees it. Its methods fail that test on any error.
type testCluster struct {
	t testing.TB
	*nodes
	// raw and adm reach the cluster directly, for what the methods do not cover.
	raw *kgo.Client
	adm *kadm.Client
}

// nodes describes the running processes, which the shared cluster keeps from test to test.
type nodes struct {
	port    int
	running map[int32]bool
}

// shared is the shared cluster, while it is up.
var shared *nodes

// sharedCluster returns the shared cluster with just these brokers, three or more. It has no
// move, group or dynamic config, and no topic but __consumer_offsets, whose three
// partitions are in sync on the first three of these brokers, each leading one.
func sharedCluster(t testing.TB, brokers ...int32) *testCluster {
	t.Helper()
	if len(brokers) < 3 {
		t.Fatal("the shared cluster needs three brokers or more")
	}
	if shared == nil {
		shared = up(t, clusterSpec{}, brokers)
	}
	// A cluster that cannot be reset is not handed to the next test.
	kept := shared
	shared = nil
	c := attach(t, kept)
	c.reset(brokers)
	shared = kept
	return c
}

// ownCluster stops the shared cluster and starts one that lasts as long as the test.
func ownCluster(t testing.TB, spec clusterSpec) *testCluster {
	t.Helper()
	shared = nil
	brokers := make([]int32, cmp.Or(spec.brokers, 3))
	for i := range brokers {
		brokers[i] = int32(i + 1)
	}
	t.Cleanup(func() { runScript(t, "down") })
	c := attach(t, up(t, spec, brokers))
	c.awaitBrokers()
	return c
}

func up(t testing.TB, spec clusterSpec, brokers []int32) *nodes {
	t.Helper()
	if advice, err := script("check").CombinedOutput(); err != nil {
		skipMissing(t, cmp.Or(strings.TrimSpace(string(advice)), err.Error()))
	}
	runScript(t, "down")
	n := &nodes{port: spec.port, running: map[int32]bool{}}
	if n.port == 0 {
		n.port = freePorts(t)
	}
	args := []string{
		"up", "--brokers=" + joinIDs(brokers), "--port=" + strconv.Itoa(n.port), "--version=" + spec.version,
		"--racks=" + cmp.Or(spec.racks, "az-a,az-b,az-c"), "--log-dirs=" + strconv.Itoa(cmp.Or(spec.logDirs, 1)),
		"--voters=" + spec.voters,
	}
	for flag, values := range map[string][]string{
		"--property": spec.properties, "--controller-property": spec.controllerProperties, "--jvm-option": spec.jvmOptions,
	} {
		for _, value := range values {
			args = append(args, flag, value)
		}
	}
	runScript(t, args...)
	for _, id := range brokers {
		n.running[id] = true
	}
	return n
}

func attach(t testing.TB, n *nodes) *testCluster {
	c := &testCluster{t: t, nodes: n}
	c.raw = c.client()
	c.adm = kadm.NewClient(c.raw)
	t.Cleanup(func() {
		if t.Failed() {
			c.logBrokers()
		}
	})
	return c
}

// client returns a new client that is closed with the test. Records go to the partition that they name.
func (c *testCluster) client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	var seeds []string
	for _, id := range slices.Concat(c.live(), []int32{1, 2, 3}) {
		seeds = append(seeds, c.address(id))
	}
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(100 * time.Millisecond), kgo.RetryTimeout(5 * time.Second),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.DisableClientMetrics(),
	}, options...)...)
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// live returns the ids of the brokers that run, in order.
func (c *testCluster) live() []int32 { return slices.Sorted(maps.Keys(c.running)) }

func (c *testCluster) address(id int32) string { return loopback(c.port + int(id) - 1) }

// bootstrap returns the addresses of the brokers that run, joined by commas.
func (c *testCluster) bootstrap() string {
	var addresses []string
	for _, id := range c.live() {
		addresses = append(addresses, c.address(id))
	}
	return strings.Join(addresses, ",")
}

// start starts stopped or new brokers, and waits until every broker lists them.
func (c *testCluster) start(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.running[id] = true
	}
	c.signal("start", ids)
}

// stop shuts brokers down cleanly, and waits until no broker lists them.
func (c *testCluster) stop(ids ...int32) {
	c.t.Helper()
	maps.DeleteFunc(c.running, func(id int32, _ bool) bool { return slices.Contains(ids, id) })
	c.signal("stop", ids)
}

// kill crashes brokers, and waits the six seconds or so until no broker lists them.
func (c *testCluster) kill(ids ...int32) {
	c.t.Helper()
	maps.DeleteFunc(c.running, func(id int32, _ bool) bool { return slices.Contains(ids, id) })
	c.signal("kill", ids)
}

// freeze hangs a node, which is a broker's id or "controller". Its port still accepts connections.
func (c *testCluster) freeze(node string) (thaw func()) {
	c.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(readFile(c.t, filepath.Join(clusterDir(), node, "pid"))))
	must(c.t, err)
	return freezeProcess(c.t, pid)
}

// freezeProcess waits until the process has stopped, since on a busy machine it runs on for a moment.
func freezeProcess(t testing.TB, pid int) (thaw func()) {
	t.Helper()
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	thaw = sync.OnceFunc(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
	t.Cleanup(thaw)
	eventually(t, "the process to stop", func() error {
		state, err := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
		if err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "T") {
			return fmt.Errorf("its state is %q", state)
		}
		return err
	})
	return thaw
}

func (c *testCluster) signal(command string, ids []int32) {
	c.t.Helper()
	if len(ids) > 0 {
		runScript(c.t, append([]string{command}, strings.Split(joinIDs(ids), ",")...)...)
	}
	c.awaitBrokers()
}

func (c *testCluster) awaitBrokers() {
	c.t.Helper()
	c.awaitEveryBroker("the list of brokers", func(v view) error {
		if !slices.Equal(v.brokers, c.live()) {
			return fmt.Errorf("it is %v, want %v", v.brokers, c.live())
		}
		return nil
	})
}

// logDir returns the path of a broker's n-th log directory, counting from 1.
func (c *testCluster) logDir(id int32, n int) string {
	return filepath.Join(clusterDir(), fmt.Sprint(id), fmt.Sprint("data-", n))
}

// failLogDir puts a file in the place of a log directory, which the broker takes for a failed disk.
// It is for a cluster of the test's own.
func (c *testCluster) failLogDir(id int32, n int) {
	c.t.Helper()
	path := c.logDir(id, n)
	must(c.t, os.Rename(path, path+".failed"))
	must(c.t, os.WriteFile(path, nil, 0o600))
}

// tool runs one of Kafka's own tools, such as "reassign-partitions". It adds the bootstrap address if args has none.
func (c *testCluster) tool(name string, args ...string) result {
	c.t.Helper()
	return startProcess(c.t, script(append([]string{"tool", name}, args...)...)).wait()
}

func (c *testCluster) logBrokers() {
	paths, _ := filepath.Glob(filepath.Join(clusterDir(), "*", "log"))
	for _, path := range paths {
		if log, err := os.ReadFile(path); err == nil {
			c.t.Logf("the end of %s:\n%s", path, log[max(0, len(log)-600):])
		}
	}
}

func runScript(t testing.TB, args ...string) {
	t.Helper()
	if output, err := script(args...).CombinedOutput(); err != nil {
		t.Fatalf("scripts/kafka %s: %v\n%s", args[0], err, output)
	}
}

// joinIDs returns ids joined by commas, as flags take them.
func joinIDs(ids []int32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// freePorts returns the first of portsPerCluster free ports, below those that the system hands to clients.
func freePorts(t testing.TB) int {
	t.Helper()
	var first int
	eventually(t, "a range of free ports", func() error {
		first = 20000 + portsPerCluster*rand.IntN(100)
		for port := first; port < first+portsPerCluster; port++ {
			listener, err := net.Listen("tcp", loopback(port))
			if err != nil {
				return err
			}
			_ = listener.Close()
		}
		return nil
	})
	return first
}
