package planner_test

import (
	"slices"
	"testing"

	"github.com/kbal/kbal/pkg/planner"
)

var dealing = planner.Options{Strategy: planner.RoundRobin}

func TestRoundRobinEvensEveryPosition(t *testing.T) {
	s := onRacks("aaaaaabbbbbbcccccc")
	addRing(s, "first", 36, 3, 1, 2, 3)
	addRing(s, "second", 54, 3, 1, 2, 3)
	_, after := run(t, s, dealing)
	equal(t, "replicas", totalsOf(after), slices.Repeat([]int{15}, 18))
	for position := range 3 {
		equal(t, "a position", countOn(everyBroker(s), after.Partitions, atPosition(position)), slices.Repeat([]int{5}, 18))
	}
	equal(t, "second partition", after.Partitions[1].Replicas, []int32{7, 13, 2})
}

func TestRoundRobinStartsATopicWhereTheLastEnded(t *testing.T) {
	s := onRacks("---")
	addRing(s, "first", 8, 2, 1, 2)
	addRing(s, "second", 2, 2, 1, 2)
	_, after := run(t, s, dealing)
	equal(t, "lists", listsOf(after, "second"), "[[3 1] [1 2]]")
}

func TestRoundRobinSkipsWhatWouldBreakTheRackRule(t *testing.T) {
	// The line is 4, 2, 1, 5, 3, 6.
	s := onRacks("cbbaaa")
	addRing(s, "orders", 6, 3, 1, 2, 3)
	_, after := run(t, s, dealing)
	equal(t, "lists", listsOf(after, "orders"), "[[4 2 1] [2 1 5] [1 5 3] [5 3 1] [3 6 1] [6 2 1]]")
}
