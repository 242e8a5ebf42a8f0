package cli

import "github.com/spf13/cobra"

// loadCommands returns the commands that measure load.
func (a *app) loadCommands() []*cobra.Command { return nil }
