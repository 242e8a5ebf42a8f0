package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the pending change and the last 20",
		Long: `Show the pending change, with each partition as assigned, reassigning or queued,
and the bytes and time left; any pause; and the last 20 changes, with their ids.`,
		Example: `  kbal status
  kbal status -o json | jq .pending.progress`,
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			status, err := s.Status(ctx)
			if err != nil {
				return err
			}
			return show(a, status, render.Status)
		}),
	}
	a.outputFlag(cmd)
	return cmd
}
