package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/kafka"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/state"
)

func stateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state",
		Short: "Move kbal's state between a folder and Kafka",
		Long: `The state holds the pending change, the history, the times at which brokers went
down, the drained brokers and the load samples. It is kept in a folder, or with
--state kafka in the cluster itself.`,
		Example: "  kbal state copy --to kafka",
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(copyStateCommand(a))
	return cmd
}

func copyStateCommand(a *app) *cobra.Command {
	var to string
	var force bool
	cmd := &cobra.Command{
		Use:   "copy --to DIR|kafka",
		Short: "Copy the state to another store",
		Long: `Copy every record of the store that --state names to another. It takes both
locks, leaves the source as it is, and can be run again if it is cut short.
Afterwards, give every kbal that works on this cluster the new --state.`,
		Example: `  kbal state copy --to kafka
  kbal state copy --state kafka --to /var/lib/kbal`,
		Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, s *ops.Session, _ []string) error {
			target, err := openOtherStore(ctx, s, to)
			if err != nil {
				return err
			}
			source, err := s.Store(ctx)
			if err != nil {
				return errors.Join(err, target.Close())
			}
			result, err := ops.CopyState(ctx, source, target, force)
			return showOrFail(a, result, errors.Join(err, target.Close()), render.CopiedState)
		}),
	}
	cmd.Flags().StringVar(&to, "to", "", "the `store` to copy to: a folder, or \"kafka\"")
	cmd.Flags().BoolVar(&force, "force", false, "replace the state that the other store has")
	return withOutput(a, cmd)
}

// openOtherStore opens a second store of the session's cluster, after saying which cluster that is.
func openOtherStore(ctx context.Context, s *ops.Session, place string) (state.Store, error) {
	if place == "" {
		return nil, fault.Refuse("--to is missing").WithHint("kbal state copy --to kafka, or --to DIR")
	}
	settings, err := s.Settings.With(config.Override{Key: "state", Text: place, Origin: "--to"})
	if err != nil {
		return nil, err
	}
	address, err := s.Address(ctx)
	if err != nil {
		return nil, err
	}
	s.Log.Note(address)
	// Address has cached both, so neither can fail.
	id, _ := s.ClusterID(ctx)
	connection, _ := s.Cluster(ctx)
	client, _ := connection.(*kafka.Client)
	return openStore(settings, client, id)
}
