package flow

import "slices"

// prune goes back from the deepest level, and removes all that leads to no deficit. It reads
// memory in order, and so finds dead ends far faster than a depth-first search would.
func (lg *levelGraph) prune() {
	deepest := int32(len(lg.brokersAt)) - 1
	if deepest < 2 {
		return
	}
	clear(lg.live)
	goals, useful, rest := lg.newBrokers(), lg.newBrokers(), lg.queue
	for depth := deepest; depth >= 0; depth-- {
		first := len(rest)
		for first > 0 && lg.slotDepth[rest[first-1]] == depth {
			first--
		}
		clear(useful)
		lg.pruneSlots(rest[first:], depth, goals, useful)
		lg.pruneBrokers(depth, useful)
		rest = rest[:first]
	}
	copy(lg.transit, lg.live)
}

// pruneSlots removes the dead ends among the slots of one depth, and adds the brokers of the others to useful.
func (lg *levelGraph) pruneSlots(slots []int32, depth int32, goals, useful bitset) {
	g := int32(none)
	for i, s := range slots {
		if i%pollInterval == 0 && lg.stopped() {
			return
		}
		if group := lg.partitionOf(s).group; group != g {
			g = group
			lg.liveCells(goals, g, depth+1)
		}
		if b := lg.brokerOf[s]; lg.hasEdgeTo(s, goals) {
			useful.add(b)
			lg.live.put(lg.cell(g, b), lg.transit.has(lg.cell(g, b)))
		} else {
			lg.slotDepth[s] = unreached
		}
	}
}

// liveCells sets brokers to those whose cell of group g may lead to a deficit, for a unit that arrives at this depth.
func (lg *levelGraph) liveCells(brokers bitset, g, depth int32) {
	under, live := lg.ofGroup(lg.under, g), lg.ofGroup(lg.live, g)
	canTake, tight := lg.ofGroup(lg.canTake, g), lg.ofGroup(lg.tight, g)
	for w, reached := range lg.brokersAt[depth] {
		brokers[w] = under[w] | live[w] | reached&canTake[w]&tight[w]
	}
}

// hasEdgeTo reports whether the slot's replica has an admissible edge to one of the brokers.
func (lg *levelGraph) hasEdgeTo(s int32, brokers bitset) bool {
	pt, from := lg.partitionOf(s), lg.brokerOf[s]
	for _, option := range lg.optionsOf(pt) {
		if brokers.has(option.Broker) && lg.admissible(pt, from, lg.slotPotential(s, pt.group), option) {
			return true
		}
	}
	if !pt.anyBroker {
		return false
	}
	copy(lg.scratch, brokers)
	return lg.keepAdmissible(lg.scratch, pt, from, lg.slotPotential(s, pt.group)) && !lg.scratch.empty()
}

// pruneBrokers keeps the brokers of one depth that have a deficit or a useful slot, or whose class leads to either.
func (lg *levelGraph) pruneBrokers(depth int32, useful bitset) {
	brokers := lg.brokersAt[depth]
	leadsOn := func(b int32) bool { return brokers.has(b) && useful.has(b) && lg.admissibleFromClass(b) }
	for c, members := range lg.members {
		if lg.classDepth[c] == depth && lg.classExcess[c] >= 0 && !slices.ContainsFunc(members, leadsOn) {
			lg.classDepth[c] = unreached
		}
	}
	for b := range brokers.all() {
		brokers.put(b, lg.total[b] < lg.band[b].Lo || useful.has(b) || lg.leadsToClass(b, depth))
	}
}

// leadsToClass reports whether the edge from a broker of this depth to its class is in the level graph.
func (lg *levelGraph) leadsToClass(b, depth int32) bool {
	return lg.classDepth[lg.classOf[b]] == depth && lg.admissibleToClass(b)
}
