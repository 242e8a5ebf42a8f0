// Package share says what a broker's fair share is: of replicas, of a topic, of leaders and of any load. The steps
// that place replicas and the goals that judge them both ask here. Every result has one entry for each candidate.
package share

import (
	"math"
	"slices"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/search"
)

// Replicas returns the fair shares of all replicas. They are equal, except where the rack rule caps or forces a rack.
func Replicas(l *layout.Layout) []float64 { return ofCounts(l, CountByRF(l, l.Partitions, nil)) }

// CountByRF returns how many of the partitions have each replication factor. It reuses the memory of counts.
func CountByRF(l *layout.Layout, partitions []layout.Partition, counts []int32) []int32 {
	counts = counts[:0]
	for i := range partitions {
		rf := min(partitions[i].RF, l.Candidates)
		for int(rf) >= len(counts) {
			counts = append(counts, 0)
		}
		counts[rf]++
	}
	return counts
}

// Topic returns the floor and the ceiling of the fair shares of a topic, widened by slack. byRF is from [CountByRF].
func Topic(l *layout.Layout, byRF []int32, slack int32) []layout.Range {
	// A whole share must not be taken for a fraction because of rounding.
	const rounding = 1e-7
	return lists.Map(ofCounts(l, byRF), func(share float64) layout.Range {
		return layout.Range{Lo: max(int32(share+rounding)-slack, 0), Hi: int32(math.Ceil(share-rounding)) + slack}
	})
}

// Position returns the floor and the ceiling of the fair shares of n replicas at one position of their lists.
// Position 0 is the preferred leader, of which demoted brokers have no share.
func Position(l *layout.Layout, position int, n int32) []layout.Range {
	shares := func(b layout.Broker) bool { return position > 0 || !b.Demoted }
	among := int32(lists.Count(l.Brokers[:l.Candidates], shares))
	return lists.Map(l.Brokers[:l.Candidates], func(b layout.Broker) layout.Range {
		if !shares(b) {
			return layout.Range{}
		}
		return layout.Range{Lo: n / among, Hi: (n + among - 1) / among}
	})
}

func ofCounts(l *layout.Layout, byRF []int32) []float64 {
	fair := make([]float64, l.Candidates)
	for rf, count := range byRF {
		if count > 0 {
			shares := equalShares(l, int32(rf))
			for b := range fair {
				fair[b] += float64(count) * shares[l.Brokers[b].Rack]
			}
		}
	}
	return fair
}

// equalShares is weightedShares for equal weights, with one entry for each rack. Brokers that the rack rule treats
// alike get exactly equal figures from it, which comparisons between counts rely on.
func equalShares(l *layout.Layout, rf int32) []float64 {
	shares, bounds := make([]float64, len(l.Racks)), l.RackBounds(rf)
	fill := func(level float64) (held float64) {
		for r, rack := range l.Racks {
			size := float64(rack.Size())
			shares[r] = min(max(level, float64(bounds[r].Lo)/size), float64(bounds[r].Hi)/size)
			held += shares[r] * size
		}
		return held
	}
	fill(bisect(float64(rf), 1, fill))
	return shares
}

// Load returns the fair shares of a load, in proportion to the weights as far as the rack rule allows.
// The load that only leaders have is shared among the brokers that may lead.
func Load(l *layout.Layout, load *search.Load, weights []float64) []float64 {
	fair := make([]float64, l.Candidates)
	byRF, ofLeaders := sumByRF(l, load)
	for rf, sum := range byRF {
		if sum != 0 {
			for b, share := range weightedShares(l, int32(rf), weights) {
				fair[b] += sum * share
			}
		}
	}
	leading := slices.Clone(weights)
	for b := range leading {
		if l.Brokers[b].Demoted {
			leading[b] = 0
		}
	}
	if total := lists.Sum(leading); total > 0 {
		for b := range fair {
			fair[b] += ofLeaders * leading[b] / total
		}
	}
	// What stays on brokers that are no candidates is not shared out.
	return Scale(fair, lists.Sum(load.Values(l)[:l.Candidates]))
}

// ForcedInRacks returns, for each rack, the least of a load that the rack rule puts there.
func ForcedInRacks(l *layout.Layout, load *search.Load) []float64 {
	forced := make([]float64, len(l.Racks))
	byRF, _ := sumByRF(l, load)
	for rf, sum := range byRF {
		if sum > 0 {
			for r, bound := range l.RackBounds(int32(rf)) {
				forced[r] += sum * float64(bound.Lo)
			}
		}
	}
	return forced
}

// sumByRF adds up the load of one follower of each partition, by replication factor, and the extra load of leaders.
func sumByRF(l *layout.Layout, load *search.Load) (byRF []float64, ofLeaders float64) {
	byRF = make([]float64, l.Candidates+1)
	for p, part := range l.Partitions {
		c := load.Of(int32(p))
		byRF[min(part.RF, l.Candidates)] += c.Follower
		ofLeaders += c.Leader - c.Follower
	}
	return byRF, ofLeaders
}

// weightedShares returns the shares of one partition. Each is the broker's weight times a level, and at most 1.
// The level is the same in all racks, except in those that it would take outside their bounds.
func weightedShares(l *layout.Layout, rf int32, weights []float64) []float64 {
	shares, bounds := make([]float64, l.Candidates), l.RackBounds(rf)
	fillRack := func(r int, level float64) (held float64) {
		for b := l.Racks[r].First; b < l.Racks[r].End; b++ {
			shares[b] = min(1, level*weights[b])
			held += shares[b]
		}
		return held
	}
	bounded := func(r int, level float64) float64 {
		return min(max(fillRack(r, level), float64(bounds[r].Lo)), float64(bounds[r].Hi))
	}
	top := 1 / slices.Min(weights)
	level := bisect(float64(rf), top, func(level float64) (held float64) {
		for r := range l.Racks {
			held += bounded(r, level)
		}
		return held
	})
	for r := range l.Racks {
		fillRack(r, bisect(bounded(r, level), top, func(level float64) float64 { return fillRack(r, level) }))
	}
	return shares
}

// bisect returns the level, from 0 to top, at which a rising function reaches the amount.
func bisect(amount, top float64, held func(level float64) float64) float64 {
	low := 0.0
	// A float64 has 53 bits, and the other halvings cover a level that is far below top.
	for range 80 {
		if middle := (low + top) / 2; held(middle) < amount {
			low = middle
		} else {
			top = middle
		}
	}
	return top
}

// Scale changes the weights in proportion so that they add up to total, and returns them.
func Scale(weights []float64, total float64) []float64 {
	if sum := lists.Sum(weights); sum > 0 {
		for i := range weights {
			weights[i] *= total / sum
		}
	}
	return weights
}

// LoadTerm wants each broker within the tolerance of its fair share, or within floor of it if that is more.
func LoadTerm(load *search.Load, fair []float64, tolerance, floor float64) *search.LoadTerm {
	// A plan aims at nine tenths of the margin, less a little for rounding. At the very edge of the margin, a change
	// of 1% in the sizes would often call for a new plan.
	const aim = 0.9 - 1e-6
	term := &search.LoadTerm{Load: load}
	for _, share := range fair {
		margin := max(tolerance*math.Abs(share), floor)
		term.Limits = append(term.Limits, search.Band{Lo: share - margin, Hi: share + margin})
		term.Aim = append(term.Aim, search.Band{Lo: share - aim*margin, Hi: share + aim*margin})
	}
	return term
}
