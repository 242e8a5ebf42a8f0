//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
)

func TestRepairOutlivesAStoppedHolderAndABadDetector(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	c.createTopic("orders", rotations(4, 2, c.live()...))
	records, before := c.fill("orders", heldBytes), placement(c)
	k, receiver := cronJob(t, c, `heal-after: 0, detectors: [{name: latin, command: "sh latin.sh"}]`)
	k.write("latin.sh", "echo 'caf\xe9 is closed' >&2; exit 1")
	k.ok("auto").wantOutput("caf\uFFFD is closed")
	receiver.want(t, "detector-failed", "detector-failed/latin started")

	c.stop(4)
	holder := k.start("auto", "--throttle", holdingRate)
	c.awaitMoving(1)
	wantSilence(t, k.ok("auto"))
	thaw := freezeProcess(t, holder.cmd.Process.Pid)
	wantSilence(t, k.ok("auto"))
	// Dating the heartbeat back spares the test half a minute.
	beats, err := filepath.Glob(filepath.Join(k.home, ".local/state/kbal/*/.heartbeat"))
	must(t, err)
	for _, beat := range beats {
		must(t, os.Chtimes(beat, time.Time{}, time.Now().Add(-time.Minute)))
	}
	t.Log(k.run("auto").wantExit(4).wantOutput(fmt.Sprint("kbal auto, pid ", holder.cmd.Process.Pid)))
	k.run("check").wantExit(4).wantOutput("lock-holder-stopped")

	thaw()
	k.ok("throttle", "50MB")
	t.Log(holder.wait().wantExit(0))
	receiver.want(t, "lock-holder-stopped", "lock-holder-stopped started", "lock-holder-stopped ended")
	wantReplaced(t, c, before, 4, func(i int) bool { return slices.Contains(before[i], 4) })
	c.checkRecords(records)
}

// Brokers apply a config only once they have created the partitions that came before it.
func TestThrottleBehind800NewPartitionsIsLate(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	first, targets := ontoFourth(6)
	c.createTopic("orders", first)
	records, k := c.fill("orders", heldBytes), c.kbal()
	k.write("reassign.json", planOf("orders", targets))
	k.ok("pause")
	execute := k.start("execute", "--throttle", "1MB", "--concurrency", "2")
	execute.awaitOutput("paused")
	created, err := c.adm.CreateTopic(t.Context(), 800, 4, nil, "wide")
	must(t, cmp.Or(err, created.Err))
	k.ok("resume")
	r := execute.wait().wantExit(0)
	if t.Log(r); strings.Contains(r.stderr, "removed") {
		t.Error("a late throttle is taken for a removed one")
	}
	c.awaitLists("orders", targets)
	c.awaitThrottles(nil)
	c.checkRecords(records)
}

func TestDetachedRunHoldsTheLockFromTheStart(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	first, targets := ontoFourth(2)
	c.createTopic("orders", first)
	c.fill("orders", heldBytes)
	k := c.pod()
	k = k.withEnv("HOME="+k.write("no-folder", ""), "TMPDIR="+k.home)
	refused := k.withStdin(planOf("absent", targets)).run("execute", "--detach", "-").wantExit(2)
	refused.wantOutput(`topic "absent"`, "hint:")

	started := k.withStdin(planOf("orders", targets)).ok("execute", "--detach", "--throttle", holdingRate, "-")
	pid, err := strconv.Atoi(strings.TrimSpace(started.stdout))
	must(t, err)
	t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
	k.run("execute").wantExit(3).wantOutput(fmt.Sprint("kbal execute, pid ", pid))
	k.withStdin(planOf("orders", nil)).ok("cancel", "-").wantOutput("change 1 is still pending")
	k.ok("throttle", "50MB")
	log := regexp.MustCompile(`the log in (\S+)`).FindStringSubmatch(started.stderr)[1]
	eventually(t, "the log to show the end", func() error {
		if text := readFile(t, log); !strings.Contains(text, "change 1 done") {
			return errors.New(text)
		}
		return nil
	})
	c.awaitLists("orders", targets)
	c.awaitThrottles(nil)
}

func TestRunCleansUpAfterItsStateFolderIsDeleted(t *testing.T) {
	c := sharedCluster(t, 1, 2, 3, 4)
	first, targets := ontoFourth(3)
	c.createTopic("orders", first)
	c.fill("orders", heldBytes)
	c.setConfigs(onBroker(4), map[string]string{admin.FollowerRate: "777777"})
	k := c.kbal().withEnv("KBAL_STATE=state")
	k.write("reassign.json", planOf("orders", targets))
	execute := k.start("execute", "--throttle", holdingRate, "--concurrency", "1")
	c.awaitMoving(1)
	must(t, os.Rename(filepath.Join(k.home, "state"), filepath.Join(k.home, "deleted")))
	execute.awaitOutput("was deleted")
	k.run("execute").wantExit(3).wantOutput("holds the lock")
	k.ok("throttle", "50MB")
	t.Log(execute.wait().wantExit(3))
	c.awaitThrottles(map[string]string{"broker 4 " + admin.FollowerRate: "777777"})
	k.run("verify").wantExit(3).wantOutput("1 done, 0 running, 2 queued")
	k.ok("execute")
	c.awaitLists("orders", targets)
}
