package flow

import (
	"math"
	"math/bits"
)

// cellCounts holds each cell's number of replicas. Most groups are small, and take one byte for each broker.
type cellCounts struct {
	brokers int
	narrow  []uint8
	// wide has a row for each group whose counts may not fit a byte.
	wide [][]int32
}

func newCellCounts(p *Problem) cellCounts {
	c := cellCounts{int(p.Brokers), make([]uint8, len(p.groups)*int(p.Brokers)), make([][]int32, len(p.groups))}
	for g, grp := range p.groups {
		if grp.endPart-grp.firstPart > math.MaxUint8 {
			c.wide[g] = make([]int32, p.Brokers)
		}
	}
	return c
}

func (c *cellCounts) get(g, b int32) int32 {
	if row := c.wide[g]; row != nil {
		return row[b]
	}
	return int32(c.narrow[int(g)*c.brokers+int(b)])
}

func (c *cellCounts) add(g, b, change int32) {
	if row := c.wide[g]; row != nil {
		row[b] += change
	} else {
		c.narrow[int(g)*c.brokers+int(b)] += uint8(change)
	}
}

func (c *cellCounts) clear() {
	clear(c.narrow)
	for _, row := range c.wide {
		clear(row)
	}
}

// cellLists holds a linked list of slots for each cell that has a movable replica.
// Few cells do, so a list's head is indexed by the cell's rank among them.
type cellLists struct {
	occupied bitset
	// rank counts the occupied cells ahead of each word.
	rank       []int32
	head, next []int32
}

func (c *cellLists) headOf(cell int32) *int32 {
	return &c.head[int(c.rank[cell>>6])+bits.OnesCount64(c.occupied[cell>>6]&(1<<(cell&63)-1))]
}

func (c *cellLists) push(cell, slot int32) {
	head := c.headOf(cell)
	c.next[slot], *head = *head, slot
}

// rebuild puts every movable slot of the network in the list of its cell.
func (c *cellLists) rebuild(n *network) {
	clear(c.occupied)
	c.head = c.head[:0]
	for g, grp := range n.groups {
		occupied := n.ofGroup(c.occupied, int32(g))
		for s := grp.first; s < grp.end; s++ {
			if n.movable(s) {
				occupied.add(n.brokerOf[s])
			}
		}
		first, end := len(c.head), len(c.head)
		for w, word := range occupied {
			c.rank[g*n.words+w] = int32(end)
			end += bits.OnesCount64(word)
		}
		c.head = c.head[:end]
		fill(c.head[first:], none)
		for s := grp.first; s < grp.end; s++ {
			if n.movable(s) {
				c.push(n.cell(int32(g), n.brokerOf[s]), s)
			}
		}
	}
}

func fill[T any](items []T, value T) {
	for i := range items {
		items[i] = value
	}
}
