package flow

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// evenTotals reaches the totals with the least sum of squares, whatever that
// costs, and returns the bands that admit exactly such totals. The cells must be within their bounds.
func (n *network) evenTotals() bands {
	n.flatten(slices.Collect(n.everyBroker.all()))
	found := n.findBands()
	clear(n.closed)
	return found
}

// flatten pushes from the brokers above their mean to those below. What an excess
// still reaches can give nothing to the rest, so each side is then flattened on its own.
func (n *network) flatten(brokers []int32) {
	least, most, sum := int32(plenty), int32(0), 0
	for _, b := range brokers {
		least, most, sum = min(least, n.total[b]), max(most, n.total[b]), sum+int(n.total[b])
	}
	if most-least <= 1 || n.stopped() {
		return
	}
	copy(n.closed, n.everyBroker)
	for _, b := range brokers {
		n.closed.remove(b)
	}
	mean := int32((sum + len(brokers) - 1) / len(brokers))
	n.aimAt(clamp(mean, layout.Range{Lo: least + 1, Hi: most - 1}))
	n.saturate()
	var fuller, emptier []int32
	for _, b := range brokers {
		if n.seenBrokers.has(b) {
			fuller = append(fuller, b)
		} else {
			emptier = append(emptier, b)
		}
	}
	n.flatten(fuller)
	n.flatten(emptier)
}

// findBands makes a class of all that the fullest brokers reach, and repeats with the rest.
func (n *network) findBands() bands {
	found := bands{ranges: make([]layout.Range, n.Brokers), class: make([]int32, n.Brokers)}
	clear(n.closed)
	for left := slices.Collect(n.everyBroker.all()); len(left) > 0; left = slices.DeleteFunc(left, n.closed.has) {
		least, most := int32(plenty), int32(0)
		for _, b := range left {
			least, most = min(least, n.total[b]), max(most, n.total[b])
		}
		class := left
		// Totals within one of each other are as even as any can be, so they need no search.
		if most-least > 1 && !n.stopped() {
			n.aimAt(most - 1)
			n.explore()
			class = slices.DeleteFunc(slices.Clone(left), func(b int32) bool { return !n.seenBrokers.has(b) })
		}
		band, sum := layout.Range{Lo: most, Hi: most}, int32(0)
		for _, b := range class {
			band.Lo, sum = min(band.Lo, n.total[b]), sum+n.total[b]
		}
		for _, b := range class {
			found.ranges[b], found.class[b] = band, int32(len(found.sums))
			n.closed.add(b)
		}
		found.sums = append(found.sums, sum)
	}
	return found
}

// units returns what all brokers hold together.
func (n *network) units() int32 {
	sum := n.slots
	for _, load := range n.Load {
		sum += load
	}
	return sum
}

// oneBand puts every broker in one class, with the same range.
func (n *network) oneBand(band layout.Range) bands {
	return bands{
		ranges: slices.Repeat([]layout.Range{band}, int(n.Brokers)),
		class:  make([]int32, n.Brokers),
		sums:   []int32{n.units()},
	}
}
