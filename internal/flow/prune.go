package flow

import "slices"

// prune goes back from the deepest slots, and forgets all that leads to no deficit. It
// reads memory in order, and so finds dead ends far sooner than following paths would.
func (n *network) prune() {
	deepest := int32(len(n.brokersAt)) - 1
	if deepest < 2 {
		return
	}
	// unspent collects the listed cells that are of use.
	clear(n.unspent)
	n.pruneBrokers(deepest, make(bitset, n.words))
	goals, useful := make(bitset, n.words), make(bitset, n.words)
	for depth := deepest - 1; depth >= 0; depth-- {
		clear(useful)
		for _, g := range n.groupsAt[depth] {
			n.pruneGroup(g, depth, goals, useful)
		}
		n.pruneBrokers(depth, useful)
	}
	copy(n.listed, n.unspent)
}

// pruneGroup forgets a group's useless slots of one depth, and adds the brokers of the others to useful.
func (n *network) pruneGroup(g, depth int32, goals, useful bitset) {
	under, canTake, level := n.row(n.under, g), n.row(n.canTake, g), n.row(n.level, g)
	listed, unspent := n.row(n.listed, g), n.row(n.unspent, g)
	for w, deeper := range n.brokersAt[depth+1] {
		goals[w] = under[w] | unspent[w] | deeper&canTake[w]&level[w]
	}
	for s := n.groups[g].first; s < n.groups[g].end; s++ {
		if n.slotDepth[s] != depth {
			continue
		}
		if b := n.at[s]; n.reaches(s, goals) {
			useful.add(b)
			unspent.put(b, listed.has(b))
		} else {
			n.slotDepth[s] = unreached
		}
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
