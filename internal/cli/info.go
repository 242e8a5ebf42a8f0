package cli

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/cli/render"
	"github.com/kbal/kbal/internal/ops"
)

func configCommand(a *app) *cobra.Command {
	return withOutput(a, &cobra.Command{
		Use:   "config",
		Short: "Print the settings in force, and where each came from",
		Long: `Print every setting and its origin, with secrets masked. It needs no cluster.

A flag overrides a KBAL_* variable, which overrides kbal.yaml. That file is the
one that --config or KBAL_CONFIG names, or else the first in ~/.config/kbal
($XDG_CONFIG_HOME/kbal) and /etc/kbal.`,
		Example: `  kbal config
  kbal config --cluster prod -o json`,
		RunE: a.run(func(_ context.Context, s *ops.Session, _ []string) error {
			return show(a, ops.Config(s.Settings, s.Log), render.Config)
		}),
	})
}

// version is set by the release build's linker.
var version string

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand(a *app) *cobra.Command {
	return withOutput(a, &cobra.Command{
		Use:     "version",
		Short:   "Print kbal's version",
		Example: "  kbal version",
		RunE: func(*cobra.Command, []string) error {
			info := versionInfo{Version: buildVersion(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return show(a, info, func(p *render.Printer, v versionInfo) {
				p.Line("kbal %s (%s, %s)", v.Version, v.Go, v.Platform)
			})
		},
	})
}
