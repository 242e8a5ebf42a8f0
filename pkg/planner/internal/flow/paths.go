package flow

import "slices"

// paths sends units along the paths that a search found, each step one deeper,
// until none is left. Each slot is tried at most once from its broker and once
// from its cell, so that a whole phase costs about as much as the search.
type paths struct {
	// The lists of each broker's slots that are still to try.
	brokerHead, nextOnBroker []int32
	// unspent holds the transit cells that have slots left to try.
	unspent bitset
	// turn is where the choice among brokers starts. It goes round, so that they fill evenly.
	turn int32
	// choices is scratch space for each depth.
	choices []bitset
	// chain says that a search has gone deep, so that the express is worth its cost.
	chain bool
}

func (n *network) initPaths() {
	n.brokerHead = make([]int32, n.Brokers)
	n.nextOnBroker = make([]int32, n.slots)
	n.unspent = n.newCells()
}

// deep is the depth from which a search suggests that the brokers form a long chain.
const deep = 12

// saturate moves replicas until no excess can reach a deficit at the present heights.
func (n *network) saturate() { n.saturateWithin(plenty) }

// saturateWithin is saturate, but gives up after so many deep searches.
func (n *network) saturateWithin(patience int32) {
	for patience > 0 {
		if n.chain && n.soft {
			n.runExpress()
		}
		if !n.explore() {
			return
		}
		if n.followPaths(); len(n.brokersAt) <= deep {
			continue
		}
		n.chain = true
		patience--
		// On a chain, a search from every excess serves only those at the ends of a stretch
		// of them. A search from one excess inside the stretch gives all of them a way out.
		if root := n.fullest(); root != none && n.exploreFrom(root) {
			n.followPaths()
		}
	}
}

// fullest returns the open broker with the largest excess, or none.
func (n *network) fullest() int32 {
	fullest, most := int32(none), int32(0)
	for b := range n.Brokers {
		if excess := n.total[b] - n.band[b].Hi; excess > most && !n.closed.has(b) {
			fullest, most = b, excess
		}
	}
	return fullest
}

func (n *network) followPaths() {
	wanted := n.wanted
	if n.prune(); n.stopped() {
		return
	}
	n.listSlots()
	n.pushAll()
	if n.wanted == wanted && !n.stopped() {
		panic("flow: a path that the search found cannot be followed")
	}
}

// pushAll starts from the cells, which have the least choice, and goes on to the brokers and classes.
func (n *network) pushAll() {
	for len(n.choices) < len(n.brokersAt) {
		n.choices = append(n.choices, make(bitset, n.words))
	}
	n.takeTurns(slices.Collect(n.over.all()), func(cell int32) bool {
		return n.over.has(cell) && n.leaveCell(cell/n.stride, cell%n.stride, 0)
	})
	for depth, brokers := range n.brokersAt {
		n.takeTurns(slices.Collect(brokers.all()), func(b int32) bool {
			return n.total[b] > n.band[b].Hi && n.leaveBroker(b, int32(depth))
		})
	}
	for c := range int32(len(n.surplus)) {
		for n.wanted > 0 && n.surplus[c] > 0 && n.classDepth[c] == 0 && !n.stopped() && n.leaveClass(c, 0) {
			n.wanted--
		}
	}
}

// takeTurns pushes one unit from each source in turn, for as long as any can.
func (n *network) takeTurns(sources []int32, push func(int32) bool) {
	for len(sources) > 0 {
		sources = slices.DeleteFunc(sources, func(source int32) bool {
			if n.wanted == 0 || n.stopped() || !push(source) {
				return true
			}
			n.wanted--
			return false
		})
	}
}

// reachCell finds a place for a unit that has come to a cell. Like the functions
// that it calls, it reports whether it did, and changes no placement otherwise.
func (n *network) reachCell(g, b, depth int32) bool {
	cell := n.cell(g, b)
	return n.under.has(cell) ||
		(n.brokersAt[depth].has(b) && n.canTake.has(cell) && n.level.has(cell) && n.reachBroker(b, depth)) ||
		n.leaveCell(g, b, depth)
}

func (n *network) reachBroker(b, depth int32) bool {
	c, toClass := n.class[b], n.leadsToClass(b, depth)
	if n.total[b] < n.band[b].Lo || (toClass && n.surplus[c] < 0) || n.leaveBroker(b, depth) || (toClass && n.leaveClass(c, depth)) {
		return true
	}
	n.brokersAt[depth].remove(b)
	return false
}

func (n *network) leadsToClass(b, depth int32) bool {
	return n.total[b] < n.band[b].Hi && n.classDepth[n.class[b]] == depth && n.levelWithClass(b)
}

func (n *network) leaveClass(c, depth int32) bool {
	for _, b := range n.members[c] {
		if n.brokersAt[depth].has(b) && n.canSpare(b) && n.leaveBroker(b, depth) {
			return true
		}
	}
	n.classDepth[c] = unreached
	return false
}

func (n *network) leaveBroker(b, depth int32) bool {
	for head := &n.brokerHead[b]; *head != none; {
		s := *head
		*head = n.nextOnBroker[s]
		pt := &n.parts[n.partOf[s]]
		if cell := n.cell(pt.group, b); n.at[s] == b && n.canGive.has(cell) && n.level.has(cell) && n.move(s, pt, depth) {
			return true
		}
	}
	return false
}

func (n *network) leaveCell(g, b, depth int32) bool {
	cell := n.cell(g, b)
	if !n.unspent.has(cell) {
		return false
	}
	head := n.cells.headOf(cell)
	for *head != none {
		s := *head
		if n.slotDepth[s] != depth {
			return false
		}
		*head = n.cells.next[s]
		if n.at[s] == b && n.move(s, &n.parts[n.partOf[s]], depth) {
			return true
		}
	}
	n.unspent.remove(cell)
	return false
}

// move takes a slot's replica to a cell from which the unit finds a place.
func (n *network) move(s int32, pt *part, depth int32) bool {
	from, potential := n.at[s], n.potential(s, pt.group)
	for _, option := range n.optionsOf(pt) {
		if n.usable(pt, from, potential, option) && n.moveTo(s, pt.group, option, depth) {
			return true
		}
	}
	if !pt.roams || potential < n.price(Costly) {
		return false
	}
	choices := n.choices[depth]
	copy(choices, n.row(n.under, pt.group))
	if n.roam(s, pt, potential, depth) {
		return true
	}
	n.findWaysOn(choices, pt.group, depth+1)
	return n.roam(s, pt, potential, depth)
}

// roam tries the usable brokers among the choices of this depth.
func (n *network) roam(s int32, pt *part, potential, depth int32) bool {
	choices := n.choices[depth]
	if !n.keepUsable(choices, pt, n.at[s], potential) {
		return false
	}
	for b := choices.next(n.turn); b >= 0; b = choices.next(b) {
		if n.moveTo(s, pt.group, Option{b, Costly}, depth) {
			n.turn = (b + 1) % n.Brokers
			return true
		}
		choices.remove(b)
	}
	return false
}

// moveTo shows the move in the slot while the rest of the path is sought, since the path may meet the partition again.
func (n *network) moveTo(s, g int32, to Option, depth int32) bool {
	from := n.at[s]
	n.at[s] = to.Broker
	if !n.reachCell(g, to.Broker, depth+1) {
		n.at[s] = from
		return false
	}
	n.terms[s] = to.Terms
	n.add(g, from, -1)
	n.add(g, to.Broker, 1)
	return true
}
