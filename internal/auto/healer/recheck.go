package healer

import (
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/config"
)

// A broker that was down before and after a gap of more than longGap between two looks may have been up in between.
// It must be seen down again, recheckAfter later, before it is repaired.
const (
	longGap      = 15 * time.Minute
	recheckAfter = time.Minute
)

// Recheck is the further look that a down broker is owed after a long gap.
type Recheck struct {
	// At is the earliest time at which a look counts.
	At time.Time `json:"at"`
	// Delayed says that it has held back a repair that was due. No later gap in the same outage does so again.
	Delayed bool `json:"delayed,omitzero"`
}

// rechecks returns the next value of Memory.Rechecks, given the time of the look before this one.
func rechecks(f *facts, lastLook time.Time) map[string]Recheck {
	if f.HealAfter == 0 {
		return nil
	}
	next := map[string]Recheck{}
	for _, a := range f.healable(config.HealBrokers) {
		if a.Kind != detector.BrokerDown {
			continue
		}
		r, soonest := f.memory.Rechecks[a.ID()], f.Now.Add(recheckAfter)
		afterGap := f.Now.Sub(lastLook) > longGap && a.Since.Before(f.Now)
		// A time further ahead is from before the clock jumped back.
		if (afterGap && !r.Delayed) || r.At.After(soonest) {
			r.At = soonest
		}
		if r.Delayed = r.Delayed || (f.Now.Before(r.At) && !f.Now.Before(f.graceEnd(&a))); !r.At.IsZero() {
			next[a.ID()] = r
		}
	}
	return next
}
