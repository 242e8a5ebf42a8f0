package flow

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// hopefulRounds is how many heights a hopeful problem gets to bear out the hope.
const hopefulRounds = 4

// spreadPatience is how many deep searches Spread spends on keeping groups exactly within their rows, before it allows them more leeway.
const spreadPatience = 10

// Balance finds, in this order: the best rack spread, each group within its
// row, the totals with the least sum of squares if evenTotals is set, and the least cost.
func (p *Problem) Balance(evenTotals bool) *Solution {
	n := newNetwork(p)
	n.start()
	restart := n.bookmark()
	target := n.oneBand(layout.Range{Hi: plenty})
	if evenTotals {
		target = n.oneBand(layout.Range{Lo: n.units() / n.Brokers, Hi: (n.units() + n.Brokers - 1) / n.Brokers})
	}
	if (!p.Hopeful || !n.settleCheaply(target, hopefulRounds)) && !p.stopped() {
		// A run without costs finds the bounds that are within reach.
		restart()
		restart = n.reachRows()
		if evenTotals {
			target = n.evenTotals()
		}
		restart()
		if !n.settleCheaply(target, n.slots+2) && !p.stopped() {
			panic("flow: bounds that were met once are out of reach")
		}
	}
	if p.stopped() {
		return nil
	}
	return &Solution{Rows: n.rows, RowOf: n.rowOf, parts: p.parts, slots: n.at}
}

// reachRows brings every group within its row, and relaxes the rows that are out
// of reach. It returns the way back to a start that suits the final rows.
func (n *network) reachRows() (restart func()) {
	n.unprice()
	for {
		restart = n.bookmark()
		n.recount()
		stuck := n.meetRows()
		if len(stuck) == 0 || n.stopped() {
			return restart
		}
		for _, g := range stuck {
			if n.relax(g); n.stopped() {
				return restart
			}
		}
		n.start()
	}
}

// Spread finds the best rack spread, then the totals with the least sum of
// squares, and then keeps the groups close to their rows. It ignores costs.
func (p *Problem) Spread() *Solution {
	n := newNetwork(p)
	if n.start(); p.stopped() {
		return nil
	}
	restart := n.bookmark()
	n.soft, n.leeway = true, plenty
	n.recount()
	target := n.evenTotals()
	restart()
	for n.leeway = 0; !p.stopped(); n.leeway += 1 + n.leeway/2 {
		n.recount()
		n.setBands(target)
		if n.saturateWithin(spreadPatience * (1 + n.leeway)); n.settled() && !p.stopped() {
			return &Solution{parts: p.parts, slots: n.at}
		}
	}
	return nil
}

// bookmark returns a function that puts the replicas back where they are now.
func (n *network) bookmark() func() {
	at, terms := slices.Clone(n.at), slices.Clone(n.terms)
	return func() {
		copy(n.at, at)
		copy(n.terms, terms)
	}
}

// meetRows brings the cells within their bounds, whatever that costs, and returns the groups for which it cannot.
func (n *network) meetRows() (stuck []int32) {
	if !n.over.empty() {
		n.aimAt(plenty)
		n.saturate()
	}
	if !n.under.empty() {
		n.aimAt(-plenty)
		n.saturate()
	}
	for g := range int32(len(n.groups)) {
		if !n.row(n.over, g).empty() || !n.row(n.under, g).empty() {
			stuck = append(stuck, g)
		}
	}
	return stuck
}

// relax gives a group whose row is out of reach the bands of its own most even counts.
func (n *network) relax(g int32) {
	grp := n.groups[g]
	parts := n.parts[grp.firstPart:grp.endPart]
	alone := &Problem{Brokers: n.Brokers, Racks: n.Racks, Stop: n.Stop}
	alone.AddGroup(Unbounded, 0)
	for i := range parts {
		alone.Add(parts[i].replicas, parts[i].roams, n.optionsOf(&parts[i]))
	}
	even := newNetwork(alone)
	even.start()
	even.recount()
	found := even.evenTotals()
	for b, band := range found.ranges {
		found.ranges[b] = layout.Range{Lo: max(band.Lo-grp.slack, 0), Hi: band.Hi + grp.slack}
	}
	n.rowOf[g], n.rows = int32(len(n.rows)), append(n.rows, found.ranges)

	// Each class keeps its sum if every partition stays in its class.
	for i := range parts {
		if pt, b := &parts[i], even.at[alone.parts[i].slot]; pt.replicas == 1 && !pt.roams {
			options, class := n.optionsOf(pt), found.class[b]
			for j, option := range options {
				if found.class[option.Broker] != class {
					options[j].Terms = Barred
				}
			}
		}
	}
}

// settleCheaply goes from the start to the bands at the least cost, and reports whether so many rounds sufficed.
func (n *network) settleCheaply(target bands, rounds int32) bool {
	if n.stopped() {
		return false
	}
	n.recount()
	n.setBands(target)
	n.priced = true
	anchors := slices.Contains(n.terms, Anchored)
	for range rounds {
		if n.anchored = anchors; anchors {
			n.saturate()
			n.anchored = false
		}
		if n.saturate(); n.settled() || n.stopped() {
			return !n.stopped()
		}
		n.raise()
	}
	return false
}
