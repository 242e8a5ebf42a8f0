package api

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/ops"
)

// stateTimeout is under Prometheus's default of 10 s for a scrape, so that an outage still shows in the metrics.
const stateTimeout = 5 * time.Second

func getMetrics(ctx context.Context, c *call) (answer, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&c.server.service.Metrics)
	addChangeMetrics(ctx, registry, c.session)
	families, err := registry.Gather()
	if err != nil {
		return answer{}, err
	}
	var body bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&body, family); err != nil {
			return answer{}, err
		}
	}
	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	return answer{status: http.StatusOK, contentType: string(format), body: body.Bytes()}, nil
}

// addChangeMetrics reads the pending change from the state, so every instance reports it, whichever runs it.
func addChangeMetrics(ctx context.Context, registry *prometheus.Registry, session *ops.Session) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	labels := prometheus.Labels{"cluster": session.ClusterName()}
	gauge := func(name, help string, value float64) {
		options := prometheus.GaugeOpts{Name: "kbal_" + name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return value }))
	}
	const readable = "Whether the state could be read."
	standing, err := session.Standing(ctx)
	if err != nil {
		gauge("state_readable", readable, 0)
		return
	}
	pending := cmp.Or(standing.Pending, &journal.Change{})
	progress := pending.Progress
	gauge("state_readable", readable, 1)
	gauge("change_id", "The id of the pending change, or 0.", float64(pending.ID))
	gauge("change_moves_running", "The pending change's moves in flight.", float64(progress.Running))
	gauge("change_moves_queued", "The pending change's moves that have not started.", float64(progress.Queued))
	gauge("change_moves_stalled", "The pending change's moves that make no progress.", float64(progress.Stalled))
	gauge("change_bytes_left", "The bytes that the pending change has yet to copy.", float64(progress.BytesLeft))
}
