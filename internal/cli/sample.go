package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
)

func (a *app) sampleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sample",
		Short: "Record one load sample",
		Long: `Record every partition's size and offsets, and how far each consumer group has
read. Two samples give the bytes in and out between them. Samples add up in
windows, which kbal brokers shows and kbal plan --goals load balances on.

Sampling changes nothing in the cluster and takes no lock, so it can run beside
any other kbal command.`,
		Example: `  kbal sample
  */5 * * * * kbal sample > /dev/null`,
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			sampled, err := s.Sample(ctx)
			if err != nil {
				return err
			}
			for _, warning := range sampled.Warnings {
				a.err.Warn(warning)
			}
			return show(a, sampled, render.Sampled)
		}),
	}
	a.outputFlag(cmd)
	return cmd
}
