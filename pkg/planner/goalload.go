package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/search"
)

// The share of partitions that must have a figure for the rest to be estimated.
const (
	leastLoadCoverage = 0.95
	leastSizeCoverage = 0.5
)

// resource is something that replicas put on brokers. Goals that differ only in their resource share all else.
type resource struct {
	// name is the resource in messages, and figure is what a partition lacks where it is unknown.
	name, figure string
	of           func(p *cluster.Partition, followers float64) (load search.Carried, known bool)
	// capacity weights a candidate's share. It is 0 where unknown.
	capacity func(pl *planning, b int32) float64
	// limit is the most that a capacity goal lets a candidate carry, and limitKey the setting behind it.
	limit    func(pl *planning, b int32) (most float64, known bool)
	limitKey string
	format   func(value float64) string
	// stored marks disk space, of which each replica has its own figure.
	stored bool
}

var (
	replicaCount = &resource{
		name: "replicas", limitKey: "max-replicas-per-broker",
		of: func(*cluster.Partition, float64) (search.Carried, bool) { return alike(1), true },
		limit: func(pl *planning, _ int32) (float64, bool) {
			return float64(pl.options.MaxReplicasPerBroker), true
		},
		format: func(n float64) string { return words.Count(int(math.Round(n)), "replica") },
	}
	diskSpace = &resource{
		name: "disk", figure: "size", limitKey: "max-disk-usage", stored: true,
		of: func(p *cluster.Partition, _ float64) (search.Carried, bool) {
			return alike(float64(sizeOf(p).Value)), sizeOf(p).Known
		},
		capacity: func(pl *planning, b int32) float64 {
			total, _ := pl.snapshot.Broker(pl.layout.Brokers[b].ID).Space()
			return float64(pl.capacityOf(b).bytes().Or(total.Value))
		},
		limit: func(pl *planning, b int32) (float64, bool) {
			limit := pl.layout.Brokers[b].ByteLimit
			return float64(max(limit, 0)), limit != layout.Unlimited
		},
		format: func(bytes float64) string { return units.Size(int64(bytes)) },
	}
	networkIn = traffic("inbound network", inbound, func(p *cluster.Partition, _ float64) (search.Carried, bool) {
		return alike(p.BytesInPerSec.Value), p.BytesInPerSec.Known
	})
	leaderBytesIn = traffic("inbound network", inbound, func(p *cluster.Partition, _ float64) (search.Carried, bool) {
		return search.Carried{Leader: p.BytesInPerSec.Value}, p.BytesInPerSec.Known
	})
	networkOut   = traffic("outbound network", outbound, sent)
	potentialOut = traffic("outbound network", outbound, func(p *cluster.Partition, followers float64) (search.Carried, bool) {
		load, known := sent(p, followers)
		return alike(load.Leader), known
	})
	processors = &resource{
		name: "CPU", figure: "CPU figure", limitKey: "max-cpu-usage",
		of: func(p *cluster.Partition, _ float64) (search.Carried, bool) {
			return search.Carried{Leader: p.CPU.Value, Follower: p.FollowerCPU.Value}, p.CPU.Known
		},
		capacity: func(pl *planning, b int32) float64 { return pl.capacityOf(b).CPU },
		limit: func(pl *planning, b int32) (float64, bool) {
			return pl.options.MaxCPUUsage * pl.relativeCPU(b), true
		},
		format: func(share float64) string { return units.Share(share).String() + " CPU" },
	}
)

func alike(figure float64) search.Carried { return search.Carried{Leader: figure, Follower: figure} }

// sent is what a leader sends to consumers and followers.
func sent(p *cluster.Partition, followers float64) (search.Carried, bool) {
	return search.Carried{Leader: p.BytesOutPerSec.Value + p.BytesInPerSec.Value*followers}, p.BytesInPerSec.Known && p.BytesOutPerSec.Known
}

func inbound(c Capacity) float64  { return c.NetworkInBytesPerSec }
func outbound(c Capacity) float64 { return c.NetworkOutBytesPerSec }

func traffic(name string, link func(Capacity) float64, of func(*cluster.Partition, float64) (search.Carried, bool)) *resource {
	capacity := func(pl *planning, b int32) float64 { return link(pl.capacityOf(b)) }
	return &resource{
		name: name, figure: "traffic figure", limitKey: "max-network-usage", of: of, capacity: capacity, format: units.Speed,
		limit: func(pl *planning, b int32) (float64, bool) {
			return pl.options.MaxNetworkUsage * capacity(pl, b), capacity(pl, b) > 0
		},
	}
}

func (pl *planning) capacityOf(b int32) Capacity {
	return pl.options.Capacities[pl.layout.Brokers[b].ID]
}

