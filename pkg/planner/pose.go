package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/flow"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// choice is what one partition puts to the flow: how many brokers it needs, and on what terms.
type choice struct {
	count   int32
	roams   bool
	options []flow.Option
}

func (c *choice) reset() { *c = choice{options: c.options[:0]} }

// offer adds an option.
func (c *choice) offer(b int32, terms flow.Terms) {
	c.options = append(c.options, flow.Option{Broker: b, Terms: terms})
}

// fix adds a broker that the partition has whatever the flow does.
func (c *choice) fix(b int32) {
	c.count++
	c.offer(b, flow.Pinned)
}

func (c *choice) open() bool {
	left := c.count
	for _, option := range c.options {
		if option.Terms == flow.Pinned {
			left--
		}
	}
	return left > 0
}

// chooser fills in a partition's empty choice.
type chooser func(p int32, c *choice)

func (choose chooser) into(c *choice, p int32) {
	c.reset()
	choose(p, c)
}

// rower returns the index of a topic's bounds, which it adds to rows if need be, and the topic's slack.
type rower func(topic layout.Topic, rows *[][]layout.Range) (row, slack int32)

// posed is a flow problem made from the layout.
type posed struct {
	flow.Problem
	// partitions gives the layout's partition for each of the problem's, and groupOf each topic's group.
	partitions, groupOf []int32
}

// pose builds a problem with a group for each topic that has bounds to keep and
// a choice to make. The other topics share the first group.
func (pl *planning) pose(choose chooser, rowOf rower) *posed {
	l := pl.layout
	ps := &posed{groupOf: make([]int32, len(l.Topics)), partitions: make([]int32, 0, len(l.Partitions))}
	ps.Brokers, ps.Racks, ps.Load = l.Candidates, l.Racks, make([]int32, l.Candidates)
	ps.Grow(len(l.Partitions), len(l.Slots))
	type bounded struct{ topic, row, slack int32 }
	var later []bounded
	var c choice
	ps.AddGroup(flow.Unbounded, 0)
	for t, topic := range l.Topics {
		for p := topic.First; p < topic.End; p++ {
			if choose.into(&c, p); c.open() {
				if row, slack := rowOf(topic, &ps.Rows); row != flow.Unbounded {
					later = append(later, bounded{int32(t), row, slack})
					ps.groupOf[t] = int32(len(later))
				}
				break
			}
		}
		for p := topic.First; p < topic.End && ps.groupOf[t] == 0; p++ {
			choose.into(&c, p)
			ps.addOrLoad(p, &c)
		}
	}
	for _, b := range later {
		ps.AddGroup(b.row, b.slack)
		for p := l.Topics[b.topic].First; p < l.Topics[b.topic].End; p++ {
			choose.into(&c, p)
			ps.add(p, &c)
		}
	}
	return ps
}

func (ps *posed) add(p int32, c *choice) {
	if c.count > 0 {
		ps.Add(c.count, c.roams, c.options)
		ps.partitions = append(ps.partitions, p)
	}
}

// addOrLoad adds a partition that has a choice. One that has none only weighs on its brokers.
func (ps *posed) addOrLoad(p int32, c *choice) {
	if c.open() {
		ps.add(p, c)
		return
	}
	for _, option := range c.options {
		if option.Terms == flow.Pinned {
			ps.Load[option.Broker]++
		}
	}
}

// cells returns the bounds that each topic keeps in a solution of [flow.Problem.Balance].
func (ps *posed) cells(solution *flow.Solution) *layout.Cells {
	cells := &layout.Cells{Rows: solution.Rows, RowOf: make([]int32, len(ps.groupOf))}
	for t, group := range ps.groupOf {
		cells.RowOf[t] = solution.RowOf[group]
	}
	return cells
}

// addRow returns the index of a new row, or flow.Unbounded if no placement of so many partitions can break it.
func addRow(rows *[][]layout.Range, row []layout.Range, partitions int32) int32 {
	if !slices.ContainsFunc(row, func(r layout.Range) bool { return r.Lo > 0 || r.Hi < partitions }) {
		return flow.Unbounded
	}
	*rows = append(*rows, row)
	return int32(len(*rows) - 1)
}

func noRows(layout.Topic, *[][]layout.Range) (row, slack int32) { return flow.Unbounded, 0 }
