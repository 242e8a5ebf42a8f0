package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	// lockSession is how long Kafka keeps a silent member. It is well above the 9 seconds in which Kafka replaces
	// a dead coordinator.
	lockSession = 30 * time.Second
	// lockLease is how long a holder trusts a heartbeat. The rest of the session lets an action under way finish.
	lockLease         = 25 * time.Second
	heartbeatInterval = time.Second
	heartbeatTimeout  = 4 * time.Second

	protocolType = "kbal"
	// nonceSeparator stands between the holder's name and the random text that makes its protocol name unique.
	nonceSeparator = " #"
)

// groupLock is the lock of a topicStore, held by being the only member of LockGroup.
type groupLock struct {
	*topicStore
	member *member
	// epoch is the offset of this holder's fence.
	epoch int64
	// confirmed is when the last successful heartbeat was sent.
	confirmed atomic.Pointer[time.Time]
	// held ends when the lock is lost or released, and its cause says why.
	held       context.Context
	end        context.CancelCauseFunc
	heartbeats sync.WaitGroup
	release    sync.Once
}

// Lock takes the lock. From then on, readers ignore the writes of every earlier holder.
func (s *topicStore) Lock(ctx context.Context, holder string) (state.Lock, error) {
	l := &groupLock{topicStore: s, member: &member{client: s.client, protocol: holder + nonceSeparator + rand.Text()}}
	err := retry(ctx, func(ctx context.Context) error {
		l.confirmed.Store(new(time.Now()))
		return l.member.join(ctx)
	})
	if err != nil {
		return nil, l.member.abandonJoin(ctx, err)
	}
	l.held, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	l.heartbeats.Go(l.sendHeartbeats)

	fence, err := s.main.append(ctx, newEntry(verbFence, noEpoch, "lock", []byte(holder)))
	if l.epoch = fence.offset; err == nil {
		err = l.checkLease()
	}
	if err != nil {
		_ = state.Release(ctx, l)
		return nil, err
	}
	return l, nil
}

func (l *groupLock) sendHeartbeats() {
	for l.checkLease() == nil && (clock.Real{}).Sleep(l.held, heartbeatInterval) == nil {
		sent := time.Now()
		switch err := l.member.heartbeat(l.held); {
		case errors.Is(err, kgo.ErrClientClosed):
			l.lose("the store is closed")
		case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			l.lose("Kafka has ended this run's session")
		case err == nil && l.checkLease() == nil:
			l.confirmed.Store(&sent)
		}
	}
}

// lose ends the hold. Only the first cause is kept.
func (l *groupLock) lose(cause string) {
	l.end(fault.Suspend("%w: %s", state.ErrLockLost, cause).
		WithHint("see with kbal status whether another run has taken over"))
}

// checkLease returns nil as long as no other run can have the lock. It reads both clocks, because the monotonic
// clock stops while the machine sleeps and the wall clock can be set back.
func (l *groupLock) checkLease() error {
	confirmed := *l.confirmed.Load()
	if silence := max(time.Since(confirmed), time.Since(confirmed.Round(0))); silence > lockLease {
		l.lose("Kafka has not heard from this run for " + silence.Round(time.Second).String())
	}
	return context.Cause(l.held)
}

// Held returns nil while the lease lasts and no other run has set a fence.
func (l *groupLock) Held(ctx context.Context) error {
	if err := l.checkLease(); err != nil {
		return err
	}
	_, fence, err := l.main.read(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		l.lose(err.Error())
	case fence > l.epoch:
		l.lose("another run has taken it")
	case fence < l.epoch:
		l.lose("topic " + StateTopic + " has been deleted")
	}
	return l.checkLease()
}

func (l *groupLock) Put(ctx context.Context, key string, value []byte) error {
	return l.writeHeld(ctx, verbPut, key, value)
}

func (l *groupLock) Delete(ctx context.Context, key string) error {
	return l.writeHeld(ctx, verbDelete, key, nil)
}

func (l *groupLock) writeHeld(ctx context.Context, v verb, key string, value []byte) error {
	epoch := l.epoch
	if l.logOf(key) == l.load {
		// The load topic has no fences, so that taking the lock never depends on it.
		epoch = noEpoch
	}
	late, err := false, l.Held(ctx)
	if err == nil {
		late, err = l.write(ctx, newEntry(v, epoch, key, value))
	}
	if late {
		l.lose("another run has taken it")
	}
	if late || err != nil {
		// A process that was frozen in mid-write finds that both the write's time and its lease have run out.
		return cmp.Or(l.checkLease(), err)
	}
	return nil
}

// Release leaves the group. A failure is not reported, since Kafka frees the lock when the session times out.
func (l *groupLock) Release(ctx context.Context) error {
	l.release.Do(func() {
		l.lose("it has been released")
		l.heartbeats.Wait()
		l.member.leave(ctx)
	})
	return nil
}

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
	}
	return fault.Fail("cannot take the lock: too few brokers are up for the partition of __consumer_offsets "+
		"that keeps group %s (%w)", LockGroup, err).WithHint(hintOutage)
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
