package sim

import (
	"math"
	"slices"
	"time"
)

const (
	// lostShare is how much of their present throughput the watched brokers may lose before [Cluster.UntilCopied] ends.
	lostShare = 0.02
	// endsAtOnce is the part of the flows whose ends count as one event, since each event shares the quotas anew.
	endsAtOnce = 16
)

// UntilCopied looks ahead, from one copy's end to the next, and changes nothing. It returns how long it takes until so
// many copies have ended, or until the watched senders or receivers have begun to run short of copies. It returns 0 if
// nothing is being copied, and at most limit.
func (c *Cluster) UntilCopied(copies int, senders, receivers map[int32]bool, limit time.Duration) (d time.Duration) {
	c.locked(func() {
		ahead := newLookahead(&c.copier, senders, receivers)
		for ended := 0; ended < copies && len(ahead.flows) > 0 && ahead.seconds < limit.Seconds(); {
			more := ahead.toNextEvent(min(copies-ended, 1+len(ahead.flows)/endsAtOnce), limit.Seconds())
			if ended += more; more == 0 {
				break
			}
		}
		d = time.Duration(ahead.seconds * float64(time.Second))
	})
	return d
}

// lookahead follows the copies under way, as if no other started.
type lookahead struct {
	seconds float64
	flows   []flow
	// left is what each flow has still to copy, by its replica and whether that is between disks.
	left map[flowKey]float64
	// quotas is what each quota of a flow gives in a second.
	quotas  map[*quota]float64
	watched [2]watched
}

type flowKey struct {
	*replica
	local bool
}

func (f *flow) key() flowKey { return flowKey{f.replica, f.source == nil} }

// watched is the senders or the receivers whose throughput is not to fall.
type watched struct {
	brokers map[int32]bool
	// first is their bytes per second at the start, and lost the bytes by which they have since fallen short of that.
	first, lost float64
}

func newLookahead(c *copier, senders, receivers map[int32]bool) *lookahead {
	c.findFlows()
	c.refillQuotas(1)
	l := &lookahead{flows: slices.Clone(c.flows), left: map[flowKey]float64{}, quotas: map[*quota]float64{}}
	l.watched[0].brokers, l.watched[1].brokers = senders, receivers
	for _, f := range l.flows {
		l.left[f.key()] = f.want
		for _, q := range f.quotas {
			l.quotas[q] = q.left
		}
	}
	return l
}

// toNextEvent advances until so many flows have ended, but neither past limit nor past what the watched brokers may
// lose. It returns how many have ended, or 0 if it has reached one of those bounds.
func (l *lookahead) toNextEvent(ends int, limit float64) int {
	for q, bytes := range l.quotas {
		q.left = bytes
	}
	for i := range l.flows {
		l.flows[i].want, l.flows[i].got = math.Inf(1), 0
	}
	share(l.flows)
	var rates [2]float64
	times := make([]float64, len(l.flows))
	for i := range l.flows {
		f := &l.flows[i]
		if f.source != nil && l.watched[0].brokers[f.source.id] {
			rates[0] += f.got
		}
		if l.watched[1].brokers[f.replica.broker.id] {
			rates[1] += f.got
		}
		if f.source != nil {
			f.got -= f.partition.load.in.Value
		}
		if times[i] = math.Inf(1); f.got > 0 {
			times[i] = l.left[f.key()] / f.got
		}
	}
	next := slices.Sorted(slices.Values(times))[min(ends, len(times))-1]
	span := min(next, limit-l.seconds)
	for i := range l.watched {
		span = min(span, l.watched[i].bearable(rates[i], l.seconds))
	}
	for i := range l.watched {
		l.watched[i].lost += (l.watched[i].first - rates[i]) * span
	}
	if l.seconds += span; span < next {
		return 0
	}
	before := len(l.flows)
	l.flows = slices.DeleteFunc(l.flows, func(f flow) bool {
		l.left[f.key()] -= f.got * span
		return f.got > 0 && l.left[f.key()] <= max(negligibleBytes, f.got*span*1e-9)
	})
	return before - len(l.flows)
}

// bearable returns for how much longer the brokers can run at a rate before they have lost lostShare in all.
func (w *watched) bearable(rate, elapsed float64) float64 {
	if elapsed == 0 {
		w.first = rate
	}
	if excess := (1-lostShare)*w.first - rate; excess > 0 {
		return max(0, lostShare*w.first*elapsed-w.lost) / excess
	}
	return math.Inf(1)
}
