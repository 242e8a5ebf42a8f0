package load

import (
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Metric is a figure that tells of a broker's health.
type Metric string

// The metrics that are watched.
const (
	FlushTime Metric = "log flush time"
	CPUUse    Metric = "CPU"
)

// scales gives each metric's unit, and the value under which it is never a worry.
var scales = map[Metric]struct {
	unit  string
	floor float64
}{
	FlushTime: {unit: "ms", floor: 10},
	CPUUse:    {unit: "cores", floor: 0.5},
}

const (
	// farOut is how many times its usual value, and its peers', a broker's must be.
	farOut = 2
	// abovePeak is how many times the 95th percentile of its own history it must be.
	abovePeak = 1.5
	// minHistory is the fewest earlier values that show what is usual.
	minHistory = 5
)

// Anomaly is a broker whose metric is far outside both its own history and its peers.
type Anomaly struct {
	Broker int32  `json:"broker"`
	Metric Metric `json:"metric"`
	// Value is the latest, Usual the median of the broker's history, and Peers the median of the others' latest.
	Value float64 `json:"value"`
	Usual float64 `json:"usual"`
	Peers float64 `json:"peers"`
}

// String gives the facts.
func (a Anomaly) String() string {
	figure := func(v float64) string {
		if v >= 100 {
			return fmt.Sprintf("%.0f %s", v, scales[a.Metric].unit)
		}
		return fmt.Sprintf("%.3g %s", v, scales[a.Metric].unit)
	}
	return fmt.Sprintf("broker %d's %s is %s, against its usual %s and its peers' %s", a.Broker, a.Metric, figure(a.Value), figure(a.Usual), figure(a.Peers))
}

// Hint gives the command that takes leadership off the broker.
func (a Anomaly) Hint() string {
	return fmt.Sprintf("kbal plan --demote-brokers %d | kbal execute -", a.Broker)
}

// standing is a broker's latest value beside its history.
type standing struct {
	latest, usual, peak float64
	hasHistory          bool
}

// Anomalies returns the brokers whose latest value is far above their own
// history and their peers' values, and has risen far more than their peers' have.
func Anomalies(metric Metric, brokers map[int32]Series) []Anomaly {
	standings := map[int32]standing{}
	for id, series := range brokers {
		if _, current := series.at(len(series) - 1); current {
			standings[id] = standingOf(series.values())
		}
	}
	var found []Anomaly
	for _, id := range slices.Sorted(maps.Keys(standings)) {
		s := standings[id]
		if !s.hasHistory || s.latest < scales[metric].floor || s.latest <= max(farOut*s.usual, abovePeak*s.peak) {
			continue
		}
		if peers, rise, ok := peersOf(id, standings); ok && s.latest > farOut*peers && s.latest > farOut*rise*s.usual {
			found = append(found, Anomaly{Broker: id, Metric: metric, Value: s.latest, Usual: s.usual, Peers: peers})
		}
	}
	return found
}

// standingOf takes as history what came before the present run of high values,
// so that a broker that stays slow does not soon become its own norm.
func standingOf(values []float64) standing {
	s := standing{latest: values[len(values)-1]}
	history := values[:len(values)-1]
	if len(history) < minHistory {
		return s
	}
	low := quantile(0.25, history)
	for len(history) > minHistory && history[len(history)-1] > abovePeak*low {
		history = history[:len(history)-1]
	}
	s.usual, s.peak, s.hasHistory = quantile(0.5, history), quantile(0.95, history), true
	return s
}

// peersOf returns the median of the other brokers' latest values, and of how many times their usual values those are.
func peersOf(broker int32, standings map[int32]standing) (latest, rise float64, ok bool) {
	var values, rises []float64
	for id, s := range standings {
		if id != broker {
			values = append(values, s.latest)
		}
		if id != broker && s.usual > 0 {
			rises = append(rises, s.latest/s.usual)
		}
	}
	if len(values) == 0 {
		return 0, 0, false
	}
	if len(rises) > 0 {
		rise = quantile(0.5, rises)
	}
	return quantile(0.5, values), rise, true
}

func quantile(p float64, values []float64) float64 {
	return stat.Quantile(p, stat.Empirical, slices.Sorted(slices.Values(values)), nil)
}
