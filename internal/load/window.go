package load

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kbal/kbal/pkg/cluster"
)

// head is the latest sample and the window that is still filling. It is all that the next sample needs. Like window, it
// is stored with gob, so its fields and those of its nested types must keep their names.
type head struct {
	Last  *sample
	Start time.Time
	// Samples counts those in the window, and Seconds the time that they span.
	Samples int
	Seconds float64
	// Tallies has an entry for each log of Last.
	Tallies map[string][]tally
}

// tally is one partition's traffic in the window that is filling.
type tally struct{ In, Out sum }

// sum is an amount of bytes over the time in which it was measured.
type sum struct {
	Bytes, Seconds float64
	Samples        uint8
}

// add counts an interval. The first sample counts as well, although it ends no interval.
func (s *sum) add(bytes cluster.Optional[float64], seconds float64) {
	if bytes.Known {
		s.Bytes += bytes.Value
		s.Seconds += seconds
	}
	if (bytes.Known || s.Samples == 0) && s.Samples < math.MaxUint8 {
		s.Samples++
	}
}

func (s *sum) addRate(bytesPerSec, seconds float64) {
	s.Bytes += bytesPerSec * seconds
	s.Seconds += seconds
}

// rate returns the bytes per second, which is unknown if no time was measured.
func (s sum) rate() cluster.Optional[float64] {
	if s.Seconds == 0 {
		return cluster.Optional[float64]{}
	}
	return cluster.Known(s.Bytes / s.Seconds)
}

// add counts the interval from the last sample to s, and returns what could not be measured in it.
func (h *head) add(s *sample) gaps {
	v, missed, seconds := interval{before: h.Last, after: s}, gaps{}, 0.0
	if !h.Last.At.IsZero() {
		seconds = s.At.Sub(h.Last.At).Seconds()
	}
	tallies := make(map[string][]tally, len(s.Topics))
	for name, now := range s.Topics {
		was := h.Last.Topics[name]
		counted := make([]tally, len(now.Logs))
		if !was.ID.differs(now.ID) {
			copy(counted, h.Tallies[name])
		}
		for number := range counted {
			t := v.measure(was, now, number)
			counted[number].In.add(t.in, seconds)
			counted[number].Out.add(t.out, seconds)
			if now.Logs[number].Gap = t.gap; t.gap != noGap {
				missed.add(t.gap, cluster.PartitionID{Topic: name, Number: int32(number)})
			}
		}
		tallies[name] = counted
	}
	h.Last, h.Tallies = s, tallies
	h.Samples++
	h.Seconds += seconds
	return missed
}

// window is the mean traffic of every partition over a period, laid out in columns so that it compresses well.
type window struct {
	Start, End time.Time
	Samples    int
	Seconds    float64
	Topics     []topicWindow
	// In and Out list the partitions of each topic in turn.
	In, Out column
}

type topicWindow struct {
	Name       string
	ID         topicChecksum
	Partitions int
}

// column holds a rate for each partition, and the number of samples behind it: 0 where the rate is unknown.
type column struct {
	BytesPerSec []float32
	Samples     []uint8
}

// droppedBits are the low bits of a stored rate. Rounding them away costs 0.01% and saves a third of the space.
const droppedBits = 1<<11 - 1

func (c *column) append(s sum) {
	rate := s.rate()
	if !rate.Known {
		s.Samples = 0
	}
	rounded := (math.Float32bits(float32(rate.Value)) + droppedBits/2) &^ droppedBits
	c.BytesPerSec = append(c.BytesPerSec, math.Float32frombits(rounded))
	c.Samples = append(c.Samples, s.Samples)
}

// window returns the head's traffic so far as a window.
func (h *head) window() *window {
	w := &window{Start: h.Start, End: h.Last.At, Samples: h.Samples, Seconds: h.Seconds}
	for _, name := range slices.Sorted(maps.Keys(h.Tallies)) {
		tallies := h.Tallies[name]
		w.Topics = append(w.Topics, topicWindow{Name: name, ID: h.Last.Topics[name].ID, Partitions: len(tallies)})
		for _, t := range tallies {
			w.In.append(t.In)
			w.Out.append(t.Out)
		}
	}
	return w
}
