package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
)

// detachedFlag marks the background process of a --detach.
const detachedFlag = "detached"

// background is the process that runs a detached change.
type background struct {
	Change int    `json:"change"`
	PID    int    `json:"pid"`
	Log    string `json:"log"`
}

// detach checks and records a change, and hands it to a process of its own.
func detach(ctx context.Context, a *app, s *ops.Session, request ops.ExecuteRequest) error {
	run, err := startChange(ctx, a, s, request)
	if err != nil {
		return err
	}
	if run.Change.ID == 0 {
		change, err := run.Finish(ctx)
		return showEnd(a, s, change, err)
	}
	run.Leave()
	process := background{Change: run.Change.ID}
	if process.Log, err = logPath(ctx, s); err == nil {
		process.PID, err = spawn(a, process.Log)
	}
	if err != nil {
		return fault.Fail("change %d is recorded, but its background process did not start: %w", process.Change, err).
			WithHint("run it here with kbal execute, or drop it with kbal cancel")
	}
	a.err.Event(s.Clock.Now(), render.Text("it goes on in the background: see kbal status, or the log in "+process.Log))
	return show(a, process, func(p *render.Printer, b background) { p.Line("%d", b.PID) })
}

func logPath(ctx context.Context, s *ops.Session) (string, error) {
	id, err := s.ClusterID(ctx)
	if err != nil {
		return "", err
	}
	folder, err := s.Settings.StateFolder(id)
	if err != nil {
		return "", err
	}
	return filepath.Join(folder, "execute.log"), os.MkdirAll(folder, 0o700)
}

// spawn runs this command line again in the background, and returns once that process holds the lock.
func spawn(a *app, logPath string) (pid int, err error) {
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	log, err := os.OpenFile(filepath.Clean(logPath), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	end := len(a.args)
	if dashes := slices.Index(a.args, "--"); dashes >= 0 {
		end = dashes
	}
	args := slices.Concat(a.args[:end], []string{"--" + detachedFlag})
	child := exec.Command(program, args...) //nolint:gosec // It is this program, with the user's own arguments.
	child.Stderr, child.SysProcAttr = log, ownSession()
	ready, err := child.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := child.Start(); err != nil {
		return 0, err
	}
	if !bufio.NewScanner(ready).Scan() {
		return 0, fmt.Errorf("%w; see %s", child.Wait(), logPath)
	}
	pid = child.Process.Pid
	return pid, child.Process.Release()
}

// runDetached runs the pending change. Its one line on stdout tells the parent that it holds the lock.
func runDetached(ctx context.Context, a *app, s *ops.Session, request ops.ExecuteRequest) error {
	a.json = false
	run, err := startChange(ctx, a, s, request)
	if err != nil {
		return err
	}
	a.out.Line("running")
	change, err := run.Finish(ctx)
	return showEnd(a, s, change, err)
}
