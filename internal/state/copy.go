package state

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/kbal/kbal/internal/fault"
)

// Conflicts returns the keys of the records in to that from lacks or has another value for.
// It refuses if one of those records has a later version than its counterpart in from.
func Conflicts(ctx context.Context, from, to Records) ([]string, error) {
	keys, err := to.List(ctx, "")
	if err != nil {
		return nil, err
	}
	var conflicts []string
	for _, key := range keys {
		theirs, err := to.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		ours, err := from.Get(ctx, key)
		switch {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case bytes.Equal(ours, theirs):
			continue
		case versionOf(theirs) > max(1, versionOf(ours)):
			return nil, fault.Refuse("state record %s is a %w: it has version %d", key, ErrNewer, versionOf(theirs)).
				WithHint("upgrade kbal on this host")
		}
		conflicts = append(conflicts, key)
	}
	return conflicts, nil
}

// versionOf returns 0 for a record without an envelope.
func versionOf(raw []byte) int {
	var stored envelope
	_ = json.Unmarshal(raw, &stored)
	return stored.Version
}

// Copy writes the records at keys as they are, and returns their size. A large value's parts go before its manifest.
func Copy(ctx context.Context, from, to Records, keys []string) (size int64, err error) {
	parts := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !IsPart(key) })
	for _, key := range append(parts, slices.DeleteFunc(slices.Clone(keys), IsPart)...) {
		value, err := from.Get(ctx, key)
		if errors.Is(err, ErrNotFound) {
			// Controls and samples can be deleted without the lock.
			continue
		}
		if err == nil {
			err = to.Put(ctx, key, value)
		}
		if err != nil {
			return size, err
		}
		size += int64(len(value))
	}
	return size, nil
}
