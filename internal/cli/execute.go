package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/option"
	"github.com/kbal/kbal/internal/text/jsondoc"
)

// logDirThrottleFlag is the name that kafka-reassign-partitions gives the flag.
const logDirThrottleFlag = "replica-alter-log-dirs-throttle"

type executeOptions struct {
	request                  ops.ExecuteRequest
	dryRun, detach, detached bool
	brokers                  []int32
}

func executeCommand(a *app) *cobra.Command {
	var o executeOptions
	cmd := &cobra.Command{
		Use:   "execute [FILE|-]",
		Short: "Run a plan to its end, within a throttle",
		Long: `Check a plan against the cluster, move its partitions a few at a time, elect
their preferred leaders and restore the throttles. The plan may be Kafka's own.

With no FILE, it continues the pending change, or else runs reassign.json.
After a crash or Ctrl-C, run it again: it continues where it stopped.

From another terminal, kbal status, throttle, pause and cancel steer the run.`,
		Example: `  kbal execute --throttle 80MB reassign.json
  kbal execute --dry-run reassign.json
  kbal execute --dry-run --from snapshot.json reassign.json
  kbal plan --strategy repair | kbal execute --detach -`,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, args []string) error {
		if err := o.complete(cmd, s); err != nil {
			return err
		}
		if o.detached {
			a.json = false
			return runChange(ctx, a, s, o)
		}
		plan, idle, err := choosePlan(ctx, a, s, cmd, args)
		switch o.request.Plan = plan; {
		case err != nil:
			return err
		case o.dryRun:
			return rehearse(ctx, a, s, o.request)
		case idle:
			return showEnd(a, s, journal.Change{State: journal.Done}, nil)
		}
		return runChange(ctx, a, s, o)
	})
	flags := cmd.Flags()
	throttleFlag(flags)
	logDirRate := option.Setting("log-dir-throttle",
		"copy at most this fast between a broker's log directories (default: the throttle)")
	logDirRate.Name = logDirThrottleFlag
	addOptions(cmd, logDirRate)
	addOptions(cmd, option.Execute(&o.request)...)
	flags.BoolVar(&o.request.Replace, "replace", false, "drop the queued moves of the pending change, and run this plan")
	flags.DurationVar(&o.request.MaxRuntime, "max-runtime", 0, "exit 3 after this long, and leave the change pending")
	flags.BoolVar(&o.dryRun, "dry-run", false, "rehearse the plan on a model of the cluster, and change nothing")
	flags.BoolVar(&o.detach, "detach", false, "check the plan, go on in the background, and print the process id")
	flags.BoolVar(&o.detached, detachedFlag, false, "")
	flags.Lookup(detachedFlag).Hidden = true
	takesPlan(cmd)
	withFrom(a, cmd)
	addOptions(cmd, option.Brokers(&o.brokers, "brokers", "with --from, live brokers that the input does not show"))
	cmd.PreRun = func(*cobra.Command, []string) { a.from.brokers = &o.brokers }
	return withOutput(a, cmd)
}

// complete checks the flags against each other, and copies the rates that flags give into the request, so that
// they also replace the rates of a resumed change.
func (o *executeOptions) complete(cmd *cobra.Command, s *ops.Session) error {
	switch {
	case s.Offline != nil && !o.dryRun:
		return fault.Refuse("--from gives only a picture of a cluster, so nothing can be executed on it").
			WithHint("add --dry-run, or use --bootstrap-server in place of --from")
	case s.Offline == nil && o.brokers != nil:
		return fault.Refuse("--brokers goes with --dry-run --from: the plan says where replicas go").
			WithHint("kbal plan --brokers chooses the brokers")
	case o.dryRun && o.detach:
		return fault.Refuse("--dry-run and --detach do not go together").
			WithHint("a dry run takes moments, so leave out --detach")
	case o.request.MaxRuntime < 0 || (o.request.MaxRuntime == 0 && cmd.Flags().Changed("max-runtime")):
		return fault.Refuse("--max-runtime must be longer than 0").WithHint("give a duration such as 45m or 2h")
	}
	set := &s.Settings.Execution
	if s.Settings.Origin("throttle") == "--throttle" {
		o.request.Rate = &set.Throttle
	}
	if cmd.Flags().Changed(logDirThrottleFlag) {
		o.request.LogDirRate = set.LogDirThrottle
	}
	return nil
}

// runChange checks and records a change, and runs it with progress on stderr or hands it to a process of its own.
func runChange(ctx context.Context, a *app, s *ops.Session, o executeOptions) error {
	if err := announce(ctx, a, s); err != nil {
		return err
	}
	o.request.Report = render.NewProgress(a.err)
	run, err := s.Start(ctx, o.request)
	if err != nil {
		return err
	}
	if run.Change.ID != 0 {
		render.Beginning(a.err, run.Change, s.Clock.Now())
	}
	if o.detached {
		// This line tells the parent that the background process holds the lock.
		a.out.Line("running")
	} else if o.detach && run.Change.ID != 0 {
		return detach(ctx, a, s, run)
	}
	change, err := run.Finish(ctx)
	return showEnd(a, s, change, err)
}

func showEnd(a *app, s *ops.Session, change journal.Change, err error) error {
	if err == nil {
		render.Ending(a.err, change, s.Clock.Now())
	}
	if a.json && (err == nil || change.ID != 0) {
		if err := jsondoc.Write(a.out, change); err != nil {
			return fmt.Errorf("print the result: %w", err)
		}
	}
	return err
}

func rehearse(ctx context.Context, a *app, s *ops.Session, request ops.ExecuteRequest) (err error) {
	result := &ops.Rehearsal{}
	if !isEmpty(request.Plan) {
		if result, err = s.Rehearse(ctx, request, nil); err != nil {
			return err
		}
	}
	a.err.Warnings(result.Warnings)
	return cmp.Or(show(a, result, render.Rehearsal), result.Err())
}

// detachedFlag marks the background process of a --detach.
const detachedFlag = "detached"

// background is the process that runs a detached change.
type background struct {
	Change int    `json:"change"`
	PID    int    `json:"pid"`
	Log    string `json:"log"`
}

// detach hands a recorded change to a process of its own.
func detach(ctx context.Context, a *app, s *ops.Session, run *ops.Run) (err error) {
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
	args := a.args
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		args = args[:dashes]
	}
	args = append(slices.Clip(args), "--"+detachedFlag)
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
