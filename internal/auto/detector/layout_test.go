package detector

import (
	"slices"
	"testing"

	"github.com/kbal/kbal/pkg/planner"
)

func TestGoalNamesAreThePlanners(t *testing.T) {
	for _, name := range []string{goalRack, goalTopics, goalReplicas, goalDisk, goalLeaders, goalPreferred} {
		if !slices.ContainsFunc(planner.KnownGoals(), func(g planner.GoalInfo) bool { return g.Name == name }) {
			t.Errorf("the planner has no goal %q", name)
		}
	}
}
