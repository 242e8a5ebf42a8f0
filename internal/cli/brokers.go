package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/option"
)

func (a *app) brokersCommand() *cobra.Command {
	var release []int32
	cmd := &cobra.Command{
		Use:   "brokers",
		Short: "Show each broker's rack, state, replicas, leaders, disk and traffic",
		Long: `Show each broker's rack, state, replicas, leaders, disk and traffic, and its log
directories where it has several. Traffic appears once kbal sample has
measured it. A partition in mid-move counts as its target.

A broker that a change drained or demoted stays so in later plans, until
--release lets it be used again.`,
		Example: `  kbal brokers
  kbal brokers --release 4`,
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			if len(release) > 0 {
				if err := s.Release(ctx, release); err != nil {
					return err
				}
			}
			report, err := s.Brokers(ctx)
			if err != nil {
				return err
			}
			if err := show(a, report, render.Brokers); err != nil {
				return err
			}
			render.Coverage(a.err, report.Coverage)
			for _, note := range report.Notes {
				a.err.Note(note)
			}
			return nil
		}),
	}
	addOptions(cmd, option.Brokers(&release, "release", "let these drained or demoted brokers be used again"))
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	return cmd
}
