// Package search improves a layout by local steps: moves, chains of moves and
// changes of order. It anneals on the bytes that the layout copies plus a
// penalty for each target that it misses, and keeps the best layout that it sees.
//
// The caller hands it a compact layout that obeys the rack rule, which every step
// keeps. The search is seeded and counts steps, not time, so it is repeatable.
package search

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

const (
	// epsilon is the excess that counts as none, in replicas of mean load.
	epsilon = 1e-9
	// worthwhile is what an excess must shrink to, where it cannot reach zero, for the change to pay.
	worthwhile = 0.8
	// concession is how far a target that is out of reach may slip from its best, to save bytes.
	concession = 1.02
)

// Term measures how far a layout is from one wish. It is a [*Gauge], a [*Tally] or a [*Fit].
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
	// Stop, if not nil, is polled during a search. Once it reports true it must keep doing so,
	// and the search returns with a valid layout that may miss its targets.
	Stop func() bool

	// runs counts the runs so far, so that each has a seed of its own.
	runs uint64
}

// pollInterval is how many steps a search takes between two calls of [Problem.Stop].
const pollInterval = 256

func (pr *Problem) stopped() bool { return pr.Stop != nil && pr.Stop() }

// Solve edits the layout until it meets every target, by the fewest bytes that
// it finds. A target that is out of reach gets the best effort, and remembers
// that, so that a later call keeps the level and does not try again.
func (pr *Problem) Solve() {
	asked := pr.sights()
	if !pr.Try() {
		return
	}
	for i, t := range pr.Targets {
		if pr.stopped() {
			return
		}
		if t.Term.Excess(pr.Layout) > asked[i].allowed && pr.deservesRetry(i) {
			pr.retry(i, asked)
		}
		if pr.misses(t) {
			t.plain, t.allowed = true, max(t.allowed, t.Term.Excess(pr.Layout))
		}
	}
}

// Try is Solve without a second try at what seems out of reach. It reports whether there was anything to do.
func (pr *Problem) Try() bool {
	if pr.stopped() || !slices.ContainsFunc(pr.Targets, pr.misses) {
		return false
	}
	pr.anneal(pr.Targets, 1)
	return true
}

// sights returns a copy of the targets as they are now.
func (pr *Problem) sights() []Target {
	sights := make([]Target, len(pr.Targets))
	for i, t := range pr.Targets {
		sights[i] = *t
	}
	return sights
}

// deservesRetry reports whether a later tally, which no step may break, can be in a target's way, or else whether a retry is quick.
func (pr *Problem) deservesRetry(i int) bool {
	const few = 3000
	return len(pr.Layout.Slots) <= few || slices.ContainsFunc(pr.Targets[i+1:], func(t *Target) bool {
		_, isTally := t.Term.(*Tally)
		return isTally
	})
}

// retry pursues a target with the later ones out of the way. If that pays, they then get what is left.
func (pr *Problem) retry(i int, asked []Target) {
	const effort = 0.2
	t, l := pr.Targets[i], pr.Layout
	slots, sights, excess := slices.Clone(l.Slots), pr.sights(), t.Term.Excess(l)
	*t = asked[i]
	pr.anneal(pr.Targets[:i+1], effort)
	if pr.stopped() || t.Term.Excess(l) > worthwhile*excess {
		copy(l.Slots, slots)
		for j, sight := range sights {
			*pr.Targets[j] = sight
		}
		return
	}
	if pr.misses(t) {
		t.plain, t.allowed = true, t.Term.Excess(l)*concession
	}
	for j := i + 1; j < len(asked); j++ {
		*pr.Targets[j] = asked[j]
	}
	pr.anneal(pr.Targets, 2*effort)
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
	_, isFit := term.(*Fit)
	return isFit || (isTally && tally.counted == Positions)
}
