package load

import (
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Metric is a measure of a broker's health.
type Metric struct {
	name, unit string
	// floor is the value below which it is never reported.
	floor float64
}

// These metrics are watched.
var (
	FlushTime = Metric{name: "log flush time", unit: "ms", floor: 10}
	CPUUse    = Metric{name: "CPU", unit: "cores", floor: 0.5}
)

func (m Metric) String() string { return m.name }

const (
	// An anomalous value is over outlierFactor times both the broker's usual value and its peers' value, and over
	// peakFactor times the 95th percentile of the broker's history.
	outlierFactor = 2
	peakFactor    = 1.5
	// minHistory is the fewest earlier values from which a usual value is taken.
	minHistory = 5
)

// Anomaly is a broker whose metric is far outside both its own history and its peers.
type Anomaly struct {
	Broker int32
	Metric Metric
	// Value is the latest, Usual the median of the broker's history, and Peers the median of the others' latest.
	Value, Usual, Peers float64
}

// String describes the anomaly with its figures.
func (a Anomaly) String() string {
	figure := func(v float64) string {
		if v >= 100 {
			return fmt.Sprintf("%.0f %s", v, a.Metric.unit)
		}
		return fmt.Sprintf("%.3g %s", v, a.Metric.unit)
	}
	return fmt.Sprintf("broker %d's %s is %s, against its usual %s and its peers' %s",
		a.Broker, a.Metric, figure(a.Value), figure(a.Usual), figure(a.Peers))
}

// Hint gives the command that takes leadership off the broker.
func (a Anomaly) Hint() string {
	return fmt.Sprintf("kbal plan --demote-brokers %d | kbal execute -", a.Broker)
}

// baseline is a broker's latest value beside its history.
type baseline struct {
	latest, usual, peak float64
	hasHistory          bool
}

// Anomalies returns the brokers whose latest value is far above both their own history and their peers' values, and has
// risen by a far larger factor than their peers' values have.
func Anomalies(metric Metric, brokers map[int32]Series) []Anomaly {
	baselines := map[int32]baseline{}
	for id, series := range brokers {
		if _, current := series.at(len(series) - 1); current {
			baselines[id] = baselineOf(series.values())
		}
	}
	var found []Anomaly
	for _, id := range slices.Sorted(maps.Keys(baselines)) {
		s := baselines[id]
		if !s.hasHistory || s.latest < metric.floor || s.latest <= max(outlierFactor*s.usual, peakFactor*s.peak) {
			continue
		}
		peers, rise, ok := peersOf(id, baselines)
		if ok && s.latest > outlierFactor*peers && s.latest > outlierFactor*rise*s.usual {
			found = append(found, Anomaly{Broker: id, Metric: metric, Value: s.latest, Usual: s.usual, Peers: peers})
		}
	}
	return found
}

// baselineOf leaves the present run of high values out of the history, so that a broker that stays slow stays reported.
func baselineOf(values []float64) baseline {
	s := baseline{latest: values[len(values)-1]}
	history := values[:len(values)-1]
	if len(history) < minHistory {
		return s
	}
	low := quantile(0.25, history)
	for len(history) > minHistory && history[len(history)-1] > peakFactor*low {
		history = history[:len(history)-1]
	}
	s.usual, s.peak, s.hasHistory = quantile(0.5, history), quantile(0.95, history), true
	return s
}

// peersOf returns the median of the other brokers' latest values, and the median ratio of those to their usual values.
func peersOf(broker int32, baselines map[int32]baseline) (latest, rise float64, ok bool) {
	var values, rises []float64
	for id, s := range baselines {
		if id != broker {
			values = append(values, s.latest)
		}
		if id != broker && s.usual > 0 {
			rises = append(rises, s.latest/s.usual)
		}
	}
	return quantile(0.5, values), quantile(0.5, rises), len(values) > 0
}

// quantile returns 0 if there are no values.
func quantile(p float64, values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return stat.Quantile(p, stat.Empirical, slices.Sorted(slices.Values(values)), nil)
}
