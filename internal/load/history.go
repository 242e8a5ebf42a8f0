package load

import (
	"math"
	"time"
)

// Series is a metric at even steps in time, oldest first. NaN stands for a step with no value.
type Series []float64

// NewSeries returns a series with no value at any of its steps.
func NewSeries(steps int) Series {
	s := make(Series, steps)
	for i := range s {
		s[i] = math.NaN()
	}
	return s
}

// values returns the values that the series has.
func (s Series) values() []float64 {
	var values []float64
	for _, v := range s {
		if !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	return values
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
	// Latest tells how each topic's traffic is spread under today's leaders.
	Latest map[string]map[int32]float64
}

// History is what a metrics server remembers of the brokers. Each value is the mean of the step that ends at its time.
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

// middle returns the time halfway through a step.
func (h *History) middle(step int) time.Time {
	return h.End.Add(-time.Duration(h.Steps-1-step)*h.Step - h.Step/2)
}
