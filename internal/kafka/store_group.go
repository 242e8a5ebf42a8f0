package kafka

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

// groupMember speaks the classic group protocol itself, since franz-go's consumer rejoins after a loss.
type groupMember struct {
	client   *kgo.Client
	protocol string
	// coordinator is nil until it has been looked up, and after any error.
	coordinator *kgo.Broker
	id          string
	generation  int32
}

// ask runs one exchange with the coordinator.
func (m *groupMember) ask(ctx context.Context, exchange func(*kgo.Broker) error) error {
	if m.coordinator == nil {
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorKey = LockGroup
		response, err := request.RequestWith(ctx, m.client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return err
		}
		m.coordinator = m.client.Broker(int(response.NodeID))
	}
	err := exchange(m.coordinator)
	if err != nil {
		m.coordinator = nil
		m.client.ForceMetadataRefresh()
	}
	return err
}

// join returns nil once the member is the group's only one.
func (m *groupMember) join(ctx context.Context) error {
	err := m.ask(ctx, func(coordinator *kgo.Broker) error {
		err := m.joinGroup(ctx, coordinator)
		if errors.Is(err, kerr.MemberIDRequired) {
			err = m.joinGroup(ctx, coordinator)
		}
		if err != nil {
			return err
		}
		request := kmsg.NewPtrSyncGroupRequest()
		request.Group, request.MemberID, request.Generation = LockGroup, m.id, m.generation
		request.ProtocolType, request.Protocol = new(clientName), &m.protocol
		// A broker logs a warning for a member that is left without an assignment.
		request.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: []byte{}}}
		response, err := request.RequestWith(ctx, coordinator)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if errors.Is(err, kerr.UnknownMemberID) {
		m.id = ""
	}
	return err
}

func (m *groupMember) joinGroup(ctx context.Context, coordinator *kgo.Broker) error {
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.ProtocolType = LockGroup, m.id, clientName
	request.SessionTimeoutMillis = int32(lockSession.Milliseconds())
	request.RebalanceTimeoutMillis = request.SessionTimeoutMillis
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: m.protocol, Metadata: []byte{}}}
	response, err := request.RequestWith(ctx, coordinator)
	if err != nil {
		return err
	}
	if err = kerr.ErrorForCode(response.ErrorCode); err == nil || errors.Is(err, kerr.MemberIDRequired) {
		m.id, m.generation = response.MemberID, response.Generation
	}
	return err
}

func (m *groupMember) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatWait)
	defer cancel()
	err := m.ask(ctx, func(coordinator *kgo.Broker) error {
		request := kmsg.NewPtrHeartbeatRequest()
		request.Group, request.MemberID, request.Generation = LockGroup, m.id, m.generation
		response, err := request.RequestWith(ctx, coordinator)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if errors.Is(err, kerr.RebalanceInProgress) {
		// Joining under the same id succeeds only for a member that never left.
		return m.join(ctx)
	}
	return err
}

func (m *groupMember) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatWait)
	defer cancel()
	_ = m.ask(ctx, func(coordinator *kgo.Broker) error {
		request := kmsg.NewPtrLeaveGroupRequest()
		request.Group, request.MemberID = LockGroup, m.id
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}
		_, err := request.RequestWith(ctx, coordinator)
		return err
	})
}

// refusal words the error that kept the member out, and gives up any seat that it has.
func (m *groupMember) refusal(ctx context.Context, err error) error {
	if errors.Is(err, kerr.InconsistentGroupProtocol) {
		return state.Locked(m.rival(ctx))
	}
	if m.id != "" {
		m.leave(context.WithoutCancel(ctx))
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case isDenial(err):
		return fault.Refuse("%w: this principal lacks Read on group %s, which is the lock", admin.ErrDenied, LockGroup).
			WithHint("grant it with kafka-acls --add --allow-principal User:NAME --operation Read --group %s", LockGroup)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return fault.Fail("cannot take the lock: the brokers allow no group session of %v", lockSession).
			WithHint("widen group.min.session.timeout.ms and group.max.session.timeout.ms, or use --state DIR")
	default:
		return fault.Fail("cannot take the lock: too few brokers are up for the partition of __consumer_offsets that keeps group %s (%w)", LockGroup, err).
			WithHint(stateWayOut)
	}
}

// rival names the holder. The group tells its protocol only once the holder has joined, which takes three seconds by default.
func (m *groupMember) rival(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, storeAttempt)
	defer cancel()
	holder := "a run that is just starting or ending"
	_ = persist(ctx, func(ctx context.Context) error {
		request := kmsg.NewPtrDescribeGroupsRequest()
		request.Groups = []string{LockGroup}
		response, err := request.RequestWith(ctx, m.client)
		if err != nil || len(response.Groups) != 1 {
			return err
		}
		group := response.Groups[0]
		if name, _, ok := strings.Cut(group.Protocol, nonceMark); ok {
			holder = words.Printable(name)
		} else if strings.HasSuffix(group.State, "Rebalance") {
			return kerr.RebalanceInProgress
		}
		return nil
	})
	return holder
}
