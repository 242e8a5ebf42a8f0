//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// operator runs kbal as cron would: with a home folder of its own, which is
// also the working folder and holds the state, and next to no environment.
type operator struct {
	t    testing.TB
	home string
	// env is the whole environment. If a name is set twice, the later value wins.
	env []string
	// stdin is what each run reads.
	stdin string
	// program is the path of another kbal to run in place of this checkout's.
	program string
}

// newOperator returns an operator with no bootstrap address.
func newOperator(t testing.TB) *operator {
	home := t.TempDir()
	// The brokers share this machine's disk, and how full that is must not decide a test.
	env := []string{"HOME=" + home, "PATH=/usr/bin:/bin", "AWS_EC2_METADATA_DISABLED=true", "KBAL_MAX_DISK_USAGE=100%"}
	return &operator{t: t, home: home, env: env}
}

// kbal returns a new operator, with empty state and the brokers that run now as KBAL_BOOTSTRAP_SERVER.
func (c *testCluster) kbal() *operator {
	return newOperator(c.t).withEnv("KBAL_BOOTSTRAP_SERVER=" + c.bootstrap())
}

// withEnv returns the same operator with more variables.
func (o operator) withEnv(variables ...string) *operator {
	o.env = append(o.env[:len(o.env):len(o.env)], variables...)
	return &o
}

// withStdin returns the same operator with text on standard input.
func (o operator) withStdin(text string) *operator {
	o.stdin = text
	return &o
}

// write puts a file into the operator's folder and returns its whole path.
func (o operator) write(name, content string) string {
	o.t.Helper()
	path := filepath.Join(o.home, name)
	must(o.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(o.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// start starts kbal. It is killed when the test ends, if it still runs.
func (o operator) start(args ...string) *process {
	o.t.Helper()
	if o.program == "" {
		o.program = binary(o.t)
	}
	cmd := exec.Command(o.program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = o.home, o.env, strings.NewReader(o.stdin)
	return startProcess(o.t, cmd)
}

// run runs kbal to its end, whatever the exit code.
func (o operator) run(args ...string) result {
	o.t.Helper()
	return o.start(args...).wait()
}

// ok runs kbal, which must exit 0.
func (o operator) ok(args ...string) result {
	o.t.Helper()
	return o.run(args...).wantExit(0)
}

// process is a program that a test has started.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	// ended is closed once the program has exited.
	ended chan struct{}
	took  time.Duration
}

// startProcess starts any program, collects its output, and kills it when the test ends.
func startProcess(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, 5*time.Second
	killOnTestExit(cmd)
	began := time.Now()
	must(t, cmd.Start())
	go func() {
		defer close(p.ended)
		_ = cmd.Wait()
		p.took = time.Since(began)
	}()
	t.Cleanup(func() { p.kill() })
	return p
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// signal sends a signal, unless the program has exited.
func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		must(p.t, err)
	}
}

// kill sends SIGKILL and waits for the program to exit.
func (p *process) kill() result {
	_ = p.cmd.Process.Kill()
	<-p.ended
	return result{
		t: p.t, command: filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " "),
		exit: p.cmd.ProcessState.ExitCode(), stdout: p.stdout.String(), stderr: p.stderr.String(), took: p.took,
	}
}

// wait waits for the program to exit by itself.
func (p *process) wait() result {
	p.t.Helper()
	return p.waitUpTo(2 * waitLimit)
}

func (p *process) waitUpTo(limit time.Duration) result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(limit):
		p.t.Fatalf("still running after %v: %v", limit, p.kill())
	}
	return p.kill()
}

// awaitOutput waits until the program has printed text, on either stream.
func (p *process) awaitOutput(text string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("the output %q", text), func() error {
		p.t.Helper()
		ended, output := !p.running(), p.stdout.String()+p.stderr.String()
		if strings.Contains(output, text) {
			return nil
		}
		if ended {
			p.t.Fatalf("ended without printing %q: %v", text, p.kill())
		}
		return fmt.Errorf("so far:\n%s", output)
	})
}

// result is how a program ended. The exit code is -1 after a signal that it did not handle.
type result struct {
	t              testing.TB
	command        string
	exit           int
	stdout, stderr string
	took           time.Duration
}

func (r result) String() string {
	return fmt.Sprintf("%s: exit %d after %v\n--- stdout\n%s--- stderr\n%s",
		r.command, r.exit, r.took.Round(time.Millisecond), r.stdout, r.stderr)
}

func (r result) wantExit(code int) result {
	r.t.Helper()
	if r.exit != code {
		r.t.Fatalf("want exit %d of %v", code, r)
	}
	return r
}

// wantOutput requires each text, on either stream.
func (r result) wantOutput(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Errorf("want %q from %v", text, r)
		}
	}
	return r
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
