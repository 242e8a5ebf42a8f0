package config

import "github.com/kbal/kbal/internal/units"

// Execution holds the settings for running a plan.
type Execution struct {
	Throttle units.Rate `key:"throttle"`
}

func defaultExecution() Execution { return Execution{Throttle: 50_000_000} }
