// Package ingest turns pasted and saved text into a snapshot or a plan.
package ingest

import (
	"bytes"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/jsondoc"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Input is one file's text, already decoded by package textfile.
type Input struct {
	Name string
	Text []byte
}

// Hints are what the operator knows and the inputs may lack.
type Hints struct {
	// Racks gives a rack to brokers that the inputs give none.
	Racks map[int32]string
	// Brokers are the ones that --brokers names.
	Brokers []int32
}

// Snapshot reads the inputs as one cluster. An error is a refusal that names the input.
func Snapshot(inputs []Input, hints Hints) (snapshot *cluster.Snapshot, warnings []string, err error) {
	if len(inputs) != 1 {
		return nil, nil, fault.Refuse("give one snapshot")
	}
	if snapshot, err = cluster.Parse(inputs[0].Text); err != nil {
		return nil, nil, fault.Refuse("%s: %w", inputs[0].Name, err)
	}
	for id, rack := range hints.Racks {
		if b := snapshot.Broker(id); b != nil && b.Rack == "" {
			b.Rack = rack
		}
	}
	return snapshot, nil, nil
}

// Plan reads reassignment JSON, the proposed block of --generate, or the saved output of --execute.
func Plan(input Input) (*reassignment.Plan, error) {
	text := input.Text
	if _, after, ok := bytes.Cut(text, []byte("Proposed partition reassignment configuration")); ok {
		text = after
	} else if _, after, ok := bytes.Cut(text, []byte("Current partition replica assignment")); ok {
		text, _, _ = bytes.Cut(after, []byte("Save this to use"))
	}
	plan, err := reassignment.Parse(text)
	if err != nil {
		return nil, fault.Refuse("%s: %w", input.Name, err)
	}
	return plan, nil
}

// Topics reads the names in a topics-to-move file.
func Topics(input Input) ([]string, error) {
	var doc struct {
		Topics []struct {
			Topic string `json:"topic"`
		} `json:"topics"`
	}
	if err := jsondoc.Decode(input.Text, &doc); err != nil {
		return nil, fault.Refuse("%s: %w", input.Name, err)
	}
	var names []string
	for _, entry := range doc.Topics {
		names = append(names, entry.Topic)
	}
	return names, nil
}
