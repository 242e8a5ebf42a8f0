package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/ops"
)

func (a *app) cancelCommand() *cobra.Command {
	var request ops.CancelRequest
	cmd := &cobra.Command{
		Use:   "cancel [FILE|-]",
		Short: "Stop a plan's moves, and restore replica order and throttles",
		Long: `Drop the queued moves and cancel those in flight. Their partitions return to
their old replicas, in the old order. Finished moves stay: see kbal rollback.
It ends any pause, and keeps kbal auto from moving anything for an hour.

With no FILE, it cancels the pending change, or else reassign.json.`,
		Example: `  kbal cancel
  kbal cancel --all    # everyone's moves`,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, args []string) (err error) {
		var chosen choice
		if request.All {
			chosen.plan, err = a.namedPlan(ctx, cmd, args)
		} else {
			chosen, err = a.choosePlan(ctx, s, cmd, args)
		}
		if err != nil && !errors.Is(err, executor.ErrNothingPending) {
			return err
		}
		if chosen.idle {
			return show(a, executor.Change{}, render.Cancellation)
		}
		if err := a.announce(ctx, s); err != nil {
			return err
		}
		request.Plan, request.Report = chosen.plan, render.NewProgress(a.err)
		change, err := s.Cancel(ctx, request)
		if err != nil {
			return err
		}
		a.err.Note("kbal auto moves nothing for an hour, or until kbal resume")
		return show(a, change, render.Cancellation)
	})
	cmd.Flags().BoolVar(&request.All, "all", false, "stop every move in the cluster, whoever started it")
	cmd.Flags().BoolVar(&request.PreserveThrottles, "preserve-throttles", false, "leave the throttles as they are")
	takesPlan(cmd)
	a.outputFlag(cmd)
	return cmd
}
