package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// MinInterval is the shortest time between two samples that is worth measuring.
	MinInterval = time.Second
	// clockSkew is how far ahead the stored sample may be before a clock counts as wrong.
	clockSkew = time.Minute
	// probeInterval is long enough for a busy log to grow, and too short for it to be likely to lose a segment.
	probeInterval = 3 * time.Second
	// spotIntervals is how many intervals a measurement on the spot has, so that one lost to compaction costs little.
	spotIntervals = 4
)

// Settings shapes the windows.
type Settings struct {
	// Window is the length of one, and Windows how many are kept beside the one that is filling.
	Window  time.Duration
	Windows int
	// MinSamples is the fewest samples of a partition that make a window count for it.
	MinSamples int
}

// Horizon returns how far back the windows reach.
func (s Settings) Horizon() time.Duration { return s.Window * time.Duration(s.Windows) }

// oldest returns the earliest start of a window that still reaches into the horizon.
func (s Settings) oldest(now time.Time) time.Time { return now.Add(-s.Horizon() - s.Window) }

// Monitor keeps one cluster's samples. Any number of monitors may share the records, with no lock.
type Monitor struct {
	Settings
	Records state.Records
	Clock   clock.Clock
}

// Sampled is what one sample found.
type Sampled struct {
	At time.Time `json:"at"`
	// Recorded is false where another sampler has just taken one.
	Recorded   bool `json:"recorded"`
	Partitions int  `json:"partitions"`
	Groups     int  `json:"consumer_groups"`
	// Seconds is the time since the sample before, over which the rates hold. It is 0 for a first sample.
	Seconds        float64                   `json:"interval_seconds,omitzero"`
	BytesInPerSec  cluster.Optional[float64] `json:"bytes_in_per_sec,omitzero"`
	BytesOutPerSec cluster.Optional[float64] `json:"bytes_out_per_sec,omitzero"`
	// SamplesNeeded is how many more it takes before the window that is filling counts.
	SamplesNeeded int      `json:"samples_needed"`
	Warnings      []string `json:"warnings"`
	// Resets are those of the warnings that tell of one event, and so do not come again at the next sample.
	Resets []string `json:"-"`
}

// Sample takes one sample and stores it.
func (m Monitor) Sample(ctx context.Context, source Source) (Sampled, error) {
	s, snapshot, warnings, err := take(ctx, source, m.Clock)
	if err != nil {
		return Sampled{}, err
	}
	result := Sampled{At: s.At, Partitions: len(snapshot.Partitions), Groups: len(s.Groups), Warnings: warnings}
	h, number, err := loadHead(ctx, m.Records)
	switch {
	case errors.Is(err, state.ErrDamaged):
		result.Warnings = append(result.Warnings, fmt.Sprintf("the window that was filling is lost, and a new one starts: %v", err))
	case err != nil:
		return Sampled{}, err
	case h == nil:
	case h.Last.At.Sub(m.Clock.Now()) > clockSkew:
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"the last sample is dated %s in the future, so a new window starts; check the clocks of the hosts that sample", units.Span(h.Last.At.Sub(s.At))))
		h = nil
	case s.At.Sub(h.Last.At) < MinInterval:
		result.SamplesNeeded = m.needed(h)
		return result, nil
	}
	if h, err = m.roll(ctx, h, s.At); err != nil {
		return Sampled{}, err
	}
	if err := m.describe(ctx, source, h.Last, s, &result); err != nil {
		return Sampled{}, err
	}
	h.add(s)
	result.SamplesNeeded = m.needed(h)
	if err := saveRecord(ctx, m.Records, newKey(headPrefix, number+1), h); err != nil {
		return Sampled{}, err
	}
	// The head before stays, so that a listing made meanwhile finds one or the other.
	return result, errors.Join(prune(ctx, m.Records, headPrefix, number), prune(ctx, m.Records, windowPrefix, m.oldest(s.At).Unix()))
}

// describe measures the interval between two samples by itself, and notes in result what it shows.
func (m Monitor) describe(ctx context.Context, source Source, before, now *sample, result *Sampled) error {
	alone := head{Last: before}
	missed := alone.add(now)
	if hidden := missed[sizeUnknown]; len(hidden) > 0 {
		if err := m.probe(ctx, source, hidden, before, now); err != nil {
			return err
		}
		alone = head{Last: before}
		missed = alone.add(now)
	}
	result.note(&alone, missed)
	return nil
}

// probe watches some logs for a moment after now, and gives the earlier sample the size of their records.
func (m Monitor) probe(ctx context.Context, source Source, hidden []cluster.PartitionID, before, now *sample) error {
	if err := m.Clock.Sleep(ctx, probeInterval); err != nil {
		return err
	}
	later, _, _, err := take(ctx, source, m.Clock)
	if err != nil {
		return err
	}
	for _, id := range hidden {
		from, to := now.log(id), later.log(id)
		if to != nil && to.Seen && to.Leader == from.Leader && to.Start == from.Start && to.End > from.End && to.Size > from.Size {
			before.log(id).RecordBytes = float64(to.Size-from.Size) / float64(to.End-from.End)
		}
	}
	return nil
}

