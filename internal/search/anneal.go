package search

import (
	"cmp"
	"math"
	"slices"
)

// A target's weight is the price of one replica of excess. It rises in each round
// that misses the target and falls in the others, so the search stays near the edge.
const (
	firstWeight = 0.5
	leastWeight = 0.02
	mostWeight  = 2000
	weightStep  = 1.05
)

const (
	rounds = 400
	// cooling is the last temperature as a fraction of the first.
	cooling = 0.01
	// meltSteps is the number of steps for each replica that it takes to recover from the full heat.
	meltSteps = 1000
)

// schedule says how long and how hot a run is.
type schedule struct {
	stepsPerReplica, mostSteps float64
	// heat is the first temperature, in copies of mean size.
	heat       float64
	weightStep float64
}

var (
	thorough = schedule{stepsPerReplica: 2000, mostSteps: 4e6, heat: 0.4, weightStep: weightStep}
	brief    = schedule{stepsPerReplica: 1000, mostSteps: 1e6, heat: 0.2, weightStep: weightStep * weightStep}
)

// anneal runs the search once, and leaves the best layout that it saw.
func (pr *Problem) anneal(targets []*Target, plan schedule) {
	s := pr.start(targets, 1)
	if len(s.movable) == 0 || pr.Layout.Candidates < 2 {
		return
	}
	replicas, effort := float64(len(s.movable)), cmp.Or(pr.Effort, 1)
	steps := min(plan.stepsPerReplica*max(replicas, 20), plan.mostSteps*effort)
	// A large cluster has no time to melt and set again: it descends, and stops soon after it meets the targets.
	melted := min(1, steps/replicas/meltSteps)
	last := rounds
	for round := 0; round < last; round++ {
		temperature := plan.heat * melted * math.Pow(cooling, float64(round)/rounds)
		s.round(int(steps/rounds)+1, temperature, plan.weightStep)
		if melted < 0.1 && s.bestMeetsAll() {
			last = min(last, round+round/2+10)
		}
	}
	copy(s.l.Slots, s.best)
	pr.start(targets, 2).tidy()
}

func (s *state) round(steps int, temperature, weightStep float64) {
	for _, m := range s.meters {
		m.metInRound = false
	}
	for range steps {
		if s.propose() {
			s.judge(-temperature * math.Log(1-s.fraction()))
		} else {
			s.drop()
		}
	}
	// Once an earlier target is at its heaviest and still missed, the later ones give way to it.
	yield := false
	for _, m := range s.meters {
		if m.missed() && !yield {
			m.weight = min(m.weight*weightStep, mostWeight)
			yield = m.weight == mostWeight
		} else {
			m.weight = max(m.weight/weightStep, leastWeight)
		}
	}
	s.review()
}

func (s *state) bestMeetsAll() bool {
	return !slices.ContainsFunc(s.meters, func(m *meter) bool { return m.best > 0 })
}

// tidy takes back every change that no target needs, alone or with a partner.
func (s *state) tidy() {
	const tries = 8
	for _, m := range s.meters {
		m.weight = math.MaxFloat32
	}
	s.review()
	for range min(tries*len(s.changed.members), 200_000) {
		if len(s.changed.members) > 0 && s.proposeReturn(s.draw(s.changed.members)) {
			s.judge(-epsilon)
		} else {
			s.drop()
		}
	}
	copy(s.l.Slots, s.best)
}
