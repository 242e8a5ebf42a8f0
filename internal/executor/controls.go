package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
)

// Each control has a key of its own, so that none undoes another.
const (
	controlPrefix = "control/"
	pauseKey      = controlPrefix + "pause"
	holdKey       = controlPrefix + "hold"
	cancelKey     = controlPrefix + "cancel"
	rateKey       = controlPrefix + "rate"
	yieldKey      = controlPrefix + "yield"
)

// control is a word to whoever holds the lock.
type control struct {
	At time.Time `json:"at"`
	// Change is the change that is meant, for the controls that mean one.
	Change int `json:"change,omitzero"`
	// Until ends a pause or a hold. Without it, only resume does.
	Until             time.Time `json:"until,omitzero"`
	BytesPerSec       int64     `json:"bytes_per_sec,omitzero"`
	Reason            string    `json:"reason,omitzero"`
	PreserveThrottles bool      `json:"preserve_throttles,omitzero"`
}

// controls holds the stored controls by key.
type controls map[string]control

func (c controls) lasts(key string, now time.Time) bool {
	word, ok := c[key]
	return ok && (word.Until.IsZero() || now.Before(word.Until))
}

// about returns the control at key, if it means this change.
func (c controls) about(key string, r *record) (control, bool) {
	word, ok := c[key]
	return word, ok && r != nil && word.Change == r.ID
}

// loadControls reads every control. A damaged one counts as its zero value,
// which for a pause errs on the side of moving nothing.
func loadControls(ctx context.Context, r state.Records) (controls, error) {
	keys, err := r.List(ctx, controlPrefix)
	if err != nil {
		return nil, err
	}
	all := controls{}
	for _, key := range keys {
		switch word, err := state.Load[control](ctx, r, key, formatVersion); {
		case err == nil, errors.Is(err, state.ErrDamaged):
			all[key] = word
		case !errors.Is(err, state.ErrNotFound):
			return nil, err
		}
	}
	return all, nil
}

func (e *Executor) send(ctx context.Context, key string, word control) error {
	word.At = e.Clock.Now().UTC()
	return state.Save(ctx, e.Store, key, formatVersion, word)
}

// Pause lets no new move start for d, or until Resume if d is 0.
func (e *Executor) Pause(ctx context.Context, d time.Duration) error {
	var word control
	if d > 0 {
		word.Until = e.Clock.Now().Add(d).UTC()
	}
	return e.send(ctx, pauseKey, word)
}

// Resume ends a pause, and the hold that a cancel puts on unattended runs.
func (e *Executor) Resume(ctx context.Context) error {
	return errors.Join(e.Store.Delete(ctx, pauseKey), e.Store.Delete(ctx, holdKey))
}

// Yield ends another process's run at its next poll. A run that starts later is not affected.
func (e *Executor) Yield(ctx context.Context, reason string) error {
	return e.send(ctx, yieldKey, control{Reason: reason})
}

// SetRate changes the throttle of the pending change. If no run is there to apply it, SetRate does.
func (e *Executor) SetRate(ctx context.Context, rate units.Rate, holder string) (Change, error) {
	j, err := e.peekJournal(ctx)
	if err != nil {
		return Change{}, err
	}
	if j.Pending == nil {
		return Change{}, fault.Refuse("%w, so there is no throttle to change", ErrNothingPending).
			WithHint("give a new change its rate with kbal execute --throttle %s; kbal throttle lists the cluster's throttles", rate)
	}
	if err := e.send(ctx, rateKey, control{Change: j.Pending.ID, BytesPerSec: int64(rate)}); err != nil {
		return Change{}, err
	}
	j.Pending.setRate(rate)
	lock, release, err := e.Lock(ctx, holder)
	if errors.Is(err, state.ErrLocked) {
		return j.Pending.Change, nil
	}
	if err != nil {
		return Change{}, err
	}
	defer release()
	return e.run(ctx, lock, errand{tend: true})
}

// Standing is what is pending, paused and owed.
type Standing struct {
	Pending *Change `json:"pending"`
	Paused  bool    `json:"paused"`
	// PausedUntil is zero for a pause that lasts until it is ended.
	PausedUntil time.Time `json:"paused_until,omitzero"`
	// HeldUntil is the end of the hour after a cancel, and zero once that is over.
	HeldUntil time.Time `json:"held_until,omitzero"`
	// Owed names the clean-ups that earlier runs could not do.
	Owed []string `json:"owed"`
}

// Standing returns what is pending, paused and owed.
func (e *Executor) Standing(ctx context.Context) (Standing, error) {
	j, err := e.peekJournal(ctx)
	if err != nil {
		return Standing{}, err
	}
	all, err := loadControls(ctx, e.Store)
	if err != nil {
		return Standing{}, err
	}
	var s Standing
	now := e.Clock.Now()
	if s.Paused = all.lasts(pauseKey, now); s.Paused {
		s.PausedUntil = all[pauseKey].Until
	}
	if all.lasts(holdKey, now) {
		s.HeldUntil = all[holdKey].Until
	}
	if j.Pending == nil {
		s.Owed = j.owed()
		return s, nil
	}
	s.Pending = &j.Pending.Change
	if word, ok := all.about(rateKey, j.Pending); ok {
		s.Pending.setRate(units.Rate(word.BytesPerSec))
	}
	if _, ok := all.about(cancelKey, j.Pending); ok {
		s.Pending.State = Cancelling
	}
	return s, nil
}

// Bar returns why an unattended run may neither start a change nor carry one on, or "".
func (s Standing) Bar() string {
	switch {
	case s.Paused && s.PausedUntil.IsZero():
		return "paused until kbal resume"
	case s.Paused:
		return "paused until " + s.PausedUntil.Format(time.RFC3339)
	case !s.HeldUntil.IsZero():
		return fmt.Sprintf("held after a cancel until %s, or kbal resume", s.HeldUntil.Format(time.RFC3339))
	case s.Pending != nil && s.Pending.State == Held:
		return fmt.Sprintf("change %d was interrupted, and is held until kbal execute or kbal cancel", s.Pending.ID)
	}
	return ""
}
