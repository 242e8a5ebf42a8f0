package config

import (
	"errors"
	"time"

	"github.com/kbal/kbal/internal/text/units"
)

// Execution holds the settings for running a plan. See executor.Settings.
type Execution struct {
	Throttle units.Rate `key:"throttle"`
	// LogDirThrottle is nil where copies between log directories follow Throttle.
	LogDirThrottle       *units.Rate   `key:"log-dir-throttle"`
	Concurrency          int           `key:"concurrency"`
	ConcurrencyPerBroker int           `key:"concurrency-per-broker"`
	PollInterval         time.Duration `key:"poll-interval"`
	StallAfter           time.Duration `key:"stall-after"`
	GiveUpAfter          time.Duration `key:"give-up-after"`
}

// Validate refuses the values at which nothing would move.
func (e *Execution) Validate() error {
	switch {
	case e.Concurrency < 1:
		return errors.New("concurrency must be 1 or more")
	case e.ConcurrencyPerBroker < 1:
		return errors.New("concurrency-per-broker must be 1 or more")
	case e.PollInterval < 100*time.Millisecond || e.PollInterval > 20*time.Second:
		return errors.New("poll-interval must be between 100ms and 20s")
	case e.StallAfter <= 0 || e.GiveUpAfter <= 0:
		return errors.New("stall-after and give-up-after must be longer than 0")
	}
	return nil
}
