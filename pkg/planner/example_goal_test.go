package planner_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// keepOff is a goal that keeps one topic off one broker.
type keepOff struct {
	topic  string
	broker int32
}

func (g keepOff) Name() string { return "keep-" + g.topic + "-off" }

func (g keepOff) Rule(*cluster.Snapshot, *planner.Options) planner.Rule {
	return planner.Rule{Misfit: func(p *cluster.Partition, replicas []int32) int {
		if p.Topic == g.topic && slices.Contains(replicas, g.broker) {
			return 1
		}
		return 0
	}}
}

// connections is a goal that evens out a figure that only the program knows.
type connections map[string]float64

func (connections) Name() string { return "connections" }

func (g connections) Rule(*cluster.Snapshot, *planner.Options) planner.Rule {
	return planner.Rule{Load: func(p *cluster.Partition) (leader, follower float64, known bool) {
		leader, known = g[p.Topic]
		return leader, 0, known
	}}
}

func ExampleGoal() {
	snapshot, err := cluster.Parse([]byte(`{"version":1, "brokers":[{"id":1},{"id":2},{"id":3}], "partitions":[
		{"topic":"ledger", "partition":0, "replicas":[1,3]},
		{"topic":"clicks", "partition":0, "replicas":[1,2]},
		{"topic":"clicks", "partition":1, "replicas":[3,2]}]}`))
	if err != nil {
		log.Fatal(err)
	}
	var options planner.Options
	options.Goals = []planner.Goal{keepOff{"ledger", 3}, connections{"ledger": 40, "clicks": 40}}
	result, err := planner.Plan(snapshot, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("moves:", result.Moves)
	for _, standing := range result.Goals {
		fmt.Println(standing.Goal, "is", standing.Status)
	}
	// Output:
	// moves: 1
	// rack is met
	// keep-ledger-off is met
	// connections is met
}
