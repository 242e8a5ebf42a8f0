package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/option"
	"github.com/kbal/kbal/internal/restart"
	"github.com/kbal/kbal/internal/text/words"
)

// defaultWait is how long a command waits for a broker to catch up, or a roll for its next turn to be safe.
const defaultWait = 30 * time.Minute

// askWithout is check with --without or --without-rack.
func askWithout(ctx context.Context, a *app, s *ops.Session, question restart.Question) error {
	answer, err := s.Ask(ctx, question, render.NewRestartProgress(a.err))
	a.err.Redraw()
	if err := showOrFail(a, answer, err, render.Answer); err != nil {
		return err
	}
	return answerError(a, answer)
}

// answerError prints what goes with an answer on stderr, and returns its error.
func answerError(a *app, answer *restart.Answer) error {
	if !a.json {
		render.AnomalyNotes(a.err, &ops.CheckResult{Anomalies: answer.Anomalies, Notes: answer.Notes})
	}
	return cmp.Or(answer.UnseenErr(), reported(answer.Err()))
}

func maintenanceCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "maintenance",
		Short: "Take a broker into maintenance before it stops, and out of it afterwards",
		Long: `Take a broker into maintenance before it stops, and out of it afterwards.

A broker in maintenance counts as stopped when anyone asks about another. It
gets no new replica and no leadership, and kbal auto neither alerts on it nor
repairs it. kbal status lists the brokers in maintenance.`,
		Example: `  kbal maintenance start 3 --wait 10m && systemctl restart kafka
  kbal maintenance end 3`,
		RunE: func(*cobra.Command, []string) error {
			return fault.Refuse("say whether a maintenance is to start or to end").
				WithHint("kbal maintenance start ID, or kbal maintenance end ID")
		},
	}
	cmd.AddCommand(maintenanceStartCommand(a), maintenanceEndCommand(a))
	return cmd
}

// brokerArgs reads the ids that a command takes as its arguments.
func brokerArgs(into *[]int32) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 0 {
			return fault.Refuse("name a broker").WithHint("as in: %s 3", cmd.CommandPath())
		}
		*into, err = words.ParseIDs(strings.Join(args, ","))
		return err
	}
}

func maintenanceStartCommand(a *app) *cobra.Command {
	var request restart.StartRequest
	cmd := &cobra.Command{
		Use:   "start ID...",
		Short: "Claim brokers if they may stop, and move leadership off them",
		Long: `Check that the brokers may stop, with every other maintenance counted, and
reserve that. Then move leadership off them. It exits 0 when they may be
stopped, and 4, with nothing changed, when they may not. Of two callers at
once, the earlier wins.

When --for runs out, alerts and repairs return. Starting again sets a new end.`,
		Example: `  kbal maintenance start 3
  kbal maintenance start 3 --for 8h --wait 10m`,
		Args:              brokerArgs(&request.Brokers),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
		if err := announce(ctx, a, s); err != nil {
			return err
		}
		started, err := s.StartMaintenance(ctx, request, render.NewRestartProgress(a.err))
		a.err.Redraw()
		if err := showOrFail(a, started, err, render.Started); err != nil {
			return err
		}
		render.Skipped(a.err, started.Skipped)
		return answerError(a, &started.Answer)
	})
	addOptions(cmd, option.StartMaintenance(&request)...)
	return withOutput(a, cmd)
}

func maintenanceEndCommand(a *app) *cobra.Command {
	request := restart.EndRequest{Wait: defaultWait}
	cmd := &cobra.Command{
		Use:   "end ID...",
		Short: "Wait until brokers are in sync, and put lists and leaders back",
		Long: `Wait until the brokers are up and in sync, put replica lists and leaders back
as they were, and end the maintenance. Partitions that are moving, queued or
changed since are skipped, and named. It exits 3 if --wait runs out first.`,
		Example: `  kbal maintenance end 3
  kbal maintenance end 3 --force    # it will not return: let kbal auto repair`,
		Args:              brokerArgs(&request.Brokers),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
		if err := announce(ctx, a, s); err != nil {
			return err
		}
		ended, err := s.EndMaintenance(ctx, request, render.NewRestartProgress(a.err))
		a.err.Redraw()
		if err := showOrFail(a, ended, err, render.Ended); err != nil {
			return err
		}
		render.Skipped(a.err, ended.Skipped)
		return nil
	})
	addOptions(cmd, option.EndMaintenance(&request)...)
	return withOutput(a, cmd)
}

func rollCommand(a *app) *cobra.Command {
	request := restart.RollRequest{Wait: defaultWait, For: restart.DefaultLength, LeaveWithin: restart.DefaultLeaveWithin}
	var dryRun, cancel bool
	cmd := &cobra.Command{
		Use:   "roll --exec COMMAND",
		Short: "Restart brokers in turn, each only when that is safe",
		Long: `For each broker: wait until it may stop, start its maintenance, run the command,
see the broker leave, return and catch up, and end the maintenance. The active
controller goes last.

The command runs in sh, with no terminal, and with BROKER_ID, BROKER_HOST and
BROKER_RACK in its environment. kbal never kills it.

After a crash or Ctrl-C, the same command line carries the roll on. It never
runs the command twice for a broker, unless --retry names that broker.`,
		Example: `  kbal roll --dry-run
  kbal roll --exec 'ssh $BROKER_HOST sudo systemctl restart kafka'
  kbal roll --by-rack --exec 'kubectl delete pod "kafka-$BROKER_ID"'`,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
		switch {
		case dryRun:
			rehearsal, err := s.RehearseRoll(ctx, request)
			if err := showOrFail(a, rehearsal, err, render.Turns); err != nil {
				return err
			}
			return rehearsal.Err()
		case !cancel && strings.TrimSpace(request.Command) == "":
			return fault.Refuse("a roll needs the command that restarts a broker").
				WithHint("as in: kbal roll --exec 'ssh $BROKER_HOST sudo systemctl restart kafka'")
		}
		if err := announce(ctx, a, s); err != nil {
			return err
		}
		if cancel {
			roll, err := s.CancelRoll(ctx)
			return showOrFail(a, roll, err, render.RollCancellation)
		}
		roll, err := s.Roll(ctx, request, render.NewRestartProgress(a.err))
		if a.err.Redraw(); roll == nil || (err != nil && !a.json) {
			return err
		}
		return cmp.Or(show(a, roll, render.Roll), err)
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Command, "exec", "", "the shell `command` that restarts one broker")
	addOptions(cmd,
		option.Brokers(&request.Brokers, "brokers", "restart only these brokers, in this order (default: all that are up)"),
		option.Bool(&request.ByRack, "by-rack", "restart as many brokers of a rack at once as is safe"),
		option.AllowDowntime(&request.AllowDowntime),
		option.Span(&request.Wait, "wait", "wait this long for each turn to be safe"),
		option.Length(&request.For, "for", "give each turn this long to restart and catch up"),
		option.Length(&request.LeaveWithin, "leave-within", "give a broker this long to leave after its command has ended"),
		option.Brokers(&request.Retry, "retry", "run the command again for these brokers of the unfinished roll"),
		option.Brokers(&request.Skip, "skip", "go on without restarting these brokers"),
		option.Bool(&dryRun, "dry-run", "show the turns, and whether each is safe now; change nothing"),
		option.Bool(&cancel, "cancel", "give up the unfinished roll; a command that runs is left to finish"))
	cmd.MarkFlagsMutuallyExclusive("cancel", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("cancel", "retry")
	cmd.MarkFlagsMutuallyExclusive("cancel", "skip")
	return withOutput(a, cmd)
}
