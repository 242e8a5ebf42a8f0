package planner_test

import (
	"fmt"
	"log"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// Broker 3 has joined two brokers that hold everything.
func ExamplePlan() {
	snapshot, err := cluster.Parse([]byte(`{"version": 1,
		"brokers": [{"id": 1}, {"id": 2}, {"id": 3}],
		"partitions": [
			{"topic": "orders", "partition": 0, "replicas": [1, 2]},
			{"topic": "orders", "partition": 1, "replicas": [2, 1]},
			{"topic": "orders", "partition": 2, "replicas": [1, 2]}]}`))
	if err != nil {
		log.Fatal(err)
	}
	result, err := planner.Plan(snapshot, planner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	after, err := result.Plan.Apply(snapshot)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("moves:", result.Moves)
	for _, usage := range after.Usage() {
		fmt.Printf("broker %d holds %d and leads %d\n", usage.Broker, usage.Replicas, usage.PreferredLeaders)
	}
	// Output:
	// moves: 2
	// broker 1 holds 2 and leads 1
	// broker 2 holds 2 and leads 1
	// broker 3 holds 2 and leads 1
}
