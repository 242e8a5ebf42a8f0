package ops

import (
	"context"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

// Coverage says how much of the cluster the load figures cover, where they come from and what they lack.
type Coverage = load.Coverage

// Sample records one load sample. It takes no lock.
func (s *Session) Sample(ctx context.Context) (load.Sampled, error) {
	source, err := loadSource(ctx, s)
	if err != nil {
		return load.Sampled{}, err
	}
	monitor := newMonitor(s)
	if monitor.Records, err = s.Store(ctx); err != nil {
		return load.Sampled{}, err
	}
	return monitor.Sample(ctx, source)
}

// WithLoad returns the snapshot with its load figures filled in. If sample is not 0 it measures for that long, and
// otherwise it reads the stored windows and Prometheus. An offline snapshot that has figures keeps them. A figure
// that was not measured stays unknown, and the coverage's warnings, which are also logged, say why.
func (s *Session) WithLoad(
	ctx context.Context, snapshot *cluster.Snapshot, sample time.Duration,
) (*cluster.Snapshot, Coverage, error) {
	if own := load.CoverageOf(snapshot); s.Offline != nil && sample == 0 && own.Measured+own.MeasuredOut > 0 {
		return snapshot, own, nil
	}
	metrics, err := prometheusClient(s.Settings.Load.Prometheus)
	if err != nil {
		return nil, Coverage{}, err
	}
	estimate, err := estimateLoad(ctx, s, snapshot, sample)
	if err != nil {
		return nil, Coverage{}, err
	}
	if metrics != nil {
		if err := backfill(ctx, s, metrics, snapshot, estimate); ctx.Err() != nil {
			return nil, Coverage{}, ctx.Err()
		} else if err != nil {
			estimate.Warn(fmt.Sprintf("load goes without Prometheus: %v", err))
		}
	}
	loaded, coverage := estimate.Apply()
	for _, warning := range coverage.Warnings {
		s.Log.Warn(warning)
	}
	return loaded, coverage, nil
}

func estimateLoad(
	ctx context.Context, s *Session, snapshot *cluster.Snapshot, sample time.Duration,
) (_ *load.Estimate, err error) {
	monitor := newMonitor(s)
	if sample == 0 {
		if monitor.Records, err = s.Store(ctx); err != nil {
			return nil, err
		}
		return monitor.FromWindows(ctx, snapshot)
	}
	if sample < load.MinInterval {
		return nil, fault.Refuse("cannot measure load in %s", sample).WithHint("give it longer, such as --sample 30s")
	}
	source, err := loadSource(ctx, s)
	if err != nil {
		return nil, err
	}
	s.Log.Note("measuring load for " + units.Span(sample))
	return monitor.Measure(ctx, source, snapshot, sample)
}

// newMonitor returns a monitor that has no records yet.
func newMonitor(s *Session) load.Monitor {
	return load.Monitor{Settings: load.Settings(s.Settings.Load.Sampling), Clock: s.Clock}
}

func loadSource(ctx context.Context, s *Session) (load.Source, error) {
	c, err := s.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	source, ok := c.(load.Source)
	if !ok {
		return nil, fault.Fail("this cluster does not tell its offsets, so its load cannot be sampled")
	}
	return source, nil
}
