package sim

import (
	"math"
	"slices"
	"time"
)

// UntilCopied returns about how long it takes until so many copies have ended, or until a broker that has several has
// none left. It returns 0 if nothing is being copied, and at most limit.
func (c *Cluster) UntilCopied(copies int, limit time.Duration) (until time.Duration) {
	c.locked(func() {
		seconds := min(c.copier.secondsUntilEnded(copies), limit.Seconds())
		until = time.Duration(seconds * float64(time.Second))
	})
	return until
}

// secondsUntilEnded takes the flows to keep their present rates, which can only rise as others end.
func (c *copier) secondsUntilEnded(copies int) float64 {
	if c.findFlows(); len(c.flows) == 0 {
		return 0
	}
	left := make([]float64, len(c.flows))
	for i := range c.flows {
		left[i], c.flows[i].want = c.flows[i].want, math.Inf(1)
	}
	c.refillQuotas(1)
	share(c.flows)

	type total struct {
		flows       int
		bytes, rate float64
	}
	ends, totals := make([]float64, len(c.flows)), map[*quota]total{}
	for i, f := range c.flows {
		gain := f.got
		if f.source != nil {
			gain -= f.partition.load.in.Value
		}
		if ends[i] = math.Inf(1); gain > 0 {
			ends[i] = left[i] / gain
		}
		for _, q := range f.quotas {
			t := totals[q]
			totals[q] = total{t.flows + 1, t.bytes + left[i], t.rate + gain}
		}
	}
	slices.Sort(ends)
	seconds := ends[min(copies, len(ends))-1]
	for q, t := range totals {
		if t.flows > 1 && t.rate > 0 && q.left <= negligibleBytes {
			seconds = min(seconds, t.bytes/t.rate)
		}
	}
	return seconds
}
