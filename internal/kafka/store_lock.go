package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
)

const (
	// lockSession is how long Kafka keeps a silent holder. It outlasts the death of the group's coordinator.
	lockSession = 30 * time.Second
	// lockLease is how long a holder trusts a heartbeat. The rest of the session is for an action under way.
	lockLease     = 25 * time.Second
	heartbeatGap  = time.Second
	heartbeatWait = 4 * time.Second
	// nonceMark parts the holder's name from what makes its protocol name unique.
	nonceMark = " #"
)

// groupLock is a hold on a Store. A group refuses a joiner that shares no
// protocol with its members, so each run joins with a protocol of its own.
type groupLock struct {
	*Store
	member *groupMember
	epoch  int64
	// stop ends the heartbeats and waits for that.
	stop    func()
	release sync.Once

	mu sync.Mutex
	// confirmed is when the last good heartbeat was sent.
	confirmed time.Time
	lost      error
}

// Lock takes the lock, and fences out the writes of every earlier holder.
func (s *Store) Lock(ctx context.Context, holder string) (state.Lock, error) {
	l := &groupLock{Store: s, member: &groupMember{client: s.client, protocol: holder + nonceMark + rand.Text()}}
	err := persist(ctx, func(ctx context.Context) error {
		l.confirmed = time.Now()
		return l.member.join(ctx)
	})
	if err != nil {
		return nil, l.member.refusal(ctx, err)
	}
	beating, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var heart sync.WaitGroup
	heart.Go(func() { l.keepAlive(beating) })
	l.stop = func() { cancel(); heart.Wait() }

	fence, err := s.main.append(ctx, newEntry(verbFence, noEpoch, "lock", []byte(holder)))
	if l.epoch = fence.offset; err == nil {
		err = l.lease()
	}
	if err != nil {
		_ = l.Release(context.WithoutCancel(ctx))
		return nil, err
	}
	return l, nil
}

func (l *groupLock) keepAlive(ctx context.Context) {
	for l.lease() == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatGap):
		}
		sent := time.Now()
		err := l.member.heartbeat(ctx)
		switch {
		case errors.Is(err, kgo.ErrClientClosed):
			l.lose("the store is closed")
		case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			l.lose("Kafka has ended this run's session")
		case err == nil && l.lease() == nil:
			l.mu.Lock()
			l.confirmed = sent
			l.mu.Unlock()
		}
	}
}

func (l *groupLock) lose(cause string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == nil {
		l.lost = fault.Suspend("%w: %s", state.ErrLockLost, cause).WithHint("see with kbal status whether another run has taken over")
	}
}

// lease returns nil while no one else can have the lock. It asks both clocks: the
// monotonic one stands still while a machine sleeps, and the other can be set back.
func (l *groupLock) lease() error {
	l.mu.Lock()
	silence := max(time.Since(l.confirmed), time.Since(l.confirmed.Round(0)))
	l.mu.Unlock()
	if silence > lockLease {
		l.lose("Kafka has not heard from this run for " + silence.Round(time.Second).String())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost
}

// Held returns nil while the lease lasts and no other run has set a fence.
func (l *groupLock) Held(ctx context.Context) error {
	if err := l.lease(); err != nil {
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
	return l.lease()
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
		return l.lease()
	}
	return err
}

// Release leaves the group. If that fails, the session's end frees the lock, so it is no error.
func (l *groupLock) Release(ctx context.Context) error {
	l.release.Do(func() {
		l.lose("it has been released")
		l.stop()
		l.member.leave(ctx)
	})
	return nil
}
