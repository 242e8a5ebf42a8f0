package planner

import "github.com/kbal/kbal/pkg/cluster"

// Standings returns how the cluster fares, as it is now, on each goal of the
// options, which it reads as [Plan] does for [Balance]. Where that would refuse
// the cluster, as while a broker is down, the goals that compare brokers are skipped.
func Standings(s *cluster.Snapshot, options Options) ([]Standing, error) {
	options.Strategy, options.ReplicationFactor, options.DrainLogDirs = Balance, 0, nil
	options.MaxMoves, options.MaxBytes = cluster.Optional[int64]{}, cluster.Optional[int64]{}
	standings, obstacle := standingsBySets(s, options, nil)
	if obstacle == nil {
		return standings, nil
	}
	options.Strategy, options.RemoveBrokers = Leaders, nil
	return standingsBySets(s, options, obstacle)
}

func standingsBySets(s *cluster.Snapshot, options Options, obstacle error) (all []Standing, err error) {
	parts, err := splitBySets(s, options)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		pl, err := newPlanning(part.snapshot, part.options)
		if err == nil {
			err = pl.chooseGoals()
		}
		if err != nil {
			return nil, part.blame(err)
		}
		all = mergeStandings(all, part.label(pl.standingsNow(options.ordered(), obstacle)))
	}
	return all, nil
}

// standingsNow judges a layout in which nothing has moved.
func (pl *planning) standingsNow(goals []Goal, obstacle error) []Standing {
	pl.goals.unplanned = true
	pl.surveyLogDirs()
	standings := make([]Standing, len(goals))
	for i, g := range goals {
		if obstacle != nil && traitsOf(g).compares {
			pl.goals.pursuits[i] = &pursuit{skip: obstacle.Error()}
		}
		standings[i], _ = pl.standing(i)
	}
	return standings
}
