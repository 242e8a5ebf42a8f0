package config

import (
	"time"

	"github.com/kbal/kbal/internal/text/units"
)

// DefaultDetectorTimeout is the timeout of an entry of auto.detectors that gives none.
const DefaultDetectorTimeout = 30 * time.Second

// Defaults returns the settings that hold when nothing is configured. A key that is not listed here defaults to
// its zero value. The planner exports its own defaults for Go programs, and a test holds the two equal.
func Defaults() *Settings {
	return &Settings{
		BootstrapServer: []string{"localhost:9092"},
		Planning:        Planning{Tolerance: 0.05, ToleranceBytes: 100_000_000, MaxDiskUsage: 0.85},
		Goals: Goals{
			Goals:                []Goal{"rack", "topics", "replicas", "disk", "leaders"},
			MaxReplicasPerBroker: 10_000,
			MaxNetworkUsage:      0.8,
			MaxCPUUsage:          0.7,
			MinTopicLeaders:      1,
		},
		Execution: Execution{
			Throttle:             units.Fixed(50_000_000),
			Concurrency:          1000,
			ConcurrencyPerBroker: 5,
			PollInterval:         time.Second,
			StallAfter:           30 * time.Second,
			GiveUpAfter:          30 * time.Minute,
		},
		Load: Load{
			Sampling: Sampling{Window: time.Hour, Windows: 24, MinSamples: 3},
			Prometheus: Prometheus{
				Timeout: 30 * time.Second, Interval: 5 * time.Minute, Names: "jmx-exporter", BrokerLabel: "instance",
			},
		},
		Auto: Auto{
			Heal:          []Scope{HealBrokers, HealDisks, HealLeaders},
			AlertAfter:    15 * time.Minute,
			HealAfter:     30 * time.Minute,
			WatchInterval: 30 * time.Second,
			Imbalance:     0.1,
		},
		Serve:   Serve{Listen: "127.0.0.1:9090", Interval: time.Minute, SampleInterval: 2 * time.Minute, MaxBody: 64_000_000},
		origins: map[string]string{},
	}
}
