package planner

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/flow"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// smallShare is the part of the partitions, by size, that are the first to move.
const smallShare = 0.3

// flowReplicas meets the rack rule and the count goals by the fewest moves.
// Among equally few, small replicas move before large ones and followers before leaders.
func (pl *planning) flowReplicas() {
	rows := noRows
	if pl.counts.topics {
		rows = pl.replicaRows(pl.slack)
	}
	small := pl.smallSize()
	posed := pl.pose(func(p int32, c *choice) {
		pl.replicaChoice(p, c)
		pl.anchor(p, c, small)
	}, rows)
	if pl.layout.Sized {
		posed.Order = pl.smallestFirst(posed.partitions)
	}
	fair := pl.fairCounts()
	posed.Hopeful = !pl.counts.replicas || slices.Max(fair)-slices.Min(fair) < 1
	solution := posed.Balance(pl.counts.replicas)
	pl.adoptReplicas(posed, solution)
	pl.replicaBounds = layout.Bounds{}
	if pl.counts.topics {
		pl.replicaBounds.Cells = posed.cells(solution)
	}
}

// fairCounts returns each candidate's fair share of all replicas.
func (pl *planning) fairCounts() []float64 {
	return pl.layout.FairShares(func(int32) float64 { return 1 })
}

// slack returns how far a broker may be from its share of a topic with so many partitions.
func (pl *planning) slack(partitions int32) int32 {
	if partitions < pl.layout.Candidates {
		return min(pl.options.TopicSlack.Or(1), cluster.MaxPartitions)
	}
	return min(pl.options.TopicSlack.Or(0), cluster.MaxPartitions)
}

func (pl *planning) replicaChoice(p int32, c *choice) {
	l := pl.layout
	part, holds := &l.Partitions[p], l.Holds(p)
	usable := int32(0)
	for i, b := range l.Origin(p) {
		switch {
		case b >= l.Candidates:
		case part.Frozen || holds[i] == layout.Pinned:
			c.fix(b)
			usable++
		case holds[i] == layout.Lost:
			c.offer(b, flow.Barred)
		default:
			c.offer(b, flow.Free)
			usable++
		}
	}
	if !part.Frozen {
		c.count, c.roams = part.RF, pl.options.Strategy != Repair || usable < part.RF
	}
}

// anchor marks the replicas that should be the last to move: the large ones, and leaders.
func (pl *planning) anchor(p int32, c *choice, small int64) {
	size := small
	if pl.layout.Sized {
		size = pl.layout.Partitions[p].Size
	}
	for i, option := range c.options {
		if option.Terms == flow.Free && (size > small || (size == small && option.Broker == pl.layout.Origin(p)[0])) {
			c.options[i].Terms = flow.Anchored
		}
	}
}

// smallSize returns the size up to which a partition is among the first to move.
func (pl *planning) smallSize() int64 {
	var sizes []int64
	for i := 0; pl.layout.Sized && i < len(pl.layout.Partitions); i++ {
		if part := &pl.layout.Partitions[i]; !part.Frozen {
			sizes = append(sizes, part.Size)
		}
	}
	if len(sizes) == 0 {
		return 0
	}
	slices.Sort(sizes)
	return sizes[int(smallShare*float64(len(sizes)))]
}

// smallestFirst returns the indexes of the partitions by size. Equal ones are mixed, so that no topic is always first.
func (pl *planning) smallestFirst(partitions []int32) []int32 {
	type entry struct {
		size  int64
		index int32
	}
	entries := make([]entry, len(partitions))
	for i, p := range partitions {
		entries[i] = entry{pl.layout.Partitions[p].Size, int32(i)}
	}
	const mixer = 0x9e3779b1
	slices.SortFunc(entries, func(a, b entry) int {
		if a.size != b.size {
			return cmp.Compare(a.size, b.size)
		}
		return cmp.Compare(uint32(a.index)*mixer, uint32(b.index)*mixer)
	})
	order := make([]int32, len(entries))
	for i, e := range entries {
		order[i] = e.index
	}
	return order
}

// replicaRows bounds each broker's count of a topic by the floor and ceiling of its fair share, give or take the slack.
func (pl *planning) replicaRows(slackFor func(partitions int32) int32) rower {
	l := pl.layout
	rowByShape, sharesByRF := map[string]int32{}, map[int32][]float64{}
	var byRF []int32
	var shape []byte
	return func(topic layout.Topic, rows *[][]layout.Range) (int32, int32) {
		partitions := topic.End - topic.First
		byRF, shape = byRF[:0], shape[:0]
		for _, part := range l.Partitions[topic.First:topic.End] {
			rf := min(part.RF, l.Candidates)
			for int(rf) >= len(byRF) {
				byRF = append(byRF, 0)
			}
			byRF[rf]++
		}
		for _, count := range byRF {
			shape = binary.AppendUvarint(shape, uint64(count))
		}
		slack := slackFor(partitions)
		row, known := rowByShape[string(shape)]
		if !known {
			row = addRow(rows, fairRow(l, byRF, slack, sharesByRF), partitions)
			rowByShape[string(shape)] = row
		}
		return row, slack
	}
}

// fairRow returns the bounds for a topic with so many partitions of each replication factor.
func fairRow(l *layout.Layout, byRF []int32, slack int32, sharesByRF map[int32][]float64) []layout.Range {
	fair := make([]float64, len(l.Racks))
	for rf, count := range byRF {
		if count == 0 {
			continue
		}
		if sharesByRF[int32(rf)] == nil {
			sharesByRF[int32(rf)] = l.Shares(int32(rf))
		}
		for r, share := range sharesByRF[int32(rf)] {
			fair[r] += share * float64(count)
		}
	}
	// A whole share must not be taken for a fraction because of rounding.
	const rounding = 1e-7
	row := make([]layout.Range, l.Candidates)
	for b := range row {
		share := fair[l.Brokers[b].Rack]
		row[b] = layout.Range{Lo: max(int32(share+rounding)-slack, 0), Hi: int32(math.Ceil(share-rounding)) + slack}
	}
	return row
}

// adoptReplicas puts a solution into the layout.
func (pl *planning) adoptReplicas(posed *posed, solution *flow.Solution) {
	l := pl.layout
	// A partition that had no choice keeps its pinned replicas.
	for p := range int32(len(l.Partitions)) {
		replicas := l.Replicas(p)[:0]
		for i, b := range l.Origin(p) {
			if !l.Partitions[p].Frozen && l.Holds(p)[i] == layout.Pinned {
				replicas = append(replicas, b)
			}
		}
	}
	for i, p := range posed.partitions {
		if !l.Partitions[p].Frozen {
			copy(l.Replicas(p), solution.Replicas(int32(i)))
			l.Align(p)
		}
	}
}
