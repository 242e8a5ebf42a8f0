// Package search improves a layout by local steps: moves, chains of moves and
// changes of order. It anneals on the bytes that the layout copies plus a
// penalty for each target that it misses, and keeps the best layout that it sees.
//
// The caller hands it a compact layout that obeys the rack rule, which every step
// keeps. The search is seeded and counts steps, not time, so it is repeatable.
package search

import (
	"slices"

	"github.com/kbal/kbal/internal/layout"
)

const (
	// epsilon is the excess that counts as none, in replicas of mean load.
	epsilon = 1e-9
	// worthwhile is what an excess must shrink to, where it cannot reach zero, for the change to pay.
	worthwhile = 0.8
	// concession is how far a target that is out of reach may slip from its best, to save bytes.
	concession = 1.02
)

// Term measures how far a layout is from one wish. It is a [*Gauge], a [*Tally] or a [Fit].
type Term interface {
	// Excess is 0 where the wish is met, and otherwise roughly the number of replicas that are amiss.
	Excess(l *layout.Layout) float64
	// Ordered reports whether the order of a replica list matters to the term.
	Ordered() bool
}

// Target is a term, with what the search has learnt of its reach.
type Target struct {
	Term Term
	// allowed is the excess that has been settled for.
	allowed float64
	// plain says that a gauge's aim has been given up for its limits.
	plain bool
}

// Problem is a layout and what is wanted of it.
type Problem struct {
	Layout *layout.Layout
	// Targets are in order: none is pursued at the cost of an earlier one.
	Targets []*Target
	// Move lets replicas change brokers.
	Move bool
	// CanLead, if not nil, lets lists change order, and says which replicas may come first.
	CanLead func(p, b int32) bool
	// Effort scales the most steps that a search takes. Zero stands for 1.
	Effort float64
}

// Solve edits the layout until it meets every target, by the fewest bytes that
// it finds. A target that is out of reach gets the best effort, and remembers
// that, so that a later call keeps the level and does not try again.
func (pr *Problem) Solve() {
	if !slices.ContainsFunc(pr.Targets, pr.misses) {
		return
	}
	pr.anneal(pr.Targets, thorough)
	for i, t := range pr.Targets {
		if pr.misses(t) {
			pr.settle(i)
			pr.anneal(pr.Targets, brief)
		}
	}
}

// settle finds how close a target can come where the later ones give way, and settles for that.
func (pr *Problem) settle(i int) {
	t, l := pr.Targets[i], pr.Layout
	t.plain = true
	if pr.misses(t) {
		before, excess := slices.Clone(l.Slots), t.Term.Excess(l)
		pr.anneal(pr.Targets[:i+1], brief)
		if last := i == len(pr.Targets)-1; !last && pr.misses(t) && t.Term.Excess(l) > worthwhile*excess {
			copy(l.Slots, before)
		}
	}
	if pr.misses(t) {
		t.allowed = t.Term.Excess(l) * concession
	}
}

func (pr *Problem) misses(t *Target) bool {
	if g, isGauge := t.Term.(*Gauge); isGauge {
		return g.outside(g.Values(pr.Layout), t.band(g)) > t.allowed+epsilon
	}
	return t.Term.Excess(pr.Layout) > t.allowed+epsilon
}

func (t *Target) band(g *Gauge) []Band {
	if t.plain || g.Aim == nil {
		return g.Limits
	}
	return g.Aim
}

// Excesses returns how far the layout is from each target.
func Excesses(l *layout.Layout, targets []*Target) []float64 {
	excesses := make([]float64, len(targets))
	for i, t := range targets {
		excesses[i] = t.Term.Excess(l)
	}
	return excesses
}

// Pays reports whether a change is worth making, given the [Excesses] before
// and after it: it meets a target or cuts its excess by a fifth, and harms no
// earlier one. Smaller gains can be had for ever, each at the price of more copies.
func Pays(before, after []float64) bool {
	for i := range before {
		switch {
		case before[i] > 0 && after[i] <= worthwhile*before[i]:
			return true
		case after[i] > concession*before[i]:
			return false
		}
	}
	return false
}

// SeesFollowers reports whether the order among a partition's followers can matter to the term.
func SeesFollowers(term Term) bool {
	tally, isTally := term.(*Tally)
	_, isFit := term.(Fit)
	return isFit || (isTally && tally.counted == Positions)
}
