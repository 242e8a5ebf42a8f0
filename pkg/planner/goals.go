package planner

// GoalOptions chooses the goals of a plan.
type GoalOptions struct{}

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
