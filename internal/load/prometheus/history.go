package prometheus

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/text/units"
)

const (
	// historySteps is how many means of each series are fetched, however long the history.
	historySteps = 24
	// fineSteps is the resolution of the search for the start of the history, and of the series that show anomalies.
	fineSteps = 240
)

// History returns the brokers' traffic and CPU over as much of the horizon as the server has, and warnings.
func (c *Client) History(
	ctx context.Context, of Cluster, now time.Time, horizon time.Duration,
) (*load.History, []string, error) {
	r, now := newReader(c, of), now.Truncate(time.Second)
	probe := c.queries.in
	if probe.text == off {
		probe = c.queries.cpu
	}
	length := r.historyLength(ctx, probe, now, horizon)
	if length > 0 && length < min(horizon, c.options.Interval) {
		r.warn("Prometheus has only %s of history, which is less than prometheus.interval, so its rates may read low",
			units.Span(length))
	}
	// In the first interval of a series, a rate is still climbing to its true value.
	if length < horizon {
		length -= c.options.Interval
	}
	g := gridOver(now, length, historySteps)
	h := &load.History{End: now, Step: g.step, Steps: g.steps}
	h.In, h.Out = r.traffic(ctx, c.queries.in, g), r.traffic(ctx, c.queries.out, g)
	if h.CPU = r.require(ctx, r.averaged(c.queries.cpu, g), g).brokers(); len(h.CPU) > 0 {
		// The CPU model works without these two, so their absence causes no warning.
		h.Replication = r.ask(ctx, r.averaged(c.queries.replication, g), g).brokers()
		h.Cores = map[int32]float64{} // The caller adds the configured cores, so it must not be nil.
		maps.Copy(h.Cores, r.latest(ctx, c.queries.cores, g)[""])
	}
	if r.err != nil {
		return nil, nil, r.err
	}
	return h, r.finish(), nil
}

// Anomalies returns the brokers whose flush time or CPU is far above their own history and their peers', and warnings.
func (c *Client) Anomalies(
	ctx context.Context, of Cluster, now time.Time, horizon time.Duration,
) ([]load.Anomaly, []string, error) {
	r, now := newReader(c, of), now.Truncate(time.Second)
	check := func(metric load.Metric, q query) []load.Anomaly {
		brokers := r.require(ctx, q, gridOver(now, r.historyLength(ctx, q, now, horizon), fineSteps)).brokers()
		maps.DeleteFunc(brokers, func(id int32, _ load.Series) bool { return !of.Snapshot.Alive(id) })
		return load.Anomalies(metric, brokers)
	}
	found := append(check(load.FlushTime, c.queries.flushTime), check(load.CPUUse, c.queries.cpu)...)
	if r.err != nil {
		return nil, nil, r.err
	}
	return found, r.finish(), nil
}

// gridOver cuts the period that ends now into steps of whole seconds.
func gridOver(now time.Time, length time.Duration, steps int) grid {
	step := max(time.Second, (length / time.Duration(steps)).Truncate(time.Second))
	return grid{end: now, step: step, steps: max(1, min(steps, int(length/step)))}
}

// historyLength returns how far back the query has values, up to the horizon.
func (r *reader) historyLength(ctx context.Context, q query, now time.Time, horizon time.Duration) time.Duration {
	if q.text == off {
		return 0
	}
	q.text = "count(" + q.text + "\n)"
	// The steps of a long horizon are too coarse for a short history, so a second query narrows the range.
	for range 2 {
		g := gridOver(now, horizon, fineSteps)
		matrix := r.matrix(ctx, q, g)
		if len(matrix) == 0 || len(matrix[0].Values) == 0 {
			return 0
		}
		first := matrix[0].Values[0].Timestamp.Time()
		if !first.After(g.time(0)) {
			return horizon
		}
		if length := now.Sub(first); length >= historySteps*g.step || g.step == time.Second {
			return length
		}
		horizon = now.Sub(first) + g.step
	}
	return horizon
}

// averaged makes the query return its mean over each step, if a step is longer than the query's own range.
func (r *reader) averaged(q query, g grid) query {
	if q.text != off && g.step > r.options.Interval {
		resolution := max(time.Second, min(r.options.Interval, g.step/2), g.step/fineSteps).Truncate(time.Second)
		// The line break ends any comment at the end of a user's query.
		q.text = fmt.Sprintf("avg_over_time((%s\n)[%s:%s])", q.text, promDuration(g.step), promDuration(resolution))
	}
	return q
}

func (r *reader) traffic(ctx context.Context, q query, g grid) load.Traffic {
	past := r.require(ctx, r.averaged(q, g), g)
	if len(past.series) == 0 {
		return load.Traffic{}
	}
	return load.Traffic{Past: past.series, Latest: r.latest(ctx, q, g)}
}

// latest returns the query's values at the end of the grid, by topic and broker.
func (r *reader) latest(ctx context.Context, q query, g grid) map[string]map[int32]float64 {
	values := map[string]map[int32]float64{}
	for topic, brokers := range r.ask(ctx, q, grid{end: g.end, step: g.step, steps: 1}).series {
		values[topic] = map[int32]float64{}
		for id, series := range brokers {
			values[topic][id] = series[0]
		}
	}
	return values
}
