package executor

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/reassignment"
)

const (
	formatVersion = 1
	journalKey    = "journal"
	overflowKey   = "journal-overflow"
	planPrefix    = "plans/"
	// envelopeRoom is what a record needs beside its data.
	envelopeRoom = 1024
)

// journal is the pending change and all that kbal owes the cluster. It is one
// record, so that a crash never leaves its parts at odds. What is owed outlives the change.
type journal struct {
	Pending *record      `json:"pending,omitzero"`
	Rates   []*rateClaim `json:"rates,omitempty"`
	Lists   []*listClaim `json:"lists,omitempty"`
	// Elections names the topics whose preferred leaders could not be elected.
	Elections []string `json:"elections,omitempty"`
	// Overflow says that the journal outgrew one record, and is a large value under overflowKey.
	Overflow bool `json:"overflow,omitzero"`
}

// record is a change's progress. Its numbers are positions in the change's stored plan.
type record struct {
	Change
	LogDirRate *int64 `json:"log_dir_bytes_per_sec,omitzero"`
	// Capped says that the rate was set during the change, and so bounds brokers' own rates too.
	Capped bool `json:"capped,omitzero"`
	// Trimmed says that the queued moves were dropped for a repair.
	Trimmed bool `json:"trimmed,omitzero"`
	// Foreign says that kbal did not start the moves, so their throttles stay as they are until they stop.
	Foreign bool `json:"foreign,omitzero"`
	// Troubled says that a move was given up.
	Troubled bool      `json:"troubled,omitzero"`
	LastGain time.Time `json:"last_gain"`
	// SavedAt is when a run last wrote down its progress.
	SavedAt time.Time `json:"saved_at,omitzero"`
	Arrived bitset    `json:"arrived,omitempty"`
	Dropped bitset    `json:"dropped,omitempty"`
	// Flying are the moves that Kafka may have been sent, and Undoing those of them to be cancelled.
	Flying  []int `json:"flying,omitempty"`
	Undoing []int `json:"undoing,omitempty"`
}

// storedPlan is written once, when its change begins.
type storedPlan struct {
	Intent reassignment.Intent `json:"intent,omitzero"`
	Moves  []move              `json:"moves"`
}

type bitset []byte

func (b bitset) has(i int) bool { return i/8 < len(b) && b[i/8]&(1<<(i%8)) != 0 }

func (b *bitset) add(i int) {
	if short := i/8 + 1 - len(*b); short > 0 {
		*b = append(*b, make([]byte, short)...)
	}
	(*b)[i/8] |= 1 << (i % 8)
}

func (r *record) open(i int) bool { return !r.Arrived.has(i) && !r.Dropped.has(i) }

func (j *journal) owes() bool { return len(j.Rates)+len(j.Lists)+len(j.Elections) > 0 }

// check finds the damage that still decodes.
func (j *journal) check() error {
	if r := j.Pending; r != nil && (r.ID < 1 || r.RateBytes < 0 || !slices.Contains([]State{Pending, Held, Cancelling}, r.State)) {
		return errors.New("its pending change has no valid id, state or rate")
	}
	if slices.ContainsFunc(j.Rates, func(c *rateClaim) bool { return c == nil || !slices.Contains(rateKeys, c.Key) }) ||
		slices.ContainsFunc(j.Lists, func(c *listClaim) bool { return c == nil || !slices.Contains(listKeys, c.Key) }) {
		return errors.New("it names a setting that is no throttle")
	}
	return nil
}

func loadJournal(ctx context.Context, r state.Records) (*journal, error) {
	j, err := state.LoadOrZero[journal](ctx, r, journalKey, formatVersion)
	if err == nil && j.Overflow {
		j, err = loadPacked[journal](ctx, r, overflowKey)
	}
	if err != nil {
		return nil, err
	}
	if err := j.check(); err != nil {
		return nil, damaged(journalKey, err)
	}
	if j.Pending != nil {
		j.Pending.complete()
	}
	return &j, nil
}

