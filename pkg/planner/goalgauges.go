package planner

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/search"
)

// aim is the part of the tolerance that a plan reaches for, so that tomorrow's
// drift needs no new one. It is nine tenths, less a hair for rounding.
const aim = 0.9 - 1e-6

// balanced is the goal that each broker be within the tolerance of its fair share.
func (r *resource) balanced(pl *planning) pursuit {
	m := pl.measure(r)
	if m.skip != "" {
		return pursuit{skip: m.skip}
	}
	floor := 0.0
	if r.stored {
		floor = float64(pl.options.ToleranceBytes)
	}
	fair := fairLoads(pl.layout, m.load, pl.weights(r))
	gauge := evenGauge(m.load, fair, pl.options.Tolerance, floor)
	return pursuit{evens: true, terms: []search.Term{gauge}, judge: func() verdict {
		values := gauge.Values(pl.layout)
		worst, outside := worstOf(values, gauge.Limits)
		if gauge.Excess(pl.layout) == 0 {
			return verdict{}
		}
		reason := fmt.Sprintf("broker %d has %s against a fair share of %s%s",
			pl.layout.Brokers[worst].ID, r.format(values[worst]), r.format(fair[worst]), deviation(values[worst], fair[worst]))
		if outside > 1 {
			reason += fmt.Sprintf("; %d brokers are outside the tolerance", outside)
		}
		return verdict{excess: gauge.Excess(pl.layout), reason: reason + pl.blameGiant(r, gauge)}
	}}
}

// evenGauge allows each share the tolerance, or floor if that is more.
func evenGauge(load *search.Load, fair []float64, tolerance, floor float64) *search.Gauge {
	gauge := &search.Gauge{Load: load}
	for _, share := range fair {
		margin := max(tolerance*math.Abs(share), floor)
		gauge.Limits = append(gauge.Limits, search.Band{Lo: share - margin, Hi: share + margin})
		gauge.Aim = append(gauge.Aim, search.Band{Lo: share - aim*margin, Hi: share + aim*margin})
	}
	return gauge
}

// worstOf returns the index of the value that is furthest outside its band, and how many are outside.
func worstOf(values []float64, bands []search.Band) (worst, outside int) {
	for i, band := range bands {
		distance := band.Distance(values[i])
		if distance > 0 {
			outside++
		}
		if distance > bands[worst].Distance(values[worst]) {
			worst = i
		}
	}
	return worst, outside
}

// deviation returns " (+12%)".
func deviation(value, share float64) string {
	switch {
	case share <= 0:
		return ""
	case value > share:
		return fmt.Sprintf(" (+%s)", units.Share(value/share-1))
	}
	return fmt.Sprintf(" (-%s)", units.Share(1-value/share))
}

// blameGiant names a partition that is too much for any broker, if there is one.
func (pl *planning) blameGiant(r *resource, gauge *search.Gauge) string {
	giant, most := int32(-1), math.Inf(-1)
	for _, band := range gauge.Limits {
		most = max(most, band.Hi)
	}
	for p := range int32(len(pl.layout.Partitions)) {
		if load := gauge.Of(p).Leader; load > most {
			giant, most = p, load
		}
	}
	if giant < 0 {
		return ""
	}
	return fmt.Sprintf("; %s alone has %s", pl.source(giant).PartitionID, r.format(most))
}

// capped is the goal that no broker be over its limit. A broker whose limit is unknown has none.
func (r *resource) capped(pl *planning) pursuit {
	l := pl.layout
	limits := make([]search.Band, l.Candidates)
	var unknown []int32
	for b := range l.Candidates {
		most, known := r.limit(pl, b)
		if !known {
			most, unknown = math.Inf(1), append(unknown, b)
		}
		limits[b] = search.Band{Lo: math.Inf(-1), Hi: most}
	}
	m := pl.measure(r)
	switch {
	case m.skip != "":
		return pursuit{skip: m.skip}
	case len(unknown) == len(limits):
		return pursuit{skip: fmt.Sprintf("no broker's %s capacity is known", r.name)}
	case len(unknown) > 0:
		pl.warnOnce(fmt.Sprintf("the %s capacity of %s is unknown, so no limit holds there", r.name, words.Brokers(pl.sortedIDs(unknown))))
	}
	whole := &search.Gauge{Load: m.load, Limits: limits}
	movable := atLeast(whole, pl.fixedLoad(m.load))
	return pursuit{terms: []search.Term{movable}, hint: "add capacity or raise " + r.limitKey, judge: func() verdict {
		if whole.Excess(l) == 0 {
			return verdict{}
		}
		return verdict{excess: whole.Excess(l), reason: pl.overLimit(r, whole), excused: movable.Excess(l) == 0}
	}}
}

