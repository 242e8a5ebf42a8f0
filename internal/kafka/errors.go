package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// writeKind is a kind of write, with the right that it needs and the hint for a cluster that forbids it.
type writeKind struct {
	name  string
	right admin.Operation
	hint  string
}

var (
	reassigning = writeKind{"reassignments", admin.Alter,
		"a managed service that places replicas itself leaves kbal only the commands that read"}
	electing = writeKind{"leader elections", admin.Alter,
		"with auto.leader.rebalance.enable the controller elects preferred leaders by itself"}
	throttling = writeKind{"throttles", admin.AlterConfigs,
		"pass --throttle none, and limit the traffic with --concurrency-per-broker 1"}
	unregistering = writeKind{"unregistering brokers", admin.Alter, "leave the broker registered, which does no harm"}
	movingDirs    = writeKind{"moves between log directories", admin.Alter,
		`write "any" in the plan's log_dirs, or leave log_dirs out`}
)

// errForbidden is the kind of [admin.ErrDenied] that no ACL can lift: the cluster does not allow the write at all.
var errForbidden = fmt.Errorf("%w: this cluster forbids", admin.ErrDenied)

// adminErrors maps Kafka's codes to the errors that callers branch on.
var adminErrors = map[*kerr.Error]error{
	kerr.UnknownTopicOrPartition:     admin.ErrUnknownPartition,
	kerr.InvalidTopicException:       admin.ErrUnknownPartition,
	kerr.InvalidReplicaAssignment:    admin.ErrInvalidAssignment,
	kerr.InvalidReplicationFactor:    admin.ErrInvalidAssignment,
	kerr.NoReassignmentInProgress:    admin.ErrNotMoving,
	kerr.PreferredLeaderNotAvailable: admin.ErrNotElectable,
	kerr.EligibleLeadersNotAvailable: admin.ErrNotElectable,
	kerr.ReplicaNotAvailable:         admin.ErrReplicaAbsent,
	kerr.LogDirNotFound:              admin.ErrUnknownLogDir,
	kerr.BrokerIDNotRegistered:       admin.ErrUnknownBroker,
	kerr.InvalidConfig:               admin.ErrInvalidConfig,
}

func (w writeKind) forbidden(reason string) error {
	return fault.Refuse("%w %s: %s", errForbidden, w.name, reason).WithHint("%s", w.hint)
}

// failure turns the code and message of a response, or of one of its items, into an error. Success is nil.
func (w writeKind) failure(code int16, message *string, topic string) error {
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
		// With ZooKeeper, brokers answer a bad value with this code.
		return fmt.Errorf("%w: %s", admin.ErrInvalidConfig, reason)
	case adminErrors[known] != nil:
		return fmt.Errorf("%w: %s", adminErrors[known], reason)
	}
	return fmt.Errorf("%s: %s", known.Message, reason)
}

// note records an item's error, if it has one.
func note[K comparable](failures admin.Failures[K], item K, err error) {
	if err != nil {
		failures[item] = err
	}
}
