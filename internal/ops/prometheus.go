package ops

import (
	"context"
	"maps"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/load/prometheus"
	"github.com/kbal/kbal/pkg/cluster"
)

// metricAnomalies returns the brokers whose metrics are far outside both their own history and their
// peers', and warnings about what Prometheus lacks. Without Prometheus there are none.
func metricAnomalies(ctx context.Context, s *Session, snapshot *cluster.Snapshot) ([]load.Anomaly, []string, error) {
	metrics, err := prometheusClient(s.Settings.Load.Prometheus)
	if metrics == nil {
		return nil, nil, err
	}
	of, err := scrapedCluster(ctx, s, snapshot)
	if err != nil {
		return nil, nil, err
	}
	return metrics.Anomalies(ctx, of, s.Clock.Now(), newMonitor(s).Horizon())
}

func backfill(
	ctx context.Context, s *Session, metrics *prometheus.Client, snapshot *cluster.Snapshot, estimate *load.Estimate,
) error {
	of, err := scrapedCluster(ctx, s, snapshot)
	if err != nil {
		return err
	}
	history, warnings, err := metrics.History(ctx, of, s.Clock.Now(), newMonitor(s).Horizon())
	if err != nil {
		return err
	}
	estimate.Warn(warnings...)
	if history.Cores != nil {
		maps.Copy(history.Cores, s.configuredCores(snapshot))
	}
	estimate.Backfill(history)
	return nil
}

// scrapedCluster returns the brokers and their host names, by which a series is matched to a broker.
func scrapedCluster(ctx context.Context, s *Session, snapshot *cluster.Snapshot) (prometheus.Cluster, error) {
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

// prometheusClient returns the configured client, or nil if there is none.
func prometheusClient(p config.Prometheus) (*prometheus.Client, error) {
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
