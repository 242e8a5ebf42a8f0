package flow

import (
	"math/bits"
	"slices"
)

// unreached is the depth of what a search did not reach.
const unreached = -1

// search is a breadth-first search from every excess at once. A node's depth is
// the number of replicas that must move for a unit to get there.
type search struct {
	// closed brokers take no part.
	closed bitset

	seen, seenBrokers bitset
	// front holds the cells that a replica entered at the current depth, and entered lists their groups.
	front   bitset
	entered []int32
	// brokersAt holds the brokers of each depth.
	brokersAt  []bitset
	classDepth []int32
	slotDepth  []int32
	// queue lists the slots that were reached, by depth and then by group.
	queue []int32
	cells cellLists
	// transit holds the cells that a replica can both enter and leave, and those with an excess.
	transit bitset
	// wanted is the sum of the deficits that were reached.
	wanted int

	// targets is scratch space.
	targets bitset
}

func (n *network) initSearch() {
	n.closed, n.seenBrokers = make(bitset, n.words), make(bitset, n.words)
	n.targets = make(bitset, n.words)
	n.seen, n.front, n.transit = n.newCells(), n.newCells(), n.newCells()
	n.slotDepth, n.queue = slices.Repeat([]int32{unreached}, int(n.slots)), make([]int32, 0, n.slots)
	n.cells = cellLists{occupied: n.newCells(), before: make([]int32, len(n.seen)), head: make([]int32, 0, n.slots), next: make([]int32, n.slots)}
}

// explore reports whether an excess can reach a deficit. If not, it has seen all that can be reached.
func (n *network) explore() bool {
	n.forgetSearch()
	return n.descend(n.enterSources(), true)
}

// exploreFrom searches all that one broker reaches, and reports whether that includes a deficit.
func (n *network) exploreFrom(root int32) bool {
	n.forgetSearch()
	brokers := make(bitset, n.words)
	brokers.add(root)
	return n.descend(brokers, false)
}

// descend goes on from the front and the brokers at depth 0, and reports whether it reaches a deficit.
func (n *network) descend(brokers bitset, shortFirst bool) bool {
	limit := int32(plenty)
	for depth := int32(0); ; depth++ {
		n.enterBrokers(brokers, depth)
		n.brokersAt = append(n.brokersAt, brokers)
		if n.wanted > 0 && shortFirst {
			// Short paths go first, as they disturb least. Looking twice as far keeps the phases few where all are long.
			limit = min(limit, 2*depth-1)
		}
		if n.stopped() {
			return false
		}
		if depth >= limit || (len(n.entered) == 0 && brokers.empty()) {
			return n.wanted > 0
		}
		if depth == 0 {
			n.listCells()
		}
		n.leaveCells(brokers, depth)
		brokers = make(bitset, n.words)
	}
}

func (n *network) forgetSearch() {
	n.wanted, n.brokersAt, n.entered = 0, n.brokersAt[:0], n.entered[:0]
	clear(n.seen)
	clear(n.front)
	copy(n.seenBrokers, n.closed)
	clear(n.transit)
	for _, s := range n.queue {
		n.slotDepth[s] = unreached
	}
	n.queue = n.queue[:0]
	n.classDepth = slices.Repeat([]int32{unreached}, len(n.surplus))
}

// enterSources puts the nodes with an excess at depth 0, and returns the brokers among them.
func (n *network) enterSources() bitset {
	copy(n.seen, n.over)
	copy(n.front, n.over)
	for g := range int32(len(n.groups)) {
		if !n.row(n.front, g).empty() {
			n.entered = append(n.entered, g)
		}
	}
	brokers := make(bitset, n.words)
	for b := range n.Brokers {
		brokers.put(b, n.total[b] > n.band[b].Hi)
	}
	for c, surplus := range n.surplus {
		if surplus > 0 {
			n.enterClass(int32(c), brokers, 0)
		}
	}
	return brokers
}

