// Package ingest turns pasted and saved text into a snapshot or a plan.
//
// A scanner walks each input once. It recognizes the output of Kafka's tools by content, anywhere in
// the text, and skips prompts and log lines. One tool's output in one input becomes a report, and the
// reports are then merged. Every error is a refusal that names the input.
package ingest

import (
	"bytes"
	"cmp"
	"slices"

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
func Snapshot(inputs []Input, hints Hints) (*cluster.Snapshot, []string, error) {
	var w warnings
	snapshot, knowsBrokers := singleSnapshot(inputs), true
	if snapshot == nil {
		all, err := readAll(inputs, &w)
		if err != nil {
			return nil, nil, err
		}
		if snapshot, err = merge(all, hints, &w); err != nil {
			return nil, nil, err
		}
		knowsBrokers = slices.ContainsFunc(all, func(r *report) bool { return r.form == snapshotForm && r.listsBrokers })
	} else if snapshot.Partial {
		w.partial(snapshot, inputs[0].Name+" "+markedPartial)
	}
	if err := addNamedBrokers(snapshot, hints, knowsBrokers, &w); err != nil {
		return nil, nil, err
	}
	addRacks(snapshot, hints.Racks, &w)
	return snapshot, w, nil
}

// singleSnapshot parses the inputs in one pass if they are a kbal snapshot and
// nothing else. It returns nil in all other cases, and for a broken snapshot.
func singleSnapshot(inputs []Input) *cluster.Snapshot {
	if len(inputs) != 1 || shapeOf(inputs[0].Text) != snapshotShape {
		return nil
	}
	snapshot, _ := cluster.Parse(inputs[0].Text)
	return snapshot
}

func readAll(inputs []Input, w *warnings) (all reports, err error) {
	for _, input := range inputs {
		if len(bytes.TrimSpace(input.Text)) == 0 {
			return nil, fault.Refuse("%s is empty", input.Name).
				WithHint("the command that was to write it may have failed, or its filter matched nothing")
		}
		s := scan(input)
		s.readDocuments()
		if s.err == nil && len(s.reports) == 0 {
			cause := cmp.Or[error](s.fallbackErr, fault.Refuse("the text is of no form that kbal knows"))
			s.err = withDefaultHint(cause, knownForms)
		}
		if s.err != nil {
			return nil, fault.Refuse("%s: %w", input.Name, s.err)
		}
		for _, r := range s.reports {
			if r.source = input.Name; len(s.reports) > 1 {
				r.source += " (" + string(r.form) + ")"
			}
		}
		all = append(all, s.reports...)
		for _, warning := range s.warnings {
			w.add("%s: %s", input.Name, warning)
		}
	}
	return all, nil
}

const knownForms = `--from reads what these commands print:
  everything           kbal snapshot
  partitions           kafka-topics --bootstrap-server BROKER:9092 --describe
  partitions, brokers  kcat -b BROKER:9092 -L, with or without -J
  reassignment JSON    kafka-reassign-partitions --bootstrap-server BROKER:9092 --generate ...
  running moves        kafka-reassign-partitions --bootstrap-server BROKER:9092 --list
  sizes                kafka-log-dirs --bootstrap-server BROKER:9092 --describe
  brokers, racks       kafka-broker-api-versions --bootstrap-server BROKER:9092
  brokers, racks       kafka-cluster list-endpoints --bootstrap-server BROKER:9092`

func withDefaultHint(err error, hint string) error {
	return fault.Refuse("%w", err).WithHint("%s", cmp.Or(fault.HintOf(err), hint))
}
