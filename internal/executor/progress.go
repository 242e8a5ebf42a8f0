package executor

import (
	"time"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
)

const (
	// rateSpan is the time over which the copy rate is averaged. It covers a few of a throttled broker's bursts.
	rateSpan = 30 * time.Second
	// saveEvery is how old the progress in the journal may get.
	saveEvery = 3 * time.Second
)

// tally records the outcome of each move in the pending change. It keeps running totals, so that a poll needs no pass
// over the plan.
type tally struct {
	journal *journal.Journal
	change  *journal.Record
	moves   []journal.Move

	done, dropped int
	doneBytes     int64
	givenUp       causes
	// copied is the number of bytes that this run has seen arrive, and samples are its values over the last rateSpan.
	copied  int64
	samples []reading
}

func (t *tally) finish(now time.Time, arrived bool, indexes ...int) {
	for _, i := range indexes {
		if arrived {
			t.change.Arrived.Add(i)
		} else {
			t.change.Dropped.Add(i)
		}
		t.count(i)
		t.change.LastGain, t.journal.Dirty = now.UTC(), true
	}
}

func (t *tally) count(i int) {
	if t.change.Arrived.Has(i) {
		t.done, t.doneBytes = t.done+1, t.doneBytes+t.moves[i].TotalBytes()
	} else {
		t.dropped++
	}
}

// update computes the change's progress. The time left is the queue's estimate, or that of all bytes at the measured
// rate if this is longer.
func (t *tally) update(now time.Time, inFlight []*flight, queued *backlog, paused bool) {
	p := &t.change.Progress
	p.Done, p.Dropped, p.Running = t.done, t.dropped, 0
	p.BytesCopied, p.BytesLeft = t.doneBytes, queued.Bytes
	for _, f := range inFlight {
		if f.sent() {
			p.Running++
		}
		p.BytesLeft += f.bytesLeft()
		p.BytesCopied += f.Size*int64(len(f.Transfers)) - f.bytesLeft()
	}
	p.Queued = len(inFlight) + queued.len() - p.Running
	p.Partitions = p.Done + p.Dropped + p.Running + p.Queued
	p.Bytes = max(p.Bytes, p.BytesCopied+p.BytesLeft)
	p.BytesPerSec, p.SecondsLeft = 0, 0
	if paused && len(inFlight) == 0 {
		t.samples = nil
		return
	}
	rate, steady := t.rate(now)
	throttled := t.change.Throttled()
	if p.BytesPerSec = rate; throttled && p.Running+p.Queued > 0 {
		queued.occupy(inFlight)
		p.SecondsLeft = queued.Estimate().Seconds
	}
	if rate > 0 && (steady || !throttled) {
		p.SecondsLeft = max(p.SecondsLeft, float64(p.BytesLeft)/rate)
	}
}

// rate returns the bytes per second over the last rateSpan, and whether the samples span enough time to rely on it.
func (t *tally) rate(now time.Time) (bytesPerSec float64, steady bool) {
	t.samples = append(t.samples, reading{at: now, copied: t.copied})
	for now.Sub(t.samples[0].at) > rateSpan {
		t.samples = t.samples[1:]
	}
	span := now.Sub(t.samples[0].at)
	if span < poll.MinGap {
		return 0, false
	}
	return float64(t.copied-t.samples[0].copied) / span.Seconds(), span >= rateSpan/2
}
