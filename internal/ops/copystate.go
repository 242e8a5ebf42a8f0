package ops

import (
	"context"
	"errors"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

// CopyStateRequest names the store that is to take over the session's state.
type CopyStateRequest struct {
	To state.Store
	// Force drops what To holds of its own.
	Force bool
}

// CopyStateResult says what was copied.
type CopyStateResult struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Records int    `json:"records"`
	Bytes   int64  `json:"bytes"`
}

// CopyState makes another store hold what the session's does, under both locks.
// The source stays as it is, and a copy that was cut short can be run again.
func (s *Session) CopyState(ctx context.Context, request CopyStateRequest) (_ *CopyStateResult, err error) {
	source, err := s.Store(ctx)
	if err != nil {
		return nil, err
	}
	result := &CopyStateResult{From: source.String(), To: request.To.String()}
	if result.From == result.To {
		return nil, fault.Refuse("the state is in %s already", result.To).WithHint("name the source with --state, and another store with --to")
	}
	from, err := source.Lock(ctx, Holder("state copy"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, from.Release(context.WithoutCancel(ctx))) }()
	keys, err := from.List(ctx, "")
	if err != nil {
		return nil, err
	}
	if result.Records = len(keys); len(keys) == 0 {
		return nil, fault.Refuse("there is no state to copy in %s", result.From).WithHint("name the source with --state DIR or --state kafka")
	}
	to, err := request.To.Lock(ctx, Holder("state copy"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, to.Release(context.WithoutCancel(ctx))) }()
	if err := clearConflicts(ctx, from, to, request); err != nil {
		return nil, err
	}
	result.Bytes, err = state.Copy(ctx, from, to, keys)
	return result, err
}

func clearConflicts(ctx context.Context, from, to state.Records, request CopyStateRequest) error {
	conflicts, err := state.Conflicts(ctx, from, to)
	if len(conflicts) > 0 && !request.Force {
		return fault.Refuse("%s has state of its own: %s", request.To, words.List(conflicts)).
			WithHint("look at it with kbal status and that store as --state; --force replaces it")
	}
	for _, key := range conflicts {
		if err == nil {
			err = to.Delete(ctx, key)
		}
	}
	return err
}