// atLeast returns the gauge with each limit raised, where it is lower, to the broker's value.
func atLeast(gauge *search.Gauge, values []float64) *search.Gauge {
	raised := &search.Gauge{Load: gauge.Load, Limits: slices.Clone(gauge.Limits)}
	for b := range raised.Limits {
		raised.Limits[b].Hi = max(raised.Limits[b].Hi, values[b])
	}
	return raised
}

// fixedLoad returns what the partitions that may not move put on each broker.
func (pl *planning) fixedLoad(load *search.Load) []float64 {
	l := pl.layout
	fixed := make([]float64, len(l.Brokers))
	for p := range int32(len(l.Partitions)) {
		for position, b := range l.Replicas(p) {
			if l.Partitions[p].Frozen || l.HoldOn(p, b) == layout.Pinned {
				fixed[b] += load.On(l, p, int32(position), b)
			}
		}
	}
	return fixed
}

// overLimit says which broker is furthest over its limit, and what the cluster lacks if no layout can help.
func (pl *planning) overLimit(r *resource, gauge *search.Gauge) string {
	values := gauge.Values(pl.layout)
	worst, outside := worstOf(values, gauge.Limits)
	reason := fmt.Sprintf("broker %d has %s against a limit of %s", pl.layout.Brokers[worst].ID, r.format(values[worst]), r.format(gauge.Limits[worst].Hi))
	if outside > 1 {
		reason += fmt.Sprintf("; %d brokers are over", outside)
	}
	if shortage := pl.shortage(r, gauge); shortage != "" {
		return shortage + "; " + reason
	}
	return reason + pl.blameGiant(r, gauge)
}

// shortage says how much capacity is lacking in the racks, for the load that the rack rule puts there, or else in the cluster.
func (pl *planning) shortage(r *resource, gauge *search.Gauge) string {
	l := pl.layout
	lack := func(load float64, first, end int32) (short float64, brokers int) {
		var capacity float64
		for _, band := range gauge.Limits[first:end] {
			capacity += band.Hi
		}
		if short = load - capacity; short > 0 && capacity > 0 {
			brokers = int(math.Ceil(short / (capacity / float64(end-first))))
		}
		return max(short, 0), brokers
	}
	var needs []string
	short, brokers := lack(sumOf(gauge.Values(l)[:l.Candidates]), 0, l.Candidates)
	var inRacks float64
	for i, forced := range forcedLoads(l, gauge.Load) {
		if rack := l.Racks[i]; len(l.Racks) > 1 {
			rackShort, rackBrokers := lack(forced, rack.First, rack.End)
			if inRacks += rackShort; rackBrokers > 0 {
				needs, brokers = append(needs, moreBrokers(rackBrokers)+" in "+rack.Name), brokers-rackBrokers
			}
		}
	}
	if brokers > 0 {
		needs = append(needs, moreBrokers(brokers))
	}
	if short = max(short, inRacks); short == 0 {
		return ""
	}
	text := fmt.Sprintf("%s capacity is short by %s", r.capacityName(), r.format(short))
	if len(needs) > 0 {
		text += ": needs " + words.List(needs)
	}
	return text
}

func (r *resource) capacityName() string {
	if r == replicaCount {
		return "replica"
	}
	return r.name
}

func moreBrokers(n int) string {
	return strconv.Itoa(n) + words.Choose(n, " more broker", " more brokers")
}

