// Package ingest turns pasted and saved text into a snapshot or a plan.
//
// A scanner walks each input once. It recognizes the output of Kafka's tools by
// content, wherever it stands, and passes over prompts and log lines. What one
// tool told in one input is a reading, and the readings are then merged. Every
// error is a refusal that names the input.
package ingest

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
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
	// NeedReplicas refuses inputs that hold no replica lists, such as sizes alone.
	NeedReplicas bool
}

// Snapshot reads the inputs as one cluster. Where they are not a whole cluster,
// the snapshot is marked partial and a warning says why.
func Snapshot(inputs []Input, hints Hints) (snapshot *cluster.Snapshot, warnings []string, err error) {
	m := &merger{hints: hints}
	if snapshot = loneSnapshot(inputs); snapshot != nil {
		err = m.adopt(inputs[0].Name, snapshot)
	} else if err = m.read(inputs); err == nil {
		err = m.merge()
	}
	if err != nil {
		return nil, nil, err
	}
	return m.snapshot, m.warnings, nil
}

// loneSnapshot parses the inputs in one pass if they are a kbal snapshot and
// nothing else. It leaves all other cases, broken ones too, to the scanner.
func loneSnapshot(inputs []Input) *cluster.Snapshot {
	if len(inputs) != 1 || shapeOf(inputs[0].Text) != snapshotShape {
		return nil
	}
	snapshot, _ := cluster.Parse(inputs[0].Text)
	return snapshot
}

func (m *merger) read(inputs []Input) error {
	for _, input := range inputs {
		if len(bytes.TrimSpace(input.Text)) == 0 {
			return fault.Refuse("%s is empty", input.Name).
				WithHint("the command that was to write it may have failed, or its filter matched nothing")
		}
		s := scan(input)
		s.readDocuments()
		if s.err == nil && len(s.readings) == 0 {
			s.err = s.unknownForm()
		}
		if s.err != nil {
			return fault.Refuse("%s: %w", input.Name, s.err)
		}
		for _, r := range s.readings {
			if r.source = input.Name; len(s.readings) > 1 {
				r.source += " (" + string(r.form) + ")"
			}
		}
		m.readings = append(m.readings, s.readings...)
		for _, warning := range s.warnings {
			m.warn("%s: %s", input.Name, warning)
		}
	}
	return nil
}

// knownForms pairs what each form tells with the command that prints it.
var knownForms = [][2]string{
	{"everything", "kbal snapshot"},
	{"partitions", "kafka-topics --bootstrap-server BROKER:9092 --describe"},
	{"partitions, brokers", "kcat -b BROKER:9092 -L, with or without -J"},
	{"reassignment JSON", "kafka-reassign-partitions --bootstrap-server BROKER:9092 --generate ..."},
	{"running moves", "kafka-reassign-partitions --bootstrap-server BROKER:9092 --list"},
	{"sizes", "kafka-log-dirs --bootstrap-server BROKER:9092 --describe"},
	{"brokers, racks", "kafka-broker-api-versions --bootstrap-server BROKER:9092"},
	{"brokers, racks", "kafka-cluster list-endpoints --bootstrap-server BROKER:9092"},
}

func (s *scanner) unknownForm() error {
	cause := s.nearMiss
	if cause == nil {
		cause = fault.Refuse("the text is of no form that kbal knows")
	}
	if fault.HintOf(cause) != "" {
		return cause
	}
	var forms strings.Builder
	for _, form := range knownForms {
		fmt.Fprintf(&forms, "\n  %-20s %s", form[0], form[1])
	}
	return fault.Refuse("%w", cause).WithHint("--from reads what these commands print:%s", forms.String())
}
