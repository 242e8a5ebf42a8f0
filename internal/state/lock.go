package state

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/kbal/kbal/internal/fault"
)

// releaseGrace bounds the release of a lock, which also runs after the caller's context has ended.
const releaseGrace = 10 * time.Second

// holderForm matches what Holder returns. Every release of kbal stores the holder in this form, so it cannot change.
var holderForm = regexp.MustCompile(`^kbal ([^,]+),`)

// Holder returns the name under which this process takes the lock for a command such as "auto".
func Holder(command string) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("kbal %s, pid %d on %s", command, os.Getpid(), host)
}

// LockedError is ErrLocked with what is known of the run that holds the lock.
type LockedError struct {
	// Holder is the name that the run gave to Store.Lock.
	Holder string
	// Command is the command that the run passed to [Holder]. It is empty if the name has another form.
	Command string
}

func (e *LockedError) Error() string { return ErrLocked.Error() + ": " + e.Holder }

func (e *LockedError) Unwrap() error { return ErrLocked }

// Locked returns the error that Store.Lock must return when holder has the lock.
func Locked(holder string) error {
	locked := &LockedError{Holder: holder}
	if match := holderForm.FindStringSubmatch(holder); match != nil {
		locked.Command = match[1]
	}
	return fault.Suspend("%w", locked).WithHint("see what it is doing with kbal status, or stop it with kbal cancel")
}

// Release releases the lock even if ctx has ended, and gives up after a grace period.
func Release(ctx context.Context, lock Lock) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseGrace)
	defer cancel()
	return lock.Release(ctx)
}

// localLock is the lock of a store on this host. No other run can take it over while it is held.
type localLock struct {
	Records
	ended  atomic.Bool
	unlock func() error
}

func (l *localLock) Held(context.Context) error {
	if l.ended.Load() {
		return fault.Suspend("%w", ErrLockLost)
	}
	return nil
}

func (l *localLock) Put(ctx context.Context, key string, value []byte) error {
	if err := l.Held(ctx); err != nil {
		return err
	}
	return l.Records.Put(ctx, key, value)
}

func (l *localLock) Delete(ctx context.Context, key string) error {
	if err := l.Held(ctx); err != nil {
		return err
	}
	return l.Records.Delete(ctx, key)
}

func (l *localLock) Release(context.Context) error {
	if l.ended.Swap(true) {
		return nil
	}
	return l.unlock()
}
