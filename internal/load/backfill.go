package load

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Backfill fills the time that no valid window covers from h, and fits the CPU model to it.
// After a measurement on the spot it only fits the model.
func (e *Estimate) Backfill(h *History) {
	e.prepare()
	inShares := e.shares(h.In, e.in)
	if len(h.CPU) > 0 {
		e.fitCPU(h, inShares)
	}
	if e.onTheSpot {
		return
	}
	unsampled := make([]bool, h.Steps)
	for step := range unsampled {
		at := h.middle(step)
		unsampled[step] = !slices.ContainsFunc(e.sampled, func(s stretch) bool { return !at.Before(s.from) && !at.After(s.to) })
	}
	e.fill(h, h.Out, e.shares(h.Out, e.out), e.out, unsampled)
	e.fill(h, h.In, inShares, e.in, unsampled)
	empty := func(p *cluster.Partition) bool { return p.SizeBytes == cluster.Known[int64](0) }
	e.settleAbsent("in", h.In, e.in, empty)
	e.settleAbsent("out", h.Out, e.out, func(p *cluster.Partition) bool { return empty(p) || len(h.In.Past[p.Topic]) > 0 })
}

// fill adds each topic's past traffic to its partitions: all of it where a
// partition has no samples, and otherwise that of the steps without samples.
func (e *Estimate) fill(h *History, traffic Traffic, shares []float64, sums []sum, unsampled []bool) {
	seen := reporting(traffic, h.Steps)
	for name, t := range e.topics {
		if !t.reportedBy(seen, traffic.Past[name]) {
			continue
		}
		var all, gapsOnly sum
		for step, rate := range total(traffic.Past[name], seen, h.Steps) {
			if rate.Known {
				all.add(cluster.Known(rate.Value*h.Step.Seconds()), h.Step.Seconds())
			}
			if rate.Known && unsampled[step] {
				gapsOnly.add(cluster.Known(rate.Value*h.Step.Seconds()), h.Step.Seconds())
			}
		}
		for i := t.first; i < t.first+len(t.partitions); i++ {
			past := gapsOnly
			if sums[i].Seconds == 0 {
				past = all
			}
			sums[i].Bytes += past.Bytes * shares[i]
			sums[i].Seconds += past.Seconds
			e.backfilled = max(e.backfilled, time.Duration(past.Seconds*float64(time.Second)))
		}
	}
}

// reporting returns the steps at which each broker has a value for any topic.
func reporting(traffic Traffic, steps int) map[int32][]bool {
	seen := map[int32][]bool{}
	for _, brokers := range traffic.Past {
		for id, series := range brokers {
			if seen[id] == nil {
				seen[id] = make([]bool, steps)
			}
			for step := range steps {
				_, ok := series.at(step)
				seen[id][step] = seen[id][step] || ok
			}
		}
	}
	return seen
}

// reportedBy reports whether the topic's series can add up to all of its traffic: none of its leaders is silent altogether.
func (t *topicEstimate) reportedBy(seen map[int32][]bool, series map[int32]Series) bool {
	for i := range t.partitions {
		if leader := leaderOf(&t.partitions[i]); leader != cluster.NoLeader && seen[leader] == nil {
			return false
		}
	}
	return len(series) > 0
}

// total adds up a topic's series. A step is unknown if no broker has a value
// for the topic, or if one of the topic's brokers has no value for any.
func total(brokers map[int32]Series, seen map[int32][]bool, steps int) []cluster.Optional[float64] {
	totals, ids := make([]cluster.Optional[float64], steps), slices.Sorted(maps.Keys(brokers))
	// A broker that has left the topic, or joined it, is absent for good reason. One that comes back was not scraped.
	unscraped := func(id int32, step int) bool {
		return !seen[id][step] && slices.Contains(seen[id][:step], true) && slices.Contains(seen[id][step:], true)
	}
	for step := range totals {
		for _, id := range ids {
			if unscraped(id, step) {
				totals[step] = cluster.Optional[float64]{}
				break
			}
			if rate, ok := brokers[id].at(step); ok {
				totals[step] = cluster.Known(totals[step].Value + rate)
			}
		}
	}
	return totals
}

// shares returns each partition's part of its topic's traffic, in the order of the snapshot.
// Samples tell it best. Without them, each leader's latest traffic is split among its partitions by size.
func (e *Estimate) shares(traffic Traffic, sampled []sum) []float64 {
	shares := make([]float64, len(sampled))
	for name, t := range e.topics {
		mine := shares[t.first : t.first+len(t.partitions)]
		if !sharesFromSamples(mine, sampled[t.first:]) {
			sharesFromLeaders(mine, t.partitions, traffic.Latest[name])
		}
	}
	return shares
}

func sharesFromSamples(shares []float64, sampled []sum) bool {
	for i := range shares {
		rate := sampled[i].rate()
		if !rate.Known {
			return false
		}
		shares[i] = rate.Value
	}
	return normalize(shares)
}

func sharesFromLeaders(shares []float64, partitions []cluster.Partition, latest map[int32]float64) {
	// One byte more makes partitions that are empty, or of unknown size, share evenly.
	weight := func(p *cluster.Partition) float64 { return float64(p.SizeBytes.Value) + 1 }
	led := map[int32]float64{}
	for i := range partitions {
		led[leaderOf(&partitions[i])] += weight(&partitions[i])
	}
	for i := range partitions {
		leader := leaderOf(&partitions[i])
		shares[i] = latest[leader] * weight(&partitions[i]) / led[leader]
	}
	if _, leaderless := led[cluster.NoLeader]; leaderless || !normalize(shares) {
		for i := range partitions {
			shares[i] = weight(&partitions[i])
		}
		normalize(shares)
	}
}

// normalize scales the weights to add up to 1, and reports whether there was anything to scale.
func normalize(weights []float64) bool {
	whole := 0.0
	for _, w := range weights {
		whole += w
	}
	if whole <= 0 {
		return false
	}
	for i := range weights {
		weights[i] /= whole
	}
	return true
}

// settleAbsent deals with the topics that have neither series nor samples. A
// broker makes a series at the first byte, so they may be idle, but an exporter
// may as well be dropping them. They are idle only where something else bears that out.
func (e *Estimate) settleAbsent(direction string, traffic Traffic, sums []sum, idle func(*cluster.Partition) bool) {
	if len(traffic.Past) == 0 {
		return
	}
	var absent []string
	for name, t := range e.topics {
		if len(traffic.Past[name]) > 0 {
			continue
		}
		unsettled := false
		for i := range t.partitions {
			if s := &sums[t.first+i]; s.Seconds == 0 && idle(&t.partitions[i]) {
				s.Seconds = 1
			} else if s.Seconds == 0 {
				unsettled = true
			}
		}
		if unsettled {
			absent = append(absent, name)
		}
	}
	if slices.Sort(absent); len(absent) > 0 {
		e.Warn(fmt.Sprintf("Prometheus has no bytes %s for %s (%s); kbal sample can tell whether %s idle",
			direction, words.Count(len(absent), "topic"), examples(absent), words.Choose(len(absent), "it is", "they are")))
	}
}
