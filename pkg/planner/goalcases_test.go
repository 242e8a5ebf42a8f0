package planner_test

import (
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// byteCase is a solved case whose best plan is known by the bytes that it copies.
type byteCase struct {
	Snapshot string   `json:"snapshot"`
	Args     []string `json:"args"`
	Best     struct {
		Squares int   `json:"replica_squares"`
		Bytes   int64 `json:"bytes"`
	} `json:"best"`
}

func (c *byteCase) options(t *testing.T) planner.Options {
	o := planner.Options{Tolerance: planner.DefaultTolerance}
	for i := 0; i < len(c.Args); i += 2 {
		var err error
		switch flag, value := c.Args[i], c.Args[i+1]; flag {
		case "--goals":
			o.Goals, err = planner.ParseGoals(strings.Split(value, ",")...)
		case "--remove-brokers":
			o.RemoveBrokers, err = words.ParseIDs(value)
		case "--tolerance":
			var share units.Share
			share, err = units.ParseShare(value)
			o.Tolerance = float64(share)
		default:
			t.Fatalf("unknown flag %s", flag)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return o
}

// eachByteCase plans the cases of a folder, and checks their bytes, racks and second plan before it calls check.
func eachByteCase(
	t *testing.T, folder string, most float64,
	check func(t *testing.T, c byteCase, o planner.Options, after *cluster.Snapshot),
) {
	var cases []byteCase
	if err := json.Unmarshal(caseFile(t, path.Join(folder, "expected.json")), &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		if c.Best.Bytes == 0 {
			continue
		}
		t.Run(c.Snapshot, func(t *testing.T) {
			s, err := cluster.Parse(caseFile(t, path.Join(folder, c.Snapshot)))
			if err != nil {
				t.Fatal(err)
			}
			options := c.options(t)
			result, after := run(t, s, options)
			ratio := float64(bytesCopied(s, result)) / float64(c.Best.Bytes)
			t.Logf("%s × the best bytes, by %d moves and %d leader changes",
				strconv.FormatFloat(ratio, 'f', 4, 64), result.Moves, result.LeaderChanges)
			if ratio > most {
				t.Errorf("the plan copies %.3f × the best bytes, want at most %.2f", ratio, most)
			}
			equal(t, "reported bytes", result.Bytes, cluster.Known(bytesCopied(s, result)))
			equal(t, "rack violations", rackViolations(after, candidatesOf(s, options)), 0)
			wantAllMet(t, result.Goals)
			check(t, c, options, after)
			wantNothingLeft(t, after, options)
		})
	}
}

func TestSizedCasesComeCloseToTheFewestBytes(t *testing.T) {
	eachByteCase(t, ".", 1.10, func(t *testing.T, c byteCase, o planner.Options, after *cluster.Snapshot) {
		brokers := candidatesOf(after, o)
		equal(t, "squares", squares(countOn(brokers, after.Partitions, allReplicas)), c.Best.Squares)
		wantTrue(t, "topics are even", topicsEven(after, brokers))
		wantWithin(t, "disk", loadOn(after, brokers, bytesHeld), 0.9*o.Tolerance)
	})
}

func TestLoadCasesMeetEveryGoalCloseToTheFewestBytes(t *testing.T) {
	eachByteCase(t, "load", 1.15, func(t *testing.T, _ byteCase, o planner.Options, after *cluster.Snapshot) {
		for name, figure := range map[string]figure{
			"disk": bytesHeld, "network-in": bytesIn, "network-out": bytesOut, "leader-bytes-in": leaderIn,
		} {
			wantWithin(t, name, loadOn(after, candidatesOf(after, o), figure), 0.9*o.Tolerance)
		}
	})
}