// relativeCPU returns a broker's processing power as a multiple of the mean, which is the unit of the CPU figures.
func (pl *planning) relativeCPU(b int32) float64 {
	var sum, brokers float64
	for other := range int32(len(pl.layout.Brokers)) {
		if cpu := pl.capacityOf(other).CPU; cpu > 0 {
			sum, brokers = sum+cpu, brokers+1
		}
	}
	if own := pl.capacityOf(b).CPU; own > 0 {
		return own * brokers / sum
	}
	return 1
}

// measured is a resource's load on this cluster, or the reason why there is none.
type measured struct {
	load *search.Load
	skip string
}

// measure reads a resource's figures, once for all of its goals.
func (pl *planning) measure(r *resource) measured {
	m, done := pl.goals.measured[r]
	if !done {
		m = pl.read(r)
		pl.goals.measured[r] = m
	}
	return m
}

func (pl *planning) read(r *resource) measured {
	l := pl.layout
	if r.stored && pl.options.IgnoreSizes {
		return measured{skip: "sizes are ignored"}
	}
	carried, known := make([]search.Carried, len(l.Partitions)), make([]bool, len(l.Partitions))
	missing := 0
	for p := range l.Partitions {
		c, has := r.of(pl.source(int32(p)), float64(l.Partitions[p].RF-1))
		if sum := c.Leader + c.Follower; has && !math.IsNaN(sum) && !math.IsInf(sum, 0) {
			carried[p], known[p] = c, true
		} else {
			missing++
		}
	}
	least := leastLoadCoverage
	if r.stored {
		least = leastSizeCoverage
	}
	lack := fmt.Sprintf("%s of %s %s no %s", humanize.Comma(int64(missing)), words.Count(len(known), "partition"), words.Choose(missing, "has", "have"), r.figure)
	switch {
	case missing > 0 && missing == len(known):
		return measured{skip: "no partition has a " + r.figure}
	case float64(len(known)-missing) < least*float64(len(known)):
		return measured{skip: lack}
	case missing > 0:
		estimate(l, carried, known)
		pl.warnOnce(lack + "; each counts as its topic's mean, or else the cluster's")
	}
	var extra []float64
	if r.stored {
		extra = pl.ownSizes(carried)
	}
	return measured{load: search.NewLoad(l, carried, extra)}
}

// estimate fills in the figures that are not known, so that none counts as zero.
func estimate(l *layout.Layout, carried []search.Carried, known []bool) {
	mean := func(first, end int32, fallback search.Carried) search.Carried {
		var sum search.Carried
		n := 0.0
		for p := first; p < end; p++ {
			if known[p] {
				sum, n = search.Carried{Leader: sum.Leader + carried[p].Leader, Follower: sum.Follower + carried[p].Follower}, n+1
			}
		}
		if n == 0 {
			return fallback
		}
		return search.Carried{Leader: sum.Leader / n, Follower: sum.Follower / n}
	}
	overall := mean(0, int32(len(known)), search.Carried{})
	for _, t := range l.Topics {
		guess := mean(t.First, t.End, overall)
		for p := t.First; p < t.End; p++ {
			if !known[p] {
				carried[p] = guess
			}
		}
	}
}

// ownSizes returns by how much each original replica is larger than a new copy, or nil if none differs.
func (pl *planning) ownSizes(carried []search.Carried) (extra []float64) {
	l := pl.layout
	for p := range int32(len(l.Partitions)) {
		source := pl.source(p)
		if source.ReplicaBytes == nil {
			continue
		}
		for _, b := range l.Origin(p) {
			own := source.BytesOn(l.Brokers[b].ID)
			if differs := float64(own.Value) - carried[p].Leader; own.Known && differs != 0 && source.InSync(l.Brokers[b].ID) {
				if extra == nil {
					extra = make([]float64, l.Origins())
				}
				extra[l.OriginIndex(p, b)] = differs
			}
		}
	}
	return extra
}

// weights returns the candidates' capacities, or equal weights unless all are known.
func (pl *planning) weights(r *resource) []float64 {
	weights := make([]float64, pl.layout.Candidates)
	var unknown []int32
	for b := range pl.layout.Candidates {
		if r.capacity != nil {
			weights[b] = r.capacity(pl, b)
		}
		if weights[b] <= 0 {
			unknown = append(unknown, b)
		}
	}
	if len(unknown) == 0 {
		return weights
	}
	if len(unknown) < len(weights) {
		pl.warnOnce(fmt.Sprintf("the %s capacity of %s is unknown, so all brokers get equal shares", r.name, words.Brokers(pl.sortedIDs(unknown))))
	}
	return slices.Repeat([]float64{1}, len(weights))
}

func (pl *planning) sortedIDs(brokers []int32) []int32 {
	return slices.SortedFunc(slices.Values(pl.ids(brokers)), cmp.Compare)
}

func (pl *planning) warnOnce(warning string) {
	if !slices.Contains(pl.result.Warnings, warning) {
		pl.result.Warnings = append(pl.result.Warnings, warning)
	}
}
