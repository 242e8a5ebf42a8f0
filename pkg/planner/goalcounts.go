package planner

import (
	"fmt"
	"math"
	"slices"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/search"
)

// withFlow calls look with the layout as the flow leaves it. In a plan
// that is the layout itself, since these goals are built right after the flow.
func (pl *planning) withFlow(look func()) {
	if !pl.goals.unplanned {
		look()
		return
	}
	l := pl.layout
	if pl.goals.flowed == nil {
		kept := slices.Clone(l.Slots)
		pl.flowReplicas()
		pl.goals.flowed, l.Slots = l.Slots, kept
	}
	kept := l.Slots
	l.Slots = pl.goals.flowed
	look()
	l.Slots = kept
}

func pursueTopics(pl *planning) pursuit {
	l := pl.layout
	var cells *layout.Cells
	pl.withFlow(func() { cells = pl.replicaBounds.Cells })
	if cells == nil {
		return pursuit{judge: func() verdict { return verdict{} }}
	}
	tally := search.Within(search.TopicReplicas, cells)
	return pursuit{terms: []search.Term{tally}, judge: func() verdict {
		return pl.judgeTally(tally, func(topic, b, count int32, want layout.Range) string {
			return fmt.Sprintf("broker %d has %s of topic %s and should have %s",
				l.Brokers[b].ID, words.Count(int(count), "replica"), l.Topics[topic].Name, rangeText(want))
		})
	}}
}

// judgeTally gives the count that is furthest out of its bounds as the reason.
func (pl *planning) judgeTally(tally *search.Tally, describe func(group, b, count int32, want layout.Range) string) verdict {
	excess := tally.Excess(pl.layout)
	if excess == 0 {
		return verdict{}
	}
	return verdict{excess: excess, reason: describe(tally.Worst(pl.layout))}
}

func rangeText(r layout.Range) string {
	switch {
	case r.Hi == math.MaxInt32:
		return fmt.Sprintf("at least %d", r.Lo)
	case r.Lo == r.Hi:
		return fmt.Sprint(r.Lo)
	}
	return fmt.Sprintf("%d to %d", max(r.Lo, 0), r.Hi)
}

func pursueReplicas(pl *planning) pursuit {
	var tally *search.Tally
	var even string
	pl.withFlow(func() { tally, even = search.AsEvenAs(search.Replicas, pl.layout), pl.spread(false) })
	return pursuit{terms: []search.Term{tally}, judge: func() verdict {
		return verdict{excess: tally.Excess(pl.layout), reason: fmt.Sprintf("brokers hold %s replicas and could hold %s", pl.spread(false), even)}
	}}
}

// spread returns the fewest and the most replicas, or leaders, on a candidate.
func (pl *planning) spread(leaders bool) string {
	l := pl.layout
	counts := make([]int32, len(l.Brokers))
	for p := range int32(len(l.Partitions)) {
		for position, b := range l.Replicas(p) {
			if position == 0 || !leaders {
				counts[b]++
			}
		}
	}
	spread := layout.Range{Lo: math.MaxInt32 - 1}
	for b, n := range counts[:l.Candidates] {
		if !leaders || !l.Brokers[b].Demoted || n > 0 {
			spread = layout.Range{Lo: min(spread.Lo, n), Hi: max(spread.Hi, n)}
		}
	}
	return rangeText(spread)
}

// holdLeaders records how even the leaders are that the flow has just chosen.
func (pl *planning) holdLeaders() {
	if hasGoal(pl.goals.list, goalLeaders) {
		pl.goals.evenLeaders = []search.Term{search.AsEvenAs(search.TopicLeaders, pl.layout), search.AsEvenAs(search.Leaders, pl.layout)}
		pl.goals.leaderSpread, pl.goals.leadersFor = pl.spread(true), pl.placement()
	}
}

