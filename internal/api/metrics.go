package api

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/ops"
)

// stateTimeout is under Prometheus's default of 10 s for a scrape, so that an outage still shows in the metrics.
const stateTimeout = 5 * time.Second

// changeMetrics shows the pending change, whichever instance runs it.
func changeMetrics(ctx context.Context, session *ops.Session) prometheus.Collector {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	standing, err := session.Standing(ctx)
	var gauges []prometheus.Metric
	gauge := func(name, help string, value float64) {
		desc := prometheus.NewDesc("kbal_"+name, help, nil, prometheus.Labels{"cluster": session.ClusterName()})
		gauges = append(gauges, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value))
	}
	const readable = "Whether the state could be read."
	if err != nil {
		gauge("state_readable", readable, 0)
	} else {
		pending := cmp.Or(standing.Pending, &executor.Change{})
		progress := pending.Progress
		gauge("state_readable", readable, 1)
		gauge("change_id", "The id of the pending change, or 0.", float64(pending.ID))
		gauge("change_moves_running", "The pending change's moves in flight.", float64(progress.Running))
		gauge("change_moves_queued", "The pending change's moves that have not started.", float64(progress.Queued))
		gauge("change_moves_stalled", "The pending change's moves that gain nothing.", float64(progress.Stalled))
		gauge("change_bytes_left", "The bytes that the pending change has yet to copy.", float64(progress.BytesLeft))
	}
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, g := range gauges {
			out <- g
		}
	})
}
