package planner

import (
	"slices"

	"github.com/kbal/kbal/internal/layout"
)

// roundRobin deals the partitions out along a line of brokers. Each topic that
// may move starts where the last one ended.
func (pl *planning) roundRobin() {
	l := pl.layout
	d := dealer{layout: l, line: brokerLine(l), held: make([]int32, len(l.Racks)), bounds: map[int32][]layout.Range{}}
	position := 0
	for p := range int32(len(l.Partitions)) {
		if !pl.chosen[l.Partitions[p].Topic] {
			continue
		}
		if !l.Partitions[p].Frozen {
			d.deal(p, position)
		}
		position++
	}
}

// brokerLine takes one broker from each rack in turn, until all racks run out.
func brokerLine(l *layout.Layout) []int32 {
	line := make([]int32, 0, l.Candidates)
	for turn := int32(0); len(line) < cap(line); turn++ {
		for _, rack := range l.Racks {
			if turn < rack.Size() {
				line = append(line, rack.First+turn)
			}
		}
	}
	return line
}

type dealer struct {
	layout *layout.Layout
	line   []int32
	// held counts the current partition's replicas in each rack.
	held []int32
	// bounds remembers the rack rule for each replication factor.
	bounds map[int32][]layout.Range
}

// deal walks the line from position, and skips a broker after which the rack rule could not be met.
func (d *dealer) deal(p int32, position int) {
	l, rf := d.layout, d.layout.Partitions[p].RF
	if d.bounds[rf] == nil {
		d.bounds[rf] = l.RackBounds(rf)
	}
	bounds, spare := d.bounds[rf], rf
	for r := range bounds {
		d.held[r] = 0
		spare -= bounds[r].Lo
	}
	replicas := l.Replicas(p)[:0]
	for step := 0; len(replicas) < int(rf); step++ {
		b := d.line[(position+step)%len(d.line)]
		rack := l.Brokers[b].Rack
		owed := d.held[rack] < bounds[rack].Lo
		// Only a failed disk can make a second lap necessary, and then any rack will do.
		fits := owed || (spare > 0 && d.held[rack] < bounds[rack].Hi) || step >= len(d.line)
		if !fits || l.HoldOn(p, b) == layout.Lost || slices.Contains(replicas, b) {
			continue
		}
		if !owed {
			spare--
		}
		d.held[rack]++
		replicas = append(replicas, b)
	}
}
