package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// work is a kind of write: the right that it takes, and the way out where a service does not offer it.
type work struct {
	name   string
	right  admin.Operation
	wayOut string
}

var (
	reassigning = work{"reassignments", admin.Alter, "a managed service that places replicas itself leaves kbal only the commands that read"}
	electing    = work{"leader elections", admin.Alter, "with auto.leader.rebalance.enable the controller elects preferred leaders by itself"}
	throttling  = work{"throttles", admin.AlterConfigs, "pass --throttle none, and limit the traffic with --concurrency-per-broker 1"}
	movingDirs  = work{"moves between log directories", admin.Alter, `write "any" in the plan's log_dirs, or leave log_dirs out`}
)

// meanings maps Kafka's codes to the errors that callers branch on.
var meanings = map[*kerr.Error]error{
	kerr.UnknownTopicOrPartition:     admin.ErrUnknownPartition,
	kerr.InvalidTopicException:       admin.ErrUnknownPartition,
	kerr.InvalidReplicaAssignment:    admin.ErrInvalidAssignment,
	kerr.InvalidReplicationFactor:    admin.ErrInvalidAssignment,
	kerr.NoReassignmentInProgress:    admin.ErrNotMoving,
	kerr.PreferredLeaderNotAvailable: admin.ErrNotElectable,
	kerr.EligibleLeadersNotAvailable: admin.ErrNotElectable,
	kerr.ReplicaNotAvailable:         admin.ErrReplicaAbsent,
	kerr.LogDirNotFound:              admin.ErrUnknownLogDir,
	kerr.InvalidConfig:               admin.ErrInvalidConfig,
}

func (w work) forbidden(reason string) error {
	return fault.Refuse("%w: this cluster forbids %s: %s", admin.ErrDenied, w.name, reason).WithHint("%s", w.wayOut)
}

// failure turns the code and message of a response, or of its item on a topic, into an error. Success is nil.
func (w work) failure(code int16, message *string, topic string) error {
	known, failed := errors.AsType[*kerr.Error](kerr.ErrorForCode(code))
	if !failed {
		return nil
	}
	reason := known.Description
	if message != nil && *message != "" {
		reason = words.Printable(*message)
	}
	switch {
	case known == kerr.ElectionNotNeeded:
		return nil
	case known == kerr.ClusterAuthorizationFailed:
		return admin.Denied(w.right)
	case known == kerr.TopicAuthorizationFailed:
		return admin.Denied(w.right, topic)
	case known == kerr.PolicyViolation, known == kerr.UnsupportedVersion:
		return w.forbidden(reason)
	case known == kerr.InvalidRequest && w == throttling:
		// ZooKeeper's brokers have no other code for a bad value.
		return fmt.Errorf("%w: %s", admin.ErrInvalidConfig, reason)
	case meanings[known] != nil:
		return fmt.Errorf("%w: %s", meanings[known], reason)
	}
	return fmt.Errorf("%s: %s", known.Message, reason)
}

// note records an item's error, if it has one.
func note[K comparable](failures admin.Failures[K], item K, err error) {
	if err != nil {
		failures[item] = err
	}
}
