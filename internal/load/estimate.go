package load

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Estimate collects what is known of one snapshot's load, for [Estimate.Apply].
type Estimate struct {
	snapshot *cluster.Snapshot
	settings config.Sampling
	// topics is nil until there is something to count, which in most runs there never is.
	topics map[string]*topicEstimate
	// sampled lists the periods that valid windows cover.
	sampled []period
	// last is the latest sample, or nil.
	last *sample
	// mostSamples is the number of samples in the fullest window.
	mostSamples int
	onTheSpot   bool
	backfilled  time.Duration
	cpu         *cpuEstimate
	warnings    []string
}

// topicEstimate has an entry in both in and out for each of its partitions.
type topicEstimate struct {
	id         topicChecksum
	partitions []cluster.Partition
	in, out    []sum
	recreated  bool
}

type period struct{ from, to time.Time }

func (e *Estimate) initTopics() {
	if e.topics != nil {
		return
	}
	e.topics = make(map[string]*topicEstimate, len(e.snapshot.Topics))
	sums := make([]sum, 2*len(e.snapshot.Partitions))
	for _, t := range e.snapshot.Topics {
		partitions := e.snapshot.PartitionsOf(t.Name)
		if n := len(partitions); !t.Deleting && n > 0 {
			e.topics[t.Name] = &topicEstimate{id: checksumOf(&t), partitions: partitions, in: sums[:n], out: sums[n : 2*n]}
			sums = sums[2*n:]
		}
	}
}

// Warn adds the warnings that the estimate does not have yet.
func (e *Estimate) Warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(e.warnings, warning) {
			e.warnings = append(e.warnings, warning)
		}
	}
}

// skipUnreadable ignores a record that a sampler has just pruned, and turns a damaged one into a warning.
func (e *Estimate) skipUnreadable(err error) error {
	switch {
	case errors.Is(err, state.ErrDamaged):
		e.Warn(fmt.Sprintf("a window of load samples is left out: %v", err))
	case !errors.Is(err, state.ErrNotFound):
		return err
	}
	return nil
}

func (e *Estimate) addWindow(w *window, minSamples int) {
	e.initTopics()
	e.mostSamples = max(e.mostSamples, w.Samples)
	if w.Samples < minSamples || w.Seconds == 0 {
		return
	}
	e.sampled = append(e.sampled, period{from: w.End.Add(-duration(w.Seconds)), to: w.End})
	add := func(to *sum, c *column, i int) {
		if int(c.Samples[i]) >= max(1, minSamples) {
			to.addRate(float64(c.BytesPerSec[i]), w.Seconds)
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
				add(&t.in[i], &w.In, first+number)
				add(&t.out[i], &w.Out, first+number)
			}
		}
	}
}

// Apply returns a copy of the snapshot with the load figures filled in, and their coverage. If nothing is known, it
// returns the snapshot itself.
func (e *Estimate) Apply() (*cluster.Snapshot, Coverage) {
	loaded := e.snapshot
	if e.topics != nil {
		loaded = loaded.Clone()
		e.writeRates(loaded)
	}
	c := CoverageOf(loaded)
	c.OnTheSpot, c.Windows, c.Warnings = e.onTheSpot, len(e.sampled), e.warnings
	c.PrometheusSeconds = e.backfilled.Seconds()
	for _, p := range e.sampled {
		c.SampledSeconds += p.to.Sub(p.from).Seconds()
	}
	if e.last != nil {
		c.LastSample = e.last.At
	}
	if e.cpu != nil {
		c.CPU = e.cpu.apply(loaded)
	}
	return loaded, c
}

// writeRates fills in the bytes in and out, and warns about those that are missing.
func (e *Estimate) writeRates(s *cluster.Snapshot) {
	missing, all := gaps{}, 0
	var recreatedTopics []string
	for _, name := range slices.Sorted(maps.Keys(e.topics)) {
		t, partitions, complete := e.topics[name], s.PartitionsOf(name), true
		all += len(partitions)
		for i := range partitions {
			p := &partitions[i]
			p.BytesInPerSec, p.BytesOutPerSec = t.in[i].rate(), t.out[i].rate()
			if !p.BytesInPerSec.Known || !p.BytesOutPerSec.Known {
				missing.add(e.whyMissing(t, p), p.PartitionID)
				complete = false
			}
		}
		if t.recreated && complete {
			recreatedTopics = append(recreatedTopics, name)
		}
	}
	if n := len(recreatedTopics); n > 0 {
		e.Warn(fmt.Sprintf("%s %s %s deleted and created again, so earlier samples are left out",
			words.Choose(n, "topic", "topics"), words.List(recreatedTopics), words.Choose(n, "was", "were")))
	}
	if len(missing[tooFewSamples]) < all {
		e.Warn(missing.warnings()...)
	} else if e.mostSamples > 0 && all > 0 { // With no samples at all, only Prometheus was asked.
		e.Warn(fmt.Sprintf("too few samples to tell the load: a window of %s needs %d, and the fullest has %d",
			units.Span(e.settings.Window), max(2, e.settings.MinSamples), e.mostSamples))
	}
}

func (e *Estimate) whyMissing(t *topicEstimate, p *cluster.Partition) gap {
	if t.recreated {
		return recreated
	}
	if e.last != nil {
		log := e.last.log(p.PartitionID)
		if log != nil && log.Gap > firstSample && (p.BytesInPerSec.Known || !log.Gap.onlyBytesOut()) {
			return log.Gap
		}
	}
	return tooFewSamples
}
