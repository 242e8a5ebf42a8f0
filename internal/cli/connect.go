package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/kafka"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/state"
)

// securityFlags adds the flags that every command takes for a secured cluster.
func securityFlags(*pflag.FlagSet) {}

// stateCommands returns the commands that work on the state itself.
func (a *app) stateCommands() []*cobra.Command { return nil }

// backend wires operations to real Kafka. Call disconnect once the backend is closed.
func (a *app) backend(settings *config.Settings) (backend *ops.Backend, disconnect func()) {
	var client *kafka.Client
	backend = &ops.Backend{
		Connect: func(ctx context.Context) (_ admin.Cluster, err error) {
			if client, err = kafka.Connect(ctx, kafka.Options{Bootstrap: settings.BootstrapServer}); err != nil {
				return nil, err
			}
			if c, ok := any(client).(admin.Cluster); ok {
				return c, nil
			}
			return nil, fault.Fail("the client has no admin calls")
		},
		OpenStore: func(_ context.Context, clusterID string) (state.Store, error) {
			folder, err := settings.StateFolder(clusterID)
			return state.Dir(folder), err
		},
	}
	return backend, func() {
		if client != nil {
			client.Close()
		}
	}
}
