package planner_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// countCase is a solved case whose best plan is known by its number of moves.
type countCase struct {
	Snapshot string   `json:"snapshot"`
	Args     []string `json:"args"`
	Best     struct {
		RackViolations int  `json:"rack_violations"`
		Spread         int  `json:"replica_spread"`
		Squares        int  `json:"replica_squares"`
		Moves          *int `json:"moves"`
	} `json:"best"`
}

func caseFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "testdata", "cases", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (c *countCase) options(t *testing.T) (o planner.Options) {
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	for i := 0; i < len(c.Args); i += 2 {
		switch flag, value := c.Args[i], c.Args[i+1]; flag {
		case "--strategy":
			o.Strategy = planner.Strategy(value)
		case "--topics":
			o.Topics = strings.Split(value, ",")
		case "--topic-slack":
			o.TopicSlack = cluster.Known(int32(number(value)))
		case "--replication-factor":
			o.ReplicationFactor = number(value)
		case "--remove-brokers":
			for id := range strings.SplitSeq(value, ",") {
				o.RemoveBrokers = append(o.RemoveBrokers, int32(number(id)))
			}
		default:
			t.Fatalf("unknown flag %s", flag)
		}
	}
	return o
}

func TestSolvedCasesReachTheOptimum(t *testing.T) {
	var cases []countCase
	if err := json.Unmarshal(caseFile(t, "expected.json"), &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		if c.Best.Moves == nil {
			continue
		}
		t.Run(c.Snapshot, func(t *testing.T) {
			s, err := cluster.Parse(caseFile(t, c.Snapshot))
			if err != nil {
				t.Fatal(err)
			}
			options := c.options(t)
			result, after := run(t, s, options)
			brokers := candidatesOf(s, options)
			totals := countOn(brokers, after.Partitions, allReplicas)
			equal(t, "moves", result.Moves, *c.Best.Moves)
			equal(t, "squares", squares(totals), c.Best.Squares)
			equal(t, "spread", spread(totals), c.Best.Spread)
			equal(t, "rack violations", rackViolations(after, brokers), c.Best.RackViolations)
			equal(t, "unfixed", len(result.Unfixed), 0)
			wantNothingLeft(t, after, options)
		})
	}
}
