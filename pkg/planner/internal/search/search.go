// Package search improves a layout by simulated annealing.
//
// The energy is the cost of the layout's copies plus a weighted penalty for each target that it misses. A step
// proposes a short chain of replica moves, or of swaps within replica lists, and accepts it by the Metropolis
// rule. The temperature falls geometrically from round to round, and after each round the weights adapt to the
// targets that are missed. The best layout is kept: the least excess, target by target, and then the least cost.
// Count targets that are met at the start are hard constraints. A target that stops improving is relaxed.
//
// The caller passes a compact layout that obeys the rack rule, which every step keeps.
// The search is seeded and counts steps, not time, so it is repeatable.
package search

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

const (
	// epsilon is the excess that counts as none, in replicas of mean load.
	epsilon = 1e-9
	// worthwhile is the fraction to which a change must cut an excess that it cannot remove. Smaller
	// gains can nearly always be found, so a planner that runs on a timer would move data for ever.
	worthwhile = 0.8
	// relaxation is how far above its least excess an infeasible target may end. A larger value saves more bytes.
	relaxation = 1.02
	// pollInterval is how many steps a search takes between two calls of [Problem.Stop].
	pollInterval = 256
)

// Term measures how far a layout is from one constraint. It is a [*LoadTerm], a [*CountTerm] or a [*RuleTerm].
type Term interface {
	// Excess is 0 where the constraint is met, and otherwise roughly the number of misplaced replicas.
	Excess(l *layout.Layout) float64
	// Ordered reports whether the order of a replica list matters to the term.
	Ordered() bool
}

// Target is a term, and how far earlier searches have relaxed it.
type Target struct {
	Term Term
	// allowed is the excess that counts as meeting the target.
	allowed float64
	// aimDropped says that a [LoadTerm] goes by its Limits, and no longer by its Aim.
	aimDropped bool
}

func (t *Target) bands(load *LoadTerm) []Band {
	if t.aimDropped || load.Aim == nil {
		return load.Limits
	}
	return load.Aim
}

// Problem is a layout and its targets.
type Problem struct {
	Layout *layout.Layout
	// Targets are in order of priority: none is improved at the expense of an earlier one.
	Targets []*Target
	// Move lets replicas change brokers.
	Move bool
	// CanLead, if not nil, lets lists change order, and says which replicas may come first.
	CanLead func(p, b int32) bool
	// Effort scales the number of steps. Zero stands for 1.
	Effort float64
	// Stop, if not nil, is polled during a search. Once it reports true it must keep doing so,
	// and the search returns with a valid layout that may miss its targets.
	Stop func() bool

	// runs counts the runs so far, so that each has a seed of its own.
	runs uint64
}

func (pr *Problem) stopped() bool { return pr.Stop != nil && pr.Stop() }

// Solve edits the layout until it meets every target, by the fewest bytes that it finds. A target that
// it cannot meet is relaxed to the excess that was reached, so a later call keeps that and does not try again.
func (pr *Problem) Solve() {
	original := pr.copyTargets()
	if !pr.SolveOnce() {
		return
	}
	for i, t := range pr.Targets {
		if pr.stopped() {
			return
		}
		if t.Term.Excess(pr.Layout) > original[i].allowed && pr.worthRetrying(i) {
			pr.retry(i, original)
		}
		if pr.misses(t) {
			t.aimDropped, t.allowed = true, max(t.allowed, t.Term.Excess(pr.Layout))
		}
	}
}

// SolveOnce is Solve without a retry of the targets that it misses. It reports whether there was anything to do.
func (pr *Problem) SolveOnce() bool {
	if pr.stopped() || !slices.ContainsFunc(pr.Targets, pr.misses) {
		return false
	}
	pr.anneal(pr.Targets, 1)
	return true
}

// anneal makes one run, and leaves the best layout that it saw.
func (pr *Problem) anneal(targets []*Target, effort float64) {
	pr.runs++
	a := newAnnealer(pr, targets)
	if len(a.movable) == 0 || pr.Layout.Candidates < 2 {
		return
	}
	a.run(effort * cmp.Or(pr.Effort, 1))
	if !a.descent && !pr.stopped() {
		newAnnealer(pr, targets).revertUnneeded()
	}
}

func (pr *Problem) copyTargets() []Target {
	return lists.Map(pr.Targets, func(t *Target) Target { return *t })
}

func (pr *Problem) restoreTargets(copies []Target, first int) {
	for i := first; i < len(copies); i++ {
		*pr.Targets[i] = copies[i]
	}
}

// worthRetrying reports whether a retry is quick, or a later count target may have blocked this one as a constraint.
func (pr *Problem) worthRetrying(i int) bool {
	const fewReplicas = 3000
	return len(pr.Layout.Slots) <= fewReplicas || slices.ContainsFunc(pr.Targets[i+1:], func(t *Target) bool {
		_, counts := t.Term.(*CountTerm)
		return counts
	})
}

// retry anneals for a target without the later ones. If the gain is worthwhile, it anneals again with all of them.
func (pr *Problem) retry(i int, original []Target) {
	const effort = 0.2
	t, l := pr.Targets[i], pr.Layout
	slots, before, excess := slices.Clone(l.Slots), pr.copyTargets(), t.Term.Excess(l)
	*t = original[i]
	pr.anneal(pr.Targets[:i+1], effort)
	if pr.stopped() || t.Term.Excess(l) > worthwhile*excess {
		copy(l.Slots, slots)
		pr.restoreTargets(before, 0)
		return
	}
	if pr.misses(t) {
		t.aimDropped, t.allowed = true, t.Term.Excess(l)*relaxation
	}
	pr.restoreTargets(original, i+1)
	pr.anneal(pr.Targets, 2*effort)
}

func (pr *Problem) misses(t *Target) bool {
	if load, ok := t.Term.(*LoadTerm); ok {
		return load.totalExcess(load.Values(pr.Layout), t.bands(load)) > t.allowed+epsilon
	}
	return t.Term.Excess(pr.Layout) > t.allowed+epsilon
}

// Excesses returns how far the layout is from each target.
func Excesses(l *layout.Layout, targets []*Target) []float64 {
	return lists.Map(targets, func(t *Target) float64 { return t.Term.Excess(l) })
}

// Worthwhile reports whether a change is worth making, given the [Excesses] before and
// after it: it cuts a target's excess by at least a fifth, and harms no earlier target.
func Worthwhile(before, after []float64) bool {
	for i := range before {
		switch {
		case before[i] > 0 && after[i] <= worthwhile*before[i]:
			return true
		case after[i] > relaxation*before[i]:
			return false
		}
	}
	return false
}

// DependsOnFollowerOrder reports whether the order among a partition's followers can matter to the term.
func DependsOnFollowerOrder(term Term) bool {
	count, isCount := term.(*CountTerm)
	_, isRule := term.(*RuleTerm)
	return isRule || (isCount && count.counted == Positions)
}
