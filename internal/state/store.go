// Package state stores what kbal remembers between runs: small records under keys, and a lock that can be lost.
// State that cannot be read is an error, and is never treated as empty.
//
// A run that acts on the cluster holds the lock and writes through it, so that its writes stop counting when it
// loses the lock. Controls for that run, such as a pause, are written by other processes through the store itself.
package state

import (
	"context"
	"errors"
)

// MaxRecordBytes bounds a stored value. See [SaveLarge] for more.
const MaxRecordBytes = 512 << 10

// LoadPrefix starts the keys of load samples. A store keeps them apart, so that other reads stay small.
const LoadPrefix = "load/"

var (
	// ErrNotFound means that no record has the key.
	ErrNotFound = errors.New("no such record")
	// ErrDamaged means that a record exists and cannot be decoded. See [SetAside].
	ErrDamaged = errors.New("damaged record")
	// ErrNewer means that a later release wrote the record.
	ErrNewer = errors.New("record from a newer kbal")
	// ErrLocked means that another run holds the lock.
	ErrLocked = errors.New("another kbal run holds the lock")
	// ErrLockLost means that this run no longer holds the lock.
	ErrLockLost = errors.New("the lock was lost")
)

// Records is a set of values under keys. A key is made of lower-case letters,
// digits, '-', '_' and '.', in parts joined by '/', and no key is the folder of another.
type Records interface {
	// Get returns the latest value, or an error that wraps ErrNotFound.
	Get(ctx context.Context, key string) ([]byte, error)
	// List returns the keys that start with prefix, in order.
	List(ctx context.Context, prefix string) ([]string, error)
	// Put stores the value whole or not at all, and durably before it returns.
	Put(ctx context.Context, key string, value []byte) error
	// Delete removes the record, if there is one.
	Delete(ctx context.Context, key string) error
}

// Store is one cluster's records and lock. It is safe for concurrent use.
type Store interface {
	Records
	// Lock takes the lock, and does not wait for it to become free. Where another run holds it, the
	// error is of kind fault.Unfinished, wraps ErrLocked and names the holder.
	Lock(ctx context.Context, holder string) (Lock, error)
	// String says where the records are.
	String() string
	Close() error
}

// Lock is a store's lock, once taken. A write through it has no effect after it is lost or released.
type Lock interface {
	Records
	// Held returns nil while the lock is held, and afterwards an error that wraps ErrLockLost.
	// Call it before each action on the cluster.
	Held(ctx context.Context) error
	// Release frees the lock. It is safe to call twice. Callers use the function [Release].
	Release(ctx context.Context) error
}
