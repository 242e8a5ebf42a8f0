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

// schedule says how long and how hot a run is.
type schedule struct {
	rounds, stepsPerRound int
	// heat is the first temperature, in copies of mean size. The last is a hundredth of it.
	heat float64
	// A target is settled for once it has, since its weight reached heavy,
	// gone patience rounds without shrinking to the fraction progress.
	heavy, progress float64
	patience        int
	// descent marks a run that has no time to melt and set again. It stops soon after it meets its targets.
	descent bool
}

// scheduleFor spends up to 2,000 steps on each replica and 3 million in all, times the effort.
func scheduleFor(replicas int, effort float64) schedule {
	const rounds, meltingSteps = 400, 700
	n := float64(max(replicas, 30))
	steps := effort * min(2000*n, 3e6)
	heat := 0.4 * min(1, steps/n/meltingSteps)
	if n < 100 {
		// With few replicas to choose from, every way to a better layout leads through a much worse one.
		heat *= 2.5
	}
	if n > 30_000 {
		return schedule{rounds: 150, stepsPerRound: int(4000 + n/200), heat: heat / 4, heavy: 10, patience: 3, progress: 0.96, descent: true}
	}
	return schedule{rounds: rounds, stepsPerRound: int(steps/rounds) + 1, heat: heat, heavy: 500, patience: 30, progress: 0.99}
}

// anneal runs the search once, and leaves the best layout that it saw.
func (pr *Problem) anneal(targets []*Target, effort float64) {
	pr.runs++
	s := pr.start(targets)
	if len(s.movable) == 0 || pr.Layout.Candidates < 2 {
		return
	}
	s.schedule = scheduleFor(len(s.movable), effort*cmp.Or(pr.Effort, 1))
	last := s.rounds
	for round := 0; round < last && !pr.stopped(); round++ {
		s.round(s.heat * math.Pow(0.01, float64(round)/float64(s.rounds)))
		if s.descent && s.bestMeetsAll() {
			// The cheaper a round is, the more of them go to saving bytes.
			last = min(last, round+5+2_000_000/len(s.movable))
		}
	}
	copy(s.l.Slots, s.best)
	if !s.descent && !pr.stopped() {
		pr.start(targets).tidy()
	}
}

func (s *state) round(temperature float64) {
	for step := range s.stepsPerRound {
		if step%pollInterval == 0 && s.stopped() {
			return
		}
		if s.propose() {
			s.judge(temperature * s.exponential.ExpFloat64())
		} else {
			s.drop()
		}
	}
	s.settleStuck()
	if s.descent {
		s.press()
	} else {
		s.reweigh()
	}
	s.review()
}

// reweigh adapts the weights. A target that is heavy and still missed gets ahead of the later ones.
func (s *state) reweigh() {
	limit := float64(mostWeight)
	for _, m := range s.meters {
		if !m.missed() {
			m.weight, m.missedRounds = max(m.weight/weightStep, leastWeight), 0
			continue
		}
		step := weightStep
		if m.missedRounds++; m.missedRounds > s.rounds/8 {
			step *= weightStep * weightStep
		}
		if m.weight = min(m.weight*step, limit); m.weight >= s.heavy/4 {
			limit = max(m.weight/4, firstWeight)
		}
	}
	stuck := !s.bestMeetsAll()
	for _, m := range s.gauges {
		m.restress(stuck && m.allowed == 0 && m.weight > 8)
	}
}

// press sets the weights of a descent. They only rise, and slowly while the
// excess falls, so that the cheapest ways to cut it are used up first. Once they
// are high, the first missed target gets ahead of the later ones and stays behind the earlier.
func (s *state) press() {
	const slowly, fast, lead = 1.03, 1.3, 3
	var shortfall float64
	for _, m := range s.meters {
		shortfall += m.shortfall()
	}
	if shortfall < 0.95*s.shortfall {
		s.pressure *= slowly
	} else if shortfall > 0 {
		s.pressure = min(s.pressure*fast, 4*s.heavy)
	}
	s.shortfall = shortfall
	first := slices.IndexFunc(s.meters, func(m *meter) bool { return m.best > 0 })
	for i, m := range s.meters {
		m.weight = s.pressure
		if s.pressure > 2 && i <= first {
			m.weight *= lead
		}
		if s.pressure > 2 && i < first {
			m.weight *= lead
		}
	}
}

// settleStuck lowers its sights for the first target that no layout has met, once it has stopped getting closer.
func (s *state) settleStuck() {
	i := slices.IndexFunc(s.meters, func(m *meter) bool { return m.best > 0 })
	if i < 0 {
		return
	}
	m := s.meters[i]
	pressed := slices.ContainsFunc(s.meters[:i+1], func(m *meter) bool { return m.missed() && m.weight >= s.heavy })
	if m.stuckRounds++; (!pressed && m.stuckRounds == 1) || m.best < s.progress*m.stuckAt {
		m.stuckRounds, m.stuckAt = 0, m.best
	}
	// A descent has few tries at each broker, so a target that is nearly met gets more rounds.
	if m.stuckRounds < s.patience || (s.descent && m.best < 5 && m.stuckRounds < 6*s.patience) {
		return
	}
	s.returnToBest()
	m.stuckRounds = s.patience / 2
	if !s.giveUpAim(m) {
		m.target.allowed = m.excess * concession
		m.allowed, m.weight = m.target.allowed, s.heavy/8
	}
	for _, g := range s.gauges {
		clear(g.stress)
	}
	s.keepAsBest()
	m.stuckAt = m.best
}

// giveUpAim has a gauge go by its limits from now on. It reports whether that is a change.
func (s *state) giveUpAim(m *meter) bool {
	for _, g := range s.gauges {
		if &g.meter == m && g.Aim != nil && !m.target.plain {
			m.target.plain, g.bands = true, g.Limits
			g.excess = g.outside(g.values, g.bands)
			return true
		}
	}
	return false
}

func (s *state) bestMeetsAll() bool {
	return !slices.ContainsFunc(s.meters, func(m *meter) bool { return m.best > 0 })
}

// tidy takes back the changes that no target needs, alone or with a partner.
func (s *state) tidy() {
	const tries = 8
	for _, m := range s.meters {
		m.weight = 1e9
	}
	s.review()
	for step := range tries * len(s.changed.members) {
		if step%pollInterval == 0 && s.stopped() {
			break
		}
		if len(s.changed.members) > 0 && s.proposeReturn(s.draw(s.changed.members)) {
			s.judge(-epsilon)
		} else {
			s.drop()
		}
	}
	copy(s.l.Slots, s.best)
}
