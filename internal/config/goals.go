package config

import (
	"errors"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/planner"
)

// Goals holds the settings for the planner's goals. See planner.GoalOptions.
type Goals struct {
	Goals []Goal `key:"goals"`
	// HardGoals is empty for the rack and capacity goals of the list.
	HardGoals            []Goal      `key:"hard-goals"`
	MaxReplicasPerBroker int         `key:"max-replicas-per-broker"`
	MaxNetworkUsage      units.Share `key:"max-network-usage"`
	MaxCPUUsage          units.Share `key:"max-cpu-usage"`
	MinTopicLeaders      int         `key:"min-topic-leaders"`
	MinTopicLeadersOf    []string    `key:"min-topic-leaders-of"`
}

// Goal is a name that planner.ParseGoals takes.
type Goal string

// UnmarshalText refuses an unknown name.
func (g *Goal) UnmarshalText(text []byte) error {
	*g = Goal(text)
	_, err := planner.ParseGoals(string(text))
	return err
}

// ParseGoals returns the goals that the names stand for, or nil for no names.
func ParseGoals(names []Goal) ([]planner.Goal, error) {
	plain := make([]string, len(names))
	for i, name := range names {
		plain[i] = string(name)
	}
	return planner.ParseGoals(plain...)
}

func defaultGoals() Goals {
	return Goals{
		Goals:                []Goal{"rack", "topics", "replicas", "disk", "leaders"},
		MaxReplicasPerBroker: planner.DefaultMaxReplicasPerBroker,
		MaxNetworkUsage:      planner.DefaultMaxNetworkUsage,
		MaxCPUUsage:          planner.DefaultMaxCPUUsage,
		MinTopicLeaders:      planner.DefaultMinTopicLeaders,
	}
}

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
