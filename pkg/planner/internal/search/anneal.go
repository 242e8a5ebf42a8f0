package search

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kbal/kbal/internal/lists"
)

// These values come from a prototype of the search, which reached the expected figures of testdata/cases with them.
const (
	stepsPerReplica = 2000
	fullRounds      = 400
	// A run cools from 0.4 to 0.004 times the cost of a copy of mean size.
	firstTemperature = 0.4
	totalCooling     = 0.01
	// A weight rises by this factor after a round that misses its target and falls by it
	// after any other, so the search stays near the boundary of the feasible layouts.
	weightStep = 1.05
)

// No measurement is on record for these values, nor for the other numbers in this package. Each states its trade-off.
const (
	// maxSteps trades the bytes of a large plan against the time to find it.
	maxSteps = 3e6
	// A run with fewer steps for each replica starts colder, since it has no time to undo the moves that heat makes.
	fullHeatSteps = 700
	// descentReplicas is the size above which a run is a descent, which is faster and may copy more bytes.
	descentReplicas = 30_000
	// A weight is the penalty for one replica of excess, in copies of mean size. A low weight finds cheaper
	// layouts, and a high one meets the target sooner. The bounds limit how many rounds a weight takes to come back.
	firstWeight = 0.5
	minWeight   = 0.02
	maxWeight   = 2000
)

// annealer runs the rounds of steps, and adapts the weights between them.
type annealer struct {
	proposer
	rounds, stepsPerRound int
	temperature           float64
	// Once a weight has reached highWeight, a target is relaxed if patience rounds do not cut its violation
	// to the fraction progress. More patience meets more targets, and wastes more rounds on infeasible ones.
	highWeight, progress float64
	patience             int
	// commonWeight is the weight of a descent, and lastViolation its total violation after the last round.
	commonWeight, lastViolation float64
}

func newAnnealer(pr *Problem, targets []*Target) *annealer {
	a := &annealer{}
	a.state, a.random = newState(pr, targets), rand.NewPCG(pr.runs, 1)
	// Loads tend to rise and fall together, so the missed ones share the first weight.
	missed := lists.Count(a.loads, (*loadTracker).missed)
	a.commonWeight = firstWeight / float64(max(1, missed))
	return a
}

func (a *annealer) setSchedule(effort float64) {
	n := float64(max(len(a.movable), 30))
	steps := effort * min(stepsPerReplica*n, maxSteps)
	temperature := firstTemperature * min(1, steps/n/fullHeatSteps)
	if n < 100 {
		// With few replicas to choose from, every way to a better layout leads through a much worse one.
		temperature *= 2.5
	}
	if a.descent = n > descentReplicas; a.descent {
		a.rounds, a.stepsPerRound, a.temperature = 150, int(4000+n/200), temperature/4
		a.highWeight, a.patience, a.progress = 10, 3, 0.96
	} else {
		a.rounds, a.stepsPerRound, a.temperature = fullRounds, int(steps/fullRounds)+1, temperature
		a.highWeight, a.patience, a.progress = 500, 30, 0.99
	}
}

func (a *annealer) run(effort float64) {
	a.setSchedule(effort)
	for round, end := 0, a.rounds; round < end && !a.stopped(); round++ {
		a.round(a.temperature * math.Pow(totalCooling, float64(round)/float64(a.rounds)))
		if a.descent && a.firstUnmet() == none {
			// A descent that has met its targets spends a few more rounds on saving bytes, more where rounds are cheap.
			end = min(end, round+5+2_000_000/len(a.movable))
		}
	}
	copy(a.l.Slots, a.best)
}

func (a *annealer) round(temperature float64) {
	random := rand.New(a.random)
	for step := range a.stepsPerRound {
		if step%pollInterval == 0 && a.stopped() {
			return
		}
		if a.propose() {
			// This is the Metropolis rule: a rise in energy passes with probability exp(-rise/temperature).
			a.acceptWithin(temperature * random.ExpFloat64())
		} else {
			a.reject()
		}
	}
	a.relaxStalled()
	if a.descent {
		a.raiseWeights()
	} else {
		a.adaptWeights()
	}
	a.refresh()
}

