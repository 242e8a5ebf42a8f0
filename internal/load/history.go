package load

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Series is a metric at even steps in time, oldest first. NaN stands for a step with no value.
type Series []float64

// NewSeries returns a series with no value at any of its steps.
func NewSeries(steps int) Series { return slices.Repeat(Series{math.NaN()}, steps) }

func (s Series) values() []float64 { return slices.DeleteFunc(slices.Clone(s), math.IsNaN) }

// add adds other, multiplied by factor, to s and returns s. A nil s stands for a new series of the given length.
func (s Series) add(other Series, factor float64, steps int) Series {
	if s == nil {
		s = NewSeries(steps)
	}
	for step := range s {
		if value, ok := other.at(step); ok {
			sofar, _ := s.at(step)
			s[step] = sofar + value*factor
		}
	}
	return s
}

// at returns the value at a step, and whether there is one. A nil series has none.
func (s Series) at(step int) (float64, bool) {
	if step < 0 || step >= len(s) || math.IsNaN(s[step]) {
		return 0, false
	}
	return s[step], true
}

// Traffic is one direction of the clients' bytes per second, by topic and then by broker.
type Traffic struct {
	Past map[string]map[int32]Series
	// Latest holds the newest values, which show how each topic's traffic is spread over its present leaders.
	Latest map[string]map[int32]float64
}

// byBroker sums each broker's series over all topics.
func (t Traffic) byBroker(steps int) map[int32]Series {
	totals := map[int32]Series{}
	for _, topic := range slices.Sorted(maps.Keys(t.Past)) {
		for id, series := range t.Past[topic] {
			totals[id] = totals[id].add(series, 1, steps)
		}
	}
	return totals
}

// History is the brokers' past metrics. Each value is the mean over the step that ends at its time.
type History struct {
	// End is the time of the last of the Steps values in each series.
	End   time.Time
	Step  time.Duration
	Steps int

	In, Out Traffic
	// Replication is the bytes per second that each broker fetched as a follower. It may be empty.
	Replication map[int32]Series
	// CPU is the cores that each broker used, and Cores how many it has, where that is known.
	CPU   map[int32]Series
	Cores map[int32]float64
}
