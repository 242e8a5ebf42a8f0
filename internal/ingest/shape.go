package ingest

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// shape is the kind of a JSON object, going by its keys.
type shape int

const (
	otherShape shape = iota
	snapshotShape
	brokerlessSnapshot
	assignmentShape
	topicsShape
	logDirsShape
	kcatShape
)

// newDecoder reads data in place, which the library does for a bytes.Buffer.
func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
}

// shapeOf returns the kind of the object that data starts with. It reads no further than the list of brokers.
func shapeOf(data []byte) shape {
	dec := newDecoder(data)
	if !enter(dec, '{') {
		return otherShape
	}
	entries := map[string][]string{}
	for dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		key := token.String()
		if key == "originating_broker" {
			return kcatShape
		}
		entries[key] = firstEntryKeys(dec)
		switch brokers := entries["brokers"]; {
		case hasAny(brokers, "broker", "logDirs"):
			return logDirsShape
		case len(brokers) == 2 && hasAny(brokers, "name"):
			return kcatShape
		case len(brokers) > 0:
			return snapshotShape
		}
	}
	return shapeWithoutBrokers(entries)
}

func shapeWithoutBrokers(entries map[string][]string) shape {
	has := func(key string) bool { _, ok := entries[key]; return ok }
	partitions := entries["partitions"]
	hasState := hasAny(partitions, "leader", "isr", "size_bytes", "replica_bytes")
	switch {
	case hasAny(entries["topics"], "partitions"):
		return kcatShape
	case has("partitions") && has("version") && (has("brokers") || hasState):
		return brokerlessSnapshot
	case has("partitions") && !has("logDir") && !has("topic") &&
		(has("version") || len(entries) == 1 || hasAny(partitions, "replicas")):
		return assignmentShape
	case has("topics") && (has("version") || hasAny(entries["topics"], "topic")):
		return topicsShape
	default:
		return otherShape
	}
}

func hasAny(keys []string, wanted ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(wanted, key) })
}

// firstEntryKeys moves past a value. If that is a list of objects, it returns the keys of the first.
// An error stops the decoder, and is left for the document's parser to report.
func firstEntryKeys(dec *jsontext.Decoder) (keys []string) {
	depth := dec.StackDepth()
	if !enter(dec, '[') {
		_ = dec.SkipValue()
		return nil
	}
	for inside := enter(dec, '{'); inside && dec.PeekKind() == '"'; inside = dec.SkipValue() == nil {
		token, err := dec.ReadToken()
		if err != nil {
			return keys
		}
		keys = append(keys, token.String())
	}
	for dec.StackDepth() > depth {
		if !enter(dec, '}') && !enter(dec, ']') && dec.SkipValue() != nil {
			break
		}
	}
	return keys
}

// enter moves past a bracket, if it comes next.
func enter(dec *jsontext.Decoder, bracket jsontext.Kind) bool {
	if dec.PeekKind() != bracket {
		return false
	}
	_, err := dec.ReadToken()
	return err == nil
}
