package ops

import (
	"context"

	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/load/prometheus"
	"github.com/kbal/kbal/pkg/cluster"
)

// MetricAnomalies returns the brokers whose metrics are far outside both their own history and their
// peers', and warnings about what Prometheus lacks. Without Prometheus there are none.
func (s *Session) MetricAnomalies(ctx context.Context, snapshot *cluster.Snapshot) ([]load.Anomaly, []string, error) {
	metrics, err := s.prometheus()
	if metrics == nil {
		return nil, nil, err
	}
	of, err := s.scraped(ctx, snapshot)
	if err != nil {
		return nil, nil, err
	}
	return metrics.Anomalies(ctx, of, s.Clock.Now(), s.monitor().Horizon())
}

func (s *Session) backfill(ctx context.Context, metrics *prometheus.Client, snapshot *cluster.Snapshot, estimate *load.Estimate) error {
	of, err := s.scraped(ctx, snapshot)
	if err != nil {
		return err
	}
	history, warnings, err := metrics.History(ctx, of, s.Clock.Now(), s.monitor().Horizon())
	if err != nil {
		return err
	}
	estimate.Warn(warnings...)
	for id, cores := range s.configuredCores(snapshot) {
		if history.Cores != nil {
			history.Cores[id] = cores
		}
	}
	estimate.Backfill(history)
	return nil
}

// scraped returns what tells which broker a series belongs to.
func (s *Session) scraped(ctx context.Context, snapshot *cluster.Snapshot) (prometheus.Cluster, error) {
	of := prometheus.Cluster{Snapshot: snapshot}
	if s.Offline != nil {
		return of, nil
	}
	c, err := s.Cluster(ctx)
	if named, ok := c.(interface {
		Hosts(context.Context) (map[int32]string, error)
	}); ok {
		of.Hosts, err = named.Hosts(ctx)
	}
	return of, err
}

// prometheus returns the configured client, or nil if there is none.
func (s *Session) prometheus() (*prometheus.Client, error) {
	p := s.Settings.Load.Prometheus
	if p.URL == "" {
		return nil, nil
	}
	options := prometheus.Options{
		URL: p.URL.Reveal(), TokenFile: p.TokenFile, Timeout: p.Timeout, Interval: p.Interval,
		Names: p.Names, Queries: prometheus.Queries(p.Queries),
		BrokerLabel: p.BrokerLabel, BrokerPattern: p.BrokerPattern, Brokers: map[string]int32{},
	}
	for _, label := range p.Labels {
		options.Labels = append(options.Labels, prometheus.Label(label))
	}
	for _, b := range p.Brokers {
		options.Brokers[b.Value] = b.ID
	}
	return prometheus.New(options)
}
