package cli

import (
	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/ops"
)

// goalCommands returns the commands that show the goals.
func (a *app) goalCommands() []*cobra.Command { return nil }

// goalFlags adds the flags that choose a plan's goals.
func goalFlags(*cobra.Command, *ops.PlanRequest) {}
