package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/option"
)

func (a *app) describeCommand() *cobra.Command {
	var request ops.DescribeRequest
	var topology bool
	cmd := &cobra.Command{
		Use:   "describe [TOPIC...]",
		Short: "List partitions with leader, replicas, ISR, size and state",
		Long: `List partitions with leader, replicas, ISR, size and state. Internal topics are
included. A TOPIC may be a shell glob. With several filters, a partition is
listed if it passes any of them.

A partition in mid-move shows its true replication factor, and a copy that is
still being added does not make it under-replicated.`,
		Example: `  kbal describe 'orders-*'
  kbal describe --under-replicated-partitions
  kbal describe orders --topology`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.run(func(ctx context.Context, s *ops.Session, args []string) error {
			request.Topics = append(request.Topics, args...)
			description, err := s.Describe(ctx, request)
			switch {
			case err != nil:
				return err
			case len(description.Partitions) == 0 && !a.json:
				if a.err.Terminal {
					a.err.Line("no such partitions")
				}
				return nil
			case topology:
				return show(a, description, render.Topology)
			default:
				return show(a, description, render.Partitions)
			}
		}),
	}
	addOptions(cmd, option.Describe(&request)...)
	cmd.Flags().BoolVar(&topology, "topology", false, "show a grid of partitions and brokers")
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	return cmd
}
