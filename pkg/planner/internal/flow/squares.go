package flow

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// leastSquares reaches the totals with the least sum of squares, at any cost, and returns
// the bands that admit exactly such totals. The cells must be within their bounds.
func (sv *solver) leastSquares() bands {
	left := slices.Collect(sv.allBrokers.all())
	sv.equalize(left)
	clear(sv.excluded)
	defer clear(sv.excluded)

	// All that the fullest brokers reach is one class. The rest is divided in the same way.
	found := bands{ranges: make([]layout.Range, sv.Brokers), classOf: make([]int32, sv.Brokers)}
	for ; len(left) > 0; left = slices.DeleteFunc(left, sv.excluded.has) {
		class := left
		// Totals within one of each other are as even as any can be, so they need no search.
		if span, _ := sv.totalsOf(left); span.Hi-span.Lo > 1 && !sv.stopped() {
			sv.setThreshold(span.Hi - 1)
			sv.build()
			class, _ = sv.splitByReach(left)
		}
		band, sum := sv.totalsOf(class)
		for _, b := range class {
			found.ranges[b], found.classOf[b] = band, int32(len(found.sums))
			sv.excluded.add(b)
		}
		found.sums = append(found.sums, int32(sum))
	}
	return found
}

// equalize sends a maximum flow from the brokers above their mean to those below. The brokers that an excess
// still reaches are one side of a minimum cut and can give nothing to the rest, so each side recurses on its own.
func (sv *solver) equalize(brokers []int32) {
	span, sum := sv.totalsOf(brokers)
	if span.Hi-span.Lo <= 1 || sv.stopped() {
		return
	}
	copy(sv.excluded, sv.allBrokers)
	for _, b := range brokers {
		sv.excluded.remove(b)
	}
	mean := int32((sum + len(brokers) - 1) / len(brokers))
	sv.setThreshold(clamp(mean, layout.Range{Lo: span.Lo + 1, Hi: span.Hi - 1}))
	sv.maxFlow(infinity)
	fuller, emptier := sv.splitByReach(brokers)
	sv.equalize(fuller)
	sv.equalize(emptier)
}

func (sv *solver) totalsOf(brokers []int32) (span layout.Range, sum int) {
	span.Lo = infinity
	for _, b := range brokers {
		span.Lo, span.Hi, sum = min(span.Lo, sv.total[b]), max(span.Hi, sv.total[b]), sum+int(sv.total[b])
	}
	return span, sum
}

// splitByReach divides the brokers by whether the last search reached them.
func (sv *solver) splitByReach(brokers []int32) (reached, rest []int32) {
	for _, b := range brokers {
		if sv.seenBrokers.has(b) {
			reached = append(reached, b)
		} else {
			rest = append(rest, b)
		}
	}
	return reached, rest
}
