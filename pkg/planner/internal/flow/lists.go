package flow

import (
	"math/bits"
	"slices"
)

// none ends a list of slots.
const none = -1

// cellLists holds a list of slots for each cell that has a movable replica. Few
// cells do, so a list's head is found by the cell's rank among them.
type cellLists struct {
	occupied bitset
	// before counts the occupied cells ahead of each word.
	before     []int32
	head, next []int32
}

func (c *cellLists) headOf(cell int32) *int32 {
	return &c.head[int(c.before[cell>>6])+bits.OnesCount64(c.occupied[cell>>6]&(1<<(cell&63)-1))]
}

func (c *cellLists) push(cell, slot int32) {
	head := c.headOf(cell)
	c.next[slot], *head = *head, slot
}

// listCells puts every movable slot in the list of its cell.
func (n *network) listCells() {
	c := &n.cells
	clear(c.occupied)
	c.head = c.head[:0]
	for g, grp := range n.groups {
		occupied := n.row(c.occupied, int32(g))
		for s := grp.first; s < grp.end; s++ {
			if n.movable(s) {
				occupied.add(n.at[s])
			}
		}
		first, end := len(c.head), len(c.head)
		for w, word := range occupied {
			c.before[g*n.words+w] = int32(end)
			end += bits.OnesCount64(word)
		}
		c.head = c.head[:end]
		fill(c.head[first:], none)
		for s := grp.first; s < grp.end; s++ {
			if n.movable(s) {
				c.push(n.cell(int32(g), n.at[s]), s)
			}
		}
	}
}

// listSlots lists the slots that a path may take, in the order in which to try
// them: by broker, and by cell where a replica can enter that cell.
func (n *network) listSlots() {
	copy(n.unspent, n.transit)
	fill(n.cells.head, none)
	fill(n.brokerHead, none)
	for _, s := range slices.Backward(n.order) {
		if n.slotDepth[s] == unreached {
			continue
		}
		b := n.at[s]
		if n.brokersAt[n.slotDepth[s]].has(b) {
			n.nextOnBroker[s], n.brokerHead[b] = n.brokerHead[b], s
		}
		if cell := n.cell(n.parts[n.partOf[s]].group, b); n.transit.has(cell) {
			n.cells.push(cell, s)
		}
	}
}

func fill(numbers []int32, value int32) {
	for i := range numbers {
		numbers[i] = value
	}
}
