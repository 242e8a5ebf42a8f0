package load

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/units"
	"github.com/kbal/kbal/internal/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Report says where a snapshot's load figures come from, and what they lack.
type Report struct {
	Coverage Coverage `json:"coverage"`
	// CPU is nil where no CPU was measured.
	CPU      *CPUModel `json:"cpu_model,omitzero"`
	Warnings []string  `json:"warnings"`
}

// Coverage says how much of a cluster has load figures.
type Coverage struct {
	Partitions int `json:"partitions"`
	// Measured counts the partitions whose bytes in and bytes out are both known, and MeasuredIn those whose bytes in are.
	Measured   int `json:"measured"`
	MeasuredIn int `json:"measured_in"`
	// Required is the fraction that balancing on load needs.
	Required          float64   `json:"required"`
	Windows           int       `json:"windows"`
	SampledSeconds    float64   `json:"sampled_seconds"`
	PrometheusSeconds float64   `json:"prometheus_seconds"`
	LastSample        time.Time `json:"last_sample,omitzero"`
	OnTheSpot         bool      `json:"on_the_spot,omitzero"`
}

// Describe returns the report on figures that a snapshot already holds.
func Describe(s *cluster.Snapshot, settings Settings) Report {
	c := Coverage{Required: settings.MinCoverage}
	for _, t := range s.Topics {
		if t.Deleting {
			continue
		}
		partitions := s.PartitionsOf(t.Name)
		c.Partitions += len(partitions)
		for i := range partitions {
			if partitions[i].BytesInPerSec.Known {
				c.MeasuredIn++
			}
			if measured(&partitions[i]) {
				c.Measured++
			}
		}
	}
	return Report{Coverage: c}
}

func measured(p *cluster.Partition) bool { return p.BytesInPerSec.Known && p.BytesOutPerSec.Known }

// Require returns nil if enough is measured to balance on load, and otherwise a refusal that says why not.
func (r Report) Require() error {
	c := r.Coverage
	if float64(c.MeasuredIn) >= c.Required*float64(c.Partitions) {
		return nil
	}
	cause := fmt.Sprintf("balancing on load needs figures for %s of the partitions, and %s of %s have them",
		units.Share(c.Required), c.share(c.MeasuredIn), words.Count(c.Partitions, "partition"))
	if c.MeasuredIn == 0 {
		cause = "balancing on load needs load figures, and there are none"
	}
	return fault.Refuse("%s", strings.Join(append([]string{cause}, r.Warnings...), "; ")).
		WithHint("measure on the spot with kbal plan --sample 30s, run kbal sample every few minutes, or set prometheus.url")
}

// share rounds down, so that 100% means all.
func (c Coverage) share(n int) units.Share {
	return units.Share(math.Floor(1000*float64(n)/float64(c.Partitions)) / 1000)
}

// String returns a phrase such as "load covers 100% of 240 partitions, from 3h of samples in 3 windows".
func (c Coverage) String() string {
	if c.MeasuredIn == 0 {
		return "load is not measured"
	}
	text := fmt.Sprintf("load covers %s of %s", c.share(c.MeasuredIn), words.Count(c.Partitions, "partition"))
	if c.Measured != c.MeasuredIn {
		text += fmt.Sprintf(" (bytes out %s)", c.share(c.Measured))
	}
	var sources []string
	if c.OnTheSpot {
		sources = append(sources, span(c.SampledSeconds)+" measured on the spot")
	} else if c.Windows > 0 {
		sources = append(sources, fmt.Sprintf("%s of samples in %s", span(c.SampledSeconds), words.Count(c.Windows, "window")))
	}
	if c.PrometheusSeconds > 0 {
		sources = append(sources, span(c.PrometheusSeconds)+" of Prometheus history")
	}
	if len(sources) == 0 {
		return text
	}
	return text + ", from " + words.List(sources)
}

func span(seconds float64) string { return units.Span(time.Duration(seconds * float64(time.Second))) }
