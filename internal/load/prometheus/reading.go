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

	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/text/words"
)

// grid is the times at which a query is evaluated.
type grid struct {
	end   time.Time
	step  time.Duration
	steps int
}

func (g grid) time(step int) time.Time { return g.end.Add(-time.Duration(g.steps-1-step) * g.step) }

// query is PromQL with the config key that replaces it.
type query struct {
	key, text string
	// byTopic says that series have a topic label. Those without are brokers' totals, and are dropped.
	byTopic bool
}

// answer is a query's series by topic and broker. The topic is "" where the query has none.
type answer struct {
	series map[string]map[int32]load.Series
	// received counts all series, and notNumbers lists the brokers whose series held no usable value.
	received   int
	notNumbers []int32
}

func (a answer) brokers() map[int32]load.Series { return a.series[""] }

// reading is a run of queries about one cluster, and what was wrong with their answers.
type reading struct {
	*Client
	cluster   Cluster
	owners    map[string]owner
	unmatched map[string]bool
	warnings  []string
}

type owner struct {
	id    int32
	known bool
}

func (c *Client) reading(of Cluster) *reading {
	return &reading{Client: c, cluster: of, owners: map[string]owner{}, unmatched: map[string]bool{}}
}

func (r *reading) warn(format string, args ...any) {
	if warning := words.Printable(fmt.Sprintf(format, args...)); !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// finish returns the warnings.
func (r *reading) finish() []string {
	if len(r.unmatched) > 0 {
		var values []string
		for _, value := range slices.Sorted(maps.Keys(r.unmatched)) {
			values = append(values, strconv.Quote(value))
		}
		r.warn("Prometheus series with %s %s match no broker and are left out; set prometheus.labels, broker-label, broker-pattern or brokers",
			r.options.BrokerLabel, words.List(values))
	}
	return r.warnings
}

func (r *reading) matrix(ctx context.Context, q query, g grid) (model.Matrix, error) {
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	value, warnings, _, err := r.api.QueryRange(ctx, q.text, v1.Range{Start: g.time(0), End: g.end, Step: g.step})
	if err != nil {
		return nil, r.explain(q.key, err)
	}
	if len(warnings) > 0 {
		r.warn("Prometheus warns about the %s query: %s", q.key, strings.Join(warnings, "; "))
	}
	matrix, _ := value.(model.Matrix)
	return matrix, nil
}

// ask runs a query and sorts its series by topic and broker.
func (r *reading) ask(ctx context.Context, q query, g grid) (answer, error) {
	a := answer{series: map[string]map[int32]load.Series{}}
	if q.text == Off {
		return a, nil
	}
	matrix, err := r.matrix(ctx, q, g)
	a.received = len(matrix)
	for _, stream := range matrix {
		topic := ""
		if q.byTopic {
			topic = string(stream.Metric["topic"])
		}
		id, known := r.owner(string(stream.Metric[model.LabelName(r.options.BrokerLabel)]))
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
			r.warn("Prometheus has several series of the %s query for one broker, and the largest counts; if it watches several clusters, set prometheus.labels", q.key)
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
	return a, err
}

func (r *reading) owner(value string) (int32, bool) {
	o, cached := r.owners[value]
	if !cached {
		o.id, o.known = r.brokerOf(value, r.cluster)
		r.owners[value] = o
	}
	if !o.known {
		r.unmatched[value] = true
	}
	return o.id, o.known
}

// place puts a stream's usable values into series. It counts them, and those whose step had a value already, of which the larger stays.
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

// require is ask for a figure that every live broker should have. It warns of what the answer lacks.
func (r *reading) require(ctx context.Context, q query, g grid) (answer, error) {
	a, err := r.ask(ctx, q, g)
	if err != nil || q.text == Off {
		return a, err
	}
	if a.received == 0 {
		r.warn("Prometheus has no series for the %s query; check prometheus.names, labels and queries.%s", q.key, q.key)
		return a, nil
	}
	slices.Sort(a.notNumbers)
	if bad := slices.Compact(a.notNumbers); len(bad) > 0 {
		r.warn("Prometheus answers the %s query with NaN or another unusable value for %s", q.key, words.Brokers(bad))
	}
	if len(a.series) == 0 && len(a.notNumbers) == 0 && len(r.unmatched) == 0 {
		r.warn("the series of Prometheus's %s query have no topic label", q.key)
	}
	if silent := r.silent(q, a); len(a.series) > 0 && len(silent) > 0 {
		r.warn("Prometheus has no series of the %s query for %s", q.key, words.Brokers(silent))
	}
	return a, nil
}

// silent returns the live brokers of which the answer says nothing. One that leads nothing has no traffic to tell.
func (r *reading) silent(q query, a answer) []int32 {
	heard := map[int32]bool{}
	for _, brokers := range a.series {
		for id := range brokers {
			heard[id] = true
		}
	}
	var silent []int32
	for _, u := range r.cluster.Snapshot.Usage() {
		expected := r.cluster.Snapshot.Alive(u.Broker) && (!q.byTopic || u.Leaders > 0)
		if expected && !heard[u.Broker] && !slices.Contains(a.notNumbers, u.Broker) {
			silent = append(silent, u.Broker)
		}
	}
	return silent
}
