package state

import (
	"context"
	"sync/atomic"

	"github.com/kbal/kbal/internal/fault"
)

// localLock is a hold on a store of this machine, which no one can take over while it lasts.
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
