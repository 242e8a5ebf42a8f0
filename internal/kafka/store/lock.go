package store

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
)

const (
	// lockSession is how long Kafka keeps a silent member. It is well above the 9 seconds in which Kafka replaces
	// a dead coordinator.
	lockSession = 30 * time.Second
	// lockLease is how long a holder trusts a heartbeat. The rest of the session lets an action under way finish.
	lockLease         = 25 * time.Second
	heartbeatInterval = time.Second
	heartbeatTimeout  = 4 * time.Second
)

// groupLock is the lock of a Store, held by being the only member of LockGroup.
type groupLock struct {
	*Store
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

func acquire(ctx context.Context, s *Store, holder string) (state.Lock, error) {
	l := &groupLock{Store: s, member: &member{client: s.client, protocol: holder + nonceSeparator + rand.Text()}}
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
	for l.checkLease() == nil {
		select {
		case <-l.held.Done():
			return
		case <-time.After(heartbeatInterval):
		}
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

// Put stores value at key, unless the hold has ended.
func (l *groupLock) Put(ctx context.Context, key string, value []byte) error {
	return l.writeHeld(ctx, verbPut, key, value)
}

// Delete removes the record at key, unless the hold has ended.
func (l *groupLock) Delete(ctx context.Context, key string) error {
	return l.writeHeld(ctx, verbDelete, key, nil)
}

func (l *groupLock) writeHeld(ctx context.Context, v verb, key string, value []byte) error {
	if err := l.Held(ctx); err != nil {
		return err
	}
	epoch := l.epoch
	if l.logOf(key) == l.load {
		// The load topic has no fences, so that taking the lock never depends on it.
		epoch = noEpoch
	}
	late, err := l.write(ctx, newEntry(v, epoch, key, value))
	if late {
		l.lose("another run has taken it")
		return l.checkLease()
	}
	return err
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
