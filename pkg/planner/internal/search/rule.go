package search

import "github.com/kbal/kbal/pkg/planner/internal/layout"

// RuleTerm is a term that checks one partition at a time.
type RuleTerm struct {
	// Violations counts the rules that a partition's planned replicas break.
	Violations func(p int32) int
}

// Excess returns the violations of all partitions that may move.
func (r *RuleTerm) Excess(l *layout.Layout) float64 { return r.track(l).excess }

// Ordered is true, because Violations may depend on any position of the list.
func (r *RuleTerm) Ordered() bool { return true }

// ruleTracker keeps each partition's violations up to date during a run.
type ruleTracker struct {
	tracker
	*RuleTerm
	// counts has each partition's violations as of the last accepted step.
	counts []int
}

func (r *RuleTerm) track(l *layout.Layout) *ruleTracker {
	t := &ruleTracker{RuleTerm: r, counts: make([]int, len(l.Partitions))}
	for p := range l.Partitions {
		if !l.Partitions[p].Frozen {
			t.counts[p] = r.Violations(int32(p))
			t.excess += float64(t.counts[p])
		}
	}
	return t
}

func (t *ruleTracker) apply(edited []int32) {
	for _, p := range edited {
		t.excess += float64(t.Violations(p) - t.counts[p])
	}
}

func (t *ruleTracker) commit(edited []int32) {
	for _, p := range edited {
		t.counts[p] = t.Violations(p)
	}
}

// appendViolators appends the partitions that have violations, if the target is missed.
func (t *ruleTracker) appendViolators(list []int32) []int32 {
	if t.missed() {
		for p, n := range t.counts {
			if n > 0 {
				list = append(list, int32(p))
			}
		}
	}
	return list
}
