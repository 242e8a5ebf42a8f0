package load

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Estimate gathers what is known of one snapshot's load, for [Estimate.Apply].
type Estimate struct {
	snapshot *cluster.Snapshot
	settings Settings
	topics   map[string]*topicEstimate
	// in and out follow the order of the snapshot's partitions. They are nil until there is something to count.
	in, out []sum
	// sampled lists the stretches of time that valid windows cover.
	sampled []stretch
	// last is the latest sample, or nil.
	last *sample
	// mostSamples is the most that any window holds.
	mostSamples int
	onTheSpot   bool
	backfilled  time.Duration
	cpu         *cpuEstimate
	warnings    []string
}

type topicEstimate struct {
	id incarnation
	// partitions is a part of the snapshot's list that starts at index first.
	partitions []cluster.Partition
	first      int
	recreated  bool
}

type stretch struct{ from, to time.Time }

func newEstimate(s *cluster.Snapshot, settings Settings) *Estimate {
	return &Estimate{snapshot: s, settings: settings}
}

// prepare makes room for figures, which most runs never need.
func (e *Estimate) prepare() {
	if e.topics != nil {
		return
	}
	s := e.snapshot
	e.topics = make(map[string]*topicEstimate, len(s.Topics))
	e.in, e.out = make([]sum, len(s.Partitions)), make([]sum, len(s.Partitions))
	first := 0
	for i := range s.Topics {
		t := &s.Topics[i]
		partitions := s.PartitionsOf(t.Name)
		if !t.Deleting && len(partitions) > 0 {
			e.topics[t.Name] = &topicEstimate{id: incarnationOf(t), partitions: partitions, first: first}
		}
		first += len(partitions)
	}
}

// Warn adds sentences to the warnings, each once.
func (e *Estimate) Warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(e.warnings, warning) {
			e.warnings = append(e.warnings, warning)
		}
	}
}

// tolerate passes over a record that a sampler has just pruned, and turns a damaged one into a warning.
func (e *Estimate) tolerate(err error) error {
	switch {
	case errors.Is(err, state.ErrDamaged):
		e.Warn(fmt.Sprintf("a window of load samples is left out: %v", err))
	case !errors.Is(err, state.ErrNotFound):
		return err
	}
	return nil
}

func (e *Estimate) addWindow(w *window, minSamples int) {
	e.prepare()
	e.mostSamples = max(e.mostSamples, w.Samples)
	if w.Samples < minSamples || w.Seconds == 0 {
		return
	}
	e.sampled = append(e.sampled, stretch{from: w.End.Add(-time.Duration(w.Seconds * float64(time.Second))), to: w.End})
	add := func(to *sum, c *column, i int) {
		if int(c.Samples[i]) >= max(1, minSamples) {
			to.Bytes += float64(c.BytesPerSec[i]) * w.Seconds
			to.Seconds += w.Seconds
		}
	}
	next := 0
	for _, stored := range w.Topics {
		first := next
		next += stored.Partitions
		t := e.topics[stored.Name]
		if t == nil {
			continue
		}
		if t.id.differs(stored.ID) {
			t.recreated = true
			continue
		}
		for i := range t.partitions {
			if number := int(t.partitions[i].Number); number < stored.Partitions {
				add(&e.in[t.first+i], &w.In, first+number)
				add(&e.out[t.first+i], &w.Out, first+number)
			}
		}
	}
}

// noteAge warns when sampling seems to have stopped.
func (e *Estimate) noteAge(now time.Time) {
	if e.last == nil {
		return
	}
	if age := now.Sub(e.last.At); age > 2*e.settings.Window {
		e.Warn(fmt.Sprintf("load samples are stale: the last was taken %s ago", units.Span(age)))
	}
}

// Apply returns a copy of the snapshot with the figures in it, and says how far
// they can be trusted. Where nothing is known, it returns the snapshot itself.
func (e *Estimate) Apply() (*cluster.Snapshot, Coverage) {
	loaded := e.snapshot
	if e.topics != nil {
		loaded = loaded.Clone()
		e.write(loaded)
	}
	coverage := CoverageOf(loaded)
	e.describeSources(&coverage)
	if e.cpu != nil {
		coverage.CPU = e.cpu.apply(loaded)
	}
	coverage.Warnings = e.warnings
	return loaded, coverage
}

// write fills in the bytes in and out, and warns of those that are missing.
func (e *Estimate) write(s *cluster.Snapshot) {
	missing, all := gaps{}, 0
	var recreatedTopics []string
	for _, name := range slices.Sorted(maps.Keys(e.topics)) {
		t, whole := e.topics[name], true
		all += len(t.partitions)
		for i := t.first; i < t.first+len(t.partitions); i++ {
			p := &s.Partitions[i]
			p.BytesInPerSec, p.BytesOutPerSec = e.in[i].rate(), e.out[i].rate()
			if !p.BytesInPerSec.Known || !p.BytesOutPerSec.Known {
				missing.add(e.whyMissing(t, p), p.PartitionID)
				whole = false
			}
		}
		if t.recreated && whole {
			recreatedTopics = append(recreatedTopics, name)
		}
	}
	if n := len(recreatedTopics); n > 0 {
		e.Warn(fmt.Sprintf("%s %s %s deleted and created again, so earlier samples are left out",
			words.Choose(n, "topic", "topics"), words.List(recreatedTopics), words.Choose(n, "was", "were")))
	}
	if len(missing[tooFewSamples]) == all {
		e.warnOfTooFewSamples()
	} else {
		e.Warn(missing.warnings()...)
	}
}

func (e *Estimate) whyMissing(t *topicEstimate, p *cluster.Partition) gap {
	if t.recreated {
		return recreated
	}
	if e.last == nil {
		return tooFewSamples
	}
	if log := e.last.log(p.PartitionID); log != nil && log.Gap > firstSample && (p.BytesInPerSec.Known || !log.Gap.readersOnly()) {
		return log.Gap
	}
	return tooFewSamples
}

// warnOfTooFewSamples is silent where only Prometheus was asked.
func (e *Estimate) warnOfTooFewSamples() {
	if e.mostSamples > 0 && len(e.topics) > 0 {
		e.Warn(fmt.Sprintf("too few samples to tell the load: a window of %s needs %d, and the fullest has %d",
			units.Span(e.settings.Window), max(2, e.settings.MinSamples), e.mostSamples))
	}
}

func (e *Estimate) describeSources(c *Coverage) {
	c.OnTheSpot, c.PrometheusSeconds = e.onTheSpot, e.backfilled.Seconds()
	for _, s := range e.sampled {
		c.Windows++
		c.SampledSeconds += s.to.Sub(s.from).Seconds()
	}
	if e.last != nil {
		c.LastSample = e.last.At
	}
}
