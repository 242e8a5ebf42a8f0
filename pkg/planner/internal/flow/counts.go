package flow

import "math"

// cellCounts holds each cell's number of replicas. Most groups are small, and take one byte for each broker.
type cellCounts struct {
	brokers int
	narrow  []uint8
	// wide has a row for each group whose counts may not fit a byte.
	wide [][]int32
}

func newCellCounts(p *Problem) cellCounts {
	c := cellCounts{brokers: int(p.Brokers), narrow: make([]uint8, len(p.groups)*int(p.Brokers)), wide: make([][]int32, len(p.groups))}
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
