package state

import (
	"bytes"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/fault"
)

// Names that start with a dot are never keys.
const (
	lockFile   = ".lock"
	holderFile = ".holder"
	// heartbeatFile has the holder's name too, and is touched for as long as that process runs. A holder whose name is
	// not in it sends no heartbeat.
	heartbeatFile = ".heartbeat"
)

const (
	// holderWait bounds the wait for the name of a run that has only just taken the lock.
	holderWait        = 2 * time.Second
	heartbeatInterval = time.Second
	// silenceLimit is how long a holder may miss its heartbeats before it counts as stopped.
	silenceLimit = 30 * time.Second
	// probeGrace outlasts the moment for which StoppedHolder shares the lock.
	probeGrace = 50 * time.Millisecond
)

// dirLock is the lock of a Dir.
type dirLock struct {
	localLock
	dir    Dir
	holder string
	// hold is replaced by Renew.
	hold atomic.Pointer[fileHold]
}

// fileHold is a lock on one file, with the goroutine that sends its heartbeats.
type fileHold struct {
	file       *flock.Flock
	stop       context.CancelFunc
	heartbeats sync.WaitGroup
}

// Lock takes the lock. The system frees it when the process ends, however that happens.
func (d Dir) Lock(ctx context.Context, holder string) (Lock, error) {
	l := &dirLock{dir: d, holder: holder}
	l.Records, l.check, l.unlock = d, l.checkFile, l.drop
	if err := l.Renew(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

// Renew locks the file that is in the folder now, and then lets go of any earlier one.
func (l *dirLock) Renew(ctx context.Context) error {
	d := l.dir
	if err := os.MkdirAll(string(d), 0o750); err != nil {
		return d.explain("write", err)
	}
	next := &fileHold{file: flock.New(d.file(lockFile))}
	taken, err := next.file.TryLock()
	if err == nil && !taken && (clock.Real{}).Sleep(ctx, probeGrace) == nil {
		taken, err = next.file.TryLock()
	}
	switch {
	case err != nil:
		return d.explain("lock", err)
	case !taken:
		if stopped := d.StoppedHolder(ctx); stopped != nil {
			return stopped
		}
		return Locked(d.holder(ctx))
	}
	// A run that was killed has left its name, which must not pass for this run's while that is being written.
	_ = os.Truncate(d.file(holderFile), 0)
	for _, name := range []string{heartbeatFile, holderFile} {
		if err := replaceFile(d.file(name), []byte(l.holder)); err != nil {
			return d.explain("write", errors.Join(err, next.file.Unlock()))
		}
	}
	ctx, next.stop = context.WithCancel(context.WithoutCancel(ctx))
	next.heartbeats.Go(func() {
		for (clock.Real{}).Sleep(ctx, heartbeatInterval) == nil && next.isCurrent() {
			_ = os.Chtimes(d.file(heartbeatFile), time.Time{}, time.Now())
		}
	})
	if earlier := l.hold.Swap(next); earlier != nil {
		return earlier.end()
	}
	return nil
}

// isCurrent reports whether the locked file is still the one that other runs would lock.
func (h *fileHold) isCurrent() bool {
	locked, err := h.file.Stat()
	inFolder, missing := os.Stat(h.file.Path())
	return err == nil && missing == nil && os.SameFile(locked, inFolder)
}

func (h *fileHold) end() error {
	h.stop()
	h.heartbeats.Wait()
	return h.file.Unlock()
}

func (l *dirLock) checkFile() error {
	if l.hold.Load().isCurrent() {
		return nil
	}
	return fault.Suspend("%w: %w: %s", ErrLockLost, ErrDeleted, l.dir).
		WithHint("keep the state where nothing cleans it away, and run the command again")
}

func (l *dirLock) drop() error {
	hold := l.hold.Load()
	if hold.isCurrent() {
		_ = os.Truncate(l.dir.file(holderFile), 0)
	}
	return hold.end()
}

// holder returns the name of the run that has the lock. That run writes it only after it has taken the lock.
func (d Dir) holder(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, holderWait)
	defer cancel()
	for {
		if name, _ := os.ReadFile(d.file(holderFile)); len(name) > 0 {
			return string(name)
		}
		if (clock.Real{}).Sleep(ctx, 10*time.Millisecond) != nil {
			return "a run that is just starting"
		}
	}
}

// StoppedHolder returns the error for a lock whose holder has stopped sending heartbeats, or nil.
func (d Dir) StoppedHolder(ctx context.Context) error {
	holder, beat := d.lastHeartbeat()
	if holder == "" || time.Since(beat).Abs() < silenceLimit {
		return nil
	}
	// A run that was killed leaves the same files, and no lock.
	probe := flock.New(d.file(lockFile))
	if free, err := probe.TryRLock(); free || err != nil {
		_ = probe.Unlock()
		return nil //nolint:nilerr // Nothing is known of a lock that cannot be tried.
	}
	// After the machine has slept, or its clock has been set, a holder that runs is about to send its next heartbeat.
	_ = clock.Real{}.Sleep(ctx, 2*heartbeatInterval)
	if still, last := d.lastHeartbeat(); still != holder || !last.Equal(beat) {
		return nil
	}
	stopped := newLockedError(holder)
	stopped.Silence = time.Since(beat).Abs()
	return fault.Suspend("%w", stopped).
		WithHint("let that process go on with fg or kill -CONT, or end it with kill -9, which is safe at any time")
}

// lastHeartbeat returns "" unless a holder is named that sends heartbeats.
func (d Dir) lastHeartbeat() (holder string, at time.Time) {
	named, _ := os.ReadFile(d.file(holderFile))
	beating, _ := os.ReadFile(d.file(heartbeatFile))
	info, err := os.Stat(d.file(heartbeatFile))
	if err != nil || !bytes.Equal(named, beating) {
		return "", time.Time{}
	}
	return string(named), info.ModTime()
}