// needed returns how many more samples make h's window count. However few are asked for, a rate takes two.
func (m Monitor) needed(h *head) int {
	if h.Seconds == 0 {
		return max(1, m.MinSamples-h.Samples)
	}
	return max(0, m.MinSamples-h.Samples)
}

// roll returns the head that a sample taken now belongs to, and stores h's window if that has ended.
func (m Monitor) roll(ctx context.Context, h *head, now time.Time) (*head, error) {
	if h == nil || h.Start.Before(m.oldest(now)) {
		return newHead(now), nil
	}
	passed := now.Sub(h.Start).Truncate(m.Window)
	if passed <= 0 {
		return h, nil
	}
	err := saveRecord(ctx, m.Records, newKey(windowPrefix, h.Start.Unix()), h.window())
	return &head{Last: h.Last, Start: h.Start.Add(passed)}, err
}

// note takes the totals and the warnings from a head that holds one interval.
func (r *Sampled) note(alone *head, missed gaps) {
	r.Recorded, r.Seconds = true, alone.Seconds
	for _, tallies := range alone.Tallies {
		for _, t := range tallies {
			r.BytesInPerSec, r.BytesOutPerSec = plus(r.BytesInPerSec, t.In.rate()), plus(r.BytesOutPerSec, t.Out.rate())
		}
	}
	// These are in the ordinary course of things, or have a warning already.
	delete(missed, firstSample)
	delete(missed, groupNew)
	delete(missed, groupsUnread)
	r.Warnings = append(r.Warnings, missed.warnings()...)
	maps.DeleteFunc(missed, func(why gap, _ []cluster.PartitionID) bool {
		return why != recreated && why != offsetsReset && why != groupReset
	})
	r.Resets = missed.warnings()
}

func plus(a, b cluster.Optional[float64]) cluster.Optional[float64] {
	return cluster.Optional[float64]{Value: a.Value + b.Value, Known: a.Known || b.Known}
}

// Recall returns the load of the snapshot's partitions, from the stored windows.
func (m Monitor) Recall(ctx context.Context, s *cluster.Snapshot) (*Estimate, error) {
	now := m.Clock.Now()
	e, until := newEstimate(s, m.Settings), now
	h, _, err := loadHead(ctx, m.Records)
	if err := e.tolerate(err); err != nil {
		return nil, err
	}
	if h != nil {
		e.last, until = h.Last, h.Start
	}
	keys, err := windowKeys(ctx, m.Records, m.oldest(now), until)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		w, err := loadRecord[window](ctx, m.Records, key)
		if err := e.tolerate(err); err != nil {
			return nil, err
		}
		if w != nil {
			e.addWindow(w, m.MinSamples)
		}
	}
	if h != nil && !h.Start.Before(m.oldest(now)) {
		e.addWindow(h.window(), m.MinSamples)
	}
	e.noteAge(now)
	return e, nil
}

// Measure samples the cluster for the given time and returns the load of the snapshot's partitions. It stores nothing.
func (m Monitor) Measure(ctx context.Context, source Source, s *cluster.Snapshot, d time.Duration) (*Estimate, error) {
	e := newEstimate(s, m.Settings)
	intervals := max(1, min(spotIntervals, d/(2*MinInterval)))
	var samples []*sample
	start := m.Clock.Now()
	for i := range intervals + 1 {
		if err := m.Clock.Sleep(ctx, max(0, start.Add(d*i/intervals).Sub(m.Clock.Now()))); err != nil {
			return nil, err
		}
		next, _, warnings, err := take(ctx, source, m.Clock)
		if err != nil {
			return nil, err
		}
		samples = append(samples, next)
		e.Warn(warnings...)
	}
	h := replay(samples)
	e.last, e.onTheSpot = h.Last, true
	e.addWindow(h.window(), 1)
	return e, nil
}

// replay measures a run of samples twice. The first pass learns the size of
// records in compacted and purged logs, which the second then knows from the start.
func replay(samples []*sample) *head {
	first, rest := samples[0], samples[1:]
	learned := &head{Last: first}
	for _, s := range rest {
		learned.add(s)
	}
	h := newHead(first.At)
	h.add(first)
	for name, topic := range first.Topics {
		if later := learned.Last.Topics[name]; !topic.ID.differs(later.ID) {
			for number := range min(len(topic.Logs), len(later.Logs)) {
				if log, knows := &topic.Logs[number], &later.Logs[number]; topic.mayCompact(false) || knows.Purged {
					log.RecordBytes, log.Purged = knows.RecordBytes, knows.Purged
				}
			}
		}
	}
	for _, s := range rest {
		h.add(s)
	}
	return h
}
