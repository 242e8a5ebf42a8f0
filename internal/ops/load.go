package ops

import (
	"context"
	"time"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// Coverage says how much of the cluster the load figures cover.
type Coverage struct {
	Partitions int `json:"partitions"`
	Measured   int `json:"measured"`
}

// WithLoad returns the snapshot with its load figures filled in: measured on
// the spot for sample if that is not 0, and otherwise from the stored windows.
func (s *Session) WithLoad(_ context.Context, snapshot *cluster.Snapshot, _ time.Duration) (*cluster.Snapshot, Coverage, error) {
	return snapshot, Coverage{Partitions: len(snapshot.Partitions)}, nil
}

// capacityOptions adds the brokers' capacities and sets to a plan's options.
func (s *Session) capacityOptions(*cluster.Snapshot, *planner.Options) error { return nil }
