package load

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/kbal/kbal/internal/state"
)

// Samplers take no lock, so no record is ever rewritten. Each has a new key made of a number and a random tag. A head's
// number is one more than the previous head's, and a window's is its start time. If samplers overlap, each writes a
// whole record under the same number, and readers use the last in key order.
const (
	headPrefix    = state.LoadPrefix + "heads/"
	windowPrefix  = state.LoadPrefix + "windows/"
	formatVersion = 1
)

// readAttempts limits how often a reader starts over because a sampler replaced the head that it was reading.
const readAttempts = 20

func newKey(prefix string, number int64) string {
	return fmt.Sprintf("%s%012d-%s", prefix, number, strings.ToLower(rand.Text()[:8]))
}

// numberOf returns the number in the key of a record or of one of its parts.
func numberOf(prefix, key string) int64 {
	digits, _, _ := strings.Cut(strings.TrimPrefix(key, prefix), "-")
	number, _ := strconv.ParseInt(digits, 10, 64)
	return number
}

// currentKeys returns the key that readers use for each number. The keys must be sorted.
func currentKeys(prefix string, keys []string) map[int64]string {
	current := map[int64]string{}
	for _, key := range keys {
		if !state.IsPart(key) {
			current[numberOf(prefix, key)] = key
		}
	}
	return current
}

// loadHead returns the latest head and its number, or nil if there is none. A damaged head still has its number.
func loadHead(ctx context.Context, r state.Records) (*head, int64, error) {
	for attempt := 1; ; attempt++ {
		keys, err := r.List(ctx, headPrefix)
		if keys = slices.DeleteFunc(keys, state.IsPart); err != nil || len(keys) == 0 {
			return nil, 0, err
		}
		latest := keys[len(keys)-1]
		if h, err := loadRecord[head](ctx, r, latest); !errors.Is(err, state.ErrNotFound) || attempt == readAttempts {
			return h, numberOf(headPrefix, latest), err
		}
	}
}

// prune deletes the records numbered below oldest, including parts left by crashed writers, and the superseded records
// of every other number.
func prune(ctx context.Context, r state.Records, prefix string, oldest int64) error {
	keys, err := r.List(ctx, prefix)
	current := currentKeys(prefix, keys)
	// A record's key sorts before those of its parts, so a reader never finds it with parts missing.
	for _, key := range keys {
		if number := numberOf(prefix, key); err == nil && (number < oldest || key < current[number]) {
			err = r.Delete(ctx, key)
		}
	}
	return err
}

// windowKeys returns the keys of the closed windows that start at from or later, and before until.
func windowKeys(ctx context.Context, r state.Records, from, until time.Time) ([]string, error) {
	keys, err := r.List(ctx, windowPrefix)
	current := currentKeys(windowPrefix, keys)
	maps.DeleteFunc(current, func(start int64, _ string) bool { return start < from.Unix() || start >= until.Unix() })
	return slices.Sorted(maps.Values(current)), err
}

// Neither constructor can fail with these options.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
)

// saveRecord stores a value as compressed gob.
func saveRecord[T head | window](ctx context.Context, r state.Records, key string, value *T) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return fmt.Errorf("encode state record %s: %w", key, err)
	}
	return state.SaveLarge(ctx, r, key, formatVersion, compressor.EncodeAll(encoded.Bytes(), nil))
}

func loadRecord[T head | window](ctx context.Context, r state.Records, key string) (*T, error) {
	compressed, err := state.LoadLarge(ctx, r, key, formatVersion)
	if err != nil {
		return nil, err
	}
	value := new(T)
	encoded, err := decompressor.DecodeAll(compressed, nil)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(value)
	}
	if err != nil {
		return nil, state.Damaged(key, err)
	}
	return value, nil
}
