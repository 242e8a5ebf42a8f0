package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/option"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "List what is wrong with the cluster",
		Long: `List the cluster's anomalies: lost brokers and disks, partitions in trouble,
violated goals, topics with the wrong replication factor, stalled moves and
throttles left behind. It changes nothing.

It exits 4 if an anomaly is critical, and 0 if there are only warnings, so it
can serve as a monitoring probe. The config key auto.ignore hides anomalies.`,
		Example: `  kbal check
  kbal check -o json | jq -r '.anomalies[].message'
  kbal check --from describe.txt`,
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			result, err := interruptible(ctx, func() (*ops.CheckResult, error) { return s.Check(ctx) })
			if err != nil {
				return err
			}
			if err := show(a, result, render.Anomalies); err != nil {
				return err
			}
			if !a.json {
				render.AnomalyNotes(a.err, result)
			}
			return reported(result.Err())
		}),
	}
	addOptions(cmd, option.Goals()...)
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	return cmd
}
