package prometheus

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/text/units"
)

const (
	// historySteps is how many means of each series are fetched, however long the history.
	historySteps = 24
	// probeSteps is how finely the start of the history is searched for, and how finely a broker's health is followed.
	probeSteps = 240
)

// History returns the brokers' traffic and CPU over the horizon, or over as much of it as the server has, and warnings about what it lacks.
func (c *Client) History(ctx context.Context, of Cluster, now time.Time, horizon time.Duration) (*load.History, []string, error) {
	r, now := c.reading(of), now.Truncate(time.Second)
	in := query{key: "bytes-in", text: c.queries.BytesIn, byTopic: true}
	out := query{key: "bytes-out", text: c.queries.BytesOut, byTopic: true}
	cpu := query{key: "cpu", text: c.queries.CPU}
	probe := in
	if in.text == Off {
		probe = cpu
	}
	reach, err := r.reach(ctx, probe, now, horizon)
	if err != nil {
		return nil, nil, err
	}
	if reach > 0 && reach < min(horizon, c.options.Interval) {
		r.warn("Prometheus has only %s of history, which is less than prometheus.interval, so its rates may read low", units.Span(reach))
	}
	// In the first interval of a series, a rate is still climbing to its true value.
	if reach < horizon {
		reach -= c.options.Interval
	}
	g := gridOver(now, reach, historySteps)
	h := &load.History{End: now, Step: g.step, Steps: g.steps}
	if h.In, err = r.traffic(ctx, in, g); err != nil {
		return nil, nil, err
	}
	if h.Out, err = r.traffic(ctx, out, g); err != nil {
		return nil, nil, err
	}
	if err := r.processors(ctx, cpu, g, h); err != nil {
		return nil, nil, err
	}
	return h, r.finish(), nil
}

// gridOver cuts the time that ends now into steps of whole seconds.
func gridOver(now time.Time, reach time.Duration, steps int) grid {
	step := max(time.Second, (reach / time.Duration(steps)).Truncate(time.Second))
	return grid{end: now, step: step, steps: max(1, min(steps, int(reach/step)))}
}

// reach returns how far back the query has values, within the horizon.
func (r *reading) reach(ctx context.Context, q query, now time.Time, horizon time.Duration) (time.Duration, error) {
	if q.text == Off {
		return 0, nil
	}
	q.text = "count(" + q.text + "\n)"
	// A short history falls between the steps of a long horizon, so a second look is closer.
	for range 2 {
		g := gridOver(now, horizon, probeSteps)
		matrix, err := r.matrix(ctx, q, g)
		if err != nil || len(matrix) == 0 || len(matrix[0].Values) == 0 {
			return 0, err
		}
		first := matrix[0].Values[0].Timestamp.Time()
		if !first.After(g.time(0)) {
			return horizon, nil
		}
		if reach := now.Sub(first); reach >= historySteps*g.step || g.step == time.Second {
			return reach, nil
		}
		horizon = now.Sub(first) + g.step
	}
	return horizon, nil
}

// mean makes the query give its mean over each step, where a step is longer than the query itself looks back.
func (r *reading) mean(q query, g grid) query {
	if q.text != Off && g.step > r.options.Interval {
		resolution := max(time.Second, min(r.options.Interval, g.step/2), g.step/probeSteps).Truncate(time.Second)
		// The line break ends a comment at the end of a user's query.
		q.text = fmt.Sprintf("avg_over_time((%s\n)[%s:%s])", q.text, promDuration(g.step), promDuration(resolution))
	}
	return q
}

func (r *reading) traffic(ctx context.Context, q query, g grid) (load.Traffic, error) {
	past, err := r.require(ctx, r.mean(q, g), g)
	if err != nil || len(past.series) == 0 {
		return load.Traffic{}, err
	}
	latest, err := r.ask(ctx, q, grid{end: g.end, step: g.step, steps: 1})
	traffic := load.Traffic{Past: past.series, Latest: map[string]map[int32]float64{}}
	for topic, brokers := range latest.series {
		traffic.Latest[topic] = lastValues(brokers)
	}
	return traffic, err
}

// processors reads the CPU, and what only the CPU model needs. The model does without the latter, so their absence is no warning.
func (r *reading) processors(ctx context.Context, q query, g grid, h *load.History) error {
	cpu, err := r.require(ctx, r.mean(q, g), g)
	if err != nil || len(cpu.series) == 0 {
		return err
	}
	replication, err := r.ask(ctx, r.mean(query{key: "replication-bytes-in", text: r.queries.ReplicationBytesIn}, g), g)
	if err != nil {
		return err
	}
	cores, err := r.ask(ctx, query{key: "cores", text: r.queries.Cores}, grid{end: g.end, step: g.step, steps: 1})
	h.CPU, h.Replication, h.Cores = cpu.brokers(), replication.brokers(), lastValues(cores.brokers())
	return err
}

func lastValues(brokers map[int32]load.Series) map[int32]float64 {
	values := map[int32]float64{}
	for id, series := range brokers {
		if last := series[len(series)-1]; !math.IsNaN(last) {
			values[id] = last
		}
	}
	return values
}

// Anomalies returns the brokers whose flush time or CPU is far outside both their history over the horizon and their peers', and warnings.
func (c *Client) Anomalies(ctx context.Context, of Cluster, now time.Time, horizon time.Duration) ([]load.Anomaly, []string, error) {
	r, now := c.reading(of), now.Truncate(time.Second)
	var found []load.Anomaly
	for _, watched := range []struct {
		metric load.Metric
		query  query
	}{
		{load.FlushTime, query{key: "flush-time", text: c.queries.FlushTime}},
		{load.CPUUse, query{key: "cpu", text: c.queries.CPU}},
	} {
		reach, err := r.reach(ctx, watched.query, now, horizon)
		if err != nil {
			return nil, nil, err
		}
		a, err := r.require(ctx, watched.query, gridOver(now, reach, probeSteps))
		if err != nil {
			return nil, nil, err
		}
		brokers := a.brokers()
		for id := range brokers {
			if !of.Snapshot.Alive(id) {
				delete(brokers, id)
			}
		}
		found = append(found, load.Anomalies(watched.metric, brokers)...)
	}
	return found, r.finish(), nil
}