// forcedLoads returns the least that the rack rule puts in each rack.
func forcedLoads(l *layout.Layout, load *search.Load) []float64 {
	byRF := make([]float64, l.Candidates+1)
	for p, part := range l.Partitions {
		byRF[min(part.RF, l.Candidates)] += load.Of(int32(p)).Follower
	}
	forced := make([]float64, len(l.Racks))
	for rf, sum := range byRF {
		if sum > 0 {
			for r, bound := range l.RackBounds(int32(rf)) {
				forced[r] += sum * float64(bound.Lo)
			}
		}
	}
	return forced
}

// diskCeiling returns the term that comes before every goal: no disk fills past
// the allowed share, and one that is past it does not grow. It is nil where unknown.
func (pl *planning) diskCeiling() *search.Gauge {
	l := pl.layout
	if !l.Sized || !slices.ContainsFunc(l.Brokers[:l.Candidates], func(b layout.Broker) bool { return b.ByteLimit != layout.Unlimited }) {
		return nil
	}
	// The limits are on the partitions' sizes, not on each replica's own.
	sizes, held := make([]search.Carried, len(l.Partitions)), make([]float64, len(l.Brokers))
	for p, part := range l.Partitions {
		sizes[p] = alike(float64(part.Size))
		for _, b := range l.Origin(int32(p)) {
			held[b] += float64(part.Size)
		}
	}
	gauge := &search.Gauge{Load: search.NewLoad(l, sizes, nil)}
	for _, b := range l.Brokers[:l.Candidates] {
		gauge.Limits = append(gauge.Limits, search.Band{Lo: math.Inf(-1), Hi: float64(b.ByteLimit)})
	}
	return atLeast(gauge, held)
}

// pursueRule is the pursuit of a goal that another program defines.
func pursueRule(pl *planning, rule Rule) pursuit {
	var parts []pursuit
	if rule.Skip != "" {
		return pursuit{skip: rule.Skip}
	}
	if rule.Misfit != nil {
		parts = append(parts, pursueMisfit(pl, rule.Misfit))
	}
	if rule.Load != nil {
		parts = append(parts, pursueLoad(pl, rule))
	}
	return allOf(parts...)
}

func pursueMisfit(pl *planning, misfit func(*cluster.Partition, []int32) int) pursuit {
	l := pl.layout
	var ids []int32
	fit := &search.Fit{Faults: func(p int32) int {
		ids = ids[:0]
		for _, b := range l.Replicas(p) {
			ids = append(ids, l.Brokers[b].ID)
		}
		return max(0, misfit(pl.source(p), ids))
	}}
	return pursuit{terms: []search.Term{fit}, judge: func() verdict {
		return pl.judgePartitions("does not fit", "do not fit", func(p int32) bool { return fit.Faults(p) > 0 })
	}}
}

func pursueLoad(pl *planning, rule Rule) pursuit {
	r := &resource{
		figure: "figure",
		of: func(p *cluster.Partition, _ float64) (search.Carried, bool) {
			leader, follower, known := rule.Load(p)
			return search.Carried{Leader: leader, Follower: follower}, known
		},
		format: func(value float64) string { return strconv.FormatFloat(value, 'g', 4, 64) },
	}
	m := pl.measure(r)
	if rule.Limits == nil || m.skip != "" {
		return r.balanced(pl)
	}
	l, gauge := pl.layout, &search.Gauge{Load: m.load}
	for b, share := range fairLoads(l, m.load, pl.weights(r)) {
		least, most := rule.Limits(l.Brokers[b].ID, share)
		gauge.Limits = append(gauge.Limits, search.Band{Lo: least, Hi: most})
	}
	return pursuit{terms: []search.Term{gauge}, judge: func() verdict {
		values := gauge.Values(l)
		worst, _ := worstOf(values, gauge.Limits)
		return verdict{excess: gauge.Excess(l), reason: fmt.Sprintf("broker %d has %s, outside %s to %s",
			l.Brokers[worst].ID, r.format(values[worst]), r.format(gauge.Limits[worst].Lo), r.format(gauge.Limits[worst].Hi))}
	}}
}
