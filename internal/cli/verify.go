package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/ops"
)

func (a *app) verifyCommand() *cobra.Command {
	var request ops.VerifyRequest
	cmd := &cobra.Command{
		Use:   "verify [FILE|-]",
		Short: "Show how far a plan has come, and clean up once it is done",
		Long: `Show each partition of a plan as done, running, queued or diverged. Once none is
running or queued, elect the preferred leaders and restore the throttles.

With no FILE, it checks the pending change, or else reassign.json, or else the
last change. It exits 3 while the plan is unfinished, and 4 if a partition has
diverged.`,
		Example: `  kbal verify
  kbal verify drain.json -o json`,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, args []string) error {
		chosen, unnamed := a.choosePlan(ctx, s, cmd, args)
		if unnamed != nil && !errors.Is(unnamed, executor.ErrNothingPending) {
			return unnamed
		}
		if chosen.idle {
			return show(a, &executor.Verdict{}, render.Verdict)
		}
		if err := a.announce(ctx, s); err != nil {
			return err
		}
		request.Plan, request.Report = chosen.plan, render.NewProgress(a.err)
		verdict, err := s.Verify(ctx, request)
		if errors.Is(err, executor.ErrNothingPending) {
			return cmp.Or(unnamed, err)
		}
		if err != nil {
			return err
		}
		if err := show(a, verdict, render.Verdict); err != nil {
			return err
		}
		return verdict.Err()
	})
	cmd.Flags().BoolVar(&request.PreserveThrottles, "preserve-throttles", false, "leave the throttles as they are")
	takesPlan(cmd)
	a.outputFlag(cmd)
	return cmd
}
