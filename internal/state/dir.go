package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/fault"
)

// Names that start with a dot are never keys.
const (
	lockFile    = ".lock"
	holderFile  = ".holder"
	tempPattern = ".writing-*"
)

// holderWait bounds the wait for the name of a run that has only just taken the lock.
const holderWait = 2 * time.Second

// Dir is a store in a folder, with a file for each record. Its lock holds on one host only.
// The folder is created by the first write.
type Dir string

func (d Dir) file(key string) string { return filepath.Join(string(d), filepath.FromSlash(key)) }

// Get returns the value at key.
func (d Dir) Get(_ context.Context, key string) ([]byte, error) {
	if err := CheckRecord(key, nil); err != nil {
		return nil, err
	}
	value, err := os.ReadFile(d.file(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, NotFound(key)
	}
	return value, d.explain("read", err)
}

// List returns the keys that start with prefix.
func (d Dir) List(_ context.Context, prefix string) ([]string, error) {
	var keys []string
	err := fs.WalkDir(os.DirFS(string(d)), path.Dir(prefix), func(key string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() && strings.HasPrefix(key, prefix) && keyForm.MatchString(key) {
			keys = append(keys, key)
		}
		return err
	})
	slices.Sort(keys)
	return keys, d.explain("read", err)
}

// Put stores value at key.
func (d Dir) Put(_ context.Context, key string, value []byte) error {
	if err := CheckRecord(key, value); err != nil {
		return err
	}
	err := replaceFile(d.file(key), value)
	// Another process's Delete removes a folder of parts that it finds empty, even one that has just been made.
	for try := 0; try < 20 && IsPart(key) && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist)); try++ {
		err = replaceFile(d.file(key), value)
	}
	return d.explain("write", err)
}

// Delete removes the record at key.
func (d Dir) Delete(_ context.Context, key string) error {
	if err := CheckRecord(key, nil); err != nil {
		return err
	}
	if err := os.Remove(d.file(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return d.explain("write", err)
	}
	folder := filepath.Dir(d.file(key))
	// The folder of a large value's parts is removed with the last of them, by this process or another.
	if IsPart(key) {
		_ = os.Remove(folder)
	}
	if err := syncFolder(folder); !errors.Is(err, fs.ErrNotExist) {
		return d.explain("write", err)
	}
	return nil
}

// Lock takes the lock. The system frees it when the process ends, however that happens.
func (d Dir) Lock(ctx context.Context, holder string) (Lock, error) {
	if err := os.MkdirAll(string(d), 0o750); err != nil {
		return nil, d.explain("write", err)
	}
	file := flock.New(d.file(lockFile))
	taken, err := file.TryLock()
	if err != nil {
		return nil, d.explain("lock", err)
	}
	if !taken {
		return nil, Locked(d.holder(ctx))
	}
	// A run that was killed has left its name, which must not pass for this run's while that is being written.
	_ = os.Truncate(d.file(holderFile), 0)
	if err := replaceFile(d.file(holderFile), []byte(holder)); err != nil {
		return nil, d.explain("write", errors.Join(err, file.Unlock()))
	}
	return &localLock{Records: d, unlock: func() error {
		_ = os.Truncate(d.file(holderFile), 0)
		return file.Unlock()
	}}, nil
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

func (d Dir) String() string { return string(d) }

// Close does nothing.
func (d Dir) Close() error { return nil }

func (d Dir) explain(action string, err error) error {
	if err == nil {
		return nil
	}
	return fault.Fail("cannot %s the state in %s: %w", action, d, err).
		WithHint("make that folder usable, or choose another with --state DIR")
}

func replaceFile(name string, data []byte) error {
	folder := filepath.Dir(name)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	temp, err := os.CreateTemp(folder, tempPattern)
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return syncFolder(folder)
}

func syncFolder(name string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(name) //nolint:gosec // The folder is the store's own.
	if err != nil {
		return fmt.Errorf("sync: %w", err)
	}
	return errors.Join(folder.Sync(), folder.Close())
}
