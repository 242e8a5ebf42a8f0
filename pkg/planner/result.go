package planner

import (
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Result is a plan, with what it costs and what it leaves undone.
type Result struct {
	Strategy Strategy
	// Plan lists the changed partitions only, each with the replicas that it has now.
	Plan *reassignment.Plan
	// Reasons says why each partition of the plan changes, in the plan's order.
	Reasons []string
	// Moves counts the replicas placed on a broker that did not hold them, and
	// DirMoves those that change log directory within a broker.
	Moves, DirMoves int
	// Bytes is what the moves copy, where sizes are known.
	Bytes cluster.Optional[int64]
	// LeaderChanges counts the partitions that get another preferred leader.
	LeaderChanges int
	// Capped says that MaxMoves or MaxBytes cut the plan short, so that planning again finds more to do.
	Capped bool
	// Goals is the standing on each goal that the plan pursued, in order.
	Goals []Standing
	// Notes explain the plan, and Warnings name its risks. Each is a sentence without a full stop.
	Notes, Warnings []string
	// Unfixed lists what needs a change and could not get one. A plan with any is partial.
	Unfixed []Unfixed
}

// Unfixed is a group of one topic's partitions that were left out for one reason.
type Unfixed struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
	Reason     string  `json:"reason"`
}

// Status is how a goal fares.
type Status string

// A goal is Improved where the plan brings it closer without meeting it, and Skipped where the snapshot lacks its figures.
const (
	Met      Status = "met"
	Improved Status = "improved"
	Unmet    Status = "unmet"
	Skipped  Status = "skipped"
)

// Standing is how a cluster or a plan fares on one goal.
type Standing struct {
	Goal   string `json:"goal"`
	Hard   bool   `json:"hard"`
	Status Status `json:"status"`
	// Reason says what is short, unless the goal is met.
	Reason string `json:"reason,omitzero"`
}