// enterBrokers adds to brokers all that the front reaches without another move, and counts the deficits on the way.
func (n *network) enterBrokers(brokers bitset, depth int32) {
	for _, g := range n.entered {
		canTake, level, under := n.row(n.canTake, g), n.row(n.level, g), n.row(n.under, g)
		for w, word := range n.row(n.front, g) {
			brokers[w] |= word & canTake[w] & level[w]
			n.targets[w] = word & under[w]
		}
		for b := range n.targets.all() {
			n.wanted += int(n.boundsOf(g, b).Lo - n.count.get(g, b))
		}
	}
	for w := range brokers {
		brokers[w] &^= n.seenBrokers[w]
	}
	for b := range brokers.all() {
		if c := n.class[b]; n.classDepth[c] == unreached && n.total[b] < n.band[b].Hi && n.band[b].Lo < n.band[b].Hi && n.levelWithClass(b) {
			n.enterClass(c, brokers, depth)
		}
	}
	for b := range brokers.all() {
		n.seenBrokers.add(b)
		n.wanted += int(max(n.band[b].Lo-n.total[b], 0))
	}
}

func (n *network) enterClass(c int32, brokers bitset, depth int32) {
	n.classDepth[c] = depth
	n.wanted += int(max(-n.surplus[c], 0))
	for _, b := range n.members[c] {
		if !n.seenBrokers.has(b) && n.canSpare(b) {
			brokers.add(b)
		}
	}
}

// canSpare reports whether a broker can hold one fewer so that another of its class holds one more.
func (n *network) canSpare(b int32) bool {
	return clamp(n.total[b], n.band[b]) > n.band[b].Lo && n.levelWithClass(b)
}

// leaveCells replaces the front with the cells that are one move from it, or from a cell of the brokers.
func (n *network) leaveCells(brokers bitset, depth int32) {
	entered := n.entered
	n.entered = n.entered[:0]
	if brokers.empty() {
		for _, g := range entered {
			n.leaveGroup(g, brokers, depth)
		}
		return
	}
	for g := range int32(len(n.groups)) {
		if g%16 == 0 && n.stopped() {
			return
		}
		n.leaveGroup(g, brokers, depth)
	}
}

func (n *network) leaveGroup(g int32, brokers bitset, depth int32) {
	first, queued := int(g)*n.words, len(n.queue)
	for w := range brokers {
		i := first + w
		leaving := n.front[i]
		if brokers[w] != 0 {
			leaving |= brokers[w] & n.canGive[i] & n.level[i] &^ n.seen[i]
		}
		if leaving == 0 {
			continue
		}
		n.seen[i] |= leaving
		n.transit[i] |= n.front[i] & n.cells.occupied[i]
		n.front[i] = 0
		for leaving &= n.cells.occupied[i]; leaving != 0; leaving &= leaving - 1 {
			for s := *n.cells.headOf(int32(i<<6 + bits.TrailingZeros64(leaving))); s != none; s = n.cells.next[s] {
				n.slotDepth[s], n.queue = depth, append(n.queue, s)
			}
		}
	}
	if len(n.queue) == queued {
		return
	}
	front, seen := n.row(n.front, g), n.row(n.seen, g)
	copy(front, seen)
	for i, s := range n.queue[queued:] {
		if (queued+i)%pollInterval == 0 && n.stopped() {
			return
		}
		n.seeTargets(s, seen)
	}
	for w := range front {
		front[w] ^= seen[w]
	}
	if !front.empty() {
		n.entered = append(n.entered, g)
	}
}

// seeTargets adds the brokers that the slot's replica can go to, to its group's row of seen cells.
func (n *network) seeTargets(s int32, seen bitset) {
	pt, from := &n.parts[n.partOf[s]], n.at[s]
	potential := n.potential(s, pt.group)
	for _, option := range n.optionsOf(pt) {
		if !seen.has(option.Broker) && n.usable(pt, from, potential, option) {
			seen.add(option.Broker)
		}
	}
	if !pt.roams || potential < n.price(Costly) {
		return
	}
	for w := range seen {
		n.targets[w] = n.everyBroker[w] &^ seen[w]
	}
	if n.keepUsable(n.targets, pt, from, potential) {
		for w := range seen {
			seen[w] |= n.targets[w]
		}
	}
}
