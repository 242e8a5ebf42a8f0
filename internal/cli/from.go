package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbal/kbal/internal/ingest"
	"github.com/kbal/kbal/pkg/cluster"
)

// fromOptions says what stands in for a live cluster.
type fromOptions struct {
	files []string
	// brokers points at the command's --brokers, if it has one.
	brokers *[]int32
}

// fromFlags adds --from to a command that only reads.
func (a *app) fromFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.from.files, "from", nil, "read this `file` (- for stdin) in place of a cluster")
}

// readFrom returns the snapshot that --from gives, or nil.
func (a *app) readFrom(ctx context.Context) (*cluster.Snapshot, error) {
	if len(a.from.files) == 0 {
		return nil, nil
	}
	var inputs []ingest.Input
	for _, file := range a.from.files {
		input, err := a.readInput(ctx, file)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	var hints ingest.Hints
	if a.from.brokers != nil {
		hints.Brokers = *a.from.brokers
	}
	snapshot, warnings, err := ingest.Snapshot(inputs, hints)
	for _, warning := range warnings {
		a.err.Warn(warning)
	}
	return snapshot, err
}
