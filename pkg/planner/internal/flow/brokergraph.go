package flow

import "slices"

// brokerGraph finds augmenting paths where the brokers form a long chain, as they do when each partition can
// choose only between neighbours. There a phase of Dinic's algorithm reads every slot to send a few units.
// This graph has only the brokers as nodes and stores its edges, so finding a path does not read the slots.
// It requires soft rows and no costs, and may miss paths, which the phases then find.
type brokerGraph struct {
	*network
	excluded bitset
	// edges lists the edges that leave each broker.
	edges [][]edge
	// parent is the edge by which the last search entered each broker.
	parent []*edge
}

// edge lists the replicas that could move from one broker to another when they were added. Some may be stale.
type edge struct {
	from, to int32
	moves    []move
}

// move is a slot, and its terms on the broker that it would go to.
type move struct {
	slot  int32
	terms Terms
}

// augmentOnBrokerGraph sends each broker's excess along shortest paths, for as long as it finds any.
func augmentOnBrokerGraph(n *network, excluded bitset) {
	bg := brokerGraph{network: n, excluded: excluded, edges: make([][]edge, n.Brokers), parent: make([]*edge, n.Brokers)}
	for i, s := range n.order {
		if i%pollInterval == 0 && n.stopped() {
			return
		}
		bg.addMoves(s)
	}
	for b := range n.Brokers {
		for bg.hasExcess(b) && !n.stopped() {
			path := bg.shortestPath(b)
			if path == nil {
				break
			}
			if bg.augment(path) {
				// The moved replicas get edges from their new brokers, so that a later path can undo a move.
				for _, e := range path {
					bg.addMoves(e.moves[0].slot)
				}
			}
		}
	}
}

func (bg *brokerGraph) addMoves(s int32) {
	pt, from := bg.partitionOf(s), bg.brokerOf[s]
	if !bg.movable(s) || bg.excluded.has(from) {
		return
	}
	for _, to := range bg.optionsOf(pt) {
		if bg.excluded.has(to.Broker) || !bg.admissible(pt, from, 0, to) {
			continue
		}
		i := slices.IndexFunc(bg.edges[from], func(e edge) bool { return e.to == to.Broker })
		if i < 0 {
			i, bg.edges[from] = len(bg.edges[from]), append(bg.edges[from], edge{from: from, to: to.Broker})
		}
		bg.edges[from][i].moves = append(bg.edges[from][i].moves, move{s, to.Terms})
	}
}

func (bg *brokerGraph) hasExcess(b int32) bool {
	return !bg.excluded.has(b) &&
		(bg.total[b] > bg.band[b].Hi || (bg.classExcess[bg.classOf[b]] > 0 && bg.admissibleFromClass(b)))
}

func (bg *brokerGraph) hasDeficit(b int32) bool {
	return bg.total[b] < bg.band[b].Lo || (bg.classExcess[bg.classOf[b]] < 0 && bg.total[b] < bg.band[b].Hi)
}

// hasCapacity drops the stale moves at the front of an edge, and reports whether a move is left.
func (bg *brokerGraph) hasCapacity(e *edge) bool {
	for ; len(e.moves) > 0; e.moves = e.moves[1:] {
		m := e.moves[0]
		pt := bg.partitionOf(m.slot)
		if bg.brokerOf[m.slot] == e.from && bg.canGive.has(bg.cell(pt.group, e.from)) &&
			bg.canTake.has(bg.cell(pt.group, e.to)) && bg.admissible(pt, e.from, 0, Option{e.to, m.terms}) {
			return true
		}
	}
	return false
}

// shortestPath returns the edges that lead to the nearest deficit, the last first, or nil.
func (bg *brokerGraph) shortestPath(root int32) (path []*edge) {
	clear(bg.parent)
	for queue := []int32{root}; len(queue) > 0; queue = queue[1:] {
		for i := range bg.edges[queue[0]] {
			e := &bg.edges[queue[0]][i]
			if e.to == root || bg.parent[e.to] != nil || !bg.hasCapacity(e) {
				continue
			}
			if bg.parent[e.to], queue = e, append(queue, e.to); bg.hasDeficit(e.to) {
				for ; e != nil; e = bg.parent[e.from] {
					path = append(path, e)
				}
				return path
			}
		}
	}
	return nil
}

// augment makes the first move of each edge. If one move takes away a later edge's capacity, it undoes them all.
func (bg *brokerGraph) augment(path []*edge) bool {
	if len(path) == 0 {
		return true
	}
	e := path[0]
	if !bg.hasCapacity(e) {
		return false
	}
	m := e.moves[0]
	g, before := bg.partitionOf(m.slot).group, Option{e.from, bg.terms[m.slot]}
	bg.moveReplica(m.slot, g, e.from, Option{e.to, m.terms})
	if !bg.augment(path[1:]) {
		bg.moveReplica(m.slot, g, e.to, before)
		e.moves = e.moves[1:]
		return false
	}
	return true
}
