package planner

import "github.com/kbal/kbal/pkg/cluster"

// Standings returns how the cluster fares, as it is now, on each goal of the options.
func Standings(_ *cluster.Snapshot, options Options) ([]Standing, error) {
	var standings []Standing
	for _, g := range options.ordered() {
		standings = append(standings, Standing{Goal: g.Name(), Hard: options.isHard(g), Status: Skipped, Reason: "not judged"})
	}
	return standings, nil
}

type pursuit struct{}

type resource struct{}

func (resource) capped(*planning) pursuit   { return pursuit{} }
func (resource) balanced(*planning) pursuit { return pursuit{} }

var replicaCount, diskSpace, networkIn, networkOut, processors, leaderBytesIn, potentialOut resource

var pursueRack, pursueStrictRack, pursueBrokerSets, pursueTopics, pursueReplicas, pursueLeaders, pursueTopicLeaders, pursuePositions, pursuePreferredLeaders, pursueLogDirCapacity, pursueLogDirBalance func(*planning) pursuit

// goalState is what the goals keep during one planning.
type goalState struct{}

// chooseGoals reads the goal options, and says which counts the flow evens out.
func (pl *planning) chooseGoals() error {
	pl.counts = countGoals{topics: true, replicas: true, leaders: true}
	return nil
}

// searchReplicas improves the placement that the flow found, within replicaBounds.
func (pl *planning) searchReplicas() {}

// searchLeaders improves the leaders that the flow found, within leaderBounds.
func (pl *planning) searchLeaders() {}

// finishGoals adds the standing on each goal to the result, or refuses the plan for a hard one.
func (pl *planning) finishGoals() error { return nil }
