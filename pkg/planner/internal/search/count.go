package search

import (
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// Counted says what a [CountTerm] counts on each broker, and in which groups.
type Counted uint8

const (
	// Replicas counts all replicas, as one group.
	Replicas Counted = iota
	// Leaders counts preferred leaders, as one group.
	Leaders
	// TopicReplicas counts replicas by topic.
	TopicReplicas
	// TopicLeaders counts preferred leaders by topic.
	TopicLeaders
	// Positions counts replicas by their position in the list.
	Positions
)

// CountTerm is a term that keeps counts of replicas within bounds, or else as even as they once were.
type CountTerm struct {
	counted Counted
	// cells has a range for each group and candidate. Where it is nil, the
	// sum of the squared counts is to be at most squares.
	cells   *layout.Cells
	squares int64
}

// Within returns a term that keeps each count within its range.
func Within(counted Counted, cells *layout.Cells) *CountTerm {
	return &CountTerm{counted: counted, cells: cells}
}

// AsEvenAs returns a term that keeps the counts at least as even as the layout has them now.
func AsEvenAs(counted Counted, l *layout.Layout) *CountTerm {
	t := &CountTerm{counted: counted}
	t.squares = t.track(l).sum
	return t
}

// Excess returns the replicas outside the bounds, or by how much the sum of squares has grown.
func (t *CountTerm) Excess(l *layout.Layout) float64 { return t.track(l).excess }

// Ordered reports whether the term tells leaders from followers.
func (t *CountTerm) Ordered() bool { return t.counted != Replicas && t.counted != TopicReplicas }

func (t *CountTerm) byTopic() bool { return t.counted == TopicReplicas || t.counted == TopicLeaders }

// group returns the group that a replica counts in, or -1 for none.
func (t *CountTerm) group(topic, position int32) int32 {
	switch {
	case t.counted == Positions:
		return position
	case t.Ordered() && position > 0:
		return -1
	case t.byTopic():
		return topic
	}
	return 0
}

// countTracker keeps the counts up to date during a run.
type countTracker struct {
	tracker
	*CountTerm
	// rows has each group's count on each broker. A small topic has no row and
	// is counted when asked, which keeps memory in proportion to the replicas.
	rows [][]int32
	// sum is the number of replicas outside the bounds, or the sum of squares.
	sum int64
}

func (t *CountTerm) track(l *layout.Layout) *countTracker {
	groups := 1
	if t.byTopic() {
		groups = len(l.Topics)
	} else if t.cells != nil {
		groups = len(t.cells.RowOf)
	}
	c := &countTracker{CountTerm: t, rows: make([][]int32, groups)}
	for g := range c.rows {
		if !t.byTopic() || len(topicReplicas(l, int32(g))) > max(16, len(l.Brokers)/8) {
			c.rows[g] = make([]int32, len(l.Brokers))
		}
	}
	c.sum = t.emptyExcess()
	scratch := make([]int32, len(l.Brokers))
	for topic := range int32(len(l.Topics)) {
		c.addTopic(l, topic, scratch)
	}
	c.excess = float64(max(0, c.sum-t.squares))
	return c
}

func (t *CountTerm) emptyExcess() (sum int64) {
	if t.cells == nil {
		return 0
	}
	ofRow := lists.Map(t.cells.Rows, func(row []layout.Range) (least int64) {
		for _, r := range row {
			least += int64(max(0, r.Lo))
		}
		return least
	})
	for _, row := range t.cells.RowOf {
		sum += ofRow[row]
	}
	return sum
}

// addTopic adds a topic's replicas to the counts. scratch must be all zero, and is left so.
func (c *countTracker) addTopic(l *layout.Layout, topic int32, scratch []int32) {
	for p := l.Topics[topic].First; p < l.Topics[topic].End; p++ {
		for position, b := range l.Replicas(p) {
			g := c.group(topic, int32(position))
			if g < 0 {
				continue
			}
			row := c.rows[g]
			if row == nil {
				row = scratch
			}
			c.sum += c.marginal(g, b, row[b])
			row[b]++
		}
	}
	for _, b := range topicReplicas(l, topic) {
		scratch[b] = 0
	}
}

// marginal returns what the sum gains when a count goes from n to n+1.
func (c *countTracker) marginal(g, b, n int32) int64 {
	if c.cells == nil {
		return 2*int64(n) + 1
	}
	switch row := c.cells.Rows[c.cells.RowOf[g]]; {
	case int(b) >= len(row):
		return 0
	case n < row[b].Lo:
		return -1
	case n >= row[b].Hi:
		return 1
	}
	return 0
}

// apply counts an edit. It must come before the layout changes.
func (c *countTracker) apply(l *layout.Layout, e edit) {
	g := c.group(l.Partitions[e.p].Topic, e.position)
	if g < 0 {
		return
	}
	var from, to int32
	if row := c.rows[g]; row != nil {
		from, to = row[e.from], row[e.to]
		row[e.from]--
		row[e.to]++
	} else {
		from, to = c.scanTopic(l, g, e.from), c.scanTopic(l, g, e.to)
	}
	c.sum += c.marginal(g, e.to, to) - c.marginal(g, e.from, from-1)
	c.excess = float64(max(0, c.sum-c.squares))
}

func (c *countTracker) scanTopic(l *layout.Layout, topic, broker int32) (n int32) {
	if c.counted == TopicLeaders {
		for _, p := range l.Partitions[l.Topics[topic].First:l.Topics[topic].End] {
			if l.Slots[p.Slot] == broker {
				n++
			}
		}
		return n
	}
	return int32(lists.Count(topicReplicas(l, topic), func(b int32) bool { return b == broker }))
}

// appendImbalances appends the counts that are outside their bounds, for the groups that have rows.
func (c *countTracker) appendImbalances(list []imbalance) []imbalance {
	if c.cells == nil || !c.missed() {
		return list
	}
	for g, row := range c.rows {
		im := imbalance{topic: anyTopic, position: anyPosition}
		if c.byTopic() {
			im.topic = int32(g)
		}
		if c.counted == Positions {
			im.position = int32(g)
		} else if c.Ordered() {
			im.position = 0
		}
		for b, r := range c.cells.Rows[c.cells.RowOf[g]] {
			if row != nil && (row[b] < r.Lo || row[b] > r.Hi) {
				im.broker, im.over = int32(b), row[b] > r.Hi
				list = append(list, im)
			}
		}
	}
	return list
}

func topicSlots(l *layout.Layout, topic int32) (first, end int32) {
	t := &l.Topics[topic]
	last := &l.Partitions[t.End-1]
	return l.Partitions[t.First].Slot, last.Slot + last.RF
}

func topicReplicas(l *layout.Layout, topic int32) []int32 {
	first, end := topicSlots(l, topic)
	return l.Slots[first:end]
}

// Worst returns the count that is furthest outside its range. The term must have bounds.
func (t *CountTerm) Worst(l *layout.Layout) (group, broker, count int32, want layout.Range) {
	c, furthest := t.track(l), int32(0)
	for g, row := range c.rows {
		for b, r := range t.cells.Rows[t.cells.RowOf[g]] {
			var n int32
			if row != nil {
				n = row[b]
			} else {
				n = c.scanTopic(l, int32(g), int32(b))
			}
			if off := max(r.Lo-n, n-r.Hi); off > furthest {
				group, broker, count, want, furthest = int32(g), int32(b), n, r, off
			}
		}
	}
	return group, broker, count, want
}
