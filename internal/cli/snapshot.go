package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
)

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Print the cluster as JSON",
		Long: `Print the cluster as JSON: brokers, topics, partitions, sizes and any measured
load. Every command that only reads takes such a file with --from.`,
		Example: `  kbal snapshot > cluster.json
  kbal plan --from cluster.json`,
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			snapshot, coverage, err := s.Overview(ctx)
			if err != nil {
				return err
			}
			render.Coverage(a.err, coverage)
			return snapshot.Write(a.out)
		}),
	}
	a.fromFlags(cmd)
	// A snapshot is JSON either way, and scripts pass -o json out of habit.
	a.outputFlag(cmd).Hidden = true
	return cmd
}
