package store

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	protocolType = "kbal"
	// nonceSeparator stands between the holder's name and the random text that makes its protocol name unique.
	nonceSeparator = " #"
)

// member is this run's membership of LockGroup. Kafka refuses a joiner that shares no protocol name with the
// group's members, so a protocol name that is unique to each run admits one run at a time.
//
// The group requests are raw: kadm cannot join a group, and franz-go's consumer joins again after it has lost its
// membership, which would hide the loss of the lock.
type member struct {
	client   *kgo.Client
	protocol string
	// coordinator is nil until it has been looked up, and after any error.
	coordinator *kgo.Broker
	id          string
	generation  int32
}

// send sends a request to the group's coordinator, and returns the response's error code as an error.
// A response to JoinGroup sets the member's id and generation.
func (m *member) send(ctx context.Context, request kmsg.Request) error {
	if m.coordinator == nil {
		found := kadm.NewClient(m.client).FindGroupCoordinators(ctx, LockGroup)[LockGroup]
		if found.Err != nil {
			return found.Err
		}
		m.coordinator = m.client.Broker(int(found.NodeID))
	}
	response, err := m.coordinator.Request(ctx, request)
	if err == nil {
		switch r := response.(type) {
		case *kmsg.JoinGroupResponse:
			if err = kerr.ErrorForCode(r.ErrorCode); err == nil || errors.Is(err, kerr.MemberIDRequired) {
				m.id, m.generation = r.MemberID, r.Generation
				return err
			}
		case *kmsg.SyncGroupResponse:
			err = kerr.ErrorForCode(r.ErrorCode)
		case *kmsg.HeartbeatResponse:
			err = kerr.ErrorForCode(r.ErrorCode)
		}
	}
	if err != nil {
		m.coordinator = nil
		m.client.ForceMetadataRefresh()
	}
	return err
}

// join returns nil once the member is the group's only one.
func (m *member) join(ctx context.Context) error {
	err := m.joinGroup(ctx)
	if errors.Is(err, kerr.MemberIDRequired) {
		err = m.joinGroup(ctx)
	}
	if err == nil {
		request := kmsg.NewPtrSyncGroupRequest()
		request.Group, request.MemberID, request.Generation = LockGroup, m.id, m.generation
		request.ProtocolType, request.Protocol = new(protocolType), &m.protocol
		// A broker logs a warning for a member that is left without an assignment.
		request.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: []byte{}}}
		err = m.send(ctx, request)
	}
	if errors.Is(err, kerr.UnknownMemberID) {
		m.id = ""
	}
	return err
}

func (m *member) joinGroup(ctx context.Context) error {
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.ProtocolType = LockGroup, m.id, protocolType
	request.SessionTimeoutMillis = int32(lockSession.Milliseconds())
	request.RebalanceTimeoutMillis = request.SessionTimeoutMillis
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: m.protocol, Metadata: []byte{}}}
	return m.send(ctx, request)
}

func (m *member) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = LockGroup, m.id, m.generation
	err := m.send(ctx, request)
	if errors.Is(err, kerr.RebalanceInProgress) {
		// Joining under the same id succeeds only for a member that never left.
		return m.join(ctx)
	}
	return err
}

func (m *member) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = LockGroup, m.id
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}
	_ = m.send(ctx, request)
}

// abandonJoin leaves the group after a join that failed with err, and returns the error to show.
func (m *member) abandonJoin(ctx context.Context, err error) error {
	if errors.Is(err, kerr.InconsistentGroupProtocol) {
		return state.Locked(m.currentHolder(ctx))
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
		return fault.Fail("cannot take the lock: too few brokers are up for the partition of __consumer_offsets "+
			"that keeps group %s (%w)", LockGroup, err).WithHint(hintOutage)
	}
}

// currentHolder returns the name of the run that has the lock. Kafka shows a group's protocol only once the join
// has completed, which takes three seconds by default.
func (m *member) currentHolder(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	holder := "a run that is just starting or ending"
	_ = retry(ctx, func(ctx context.Context) error {
		groups, err := kadm.NewClient(m.client).DescribeGroups(ctx, LockGroup)
		group := groups[LockGroup]
		if name, _, ok := strings.Cut(group.Protocol, nonceSeparator); ok {
			holder = words.Printable(name)
		} else if group.State == "PreparingRebalance" || group.State == "CompletingRebalance" {
			return kerr.RebalanceInProgress
		}
		return err
	})
	return holder
}
