// Package metrics exposes the last unattended run to Prometheus, as a textfile or through a registry.
package metrics

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kbal/kbal/internal/auto/detector"
)

// Run is the outcome of one run.
type Run struct {
	// Cluster is the cluster's name in the config, or else its address.
	Cluster string
	Ended   time.Time
	Took    time.Duration
	// Failed says that the run ended with an error. Observed says that it observed the cluster.
	Failed, Observed bool
	// NeedsPerson says that a critical anomaly is past its grace period. Paused says that an operator paused healing.
	NeedsPerson, Paused bool
	Anomalies           []detector.Anomaly
	Moves               int
	Bytes               int64
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("kbal_"+name, help, append([]string{"cluster"}, labels...), nil)
}

var (
	ended       = describe("auto_last_run_timestamp_seconds", "When the last run ended.")
	took        = describe("auto_last_run_duration_seconds", "How long the last run took.")
	success     = describe("auto_last_run_success", "Whether the last run ended without an error.")
	moves       = describe("auto_last_run_moves", "The replica moves that the last run took on.")
	bytes       = describe("auto_last_run_bytes", "The bytes that those moves copy.")
	needsPerson = describe("auto_needs_person", "Whether a critical anomaly is past its grace period.")
	paused      = describe("auto_paused", "Whether an operator holds healing back.")
	anomalies   = describe("anomalies", "The anomalies that the last run left open.", "kind", "severity")
	oldest      = describe("anomaly_start_timestamp_seconds",
		"When the oldest open anomaly of the kind was first seen.", "kind")
)

// Collector is a prometheus.Collector for the last run. The zero value has no run, and exposes nothing.
type Collector struct{ last atomic.Pointer[Run] }

// Observe makes run the last one.
func (c *Collector) Observe(run Run) { c.last.Store(&run) }

// Describe lists the metrics.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{ended, took, success, moves, bytes, needsPerson, paused, anomalies, oldest} {
		out <- desc
	}
}

// Collect sends the metrics. If the run did not observe the cluster, the anomaly counts are absent rather than zero.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	run := c.last.Load()
	if run == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		labels = append([]string{strings.ToValidUTF8(run.Cluster, "?")}, labels...)
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(ended, float64(run.Ended.Unix()))
	gauge(took, run.Took.Seconds())
	gauge(success, bit(!run.Failed))
	if !run.Observed {
		return
	}
	gauge(moves, float64(run.Moves))
	gauge(bytes, float64(run.Bytes))
	gauge(needsPerson, bit(run.NeedsPerson))
	gauge(paused, bit(run.Paused))
	byKind := map[detector.Kind][]detector.Anomaly{}
	for _, kind := range detector.Kinds {
		byKind[kind] = nil
	}
	for _, a := range run.Anomalies {
		byKind[a.Kind] = append(byKind[a.Kind], a)
	}
	for kind, open := range byKind {
		counts := map[detector.Severity]float64{}
		for _, a := range open {
			counts[a.Severity]++
		}
		gauge(anomalies, counts[detector.Warning], string(kind), string(detector.Warning))
		gauge(anomalies, counts[detector.Critical], string(kind), string(detector.Critical))
		if len(open) > 0 {
			first := slices.MinFunc(open, func(a, b detector.Anomaly) int { return a.Since.Compare(b.Since) })
			gauge(oldest, float64(first.Since.Unix()), string(kind))
		}
	}
}

func bit(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

// WriteTextfile atomically replaces the file at path with the run's metrics, for node_exporter's textfile collector.
func WriteTextfile(path string, run Run) error {
	var collector Collector
	collector.Observe(run)
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector)
	if err := prometheus.WriteToTextfile(path, registry); err != nil {
		return fmt.Errorf("write the textfile %s: %w", path, err)
	}
	return nil
}
