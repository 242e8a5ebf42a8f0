package config

import (
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/planner"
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

func defaultPlanning() Planning {
	return Planning{
		Tolerance:      planner.DefaultTolerance,
		ToleranceBytes: planner.DefaultToleranceBytes,
		MaxDiskUsage:   planner.DefaultMaxDiskUsage,
	}
}