func saveJournal(ctx context.Context, r state.Records, j *journal) error {
	data, err := json.Marshal(j)
	if err == nil && len(data) > state.MaxRecordBytes-envelopeRoom {
		data, err = []byte(`{"overflow":true}`), savePacked(ctx, r, overflowKey, j)
	}
	if err == nil {
		err = state.Save(ctx, r, journalKey, formatVersion, jsontext.Value(data))
	}
	return unwritable(err)
}

func unwritable(err error) error {
	if err == nil || fault.KindOf(err) != fault.Failed {
		return err
	}
	return fault.Fail("the journal cannot be written, so no move is started: %w", err).
		WithHint("make room or mend the permissions, or choose another place with --state; then run the command again")
}

// peekJournal reads the journal without the lock. A damaged one reads as empty, with a warning.
func (e *Executor) peekJournal(ctx context.Context) (*journal, error) {
	j, err := loadJournal(ctx, e.Store)
	if errors.Is(err, state.ErrDamaged) {
		e.tell(Warning, "the journal is damaged, so a pending change may not show; kbal execute FILE sets it aside and finishes the change (%v)", err)
		return &journal{}, nil
	}
	return j, err
}

// openJournal returns the journal and the pending change's plan, and sets aside whichever is damaged.
func (e *Executor) openJournal(ctx context.Context, lock state.Lock) (*journal, *storedPlan, error) {
	j, err := loadJournal(ctx, lock)
	if errors.Is(err, state.ErrDamaged) {
		return &journal{}, &storedPlan{}, e.setAside(ctx, lock, err)
	}
	if err != nil || j.Pending == nil {
		return j, &storedPlan{}, err
	}
	plan, err := loadPlan(ctx, lock, j.Pending)
	if !errors.Is(err, state.ErrDamaged) {
		return j, plan, err
	}
	// The claims on throttles do not depend on the plan, and still hold.
	if err := e.setAside(ctx, lock, err); err != nil {
		return nil, nil, err
	}
	j.Pending = nil
	return j, &storedPlan{}, saveJournal(ctx, lock, j)
}

func (e *Executor) setAside(ctx context.Context, lock state.Lock, damage error) error {
	kept, err := state.SetAside(ctx, lock, journalKey, e.Clock.Now())
	if err != nil {
		return fmt.Errorf("set the damaged journal aside: %w", err)
	}
	e.tell(Warning, "the journal is damaged and was set aside as %s in %s; kbal execute with the same plan file still finishes the change (%v)", kept, e.Store, damage)
	return nil
}

func planKey(id int) string { return fmt.Sprintf("%s%08d", planPrefix, id) }

func loadPlan(ctx context.Context, r state.Records, of *record) (*storedPlan, error) {
	plan, err := loadPacked[storedPlan](ctx, r, planKey(of.ID))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(of.Flying, func(i int) bool { return i < 0 || i >= len(plan.Moves) }) {
		return nil, damaged(journalKey, errors.New("it names a move that its plan lacks"))
	}
	return &plan, nil
}

// savePacked stores value as compressed JSON of any length.
func savePacked[T any](ctx context.Context, r state.Records, key string, value T) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.MarshalWrite(packer, value), packer.Close()); err != nil {
		return err
	}
	return state.SaveLarge(ctx, r, key, formatVersion, packed.Bytes())
}

// loadPacked reads a value that another record refers to, so its absence is damage.
func loadPacked[T any](ctx context.Context, r state.Records, key string) (T, error) {
	var value T
	packed, err := state.LoadLarge(ctx, r, key, formatVersion)
	if errors.Is(err, state.ErrNotFound) {
		return value, damaged(key, errors.New("it is missing"))
	}
	if err != nil {
		return value, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.UnmarshalRead(unpacker, &value)
	}
	if err != nil {
		return value, damaged(key, err)
	}
	return value, nil
}

func damaged(key string, cause error) error {
	return fmt.Errorf("state record %s: %w: %w", key, state.ErrDamaged, cause)
}
