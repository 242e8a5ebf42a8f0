package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/flow"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// fitness says how well a replica suits as a leader, the best first.
type fitness uint8

const (
	fit fitness = iota
	lagging
	demoted
	leaving
)

func (pl *planning) fitnessOf(p, b int32) fitness {
	l := pl.layout
	switch {
	case b >= l.Candidates:
		return leaving
	case l.Brokers[b].Demoted:
		return demoted
	case b != l.Origin(p)[0] && !l.IsNew(p, b) && !pl.inSync(p, b):
		return lagging
	}
	return fit
}

func (pl *planning) bestFitness(p int32, brokers []int32) fitness {
	best := leaving
	for i := 0; i < len(brokers) && best != fit; i++ {
		best = min(best, pl.fitnessOf(p, brokers[i]))
	}
	return best
}

// canLead reports whether b, one of the partition's planned replicas, may become its preferred leader.
func (pl *planning) canLead(p, b int32) bool {
	is := pl.fitnessOf(p, b)
	return is == fit || (is == lagging && pl.bestFitness(p, pl.layout.Replicas(p)) == lagging)
}

// flowLeaders picks the preferred leaders among the planned replicas. With the
// leaders goal they become as even as reordering allows, by the fewest changes.
// Without it, and in a repair, only partitions that lose theirs get another.
func (pl *planning) flowLeaders() {
	l := pl.layout
	even := pl.counts.leaders && pl.options.Strategy != Repair
	for p := range int32(len(l.Partitions)) {
		if !l.Partitions[p].Frozen {
			l.Align(p)
			pl.leadWithFittest(p)
		}
	}
	posed := pl.pose(func(p int32, c *choice) { pl.leaderChoice(p, c, even) }, pl.leaderRows())
	var solution *flow.Solution
	if even {
		posed.Hopeful = pl.possibleLeaders() == l.Candidates
		solution = posed.Balance(true)
	} else {
		solution = posed.Spread()
	}
	for i, p := range posed.partitions {
		l.Lead(p, solution.Replicas(int32(i))[0])
	}
}

// keepsLeader reports whether a repair leaves the partition its preferred leader. It does unless asked to demote it.
func (pl *planning) keepsLeader(p int32) bool {
	return pl.options.Strategy == Repair && pl.layout.Replicas(p)[0] == pl.layout.Origin(p)[0] && !pl.mustResign(p)
}

// leadWithFittest makes the first of the fittest replicas the leader.
func (pl *planning) leadWithFittest(p int32) {
	replicas := pl.layout.Replicas(p)
	if best := pl.bestFitness(p, replicas); best < pl.fitnessOf(p, replicas[0]) && !pl.keepsLeader(p) {
		pl.layout.Lead(p, replicas[slices.IndexFunc(replicas, func(b int32) bool { return pl.fitnessOf(p, b) == best })])
	}
}

// leaderChoice expects one of the fittest replicas to lead already.
func (pl *planning) leaderChoice(p int32, c *choice, even bool) {
	l := pl.layout
	replicas, old := l.Replicas(p), l.Origin(p)[0]
	best := pl.fitnessOf(p, replicas[0])
	switch {
	case best == leaving:
	case l.Partitions[p].Frozen || best == demoted || (!even && replicas[0] == old):
		c.fix(replicas[0])
	default:
		pl.offerFittest(c, p, replicas, old)
	}
}

// offerFittest asks for one of the fittest of the brokers, and charges for any but the usual one.
func (pl *planning) offerFittest(c *choice, p int32, brokers []int32, usual int32) {
	c.count = 1
	best := pl.fitnessOf(p, brokers[0])
	for _, b := range brokers {
		switch {
		case pl.fitnessOf(p, b) != best:
		case b == usual:
			c.offer(b, flow.Free)
		default:
			c.offer(b, flow.Costly)
		}
	}
}

// leaderRows spreads each topic's leaders evenly over the brokers that may lead.
func (pl *planning) leaderRows() rower {
	l, leaders := pl.layout, pl.possibleLeaders()
	rowBySize := map[int32]int32{}
	return func(topic layout.Topic, rows *[][]layout.Range) (int32, int32) {
		partitions := topic.End - topic.First
		if partitions == 1 {
			return flow.Unbounded, 0
		}
		if _, known := rowBySize[partitions]; !known {
			row := make([]layout.Range, l.Candidates)
			for b := range row {
				if !l.Brokers[b].Demoted {
					row[b] = layout.Range{Lo: partitions / leaders, Hi: (partitions + leaders - 1) / leaders}
				}
			}
			rowBySize[partitions] = addRow(rows, row, partitions)
		}
		return rowBySize[partitions], 0
	}
}
