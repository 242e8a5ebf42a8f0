package pace

import (
	"time"

	"github.com/kbal/kbal/internal/text/units"
)

const (
	// Step is the least time between two changes of a rate. Kafka averages a quota over 11 seconds, so a change shows
	// its whole effect no sooner.
	Step = 12 * time.Second
	// A rate climbs back to the share margin of one that did harm, and tries more only after a patience. That doubles
	// with each try that fails, so that a steady limit is met ever more seldom.
	margin                         = 0.7
	firstPatience, longestPatience = 2 * Step, 32 * time.Minute
	// fullUse is the share of a rate that a broker copies when nothing else limits it.
	fullUse = 0.85
)

// Verdict is how clients have fared during a step.
type Verdict int

// The verdicts. Uneasy lies between Calm and Harm, so that noise around one threshold makes no rate swing.
const (
	NoClients Verdict = iota - 1
	Calm
	Uneasy
	Harm
	GraveHarm
)

// Judge compares how long writes have waited with how long they usually do. The fixed part keeps one late fetch in a
// step from counting as harm on a very fast cluster.
func Judge(wait, usual time.Duration) Verdict {
	switch harmful := 2*usual + 30*time.Millisecond; {
	case wait > 3*harmful:
		return GraveHarm
	case wait > harmful:
		return Harm
	case wait > (usual+harmful)/2:
		return Uneasy
	}
	return Calm
}

// Level is one broker's rate, and what the control law remembers of it.
type Level struct {
	Rate units.Rate
	// harmful is the rate at which the latest run of falls began, or 0.
	harmful  units.Rate
	falling  bool
	patience time.Duration
	tryAt    time.Time
}

// Next is the control law. Used is what the broker really copied in a second. A rate far above that limits nothing, so
// a fall starts from what is used.
func (l Level) Next(verdict Verdict, used float64, limits units.Throttle, now time.Time) Level {
	rate, wasFalling := float64(l.Rate), l.falling
	l.falling = verdict >= Harm
	switch safe := margin * float64(l.harmful); {
	case l.falling:
		rate = min(rate, max(used, rate/4))
		if !wasFalling {
			// Harm below the rate that did harm before is no failed try, but news.
			if l.Rate < l.harmful {
				l.patience = 0
			}
			l.harmful, l.patience = units.Rate(rate), min(max(firstPatience, 2*l.patience), longestPatience)
		}
		if l.tryAt, rate = now.Add(l.patience), rate/2; verdict == GraveHarm {
			rate /= 2
		}
	case verdict == Uneasy:
		if used < rate/2 {
			rate /= 2
		}
	case verdict == NoClients, l.Rate >= l.harmful && used >= fullUse*float64(l.harmful):
		l, rate = Level{}, 2*rate
	case l.Rate >= l.harmful:
		// The try has proved nothing, since something else has limited the copies.
	case rate < 0.9*safe:
		rate = min(2*rate, safe)
	case !now.Before(l.tryAt):
		rate = float64(l.harmful)
	}
	l.Rate = min(max(units.Rate(rate), limits.Floor), limits.Ceiling)
	return l
}
