package admin

import (
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// Operation is a right, under the name that Kafka's ACLs give it.
type Operation string

// The operations that kbal needs on the cluster and on topics.
const (
	Describe        Operation = "Describe"
	Alter           Operation = "Alter"
	DescribeConfigs Operation = "DescribeConfigs"
	AlterConfigs    Operation = "AlterConfigs"
)

// Denied returns the refusal for a missing right on the topics, or on the cluster if none is given.
func Denied(operation Operation, topics ...string) *fault.Error {
	resource, flags := "the cluster", "--cluster"
	if len(topics) > 0 {
		resource = words.Choose(len(topics), "topic ", "topics ") + words.List(topics)
		flags = "--topic " + words.ShellWord(topics[0])
	}
	if len(topics) > 1 {
		flags = "--topic '*'"
	}
	alternative := ""
	if operation == AlterConfigs {
		alternative = "; where a managed service forbids throttles, pass --throttle none and a low --concurrency-per-broker"
	}
	return fault.Refuse("%w: this principal lacks %s on %s", ErrDenied, operation, resource).
		WithHint("grant it with kafka-acls --add --allow-principal User:NAME --operation %s %s%s",
			operation, flags, alternative)
}
