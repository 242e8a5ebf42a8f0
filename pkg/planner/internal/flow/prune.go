package flow

import "slices"

// prune goes back from the deepest slots, and forgets all that leads to no deficit. It
// reads memory in order, and so finds dead ends far sooner than following paths would.
func (n *network) prune() {
	deepest := int32(len(n.brokersAt)) - 1
	if deepest < 2 {
		return
	}
	// unspent collects the transit cells that are of use.
	clear(n.unspent)
	goals, useful := make(bitset, n.words), make(bitset, n.words)
	rest := n.queue
	for depth := deepest; depth >= 0; depth-- {
		first := len(rest)
		for first > 0 && n.slotDepth[rest[first-1]] == depth {
			first--
		}
		clear(useful)
		n.pruneSlots(rest[first:], depth, goals, useful)
		n.pruneBrokers(depth, useful)
		rest = rest[:first]
	}
	copy(n.transit, n.unspent)
}

// pruneSlots forgets the useless slots of one depth, and adds the brokers of the others to useful.
func (n *network) pruneSlots(slots []int32, depth int32, goals, useful bitset) {
	g := int32(none)
	for i, s := range slots {
		if i%pollInterval == 0 && n.stopped() {
			return
		}
		if group := n.parts[n.partOf[s]].group; group != g {
			g = group
			n.findWaysOn(goals, g, depth+1)
		}
		if b := n.at[s]; n.reaches(s, goals) {
			useful.add(b)
			n.unspent.put(n.cell(g, b), n.transit.has(n.cell(g, b)))
		} else {
			n.slotDepth[s] = unreached
		}
	}
}

// findWaysOn sets brokers to those whose cell of a group may have a way on for a unit that comes at this depth.
func (n *network) findWaysOn(brokers bitset, g, depth int32) {
	under, canTake, level, unspent := n.row(n.under, g), n.row(n.canTake, g), n.row(n.level, g), n.row(n.unspent, g)
	for w, reached := range n.brokersAt[depth] {
		brokers[w] = under[w] | unspent[w] | reached&canTake[w]&level[w]
	}
}

// reaches reports whether the slot's replica can go to one of the brokers.
func (n *network) reaches(s int32, brokers bitset) bool {
	pt, from := &n.parts[n.partOf[s]], n.at[s]
	for _, option := range n.optionsOf(pt) {
		if brokers.has(option.Broker) && n.usable(pt, from, n.potential(s, pt.group), option) {
			return true
		}
	}
	if !pt.roams {
		return false
	}
	copy(n.targets, brokers)
	return n.keepUsable(n.targets, pt, from, n.potential(s, pt.group)) && !n.targets.empty()
}

// pruneBrokers keeps the brokers of one depth that have a deficit or a useful slot, or whose class leads to either.
func (n *network) pruneBrokers(depth int32, useful bitset) {
	brokers := n.brokersAt[depth]
	for c, members := range n.members {
		leadsOn := func(b int32) bool { return brokers.has(b) && useful.has(b) && n.canSpare(b) }
		if n.classDepth[c] == depth && n.surplus[c] >= 0 && !slices.ContainsFunc(members, leadsOn) {
			n.classDepth[c] = unreached
		}
	}
	for b := range brokers.all() {
		brokers.put(b, n.total[b] < n.band[b].Lo || useful.has(b) || n.leadsToClass(b, depth))
	}
}
