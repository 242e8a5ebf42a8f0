package flow

import (
	"math/rand/v2"
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// plenty is more than any count.
const plenty = 1 << 29

// network is a placement, and the flow that it implies. A node passes on what
// it holds, clamped to its bounds: the rest is its excess or its deficit.
type network struct {
	*Problem
	// words is the length of a set of brokers, and stride that in bits. A cell is group*stride + broker.
	words  int
	stride int32
	// everyBroker is the set of all brokers.
	everyBroker bitset
	rackOf      []int32
	order       []int32

	// at, terms and partOf give each slot's broker, its terms there and its partition.
	at     []int32
	terms  []Terms
	partOf []int32

	rows  [][]layout.Range
	rowOf []int32
	// soft rows forbid only the moves that end more than leeway outside them. They make no excess or deficit.
	soft   bool
	leeway int32
	count  cellCounts
	// The cells that are under and over their bounds, and those that can take and give a unit within them.
	under, over, canTake, canGive bitset

	total []int32
	band  []layout.Range
	// class is each broker's class, members the reverse, and surplus each class's excess or deficit.
	class   []int32
	members [][]int32
	surplus []int32

	// priced says whether costs count. Without them every height stays 0.
	priced bool
	// anchored says whether anchored replicas stay.
	anchored                 bool
	cellHeight, brokerHeight counters
	classHeight              []int32
	// level holds the cells that are as high as their broker.
	level bitset

	search
	paths
}

func newNetwork(p *Problem) *network {
	n := &network{Problem: p, words: int(p.Brokers+63) / 64, order: p.slotOrder()}
	n.stride = int32(n.words * 64)
	n.everyBroker = make(bitset, n.words)
	for r, rack := range p.Racks {
		for b := rack.First; b < rack.End; b++ {
			n.everyBroker.add(b)
			n.rackOf = append(n.rackOf, int32(r))
		}
	}
	n.at, n.terms, n.partOf = make([]int32, p.slots), make([]Terms, p.slots), make([]int32, p.slots)
	for i, pt := range p.parts {
		for s := range pt.replicas {
			n.partOf[pt.slot+s] = int32(i)
		}
	}
	n.rows = append(slices.Clip(p.Rows), slices.Repeat([]layout.Range{{Hi: plenty}}, int(p.Brokers)))
	for _, g := range p.groups {
		if g.row == Unbounded {
			g.row = int32(len(p.Rows))
		}
		n.rowOf = append(n.rowOf, g.row)
	}
	n.count = newCellCounts(p)
	n.under, n.over, n.canTake, n.canGive, n.level = n.newCells(), n.newCells(), n.newCells(), n.newCells(), n.newCells()
	n.unprice()
	n.total, n.band, n.class = make([]int32, p.Brokers), make([]layout.Range, p.Brokers), make([]int32, p.Brokers)
	n.initSearch()
	n.initPaths()
	return n
}

// slotOrder lists the slots in the order in which their replicas are offered.
func (p *Problem) slotOrder() []int32 {
	order := make([]int32, 0, p.slots)
	if p.Order != nil {
		for _, i := range p.Order {
			for s := range p.parts[i].replicas {
				order = append(order, p.parts[i].slot+s)
			}
		}
		return order
	}
	// Shuffling spreads the moves over groups and partitions. A large problem is shuffled in
	// runs of every fourth slot, which are close in memory and seldom share a partition.
	const lanes = 4
	span := lanes * (1 + p.slots>>16)
	for _, run := range rand.New(rand.NewPCG(1, 1)).Perm(int((p.slots + span - 1) / span * lanes)) {
		first := int32(run/lanes) * span
		for s := first + int32(run%lanes); s < min(first+span, p.slots); s += lanes {
			order = append(order, s)
		}
	}
	return order
}

func (n *network) newCells() bitset { return make(bitset, len(n.groups)*n.words) }

// row returns one group's part of a set of cells, which is a set of brokers.
func (n *network) row(cells bitset, g int32) bitset {
	return cells[int(g)*n.words:][:n.words]
}

func (n *network) cell(g, b int32) int32 { return g*n.stride + b }

func (n *network) replicasOf(pt *part) []int32 { return n.at[pt.slot : pt.slot+pt.replicas] }

func (n *network) boundsOf(g, b int32) layout.Range {
	r := n.rows[n.rowOf[g]][b]
	return layout.Range{Lo: r.Lo - n.leeway, Hi: r.Hi + n.leeway}
}

func clamp(count int32, r layout.Range) int32 { return min(max(count, r.Lo), r.Hi) }

// recount derives the cells and the totals from the slots. The bands must be set afterwards.
func (n *network) recount() {
	n.count.clear()
	clear(n.over)
	clear(n.canGive)
	clear(n.total)
	copy(n.total, n.Load)
	// An empty group looks like the first one that has its row.
	first, users := make([]int32, len(n.rows)), make([]int32, len(n.rows))
	for g := range int32(len(n.groups)) {
		row := n.rowOf[g]
		if users[row]++; users[row] > 1 {
			copy(n.row(n.under, g), n.row(n.under, first[row]))
			copy(n.row(n.canTake, g), n.row(n.canTake, first[row]))
			continue
		}
		first[row] = g
		for b := range n.Brokers {
			n.mark(n.cell(g, b), 0, n.boundsOf(g, b))
		}
	}
	for row, bounds := range n.rows {
		for b := 0; b < len(bounds) && !n.soft; b++ {
			n.total[b] += users[row] * bounds[b].Lo
		}
	}
	for g, grp := range n.groups {
		for _, b := range n.at[grp.first:grp.end] {
			n.total[b] += n.addToCell(int32(g), b, 1)
		}
	}
}

func (n *network) mark(cell, count int32, bounds layout.Range) {
	n.canTake.put(cell, count < bounds.Hi)
	n.canGive.put(cell, count > max(bounds.Lo, 0))
	n.under.put(cell, !n.soft && count < bounds.Lo)
	n.over.put(cell, !n.soft && count > bounds.Hi)
}

// addToCell changes a cell's count, and returns the change in what it passes to its broker.
func (n *network) addToCell(g, b, change int32) int32 {
	n.count.add(g, b, change)
	count, bounds := n.count.get(g, b), n.boundsOf(g, b)
	n.mark(n.cell(g, b), count, bounds)
	if n.soft {
		return change
	}
	return clamp(count, bounds) - clamp(count-change, bounds)
}

// add changes a cell's count, and passes the change on to its broker and class.
func (n *network) add(g, b, change int32) {
	change = n.addToCell(g, b, change)
	n.total[b] += change
	n.surplus[n.class[b]] += clamp(n.total[b], n.band[b]) - clamp(n.total[b]-change, n.band[b])
}

// aimAt gives every broker the same total to reach, and no class to trade with.
func (n *network) aimAt(total int32) {
	for b := range n.band {
		n.band[b], n.class[b] = layout.Range{Lo: total, Hi: total}, 0
	}
	n.members, n.surplus, n.classHeight = [][]int32{nil}, []int32{0}, []int32{0}
}

// bands is a range for each broker's total, and a fixed sum for each class of brokers.
type bands struct {
	ranges []layout.Range
	class  []int32
	sums   []int32
}

func (n *network) setBands(to bands) {
	copy(n.band, to.ranges)
	copy(n.class, to.class)
	classes := len(to.sums)
	n.members, n.surplus, n.classHeight = make([][]int32, classes), make([]int32, classes), make([]int32, classes)
	for c, sum := range to.sums {
		n.surplus[c] = -sum
	}
	for b, c := range n.class {
		n.members[c] = append(n.members[c], int32(b))
		n.surplus[c] += clamp(n.total[b], n.band[b])
	}
}

// settled reports whether no node has an excess. Then none has a deficit either.
func (n *network) settled() bool {
	for b, total := range n.total {
		if total > n.band[b].Hi {
			return false
		}
	}
	return slices.Max(n.surplus) <= 0 && n.over.empty()
}

// unprice makes every move free, and every height 0.
func (n *network) unprice() {
	n.priced, n.cellHeight, n.brokerHeight = false, nil, nil
	for w := range n.level {
		n.level[w] = ^uint64(0)
	}
}

// raise lifts all that the last search reached.
func (n *network) raise() {
	n.cellHeight.raise(n.seen)
	n.brokerHeight.raise(n.seenBrokers)
	for c, depth := range n.classDepth {
		if depth != unreached {
			n.classHeight[c]++
		}
	}
	for g := range len(n.groups) {
		for w := range n.words {
			var differ uint64
			for digit := range max(len(n.cellHeight), len(n.brokerHeight)) {
				differ |= n.cellHeight.word(digit, g*n.words+w) ^ n.brokerHeight.word(digit, w)
			}
			n.level[g*n.words+w] = ^differ
		}
	}
}

// levelWithClass reports whether the arcs between a broker and its class are usable, bounds allowing.
func (n *network) levelWithClass(b int32) bool {
	return n.brokerHeight.get(b) == n.classHeight[n.class[b]]
}
