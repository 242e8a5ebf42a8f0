package ops

import "github.com/kbal/kbal/pkg/planner"

// goalOptions adds the configured goals to a plan's options, and reports whether they need load figures.
func (s *Session) goalOptions(*planner.Options) (needLoad bool, err error) { return false, nil }