// firstUnmet returns the index of the first penalised target that the best layout misses, or none.
func (a *annealer) firstUnmet() int {
	return slices.IndexFunc(a.penalised, func(t *tracker) bool { return t.best > 0 })
}

// adaptWeights sets the weights of a full run. A target that is missed at a high weight caps those of the later ones.
func (a *annealer) adaptWeights() {
	limit := float64(maxWeight)
	for _, t := range a.penalised {
		if !t.missed() {
			t.weight, t.missedRounds = max(t.weight/weightStep, minWeight), 0
			continue
		}
		step := weightStep
		if t.missedRounds++; t.missedRounds > a.rounds/8 {
			step *= weightStep * weightStep
		}
		if t.weight = min(t.weight*step, limit); t.weight >= a.highWeight/4 {
			limit = max(t.weight/4, firstWeight)
		}
	}
	unmet := a.firstUnmet() != none
	for _, t := range a.loads {
		t.adaptBoosts(unmet && t.allowed == 0 && t.weight > 8)
	}
}

// raiseWeights sets the weights of a descent. They only rise, and slowly while the violation
// falls, so that the cheapest ways to cut it are used up first. Once they are high, the first
// unmet target weighs more than the later ones and less than the earlier ones.
func (a *annealer) raiseWeights() {
	const slow, fast, priority = 1.03, 1.3, 3
	var violation float64
	for _, t := range a.penalised {
		violation += t.violation()
	}
	if violation < 0.95*a.lastViolation {
		a.commonWeight *= slow
	} else if violation > 0 {
		a.commonWeight = min(a.commonWeight*fast, 4*a.highWeight)
	}
	a.lastViolation = violation
	first := a.firstUnmet()
	for i, t := range a.penalised {
		t.weight = a.commonWeight
		if a.commonWeight > 2 && i <= first {
			t.weight *= priority
		}
		if a.commonWeight > 2 && i < first {
			t.weight *= priority
		}
	}
}

// relaxStalled relaxes the first unmet target once it has stopped improving. A load
// target first gives up its aim for its limits. After that, the best excess is allowed.
func (a *annealer) relaxStalled() {
	i := a.firstUnmet()
	if i == none {
		return
	}
	t := a.penalised[i]
	high := slices.ContainsFunc(a.penalised[:i+1], func(t *tracker) bool { return t.missed() && t.weight >= a.highWeight })
	if t.stalledRounds++; (!high && t.stalledRounds == 1) || t.best < a.progress*t.stalledAt {
		t.stalledRounds, t.stalledAt = 0, t.best
	}
	// A descent has few tries at each broker, so a target that is nearly met gets more rounds.
	if t.stalledRounds < a.patience || (a.descent && t.best < 5 && t.stalledRounds < 6*a.patience) {
		return
	}
	a.restoreBest()
	t.stalledRounds = a.patience / 2
	if !slices.ContainsFunc(a.loads, func(load *loadTracker) bool { return &load.tracker == t && load.dropAim() }) {
		t.target.allowed = t.excess * relaxation
		t.allowed, t.weight = t.target.allowed, a.highWeight/8
	}
	for _, load := range a.loads {
		clear(load.boosts)
	}
	a.saveBest()
	t.stalledAt = t.best
}

// revertUnneeded is a last pass at zero temperature that takes back the changes which no target needs.
func (a *annealer) revertUnneeded() {
	const triesPerChange = 8
	for _, t := range a.penalised {
		t.weight = 1e9
	}
	a.refresh()
	for step := range triesPerChange * len(a.changed.members) {
		if len(a.changed.members) == 0 || (step%pollInterval == 0 && a.stopped()) {
			break
		}
		if a.proposeRevert(a.pick(a.changed.members)) {
			a.acceptWithin(-epsilon)
		} else {
			a.reject()
		}
	}
	copy(a.l.Slots, a.best)
}
