// Package compat_test fails when kbal breaks a promise of a release: a name that users script against is gone,
// or state that a release stored no longer opens. docs/testing.md says how to add to the lists and the fixtures.
package compat_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kbal/kbal/internal/cli"
)

// actAsKbal is set for child processes, because execute --detach starts the running program again.
const actAsKbal = "COMPAT_ACT_AS_KBAL"

func TestMain(m *testing.M) {
	if os.Getenv(actAsKbal) != "" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	m.Run()
}

// isolate keeps kbal from this machine's settings, state and brokers, and returns its new home folder.
func isolate(t *testing.T) string {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "KBAL_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
			must(t, os.Unsetenv(name))
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KBAL_CONFIG", os.DevNull)
	t.Setenv(actAsKbal, "1")
	return home
}

// startKafka starts a fake cluster on loopback, and points kbal at it.
func startKafka(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	fake, err := kfake.NewCluster(options...)
	must(t, err)
	t.Cleanup(fake.Close)
	t.Setenv("KBAL_BOOTSTRAP_SERVER", fake.ListenAddrs()[0])
	return fake
}

type result struct {
	exit           int
	stdout, stderr string
}

func kbal(ctx context.Context, args ...string) result {
	var stdout, stderr bytes.Buffer
	exit := cli.Run(ctx, args, strings.NewReader(""), &stdout, &stderr)
	return result{exit, stdout.String(), stderr.String()}
}

// succeed runs kbal, which must exit 0, and returns its stdout.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	r := kbal(t.Context(), args...)
	if r.exit != 0 {
		t.Fatalf("kbal %s: exit %d\n%s", strings.Join(args, " "), r.exit, r.stderr)
	}
	return r.stdout
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

// write creates an executable file, and returns its path.
func write(t *testing.T, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	must(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// readLines returns a file's lines, without blank ones and comments.
func readLines(t *testing.T, path string) (lines []string) {
	t.Helper()
	for line := range strings.Lines(read(t, path)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
