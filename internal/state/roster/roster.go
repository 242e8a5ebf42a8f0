// Package roster remembers the brokers that a finished change drained or
// demoted, so that later plans keep them empty or without leaders until they are released.
package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/state"
)

const (
	drainedPrefix = "drained/"
	demotedPrefix = "demoted/"
	formatVersion = 1
)

// Roster lists the remembered brokers, in order.
type Roster struct {
	Drained []int32
	Demoted []int32
}

// mark is the record for one broker. Each has its own, so that releasing one needs no lock.
type mark struct {
	Since time.Time `json:"since"`
}

// Load returns the remembered brokers.
func Load(ctx context.Context, r state.Records) (Roster, error) {
	drained, err := marked(ctx, r, drainedPrefix)
	if err != nil {
		return Roster{}, err
	}
	demoted, err := marked(ctx, r, demotedPrefix)
	return Roster{Drained: drained, Demoted: demoted}, err
}

// Remember adds brokers to the roster.
func Remember(ctx context.Context, r state.Records, more Roster, now time.Time) error {
	for _, key := range more.keys() {
		if err := state.Save(ctx, r, key, formatVersion, mark{Since: now.UTC()}); err != nil {
			return err
		}
	}
	return nil
}

// Release takes brokers off the roster's lists.
func Release(ctx context.Context, r state.Records, freed Roster) error {
	return errors.Join(lists.Map(freed.keys(), func(key string) error { return r.Delete(ctx, key) })...)
}

func (r Roster) keys() []string {
	under := func(prefix string, ids []int32) []string {
		return lists.Map(ids, func(id int32) string { return fmt.Sprint(prefix, id) })
	}
	return append(under(drainedPrefix, r.Drained), under(demotedPrefix, r.Demoted)...)
}

// marked takes the ids from the keys, so that a broker whose record is damaged stays on the list.
func marked(ctx context.Context, r state.Records, prefix string) ([]int32, error) {
	keys, err := r.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	var ids []int32
	for _, k := range keys {
		id, err := strconv.ParseInt(strings.TrimPrefix(k, prefix), 10, 32)
		if err != nil {
			continue
		}
		_, err = state.Load[mark](ctx, r, k, formatVersion)
		if err != nil && !errors.Is(err, state.ErrDamaged) && !errors.Is(err, state.ErrNotFound) {
			return nil, err
		}
		ids = append(ids, int32(id))
	}
	slices.Sort(ids)
	return ids, nil
}
