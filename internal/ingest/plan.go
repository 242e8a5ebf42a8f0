package ingest

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/jsondoc"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Plan reads reassignment JSON: on its own, as the proposed block of --generate,
// or as the block that --execute prints for a rollback.
func Plan(input Input) (*reassignment.Plan, error) {
	plan, err := findPlan(scan(input))
	if err != nil {
		return nil, fault.Refuse("%s: %w", input.Name, err)
	}
	return plan, nil
}

func findPlan(s *scanner) (*reassignment.Plan, error) {
	if s.err != nil {
		return nil, s.err
	}
	if s.heading != bareBlock {
		return nil, s.missingDocument()
	}
	plans := lists.Filter(s.documents, func(doc document) bool {
		return doc.block != currentBlock && (doc.shape == assignmentShape || doc.shape == brokerlessSnapshot)
	})
	switch len(plans) {
	case 0:
		return nil, noPlanError(s)
	case 1:
		return parseDocument(s, plans[0], reassignment.Parse)
	}
	return nil, fault.Refuse("the text holds more than one plan, on lines %d and %d",
		s.line(plans[0].start), s.line(plans[1].start)).WithHint("save the one that you mean in a file of its own")
}

func noPlanError(s *scanner) error {
	notTopics := func(doc document) bool { return doc.shape != topicsShape }
	text := bytes.TrimSpace(s.text)
	switch {
	case slices.ContainsFunc(s.documents, func(doc document) bool { return doc.block == currentBlock }):
		return fault.Refuse("the text holds the current assignment and no proposal, so it may be cut short").
			WithHint("%s; to go back to this assignment, keep its JSON alone", copyAgain)
	case len(s.reports) > 0, slices.ContainsFunc(s.documents, notTopics):
		return fault.Refuse("this is not a plan: it describes a cluster").
			WithHint("make one with kbal plan --from FILE > reassign.json")
	case len(text) == 0, text[0] == '{', text[0] == '[':
		if _, err := reassignment.Parse(s.text); err != nil {
			return err
		}
	case s.fallbackErr != nil:
		return s.fallbackErr
	}
	return fault.Refuse("this is not a plan: it holds no reassignment JSON").
		WithHint("make one with kbal plan > reassign.json")
}

// Topics reads the names in a topics-to-move file, in their order and without repeats.
func Topics(input Input) ([]string, error) {
	s := scan(input)
	doc := document{end: len(s.text)}
	if i := slices.IndexFunc(s.documents, func(doc document) bool { return doc.shape == topicsShape }); i >= 0 {
		doc = s.documents[i]
	}
	names, err := parseDocument(s, doc, parseTopics)
	if err = cmp.Or(s.err, err); err != nil {
		return nil, fault.Refuse("%s: %w", input.Name, err)
	}
	return names, nil
}

func parseTopics(data []byte) ([]string, error) {
	const example = `the file should read {"version":1,"topics":[{"topic":"orders"}]}`
	var doc struct {
		Version cluster.Optional[int32] `json:"version"`
		Topics  []struct {
			Name string `json:"topic"`
		} `json:"topics"`
	}
	if err := jsondoc.Decode(data, &doc); err != nil {
		return nil, withDefaultHint(err, example)
	}
	if version := doc.Version.Or(1); version != 1 {
		return nil, fault.Refuse("the list of topics has version %d, and this kbal reads version 1", version)
	}
	if len(doc.Topics) == 0 {
		return nil, fault.Refuse("the text names no topics").WithHint(example)
	}
	var names []string
	seen := map[string]bool{}
	for i, topic := range doc.Topics {
		if topic.Name == "" {
			return nil, fault.Refuse(`entry %d of "topics" lacks "topic"`, i+1).WithHint(example)
		}
		if !seen[topic.Name] {
			names, seen[topic.Name] = append(names, topic.Name), true
		}
	}
	return names, nil
}
