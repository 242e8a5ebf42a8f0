package load

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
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

// Backfill fits the CPU model to h, and takes from h the traffic of the time that no valid window covers. After
// [Monitor.Measure] it only fits the model.
func (e *Estimate) Backfill(h *History) {
	e.initTopics()
	if len(h.CPU) > 0 {
		e.cpu = estimateCPU(h, e.topics, e.Warn)
	}
	if e.onTheSpot {
		return
	}
	empty := func(p *cluster.Partition) bool { return p.SizeBytes == cluster.Known[int64](0) }
	unread := func(p *cluster.Partition) bool { return empty(p) || len(h.In.Past[p.Topic]) > 0 }
	e.fill(h, direction{"in", h.In, func(t *topicEstimate) []sum { return t.in }, empty})
	e.fill(h, direction{"out", h.Out, func(t *topicEstimate) []sum { return t.out }, unread})
}

// direction selects bytes in or bytes out.
type direction struct {
	name string
	Traffic
	sums func(*topicEstimate) []sum
	// idle confirms that a partition with no series has no traffic. A broker creates a series at the topic's first byte,
	// but an exporter may also be dropping it.
	idle func(*cluster.Partition) bool
}

// fill adds each topic's past traffic to its partitions. A partition without samples gets all of it, and one with
// samples gets that of the steps that no window covers.
func (e *Estimate) fill(h *History, d direction) {
	if len(d.Past) == 0 {
		return
	}
	sampled := make([]bool, h.Steps)
	for step := range sampled {
		middle := h.End.Add(-time.Duration(h.Steps-1-step)*h.Step - h.Step/2)
		sampled[step] = slices.ContainsFunc(e.sampled, func(p period) bool {
			return !middle.Before(p.from) && !middle.After(p.to)
		})
	}
	brokers := d.byBroker(h.Steps)
	var unknown []string
	for name, t := range e.topics {
		sums, series := d.sums(t), d.Past[name]
		if len(series) == 0 && !markIdle(t.partitions, sums, d.idle) {
			unknown = append(unknown, name)
		}
		if len(series) == 0 || !leadersReport(t.partitions, brokers) {
			continue
		}
		var all, unsampled sum
		for step, rate := range topicTotal(series, brokers, h.Steps) {
			if math.IsNaN(rate) {
				continue
			}
			if all.addRate(rate, h.Step.Seconds()); !sampled[step] {
				unsampled.addRate(rate, h.Step.Seconds())
			}
		}
		for i, share := range trafficShares(t.partitions, sums, d.Latest[name]) {
			past := unsampled
			if sums[i].Seconds == 0 {
				past = all
			}
			sums[i].Bytes += past.Bytes * share
			sums[i].Seconds += past.Seconds
			e.backfilled = max(e.backfilled, duration(past.Seconds))
		}
	}
	if slices.Sort(unknown); len(unknown) > 0 {
		e.Warn(fmt.Sprintf("Prometheus has no bytes %s for %s (%s); kbal sample can tell whether %s idle", d.name,
			words.Count(len(unknown), "topic"), examples(unknown), words.Choose(len(unknown), "it is", "they are")))
	}
}

// markIdle gives the idle partitions without samples a rate of 0, and reports whether every partition now has a rate.
func markIdle(partitions []cluster.Partition, sums []sum, idle func(*cluster.Partition) bool) bool {
	for i := range partitions {
		if sums[i].Seconds == 0 && idle(&partitions[i]) {
			sums[i].Seconds = 1
		}
	}
	return !slices.ContainsFunc(sums, func(s sum) bool { return s.Seconds == 0 })
}

// leadersReport reports whether every leader has a series. If not, the topic's series may miss some of its traffic.
func leadersReport(partitions []cluster.Partition, brokers map[int32]Series) bool {
	return !slices.ContainsFunc(partitions, func(p cluster.Partition) bool {
		return leaderOf(&p) != cluster.NoLeader && brokers[leaderOf(&p)] == nil
	})
}

// topicTotal sums a topic's series. A step has no value if one of the topic's brokers was not scraped, which shows as a
// hole in the broker's total. Missing values at either end of the total are from a broker that joined or left.
func topicTotal(topic, brokers map[int32]Series, steps int) (total Series) {
	for _, id := range slices.Sorted(maps.Keys(topic)) {
		total = total.add(topic[id], 1, steps)
	}
	known := func(value float64) bool { return !math.IsNaN(value) }
	for id := range topic {
		all := brokers[id]
		for step := range all {
			if !known(all[step]) && slices.ContainsFunc(all[:step], known) && slices.ContainsFunc(all[step:], known) {
				total[step] = math.NaN()
			}
		}
	}
	return total
}

// trafficShares returns each partition's share of its topic's traffic. It uses samples if every partition has them.
// Otherwise it splits each leader's latest traffic among its partitions by size, or as a last resort uses size alone.
func trafficShares(partitions []cluster.Partition, sampled []sum, latest map[int32]float64) []float64 {
	bySamples, allSampled := make([]float64, len(partitions)), true
	for i, s := range sampled {
		bySamples[i], allSampled = s.rate().Value, allSampled && s.rate().Known
	}
	if allSampled && normalize(bySamples) {
		return bySamples
	}
	bySize, byLeader, led := make([]float64, len(partitions)), make([]float64, len(partitions)), map[int32]float64{}
	for i := range partitions {
		// The extra byte makes partitions that are empty, or of unknown size, share evenly.
		bySize[i] = float64(partitions[i].SizeBytes.Value) + 1
		led[leaderOf(&partitions[i])] += bySize[i]
	}
	for i := range partitions {
		leader := leaderOf(&partitions[i])
		byLeader[i] = latest[leader] * bySize[i] / led[leader]
	}
	if _, leaderless := led[cluster.NoLeader]; !leaderless && normalize(byLeader) {
		return byLeader
	}
	normalize(bySize)
	return bySize
}

// normalize scales the weights to add up to 1, and reports whether there was anything to scale.
func normalize(weights []float64) bool {
	total := floats.Sum(weights)
	for i := range weights {
		weights[i] /= cmp.Or(total, 1)
	}
	return total > 0
}
