package cli

import "github.com/spf13/cobra"

// changeCommands returns the commands that run and steer a change.
func (a *app) changeCommands() []*cobra.Command { return nil }