// pursueLeaders is built once the layout is final. Until then the search has the goal's terms from holdLeaders.
func pursueLeaders(pl *planning) pursuit {
	l := pl.layout
	if pl.goals.evenLeaders == nil || pl.goals.leadersFor != pl.placement() {
		kept := slices.Clone(l.Slots)
		pl.flowLeaders()
		pl.holdLeaders()
		copy(l.Slots, kept)
	}
	return pursuit{judge: func() verdict {
		byTopic, inAll := pl.goals.evenLeaders[0].Excess(l), pl.goals.evenLeaders[1].Excess(l)
		if spread := pl.spread(true); inAll > 0 && spread != pl.goals.leaderSpread {
			return verdict{excess: byTopic + inAll, reason: fmt.Sprintf("brokers lead %s partitions and could lead %s", spread, pl.goals.leaderSpread)}
		}
		return verdict{excess: byTopic + inAll, reason: "reordering would spread some topics' leaders more evenly"}
	}}
}

// placement returns a checksum of which brokers hold which partitions, in any order.
func (pl *planning) placement() (sum uint64) {
	for p := range int32(len(pl.layout.Partitions)) {
		for _, b := range pl.layout.Replicas(p) {
			mixed := (uint64(p)<<32 | uint64(b)) * 0x9e3779b97f4a7c15
			sum += (mixed ^ mixed>>29) * 0xbf58476d1ce4e5b9
		}
	}
	return sum
}

func pursueTopicLeaders(pl *planning) pursuit {
	l, least := pl.layout, int32(min(pl.options.MinTopicLeaders, math.MaxInt16))
	free := slices.Repeat([]layout.Range{{Hi: math.MaxInt32}}, int(l.Candidates))
	bound, leading := slices.Clone(free), int32(0)
	for b := range bound {
		if !l.Brokers[b].Demoted {
			bound[b].Lo, leading = least, leading+1
		}
	}
	cells := &layout.Cells{Rows: [][]layout.Range{free, bound}, RowOf: make([]int32, len(l.Topics))}
	for t, topic := range l.Topics {
		if pl.goals.ledTopics[topic.Source] && pl.chosen[t] {
			cells.RowOf[t] = 1
		}
	}
	if !slices.Contains(cells.RowOf, 1) {
		return pursuit{skip: "min-topic-leaders-of names no topic that may move"}
	}
	tally := search.Within(search.TopicLeaders, cells)
	return pursuit{terms: []search.Term{tally}, judge: func() verdict {
		return pl.judgeTally(tally, func(t, b, count int32, want layout.Range) string {
			topic := l.Topics[t]
			if short := least*leading - (topic.End - topic.First); short > 0 {
				return fmt.Sprintf("topic %s needs %s for %s to lead %d each",
					topic.Name, words.Count(int(short), "more partition"), words.Count(int(leading), "broker"), least)
			}
			return fmt.Sprintf("broker %d leads %s of topic %s and should lead %s", l.Brokers[b].ID, words.Count(int(count), "partition"), topic.Name, rangeText(want))
		})
	}}
}

// pursuePositions wants each broker to have the floor or the ceiling of its
// share of each position. That rests on even totals, which the flow provides.
func pursuePositions(pl *planning) pursuit {
	l := pl.layout
	var having []int32
	for _, p := range l.Partitions {
		having = append(having, make([]int32, max(0, int(p.RF)-len(having)))...)
		for position := range p.RF {
			having[position]++
		}
	}
	cells := &layout.Cells{}
	for position, n := range having {
		shares := func(b layout.Broker) bool { return position > 0 || !b.Demoted }
		row, among := make([]layout.Range, l.Candidates), int32(0)
		for _, b := range l.Brokers[:l.Candidates] {
			if shares(b) {
				among++
			}
		}
		for b := range row {
			if shares(l.Brokers[b]) {
				row[b] = layout.Range{Lo: n / among, Hi: (n + among - 1) / among}
			}
		}
		cells.Rows, cells.RowOf = append(cells.Rows, row), append(cells.RowOf, int32(position))
	}
	tally := search.Within(search.Positions, cells)
	positions := pursuit{terms: []search.Term{tally}, judge: func() verdict {
		return pl.judgeTally(tally, func(position, b, count int32, want layout.Range) string {
			return fmt.Sprintf("broker %d is at position %d of %s and should be in %s",
				l.Brokers[b].ID, position+1, words.Count(int(count), "list"), rangeText(want))
		})
	}}
	if pl.options.Strategy != Balance {
		return positions
	}
	return allOf(pursueReplicas(pl), positions)
}
