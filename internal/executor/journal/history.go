package journal

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
)

const (
	historyPrefix = "history/"
	// HistoryLength is how many ended changes are kept.
	HistoryLength = 20
)

// ErrUnknownChange means that the history has no change of that id.
var ErrUnknownChange = errors.New("no such change")

// Ended returns the ended change with this id.
func (s Store) Ended(ctx context.Context, id int) (*Record, error) {
	r, err := state.Load[Record](ctx, s, keyOf(historyPrefix, max(id, 0)), formatVersion)
	if errors.Is(err, state.ErrNotFound) {
		err = fault.Refuse("%w: %d", ErrUnknownChange, id).WithHint("kbal status lists the changes")
	}
	r.complete()
	return &r, err
}

// History returns the ended changes, newest first.
func (s Store) History(ctx context.Context) ([]*Record, error) {
	ids, err := storedIDs(ctx, s, historyPrefix)
	if err != nil {
		return nil, err
	}
	var records []*Record
	for _, id := range slices.Backward(ids) {
		switch r, err := s.Ended(ctx, id); {
		case err == nil:
			records = append(records, r)
		case errors.Is(err, state.ErrDamaged):
			s.Warn("change %d is left out of the history: %v", id, err)
		case !errors.Is(err, ErrUnknownChange):
			return nil, err
		}
	}
	return records, nil
}

// Last returns the newest ended change that matches, or nil.
func (s Store) Last(ctx context.Context, matches func(*Record) bool) (*Record, error) {
	records, err := s.History(ctx)
	if i := slices.IndexFunc(records, matches); i >= 0 {
		return records[i], nil
	}
	return nil, err
}

// LastRun returns the newest ended change of the plan with this fingerprint, or nil.
func (s Store) LastRun(ctx context.Context, fingerprint string) (*Record, error) {
	return s.Last(ctx, func(r *Record) bool { return r.Fingerprint == fingerprint })
}

// ByPerson reports whether a person started the change.
func ByPerson(r *Record) bool { return r.Origin == Person }

// Archive puts an ended change in the history. The caller then takes it out of the journal.
func Archive(ctx context.Context, lock state.Lock, r *Record, ended State, now time.Time) error {
	r.State, r.Ended, r.Stalls = ended, now.UTC(), nil
	p := r.Progress
	r.Progress = Progress{
		Partitions: p.Partitions, Done: p.Done, Dropped: p.Partitions - p.Done, Bytes: p.Bytes, BytesCopied: p.BytesCopied,
	}
	return unwritable(state.Save(ctx, lock, keyOf(historyPrefix, r.ID), formatVersion, r))
}

// nextID returns an id that no record names, not even a control for a change whose journal is lost.
func nextID(ctx context.Context, r state.Records) (int, error) {
	plans, plansErr := storedIDs(ctx, r, planPrefix)
	ended, endedErr := storedIDs(ctx, r, historyPrefix)
	controls, err := LoadControls(ctx, r)
	used := slices.Concat(plans, ended, []int{controls[Cancel].Change, controls[SetRate].Change})
	return slices.Max(used) + 1, cmp.Or(plansErr, endedErr, err)
}

// Prune deletes old changes. It keeps the last one that a person started, which is the default of a rollback.
func (s Store) Prune(ctx context.Context, lock state.Lock, newest int) error {
	ids, err := storedIDs(ctx, lock, planPrefix)
	ids = slices.DeleteFunc(ids, func(id int) bool { return id > newest-HistoryLength })
	if err != nil || len(ids) == 0 {
		return err
	}
	kept, err := s.Last(ctx, ByPerson)
	for _, id := range ids {
		if err == nil && (kept == nil || kept.ID != id) {
			err = errors.Join(lock.Delete(ctx, keyOf(historyPrefix, id)), state.DeleteLarge(ctx, lock, keyOf(planPrefix, id)))
		}
	}
	return err
}

func storedIDs(ctx context.Context, r state.Records, prefix string) ([]int, error) {
	keys, err := r.List(ctx, prefix)
	var ids []int
	for _, key := range keys {
		if id, err := strconv.Atoi(path.Base(key)); err == nil && !state.IsPart(key) {
			ids = append(ids, id)
		}
	}
	return ids, err
}
