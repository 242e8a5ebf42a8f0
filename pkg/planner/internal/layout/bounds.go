package layout

// Range is the whole numbers from Lo to Hi, both included.
type Range struct{ Lo, Hi int32 }

// Holds reports whether n is in the range.
func (r Range) Holds(n int32) bool { return r.Lo <= n && n <= r.Hi }

// Cells holds a range for each pair of a topic and a candidate. Topics of the same shape share one row.
type Cells struct {
	Rows [][]Range
	// RowOf indexes Rows by topic.
	RowOf []int32
}

// Of returns the range for a topic on a candidate.
func (c *Cells) Of(topic, broker int32) Range { return c.Rows[c.RowOf[topic]][broker] }
