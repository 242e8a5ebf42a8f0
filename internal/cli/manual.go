package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/option"
)

// manualCommand is what --mode=manual becomes. It keeps the command line of a bash balancer script working.
func (a *app) manualCommand() *cobra.Command {
	var request ops.PlanRequest
	cmd := &cobra.Command{
		Use:     "manual",
		Hidden:  true,
		Short:   "Finish the pending change, then plan and execute",
		Example: "  kbal --mode=manual --brokers=1,2,3",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
		standing, err := s.Standing(ctx)
		if err == nil && standing.Pending != nil {
			err = a.runChange(ctx, s, ops.ExecuteRequest{})
		}
		if err != nil {
			return err
		}
		proposal, err := interruptible(ctx, func() (*ops.Proposal, error) { return s.Plan(ctx, request) })
		if err != nil {
			return err
		}
		render.Proposal(a.err, proposal)
		if proposal.Partitions > 0 {
			if err := a.runChange(ctx, s, ops.ExecuteRequest{Request: executor.Request{Plan: proposal.Plan}}); err != nil {
				return err
			}
		}
		return proposal.Err()
	})
	addOptions(cmd, option.Brokers(&request.Brokers, "brokers", "use only these brokers, and empty the others"))
	throttleFlag(cmd.Flags())
	return cmd
}
