package state

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// manifest is the record at a large value's key. It is written last, so that a
// crash leaves the earlier value whole.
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
