package flow

import "slices"

// start gives every partition the best rack spread at the least cost, so that
// all heights can begin at 0. Where that leaves a choice it evens out the counts.
func (n *network) start() {
	n.count.clear()
	clear(n.total)
	copy(n.total, n.Load)
	// Until its turn comes, a partition counts wherever it could stay for free.
	for i := range n.parts {
		n.expect(&n.parts[i], 1)
	}
	for i := range n.parts {
		if i%pollInterval == 0 && n.stopped() {
			return
		}
		pt := &n.parts[i]
		n.expect(pt, -1)
		filled := int32(0)
		for _, option := range n.optionsOf(pt) {
			if option.Terms == Pinned {
				n.seat(pt, filled, option)
				filled++
			}
		}
		for ; filled < pt.replicas; filled++ {
			n.seat(pt, filled, n.choose(pt, n.replicasOf(pt)[:filled]))
		}
	}
}

func (n *network) expect(pt *part, change int32) {
	for _, option := range n.optionsOf(pt) {
		if option.Terms < Costly {
			n.tally(pt.group, option.Broker, change)
		}
	}
}

func (n *network) seat(pt *part, position int32, option Option) {
	n.at[pt.slot+position], n.terms[pt.slot+position] = option.Broker, option.Terms
	n.tally(pt.group, option.Broker, 1)
}

func (n *network) tally(g, b, change int32) {
	n.count.add(g, b, change)
	n.total[b] += change
}

// eagerness ranks the terms, the most wanted first.
var eagerness = [...]int64{Anchored: 0, Free: 1, Costly: 2}

// choose returns a broker of a rack that holds the fewest of the chosen replicas: the cheapest, then the emptiest.
func (n *network) choose(pt *part, chosen []int32) Option {
	var best Option
	// The first figure ranks the rack and the terms, the second the counts.
	bestRank, bestFill := int64(plenty), int64(0)
	options := n.optionsOf(pt)
	for _, option := range options {
		if option.Terms == Barred || slices.Contains(chosen, option.Broker) {
			continue
		}
		rank := eagerness[option.Terms] + 3*int64(n.inRack(chosen, n.rackOf[option.Broker]))
		if fill := n.fill(pt.group, option.Broker); rank < bestRank || (rank == bestRank && fill < bestFill) {
			best, bestRank, bestFill = option, rank, fill
		}
	}
	for r := 0; pt.roams && bestRank >= eagerness[Costly] && r < len(n.Racks); r++ {
		rank := eagerness[Costly] + 3*int64(n.inRack(chosen, int32(r)))
		for b := n.Racks[r].First; rank <= bestRank && b < n.Racks[r].End; b++ {
			fill := n.fill(pt.group, b)
			if (rank < bestRank || fill < bestFill) && !slices.Contains(chosen, b) &&
				!slices.ContainsFunc(options, func(o Option) bool { return o.Broker == b }) {
				best, bestRank, bestFill = Option{b, Costly}, rank, fill
			}
		}
	}
	return best
}

// fill orders brokers by how much of a group they hold for their bounds, then by their totals.
func (n *network) fill(g, b int32) int64 {
	return int64(n.count.get(g, b)-n.rows[n.rowOf[g]][b].Lo)<<32 + int64(n.total[b])
}
