package ingest_test

import (
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/ingest"
)

func TestSavedOutputOfExecuteIsThePlanThatGoesBack(t *testing.T) {
	same(t, "4.4.0", targets(t, sample(t, "4.4.0/healthy-execute.txt")),
		map[string][]int32{"orders-0": {1, 2, 3}, "pay.events-v2-0": {1, 2}, "pay.events-v2-1": {2, 3}})
	same(t, "through ZooKeeper", targets(t, sample(t, "2.8.2/dead-execute-zk.txt")),
		map[string][]int32{"audit-2024-1-1": {2}})
}

func TestEmptyPlanIsAPlan(t *testing.T) {
	same(t, "targets", targets(t, text(`{"version":1,"partitions":[]}`)), map[string][]int32{})
}

func TestOutputOfGenerateCutAtAnyByteIsNoPlan(t *testing.T) {
	whole := strings.TrimSpace(string(sample(t, "4.4.0/healthy-generate.txt").Text))
	for end := range len(whole) {
		if plan, err := ingest.Plan(text(whole[:end])); err == nil {
			t.Errorf("cut after %q, it reads as a plan of %d partitions", whole[max(0, end-40):end], len(plan.Partitions))
		}
	}
}

func TestBadPlansAreRefused(t *testing.T) {
	const current = "Current partition replica assignment\n"
	const proposed = "\n\nProposed partition reassignment configuration\n"
	for content, want := range map[string]string{
		"":                         "a.txt: the plan is empty",
		"hello":                    "a.txt: this is not a plan: it holds no reassignment JSON",
		"{}":                       `it has no "partitions"`,
		"[" + replicas + "]":       "must be an object",
		snapshot:                   "this is not a plan: it describes a cluster",
		inSync:                     "this is not a plan: it describes a cluster",
		current + replicas:         "the current assignment and no proposal",
		replicas + "\n" + replicas: "more than one plan, on lines 1 and 2",
		current + replicas + proposed + replicas[:20]: "a.txt: line 5, column 21: the JSON ends too early",
		strings.ReplaceAll(replicas, `"`, "“"):        "line 1, column 2: typographic quote “",
		strings.ReplaceAll(replicas, `"`, "'"):        "line 1, column 2: broken JSON",
		strings.Replace(replicas, "1,2", "1,1", 1):    "a.txt: partition t-0 lists broker 1 twice",
		replicas + "}": "line 1, column 62: broken JSON",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := ingest.Plan(text(content))
			refused(t, err, want)
		})
	}
}

func TestBadTopicListsAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":                                       "a.txt: the input is empty",
		"orders\n":                               `the file should read {"version":1,`,
		`{"version":1,"topics":[]}`:              "names no topics",
		replicas:                                 "names no topics",
		`{"topics":["a"]}`:                       "line 1, column 12: topics/0 must be an object",
		`{"topics":[{"name":"a"}]}`:              `entry 1 of "topics" lacks "topic"`,
		`{"topics":[{“topic”:“a”}]}`:             "typographic quote “",
		`{"version":2,"topics":[{"topic":"a"}]}`: "version 2",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := ingest.Topics(text(content))
			refused(t, err, want)
		})
	}
}
