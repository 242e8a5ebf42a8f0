//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// waitLimit bounds every wait. It is long because a loaded machine starts brokers slowly.
const waitLimit = 2 * time.Minute

var (
	// repository is the root of the checkout.
	repository string
	// scratch holds the binary and the cluster. It is deleted when the tests end.
	scratch string
)

func TestMain(m *testing.M) {
	cleanUp, err := prepare()
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
	defer cleanUp()
	m.Run()
}

// prepare makes the scratch folder, and starts a shell that stops Kafka and deletes the folder when a pipe
// from this process closes. The pipe also closes when the tests time out or are killed.
func prepare() (cleanUp func(), err error) {
	if repository, err = filepath.Abs("../.."); err != nil {
		return nil, err
	}
	if scratch, err = os.MkdirTemp("", "kbal-e2e-"); err != nil {
		return nil, err
	}
	cleaner := exec.Command("sh", "-c", `read -r _; "$0" down; rm -rf "$1"`, scriptPath(), scratch)
	cleaner.Env = scriptEnv()
	cleaner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	alive, err := cleaner.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() { _ = alive.Close(); _ = cleaner.Wait() }, cleaner.Start()
}

func scriptPath() string { return filepath.Join(repository, "scripts", "kafka") }

func clusterDir() string { return filepath.Join(scratch, "kafka") }

func scriptEnv() []string { return append(os.Environ(), "KAFKA_DIR="+clusterDir()) }

// script returns a command that runs scripts/kafka on the tests' cluster.
func script(args ...string) *exec.Cmd {
	cmd := exec.Command(scriptPath(), args...)
	cmd.Env = scriptEnv()
	return cmd
}

var buildKbal = sync.OnceValue(func() error {
	build := exec.Command("go", "build", "-o", filepath.Join(scratch, "kbal"), "./cmd/kbal")
	build.Dir = repository
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// binary returns the path of kbal, which is built once.
func binary(t testing.TB) string {
	t.Helper()
	must(t, buildKbal())
	return filepath.Join(scratch, "kbal")
}

// skipMissing skips a test that lacks a program, and says so on stderr. Under CI=true it fails the test.
func skipMissing(t testing.TB, advice string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(advice)
	}
	fmt.Fprintf(os.Stderr, "SKIPPED %s: %s\n", t.Name(), advice)
	t.Skip(advice)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually calls check until it returns nil, and fails the test with its last error after waitLimit.
func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}
