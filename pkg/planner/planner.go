// Package planner turns a snapshot and options into a reassignment plan. It
// does no I/O and reads no clock, and the same cluster gives the same plan
// whatever the order of its description.
package planner

import (
	"errors"

	"github.com/kbal/kbal/pkg/cluster"
)

// Plan returns the plan for a normalized snapshot, which it leaves as it is.
// An error is a refusal, and has a method Hint() string that gives the way out.
func Plan(s *cluster.Snapshot, options Options) (*Result, error) {
	return nil, errors.ErrUnsupported
}
