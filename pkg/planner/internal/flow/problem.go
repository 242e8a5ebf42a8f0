// Package flow places replicas on brokers exactly: as evenly as can be, and at
// the least cost. The planner uses it for replicas, for leaders and for second
// positions.
//
// The network has three kinds of node: cells (a group of partitions on one
// broker), brokers and classes of brokers. A unit flows from a cell to its
// broker and on to the broker's class, free of cost within their bounds. A
// partition needs no node, because it always holds a set of brokers with the
// best rack spread: an arc between two cells of a group is a move that keeps it so.
//
// The method is primal-dual. Every node has a height, and an arc is usable if
// it descends by exactly its cost. Units go from nodes that hold too many to
// nodes that hold too few, in phases along shortest usable paths. When none is
// left, all that the excess still reaches rises by one.
package flow

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// Terms says what it takes for a partition to have a replica on a broker.
type Terms uint8

const (
	// Free costs nothing.
	Free Terms = iota
	// Anchored costs nothing, and such a replica leaves only where no other will do at the same cost.
	Anchored
	// Pinned is a replica that the partition must have.
	Pinned
	// Costly costs one.
	Costly
	// Barred is a replica that the partition must not have.
	Barred
)

func (t Terms) cost() int32 {
	if t == Costly {
		return 1
	}
	return 0
}

// Option is a broker with which a partition has terms of its own.
type Option struct {
	Broker int32
	Terms  Terms
}

// Unbounded is the row of a group whose counts are free.
const Unbounded int32 = -1

// Problem is a set of partitions to place, in groups.
type Problem struct {
	// Brokers is the number of brokers.
	Brokers int32
	// Racks divides the brokers.
	Racks []layout.Rack
	// Load is what each broker holds besides the partitions, if anything.
	Load []int32
	// Rows holds bounds for a group's count on each broker.
	Rows [][]layout.Range
	// Order lists the partitions that should be the first to move first. By default they are shuffled.
	Order []int32
	// Hopeful says that the totals can probably all come within one of each other. It changes only the speed.
	Hopeful bool
	// Stop, if not nil, is polled during a run. Once it reports true it must keep doing so, and the run returns nil.
	Stop func() bool

	groups  []group
	parts   []part
	options []Option
	slots   int32
}

// pollInterval is how many partitions or slots a loop handles between two calls of [Problem.Stop].
const pollInterval = 1024

func (p *Problem) stopped() bool { return p.Stop != nil && p.Stop() }

// group is the partitions whose replicas are in the slots from first up to end.
type group struct {
	firstPart, endPart int32
	first, end         int32
	row, slack         int32
}

type part struct {
	group           int32
	slot, replicas  int32
	option, options int32
	roams           bool
}

// Grow makes room for this many more partitions and options.
func (p *Problem) Grow(partitions, options int) {
	p.parts = slices.Grow(p.parts, partitions)
	p.options = slices.Grow(p.options, options)
}

// AddGroup starts a group that is bounded by one of the Rows. If the row is out
// of reach, the group's counts come within slack of the most even that are not.
func (p *Problem) AddGroup(row, slack int32) {
	n := int32(len(p.parts))
	p.groups = append(p.groups, group{firstPart: n, endPart: n, first: p.slots, end: p.slots, row: row, slack: slack})
}

// Add puts a partition in the last group. One that roams may also use any broker
// that its options do not name, at a cost of one. The caller sees to it that
// there is at least one replica, brokers enough, and no more pinned options than replicas.
func (p *Problem) Add(replicas int32, roams bool, options []Option) {
	p.parts = append(p.parts, part{
		group: int32(len(p.groups) - 1),
		slot:  p.slots, replicas: replicas,
		option: int32(len(p.options)), options: int32(len(options)),
		roams: roams,
	})
	p.options = append(p.options, options...)
	p.slots += replicas
	last := &p.groups[len(p.groups)-1]
	last.endPart, last.end = int32(len(p.parts)), p.slots
}

func (p *Problem) optionsOf(pt *part) []Option { return p.options[pt.option : pt.option+pt.options] }

// Solution is where the replicas go.
type Solution struct {
	// Rows and RowOf give the bounds that each group keeps, after [Problem.Balance].
	Rows  [][]layout.Range
	RowOf []int32

	parts []part
	slots []int32
}

// Replicas returns the brokers of the nth partition that was added, in no particular order.
func (s *Solution) Replicas(n int32) []int32 {
	pt := &s.parts[n]
	return s.slots[pt.slot : pt.slot+pt.replicas]
}
