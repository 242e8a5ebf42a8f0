package state

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
)

const damagedPrefix = "damaged/"

var keyForm = regexp.MustCompile(`^[a-z0-9_-][a-z0-9_.-]*(/[a-z0-9_-][a-z0-9_.-]*)*$`)

// Encoding is how records are written. It replaces bytes that are not UTF-8, so that no text makes a record unsavable.
var Encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// envelope is the stored form of every record.
type envelope struct {
	Version int            `json:"version"`
	Data    jsontext.Value `json:"data"`
}

// Load returns the record at key, which must be of the given format version or an earlier one.
// An error wraps ErrNotFound, ErrDamaged or ErrNewer where one of those is the cause.
func Load[T any](ctx context.Context, r Records, key string, version int) (value T, err error) {
	stored, err := loadEnvelope(ctx, r, key, version)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(stored.Data, &value); err != nil {
		return *new(T), Damaged(key, err)
	}
	return value, nil
}

// LoadOrZero is Load for a record whose absence means the zero value.
func LoadOrZero[T any](ctx context.Context, r Records, key string, version int) (T, error) {
	value, err := Load[T](ctx, r, key, version)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return value, err
}

// Save stores value as JSON under a format version. It never overwrites a record of a later version.
func Save[T any](ctx context.Context, r Records, key string, version int, value T) error {
	_, err := loadEnvelope(ctx, r, key, version)
	if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrDamaged) {
		return err
	}
	data, err := json.Marshal(value, Encoding)
	if err != nil {
		return fmt.Errorf("encode state record %s: %w", key, err)
	}
	return r.Put(ctx, key, fmt.Appendf(nil, `{"version":%d,"data":%s}`+"\n", version, data))
}

// SetAside moves a damaged record out of the way and returns the key that keeps it.
func SetAside(ctx context.Context, r Records, key string, now time.Time) (string, error) {
	raw, err := r.Get(ctx, key)
	if err != nil {
		return "", err
	}
	kept := damagedPrefix + strings.ReplaceAll(key, "/", "_") + now.UTC().Format(".20060102-150405")
	if err := r.Put(ctx, kept, raw[:min(len(raw), MaxRecordBytes)]); err != nil {
		return "", err
	}
	return kept, r.Delete(ctx, key)
}

// CheckRecord returns an error for a key or value that no store may accept.
func CheckRecord(key string, value []byte) error {
	if !keyForm.MatchString(key) {
		return fmt.Errorf("%q is not a valid state key", key)
	}
	if len(value) > MaxRecordBytes {
		return fmt.Errorf("state record %s has %d bytes, over the limit of %d", key, len(value), MaxRecordBytes)
	}
	return nil
}

// KeysUnder returns the keys of records that Records.List must return for a prefix.
func KeysUnder[V any](records map[string]V, prefix string) []string {
	return lists.Filter(slices.Sorted(maps.Keys(records)), func(key string) bool { return strings.HasPrefix(key, prefix) })
}

// NotFound returns the error that Records.Get must return for an absent key.
func NotFound(key string) error { return fmt.Errorf("state record %s: %w", key, ErrNotFound) }

func loadEnvelope(ctx context.Context, r Records, key string, version int) (stored envelope, err error) {
	raw, err := r.Get(ctx, key)
	if err != nil {
		return stored, err
	}
	if err := json.Unmarshal(raw, &stored); err != nil {
		return stored, Damaged(key, err)
	}
	if stored.Version > version {
		return stored, fault.Refuse("state record %s is a %w: it has version %d, and this one reads %d",
			key, ErrNewer, stored.Version, version).WithHint("upgrade kbal on this host")
	}
	if stored.Version < 1 || stored.Data.Kind() == 0 || stored.Data.Kind() == 'n' {
		return stored, Damaged(key, errors.New("it has no version or no data"))
	}
	return stored, nil
}

// Damaged returns the error for a record that exists and cannot be decoded.
func Damaged(key string, cause error) error {
	return fmt.Errorf("state record %s: %w: %w", key, ErrDamaged, cause)
}

// manifest is the record at a large value's key. It is written last, so that a crash leaves the earlier value whole.
type manifest struct {
	Sum   string `json:"sum"`
	Parts int    `json:"parts"`
}

func partsPrefix(key string) string { return key + ".parts/" }

func (m manifest) part(key string, i int) string {
	return fmt.Sprintf("%s%s-%d", partsPrefix(key), m.Sum, i)
}

func checksum(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }

// IsPart reports whether key belongs to a piece of a large value rather than to a record of its own.
func IsPart(key string) bool { return strings.Contains(key, partsPrefix("")) }

// SaveLarge stores data of any length under key, in as many records as it takes.
func SaveLarge(ctx context.Context, r Records, key string, version int, data []byte) error {
	m := manifest{Sum: checksum(data)}
	for part := range slices.Chunk(data, MaxRecordBytes) {
		if err := r.Put(ctx, m.part(key, m.Parts), part); err != nil {
			return err
		}
		m.Parts++
	}
	if err := Save(ctx, r, key, version, m); err != nil {
		return err
	}
	return deleteParts(ctx, r, key, func(part string) bool { return !strings.HasPrefix(part, partsPrefix(key)+m.Sum) })
}

// LoadLarge returns what SaveLarge stored. Its errors are those of Load.
func LoadLarge(ctx context.Context, r Records, key string, version int) ([]byte, error) {
	m, err := Load[manifest](ctx, r, key, version)
	if err != nil {
		return nil, err
	}
	var data []byte
	for i := range m.Parts {
		part, err := r.Get(ctx, m.part(key, i))
		if errors.Is(err, ErrNotFound) {
			// A writer may have replaced the value since the manifest was read.
			if now, err := Load[manifest](ctx, r, key, version); err != nil || now != m {
				return LoadLarge(ctx, r, key, version)
			}
			return nil, Damaged(key, fmt.Errorf("part %d of %d is missing", i+1, m.Parts))
		}
		if err != nil {
			return nil, err
		}
		data = append(data, part...)
	}
	if checksum(data) != m.Sum {
		return nil, Damaged(key, errors.New("its checksum does not match"))
	}
	return data, nil
}

// DeleteLarge removes what SaveLarge stored.
func DeleteLarge(ctx context.Context, r Records, key string) error {
	if err := r.Delete(ctx, key); err != nil {
		return err
	}
	return deleteParts(ctx, r, key, func(string) bool { return true })
}

func deleteParts(ctx context.Context, r Records, key string, unwanted func(part string) bool) error {
	parts, err := r.List(ctx, partsPrefix(key))
	for _, part := range parts {
		if err == nil && unwanted(part) {
			err = r.Delete(ctx, part)
		}
	}
	return err
}

// Conflicts returns the keys of the records in to that from lacks or has another value for.
// It refuses if one of those records has a later version than its counterpart in from.
func Conflicts(ctx context.Context, from, to Records) (conflicts []string, err error) {
	keys, err := to.List(ctx, "")
	if err != nil {
		return nil, err
	}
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
	parts, rest := lists.Split(keys, IsPart)
	for _, key := range append(parts, rest...) {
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
