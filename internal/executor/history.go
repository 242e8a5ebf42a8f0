package executor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
)

const (
	historyPrefix = "history/"
	historyLength = 20
)

func historyKey(id int) string { return fmt.Sprintf("%s%08d", historyPrefix, id) }

// History returns the last changes that have ended, newest first.
func (e *Executor) History(ctx context.Context) ([]Change, error) {
	records, err := e.history(ctx)
	var changes []Change
	for _, r := range records[:min(len(records), historyLength)] {
		changes = append(changes, r.Change)
	}
	return changes, err
}

// Change returns the change with this id, pending or ended.
func (e *Executor) Change(ctx context.Context, id int) (Change, error) {
	standing, err := e.Standing(ctx)
	if err != nil {
		return Change{}, err
	}
	if standing.Pending != nil && standing.Pending.ID == id {
		return *standing.Pending, nil
	}
	r, err := loadRecord(ctx, e.Store, id)
	if err != nil {
		return Change{}, err
	}
	return r.Change, nil
}

func loadRecord(ctx context.Context, from state.Records, id int) (*record, error) {
	r, err := state.Load[record](ctx, from, historyKey(max(id, 0)), formatVersion)
	if errors.Is(err, state.ErrNotFound) {
		return nil, fault.Refuse("%w: %d", ErrUnknownChange, id).WithHint("kbal status lists the changes")
	}
	r.complete()
	return &r, err
}

// history returns the records of ended changes, newest first.
func (e *Executor) history(ctx context.Context) ([]*record, error) {
	ids, err := storedIDs(ctx, e.Store, historyPrefix)
	if err != nil {
		return nil, err
	}
	var records []*record
	for _, id := range slices.Backward(ids) {
		switch r, err := loadRecord(ctx, e.Store, id); {
		case err == nil:
			records = append(records, r)
		case errors.Is(err, state.ErrDamaged):
			e.tell(Warning, "change %d is left out of the history: %v", id, err)
		case !errors.Is(err, ErrUnknownChange):
			return nil, err
		}
	}
	return records, nil
}

// lastRun returns the newest ended change of the plan with this fingerprint, or nil.
func (e *Executor) lastRun(ctx context.Context, fingerprint string) (*record, error) {
	records, err := e.history(ctx)
	if i := slices.IndexFunc(records, func(r *record) bool { return r.Fingerprint == fingerprint }); i >= 0 {
		return records[i], nil
	}
	return nil, err
}

// archive puts an ended change in the history. The caller then takes it out of the journal.
func archive(ctx context.Context, lock state.Lock, r *record, ended State, now time.Time) error {
	r.State, r.Ended, r.Stalls = ended, now.UTC(), nil
	p := &r.Progress
	p.Dropped, p.Running, p.Queued, p.Stalled = p.Partitions-p.Done, 0, 0, 0
	p.BytesLeft, p.BytesPerSec, p.SecondsLeft = 0, 0, 0
	return unwritable(state.Save(ctx, lock, historyKey(r.ID), formatVersion, r))
}

// nextID returns an id that no record names, not even one of a change whose journal is lost.
func nextID(ctx context.Context, r state.Records) (int, error) {
	plans, err := storedIDs(ctx, r, planPrefix)
	if err != nil {
		return 0, err
	}
	ended, err := storedIDs(ctx, r, historyPrefix)
	if err != nil {
		return 0, err
	}
	orders, err := loadControls(ctx, r)
	return slices.Max(slices.Concat(plans, ended, []int{orders[cancelKey].Change, orders[rateKey].Change})) + 1, err
}

// prune forgets old changes. It keeps the last that a person started, which is the default of a rollback.
func (e *Executor) prune(ctx context.Context, lock state.Lock, newest int) error {
	ids, err := storedIDs(ctx, lock, planPrefix)
	ids = filter(ids, func(id int) bool { return id <= newest-historyLength })
	if err != nil || ids == nil {
		return err
	}
	records, err := e.history(ctx)
	if err != nil {
		return err
	}
	byPerson := slices.IndexFunc(records, func(r *record) bool { return r.Origin == Person })
	for _, id := range ids {
		if byPerson >= 0 && records[byPerson].ID == id {
			continue
		}
		if err := errors.Join(lock.Delete(ctx, historyKey(id)), state.DeleteLarge(ctx, lock, planKey(id))); err != nil {
			return err
		}
	}
	return nil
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
