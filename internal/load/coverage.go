package load

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Coverage says how much of a cluster has load figures, where they come from and what they lack.
type Coverage struct {
	Partitions int `json:"partitions"`
	// Measured counts the partitions whose bytes in are known, and MeasuredOut those whose bytes out are.
	Measured    int `json:"measured"`
	MeasuredOut int `json:"measured_out"`
	// Windows counts the valid windows, which together span SampledSeconds.
	Windows           int       `json:"windows"`
	SampledSeconds    float64   `json:"sampled_seconds"`
	PrometheusSeconds float64   `json:"prometheus_seconds"`
	LastSample        time.Time `json:"last_sample,omitzero"`
	OnTheSpot         bool      `json:"on_the_spot,omitzero"`
	// CPU is nil where no CPU was measured.
	CPU      *CPUModel `json:"cpu_model,omitzero"`
	Warnings []string  `json:"warnings"`
}

// CoverageOf counts the figures that a snapshot holds.
func CoverageOf(s *cluster.Snapshot) Coverage {
	var c Coverage
	for _, t := range s.Topics {
		if t.Deleting {
			continue
		}
		partitions := s.PartitionsOf(t.Name)
		c.Partitions += len(partitions)
		for i := range partitions {
			if partitions[i].BytesInPerSec.Known {
				c.Measured++
			}
			if partitions[i].BytesOutPerSec.Known {
				c.MeasuredOut++
			}
		}
	}
	return c
}

// share returns n as a share of the partitions. It rounds down, so that 100% means all of them.
func (c Coverage) share(n int) units.Share {
	return units.Share(math.Floor(1000*float64(n)/float64(c.Partitions)) / 1000)
}

// String returns a phrase such as "load covers 100% of 240 partitions, from 3h of samples in 3 windows".
func (c Coverage) String() string {
	if c.Measured == 0 {
		return "load is not measured"
	}
	text := fmt.Sprintf("load covers %s of %s", c.share(c.Measured), words.Count(c.Partitions, "partition"))
	if c.MeasuredOut != c.Measured {
		text += fmt.Sprintf(" (bytes out %s)", c.share(c.MeasuredOut))
	}
	var sources []string
	if c.OnTheSpot {
		sources = append(sources, span(c.SampledSeconds)+" measured on the spot")
	} else if c.Windows > 0 {
		sources = append(sources, span(c.SampledSeconds)+" of samples in "+words.Count(c.Windows, "window"))
	}
	if c.PrometheusSeconds > 0 {
		sources = append(sources, span(c.PrometheusSeconds)+" of Prometheus history")
	}
	if len(sources) == 0 {
		return text
	}
	return text + ", from " + words.List(sources)
}

func span(seconds float64) string { return units.Span(duration(seconds)) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// gap is a reason why a partition's traffic is not known. Its values are stored, so new ones go at the end.
type gap uint8

const (
	noGap gap = iota
	firstSample
	noAnswer
	recreated
	offsetsReset
	sizeUnknown
	groupsUnread
	groupReset
	groupNew
	readSizeUnknown
	tooFewSamples
)

var gapCauses = map[gap]string{
	firstSample:     "sampled only once",
	noAnswer:        "no leader told size and offsets",
	recreated:       "the topic was deleted and created again",
	offsetsReset:    "the end offset was reset to an earlier one",
	sizeUnknown:     "compaction or deletion hid the size of new records",
	groupsUnread:    "consumer groups could not be read",
	groupReset:      "a consumer group's offset was reset to an earlier one",
	groupNew:        "a consumer group has only just begun to commit",
	readSizeUnknown: "the records that were read are gone, and their size with them",
	tooFewSamples:   "too few samples",
}

// onlyBytesOut reports whether bytes in are known despite the gap.
func (g gap) onlyBytesOut() bool { return g >= groupsUnread && g <= readSizeUnknown }

// gaps lists the partitions that lack a figure, by reason.
type gaps map[gap][]cluster.PartitionID

func (g gaps) add(why gap, id cluster.PartitionID) { g[why] = append(g[why], id) }

func (g gaps) warnings() (sentences []string) {
	for _, why := range slices.Sorted(maps.Keys(g)) {
		ids, figure := g[why], "load is"
		if why.onlyBytesOut() {
			figure = "bytes out are"
		}
		slices.SortFunc(ids, cluster.PartitionID.Compare)
		sentences = append(sentences, fmt.Sprintf("%s unknown for %s (%s): %s",
			figure, words.Count(len(ids), "partition"), examples(ids), gapCauses[why]))
	}
	return sentences
}

// examples names the first few items of a list whose length the sentence already gives.
func examples[T any](items []T) string {
	if len(items) <= 4 {
		return words.List(items)
	}
	return fmt.Sprintf("%v, %v, %v and others", items[0], items[1], items[2])
}
