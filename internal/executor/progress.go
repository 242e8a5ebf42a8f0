package executor

import (
	"time"

	"github.com/kbal/kbal/internal/text/units"
)

const (
	// rateSpan is the time over which the copy rate is taken. It covers a few of a throttled broker's bursts.
	rateSpan = 30 * time.Second
	// saveEvery is how old the journal's figures may get.
	saveEvery = 3 * time.Second
)

// meter keeps the running totals, so that progress costs no pass over the plan.
type meter struct {
	began         time.Time
	done, dropped int
	doneBytes     int64
	// copied is what this run has seen arrive.
	copied  int64
	samples []sample
}

type sample struct {
	at     time.Time
	copied int64
}

func (t *meter) count(mv *move, hasArrived bool) {
	if !hasArrived {
		t.dropped++
		return
	}
	t.done++
	t.doneBytes += mv.Bytes * int64(len(mv.copies()))
}

// rate returns the bytes per second of the last rateSpan, and whether that is long enough to go by.
func (t *meter) rate(now time.Time) (float64, bool) {
	t.samples = append(t.samples, sample{now, t.copied})
	for now.Sub(t.samples[0].at) > rateSpan {
		t.samples = t.samples[1:]
	}
	first := t.samples[0]
	span := now.Sub(first.at)
	if span < pollGap {
		return 0, false
	}
	return float64(t.copied-first.copied) / span.Seconds(), span >= rateSpan/2
}

// measure updates the change's progress, and reports it once a poll.
func (m *machine) measure() {
	if m.journal.Pending == nil {
		return
	}
	p := &m.change.Progress
	p.Done, p.Dropped, p.Running = m.meter.done, m.meter.dropped, 0
	p.BytesCopied, p.BytesLeft = m.meter.doneBytes, m.queue.bytes
	for _, f := range m.window {
		if f.sent {
			p.Running++
		}
		for _, c := range f.copies {
			p.BytesCopied += min(c.got, f.size)
			p.BytesLeft += max(0, f.size-c.got)
		}
	}
	p.Queued = m.remaining() - p.Running
	p.Partitions = p.Done + p.Dropped + m.remaining()
	p.Bytes = max(p.Bytes, p.BytesCopied+p.BytesLeft)
	m.estimate(p)
	if m.next.save || m.now.Sub(m.change.SavedAt).Abs() >= saveEvery {
		m.next.save, m.change.SavedAt = true, m.now.UTC()
	}
	if _, urgent := m.urgent(); !urgent && !m.errand.tend && m.remaining() > 0 {
		m.next.events = append(m.next.events, Event{At: m.now, Kind: Tick, Progress: *p})
	}
}

// estimate takes the time left from the busiest lane's throttle, or from the measured rate if that is slower.
func (m *machine) estimate(p *Progress) {
	rate, steady := m.meter.rate(m.now)
	p.BytesPerSec, p.SecondsLeft = rate, 0
	if m.paused && len(m.window) == 0 {
		p.BytesPerSec, m.meter.samples = 0, nil
		return
	}
	if p.BytesLeft == 0 {
		return
	}
	throttled := m.change.Rate != units.NoLimit
	if throttled {
		m.occupyLanes()
		for _, l := range m.queue.lanes {
			p.SecondsLeft = max(p.SecondsLeft, float64(min(l.queued+l.flying, p.BytesLeft))/l.pace)
		}
	}
	if rate > 0 && (steady || !throttled) {
		p.SecondsLeft = max(p.SecondsLeft, float64(p.BytesLeft)/rate)
	}
}

// rest returns how long to sleep after a poll that took some time.
func (m *machine) rest(took time.Duration) time.Duration {
	switch {
	case m.closing.begun():
		return settleTime
	case m.settings.FastForward && len(m.window) > 0 && m.change.Rate != units.NoLimit:
		return m.untilFirstEnd()
	}
	return max(m.settings.Poll-took, m.settings.Poll/10)
}

// untilFirstEnd returns a time before which no move in flight can end, in whole polls.
func (m *machine) untilFirstEnd() time.Duration {
	soonest := m.settings.GiveUpAfter.Seconds() / 4
	for _, f := range m.window {
		ends := 0.0
		for _, c := range f.copies {
			for _, id := range lanesOf(f.source, []copying{c}) {
				ends = max(ends, float64(f.size-c.got)/m.queue.lane(id).pace)
			}
		}
		soonest = min(soonest, ends)
	}
	return max(m.settings.Poll, time.Duration(soonest*float64(time.Second)).Truncate(m.settings.Poll))
}
