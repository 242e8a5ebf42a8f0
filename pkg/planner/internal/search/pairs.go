package search

import "github.com/kbal/kbal/pkg/planner/internal/layout"

// maxColumns bounds the index's memory. Past that many brokers, some share a column.
const maxColumns = 1024

// pairIndex finds the movable partitions that two brokers have in common. Moves
// make it stale, which only wastes some steps, since each is checked as it is made.
type pairIndex struct {
	columns int32
	// partitions has a sorted run for each pair, from starts[cell] up to starts[cell+1].
	partitions, starts []int32
}

func newPairIndex(l *layout.Layout) *pairIndex {
	x := &pairIndex{columns: min(int32(len(l.Brokers)), maxColumns)}
	// This is a counting sort. While a run is filled, starts[cell+1] moves from its start to its end.
	x.starts = make([]int32, len(l.Brokers)*int(x.columns)+2)
	x.eachPair(l, func(cell, _ int32) { x.starts[cell+2]++ })
	for cell := 1; cell < len(x.starts); cell++ {
		x.starts[cell] += x.starts[cell-1]
	}
	x.partitions = make([]int32, x.starts[len(x.starts)-1])
	x.eachPair(l, func(cell, p int32) {
		x.partitions[x.starts[cell+1]] = p
		x.starts[cell+1]++
	})
	return x
}

func (x *pairIndex) cell(a, b int32) int32 { return min(a, b)*x.columns + max(a, b)%x.columns }

func (x *pairIndex) eachPair(l *layout.Layout, visit func(cell, p int32)) {
	for p := range int32(len(l.Partitions)) {
		replicas := l.Replicas(p)
		for i := 0; i < len(replicas) && !l.Partitions[p].Frozen; i++ {
			for _, b := range replicas[:i] {
				visit(x.cell(replicas[i], b), p)
			}
		}
	}
}

func (x *pairIndex) of(a, b int32) []int32 {
	cell := x.cell(a, b)
	return x.partitions[x.starts[cell]:x.starts[cell+1]]
}
