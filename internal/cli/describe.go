package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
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
			case len(description.Partitions) == 0 && a.output != outputJSON:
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
	flags := cmd.Flags()
	flags.BoolVar(&request.UnderReplicated, "under-replicated-partitions", false, "only partitions with a replica out of sync")
	flags.BoolVar(&request.UnderMinISR, "under-min-isr-partitions", false, "only partitions with fewer in-sync replicas than min.insync.replicas")
	flags.BoolVar(&request.Unavailable, "unavailable-partitions", false, "only partitions without a leader")
	flags.BoolVar(&request.Reassigning, "reassigning", false, "only partitions in mid-move")
	flags.BoolVar(&topology, "topology", false, "draw brokers against partitions")
	patternsFlag(flags, &request.Topics, "topics", "the same as TOPIC, as kafka-topics spells it")
	a.fromFlags(cmd)
	a.outputFlag(cmd)
	return cmd
}
