package search

import "github.com/kbal/kbal/pkg/planner/internal/layout"

// Counted says what a tally counts on each broker, and in which groups.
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

// Tally wants counts of replicas within bounds, or else as even as they once were.
type Tally struct {
	counted Counted
	// cells has a range for each group and candidate. Where it is nil, the
	// sum of the squared counts is to be at most squares.
	cells   *layout.Cells
	squares int64
}

// Within returns a tally that wants each count within its range.
func Within(counted Counted, cells *layout.Cells) *Tally {
	return &Tally{counted: counted, cells: cells}
}

// AsEvenAs returns a tally that wants the counts at least as even as the layout has them now.
func AsEvenAs(counted Counted, l *layout.Layout) *Tally {
	t := &Tally{counted: counted}
	t.squares = t.start(l).sum
	return t
}

// Excess returns the replicas outside the bounds, or by how much the sum of squares has grown.
func (t *Tally) Excess(l *layout.Layout) float64 { return t.start(l).excess }

// Ordered reports whether the tally tells leaders from followers.
func (t *Tally) Ordered() bool { return t.counted != Replicas && t.counted != TopicReplicas }

func (t *Tally) byTopic() bool { return t.counted == TopicReplicas || t.counted == TopicLeaders }

// group returns the group that a replica counts in, or -1 for none.
func (t *Tally) group(topic, position int32) int32 {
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

// tallyMeter follows a tally through a search.
type tallyMeter struct {
	meter
	*Tally
	// rows has each group's count on each broker. A small topic has no row and
	// is counted when asked, which keeps memory in proportion to the replicas.
	rows [][]int32
	sum  int64
}

func (t *Tally) start(l *layout.Layout) *tallyMeter {
	m := &tallyMeter{Tally: t}
	switch {
	case t.byTopic():
		m.rows = make([][]int32, len(l.Topics))
	case t.cells != nil:
		m.rows = make([][]int32, len(t.cells.RowOf))
	default:
		m.rows = make([][]int32, 1)
	}
	for g := range m.rows {
		if first, end := m.slotsOf(l, int32(g)); !t.byTopic() || int(end-first) > max(16, len(l.Brokers)/8) {
			m.rows[g] = make([]int32, len(l.Brokers))
		}
	}
	m.sum = t.shortfallOfNothing()
	scratch := make([]int32, len(l.Brokers))
	for topic := range int32(len(l.Topics)) {
		m.addTopic(l, topic, scratch)
	}
	m.excess = float64(max(0, m.sum-t.squares))
	return m
}

// shortfallOfNothing returns the excess of a layout without replicas.
func (t *Tally) shortfallOfNothing() (sum int64) {
	if t.cells == nil {
		return 0
	}
	ofRow := make([]int64, len(t.cells.Rows))
	for i, row := range t.cells.Rows {
		for _, r := range row {
			ofRow[i] += int64(max(0, r.Lo))
		}
	}
	for _, row := range t.cells.RowOf {
		sum += ofRow[row]
	}
	return sum
}

// addTopic counts a topic's replicas in. It takes and leaves scratch all zero.
func (m *tallyMeter) addTopic(l *layout.Layout, topic int32, scratch []int32) {
	for p := l.Topics[topic].First; p < l.Topics[topic].End; p++ {
		for position, b := range l.Replicas(p) {
			g := m.group(topic, int32(position))
			if g < 0 {
				continue
			}
			row := m.rows[g]
			if row == nil {
				row = scratch
			}
			m.sum += m.rise(g, b, row[b])
			row[b]++
		}
	}
	first, end := topicSlots(l, topic)
	for _, b := range l.Slots[first:end] {
		scratch[b] = 0
	}
}

func (m *tallyMeter) slotsOf(l *layout.Layout, g int32) (first, end int32) {
	if m.byTopic() {
		return topicSlots(l, g)
	}
	return 0, int32(len(l.Slots))
}

// rise returns what the sum gains when a count goes from n to n+1.
func (m *tallyMeter) rise(g, b, n int32) int64 {
	if m.cells == nil {
		return 2*int64(n) + 1
	}
	switch row := m.cells.Rows[m.cells.RowOf[g]]; {
	case int(b) >= len(row):
		return 0
	case n < row[b].Lo:
		return -1
	case n >= row[b].Hi:
		return 1
	}
	return 0
}

// shift counts an edit that the layout is about to get.
func (m *tallyMeter) shift(l *layout.Layout, e edit) {
	g := m.group(l.Partitions[e.p].Topic, e.position)
	if g < 0 {
		return
	}
	var from, to int32
	if row := m.rows[g]; row != nil {
		from, to = row[e.from], row[e.to]
		row[e.from]--
		row[e.to]++
	} else {
		from, to = m.countSmall(l, g, e.from), m.countSmall(l, g, e.to)
	}
	m.sum += m.rise(g, e.to, to) - m.rise(g, e.from, from-1)
	m.excess = float64(max(0, m.sum-m.squares))
}

func (m *tallyMeter) countSmall(l *layout.Layout, topic, broker int32) (n int32) {
	if m.counted == TopicLeaders {
		for _, p := range l.Partitions[l.Topics[topic].First:l.Topics[topic].End] {
			if l.Slots[p.Slot] == broker {
				n++
			}
		}
		return n
	}
	first, end := topicSlots(l, topic)
	for _, b := range l.Slots[first:end] {
		if b == broker {
			n++
		}
	}
	return n
}

// review lists the counts that are outside their bounds, as far as they have rows.
func (m *tallyMeter) review(faults []fault) []fault {
	if m.cells == nil || !m.missed() {
		return faults
	}
	for g, row := range m.rows {
		f := fault{topic: anyTopic, position: anyPosition}
		if m.byTopic() {
			f.topic = int32(g)
		}
		if m.counted == Positions {
			f.position = int32(g)
		} else if m.Ordered() {
			f.position = 0
		}
		for b, r := range m.cells.Rows[m.cells.RowOf[g]] {
			if row != nil && !r.Holds(row[b]) {
				f.broker, f.over = int32(b), row[b] > r.Hi
				faults = append(faults, f)
			}
		}
	}
	return faults
}

// topicSlots returns the range of the layout's slots that a topic takes.
func topicSlots(l *layout.Layout, topic int32) (first, end int32) {
	t := &l.Topics[topic]
	if t.End <= t.First {
		return 0, 0
	}
	last := &l.Partitions[t.End-1]
	return l.Partitions[t.First].Slot, last.Slot + last.RF
}

// Worst returns the count that is furthest outside its range. The tally must have bounds.
func (t *Tally) Worst(l *layout.Layout) (group, broker, count int32, want layout.Range) {
	m, furthest := t.start(l), int32(0)
	for g, row := range m.rows {
		for b, r := range t.cells.Rows[t.cells.RowOf[g]] {
			var n int32
			if row != nil {
				n = row[b]
			} else {
				n = m.countSmall(l, int32(g), int32(b))
			}
			if off := max(r.Lo-n, n-r.Hi); off > furthest {
				group, broker, count, want, furthest = int32(g), int32(b), n, r, off
			}
		}
	}
	return group, broker, count, want
}
