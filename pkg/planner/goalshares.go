package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/search"
)

// fairLoads returns each candidate's fair share of a load, in proportion to its
// weight as far as the rack rule allows. What only leaders carry is shared among
// the brokers that may lead.
func fairLoads(l *layout.Layout, load *search.Load, weights []float64) []float64 {
	byRF := make([]float64, l.Candidates+1)
	var ofLeaders float64
	for p, part := range l.Partitions {
		c := load.Of(int32(p))
		byRF[min(part.RF, l.Candidates)] += c.Follower
		ofLeaders += c.Leader - c.Follower
	}
	fair := make([]float64, l.Candidates)
	for rf, sum := range byRF {
		if sum != 0 {
			for b, share := range replicaShares(l, int32(rf), weights) {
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
	if total := sumOf(leading); total > 0 {
		for b := range fair {
			fair[b] += ofLeaders * leading[b] / total
		}
	}
	// The shares add up to what the candidates really hold, which leaves out what stays on other brokers.
	if total := sumOf(fair); total > 0 {
		scale := sumOf(load.Values(l)[:l.Candidates]) / total
		for b := range fair {
			fair[b] *= scale
		}
	}
	return fair
}

// replicaShares returns each candidate's share of one partition. It fills the
// brokers to one level of their weights, with each rack held to its bounds.
func replicaShares(l *layout.Layout, rf int32, weights []float64) []float64 {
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
	level := levelFor(float64(rf), top, func(level float64) (held float64) {
		for r := range l.Racks {
			held += bounded(r, level)
		}
		return held
	})
	for r := range l.Racks {
		fillRack(r, levelFor(bounded(r, level), top, func(level float64) float64 { return fillRack(r, level) }))
	}
	return shares
}

// levelFor returns the level, up to top, at which a rising function reaches the amount.
func levelFor(amount, top float64, held func(level float64) float64) float64 {
	low := 0.0
	for range 80 {
		if middle := (low + top) / 2; held(middle) < amount {
			low = middle
		} else {
			top = middle
		}
	}
	return top
}

func sumOf(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}
