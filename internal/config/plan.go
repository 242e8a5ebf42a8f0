package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/text/units"
)

// Planning holds the settings that shape every plan. See planner.Options.
type Planning struct {
	Tolerance        units.Share  `key:"tolerance"`
	ToleranceBytes   units.Bytes  `key:"tolerance-bytes"`
	TopicSlack       *int32       `key:"topic-slack"`
	IgnoreSizes      bool         `key:"ignore-sizes"`
	DisableRackAware bool         `key:"disable-rack-aware"`
	MaxMoves         *int64       `key:"max-moves"`
	MaxBytes         *units.Bytes `key:"max-bytes"`
	MaxDiskUsage     units.Share  `key:"max-disk-usage"`
	KeepLargerThan   units.Bytes  `key:"keep-larger-than"`
}

// Goals holds the settings for the planner's goals. See planner.GoalOptions.
type Goals struct {
	Goals []Goal `key:"goals"`
	// If HardGoals is empty, the rack and capacity goals among Goals are the hard ones.
	HardGoals            []Goal      `key:"hard-goals"`
	MaxReplicasPerBroker int         `key:"max-replicas-per-broker"`
	MaxNetworkUsage      units.Share `key:"max-network-usage"`
	MaxCPUUsage          units.Share `key:"max-cpu-usage"`
	MinTopicLeaders      int         `key:"min-topic-leaders"`
	MinTopicLeadersOf    []string    `key:"min-topic-leaders-of"`
}

// Goal is a name that planner.ParseGoals takes.
type Goal string

// Validate checks the limits.
func (g *Goals) Validate() error {
	switch {
	case len(g.Goals) == 0:
		return errors.New("goals is empty; for the rack rule alone, write rack")
	case g.MaxReplicasPerBroker < 1:
		return errors.New("max-replicas-per-broker must be 1 or more")
	case g.MinTopicLeaders < 1:
		return errors.New("min-topic-leaders must be 1 or more")
	}
	return nil
}

// Execution holds the settings for running a plan.
type Execution struct {
	// Throttle is the rate or the range of a new change, for each broker and direction.
	Throttle units.Throttle `key:"throttle"`
	// Window is when a new change may start moves. See [Settings.Hours] for its zone.
	Window   Hours  `key:"window"`
	TimeZone string `key:"time-zone"`
	// LogDirThrottle is nil where copies between log directories follow Throttle.
	LogDirThrottle *units.Rate `key:"log-dir-throttle"`
	Concurrency    int         `key:"concurrency"`
	// ConcurrencyPerBroker limits the moves into a broker and, separately, the moves out of it.
	ConcurrencyPerBroker int `key:"concurrency-per-broker"`
	// DisableHandOver has every copy come from the partition's present leader.
	DisableHandOver bool          `key:"disable-hand-over"`
	PollInterval    time.Duration `key:"poll-interval"`
	// A move without progress is reported after StallAfter. The run ends once all have had none for GiveUpAfter.
	StallAfter  time.Duration `key:"stall-after"`
	GiveUpAfter time.Duration `key:"give-up-after"`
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
	if _, err := loadZone(e.TimeZone); err != nil {
		return fmt.Errorf("time-zone: %w", err)
	}
	return nil
}
