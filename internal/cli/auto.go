package cli

import "github.com/spf13/cobra"

// autoCommands returns the commands that watch and heal.
func (a *app) autoCommands() []*cobra.Command { return nil }
