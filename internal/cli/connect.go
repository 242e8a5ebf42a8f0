package cli

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/kafka"
	"github.com/kbal/kbal/internal/kafka/auth"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/state"
)

// securityFlags adds the flags that every command takes for a secured cluster.
// No secret has a flag, since ps shows flags.
func securityFlags(flags *pflag.FlagSet) {
	setting(flags, "command-config",
		"a client.properties `file` with TLS and SASL settings, as Kafka's tools or kcat read it")
}

// backend wires operations to real Kafka. Call disconnect once the backend is closed.
func (a *app) backend(settings *config.Settings) (backend *ops.Backend, disconnect func()) {
	// An unreadable file matters only to a command that connects.
	source, unreadable := auth.Read(settings.Security)
	if unreadable == nil {
		unreadable = adoptBootstrap(settings, source.Bootstrap())
	}
	var client *kafka.Client
	backend = &ops.Backend{
		Connect: func(ctx context.Context) (admin.Cluster, error) {
			if unreadable != nil {
				return nil, unreadable
			}
			profile, err := source.Profile()
			if err != nil {
				return nil, err
			}
			client, err = kafka.Connect(ctx, kafka.Options{Bootstrap: settings.BootstrapServer, Access: profile})
			if err != nil {
				return nil, err
			}
			return client, nil
		},
		OpenStore: func(_ context.Context, clusterID string) (state.Store, error) {
			return openStore(settings, client, clusterID)
		},
	}
	return backend, func() {
		if client != nil {
			client.Close()
		}
	}
}

// adoptBootstrap uses the addresses of the command-config file, unless bootstrap-server is set.
func adoptBootstrap(settings *config.Settings, addresses []string) error {
	const key = "bootstrap-server"
	if len(addresses) == 0 || settings.IsSet(key) {
		return nil
	}
	override := config.Override{Key: key, Text: strings.Join(addresses, ","), Origin: settings.Security.CommandConfig}
	adopted, err := settings.With(override)
	if err == nil {
		*settings = *adopted
	}
	return err
}

// openStore returns the store that the settings name. Only one in Kafka needs the client.
func openStore(settings *config.Settings, client *kafka.Client, clusterID string) (state.Store, error) {
	if settings.State == config.StateInKafka {
		return client.OpenStore()
	}
	folder, err := settings.StateFolder(clusterID)
	return state.Dir(folder), err
}
