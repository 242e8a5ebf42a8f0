package prometheus

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// grid is the times at which a query is evaluated.
type grid struct {
	end   time.Time
	step  time.Duration
	steps int
}

func (g grid) time(step int) time.Time { return g.end.Add(-time.Duration(g.steps-1-step) * g.step) }

// answer is a query's series by topic and broker. The topic is "" if the query has none.
type answer struct {
	series map[string]map[int32]load.Series
	// received counts all series, and notNumbers lists the brokers whose series held no usable value.
	received   int
	notNumbers []int32
}

func (a answer) brokers() map[int32]load.Series { return a.series[""] }

// reader runs a sequence of queries about one cluster. Once one fails, err is set and the rest return nothing.
type reader struct {
	*Client
	cluster Cluster
	// matched and unmatched cache the broker of each value of the broker label.
	matched   map[string]int32
	unmatched map[string]bool
	warnings  []string
	err       error
}

func newReader(c *Client, of Cluster) *reader {
	return &reader{Client: c, cluster: of, matched: map[string]int32{}, unmatched: map[string]bool{}}
}

func (r *reader) warn(format string, args ...any) {
	if warning := words.Printable(fmt.Sprintf(format, args...)); !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// finish returns the warnings, after adding the one about series that match no broker.
func (r *reader) finish() []string {
	if values := lists.Map(slices.Sorted(maps.Keys(r.unmatched)), strconv.Quote); len(values) > 0 {
		r.warn("Prometheus series with %s %s match no broker and are left out; "+
			"set prometheus.labels, broker-label, broker-pattern or brokers", r.options.BrokerLabel, words.List(values))
	}
	return r.warnings
}

func (r *reader) matrix(ctx context.Context, q query, g grid) model.Matrix {
	if r.err != nil || q.text == off {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	value, warnings, _, err := r.api.QueryRange(ctx, q.text, v1.Range{Start: g.time(0), End: g.end, Step: g.step})
	if err != nil {
		r.err = r.explain(q.key, err)
		return nil
	}
	if len(warnings) > 0 {
		r.warn("Prometheus warns about the %s query: %s", q.key, strings.Join(warnings, "; "))
	}
	matrix, _ := value.(model.Matrix)
	return matrix
}

// ask runs a query and groups its series by topic and broker.
func (r *reader) ask(ctx context.Context, q query, g grid) answer {
	matrix := r.matrix(ctx, q, g)
	a := answer{series: map[string]map[int32]load.Series{}, received: len(matrix)}
	for _, stream := range matrix {
		topic := ""
		if q.byTopic {
			topic = string(stream.Metric["topic"])
		}
		id, known := r.brokerOf(string(stream.Metric[model.LabelName(r.options.BrokerLabel)]))
		if !known || (q.byTopic && topic == "") {
			continue
		}
		series := a.series[topic][id]
		if series == nil {
			series = load.NewSeries(g.steps)
		}
		placed, doubled := place(series, stream.Values, g)
		// A broker that changes its address has two series for a step or two.
		if doubled > 2 {
			r.warn("Prometheus has several series of the %s query for one broker, and the largest counts; "+
				"if it watches several clusters, set prometheus.labels", q.key)
		}
		if placed == 0 {
			a.notNumbers = append(a.notNumbers, id)
			continue
		}
		if a.series[topic] == nil {
			a.series[topic] = map[int32]load.Series{}
		}
		a.series[topic][id] = series
	}
	return a
}

func (r *reader) brokerOf(value string) (int32, bool) {
	id, known := r.matched[value]
	if known || r.unmatched[value] {
		return id, known
	}
	if id, known = r.match(value, r.cluster); known {
		r.matched[value] = id
	} else {
		r.unmatched[value] = true
	}
	return id, known
}

// place copies the usable points into series, and keeps the larger value where a step has one already. It counts the
// usable points, and those among them that met an earlier value.
func place(series load.Series, points []model.SamplePair, g grid) (placed, doubled int) {
	for _, point := range points {
		step := int(math.Round(float64(point.Timestamp.Time().Sub(g.time(0))) / float64(g.step)))
		value := float64(point.Value)
		if usable := value >= 0 && !math.IsInf(value, 0); usable && step >= 0 && step < len(series) {
			if !math.IsNaN(series[step]) {
				value = max(value, series[step])
				doubled++
			}
			series[step] = value
			placed++
		}
	}
	return placed, doubled
}

// require is ask for a figure that every live broker should have. It warns about whatever the answer lacks.
func (r *reader) require(ctx context.Context, q query, g grid) answer {
	a := r.ask(ctx, q, g)
	if a.received == 0 {
		if q.text != off {
			r.warn("Prometheus has no series for the %s query; check prometheus.names, labels and queries.%[1]s", q.key)
		}
		return a
	}
	if bad := lists.Distinct(a.notNumbers); len(bad) > 0 {
		r.warn("Prometheus answers the %s query with NaN or another unusable value for %s", q.key, words.Brokers(bad))
	}
	if len(a.series) == 0 && len(a.notNumbers) == 0 && len(r.unmatched) == 0 {
		r.warn("the series of Prometheus's %s query have no topic label", q.key)
	}
	if missing := a.missingBrokers(r.cluster.Snapshot, q.byTopic); len(a.series) > 0 && len(missing) > 0 {
		r.warn("Prometheus has no series of the %s query for %s", q.key, words.Brokers(missing))
	}
	return a
}

// missingBrokers returns the live brokers that have no series. A broker that leads nothing needs no series by topic.
func (a answer) missingBrokers(s *cluster.Snapshot, byTopic bool) (missing []int32) {
	present := map[int32]load.Series{}
	for _, brokers := range a.series {
		maps.Copy(present, brokers)
	}
	for _, u := range s.Usage() {
		expected := s.Alive(u.Broker) && (!byTopic || u.Leaders > 0)
		if expected && present[u.Broker] == nil && !slices.Contains(a.notNumbers, u.Broker) {
			missing = append(missing, u.Broker)
		}
	}
	return missing
}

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
