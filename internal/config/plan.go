package config

import (
	"errors"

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
