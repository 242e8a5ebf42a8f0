package ops

import (
	"context"
	"errors"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

// CopyStateResult says what was copied.
type CopyStateResult struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Records int    `json:"records"`
	Bytes   int64  `json:"bytes"`
}

// CopyState copies every record from source to target, under both locks. With force it deletes the target's
// conflicting records first. The source is not changed, and a copy that was cut short can be run again.
func CopyState(ctx context.Context, source, target state.Store, force bool) (_ *CopyStateResult, err error) {
	result := &CopyStateResult{From: source.String(), To: target.String()}
	if result.From == result.To {
		return nil, fault.Refuse("the state is in %s already", result.To).
			WithHint("name the source with --state, and another store with --to")
	}
	from, err := source.Lock(ctx, state.Holder("state copy"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, state.Release(ctx, from)) }()
	keys, err := from.List(ctx, "")
	if err != nil {
		return nil, err
	}
	if result.Records = len(keys); len(keys) == 0 {
		return nil, fault.Refuse("there is no state to copy in %s", result.From).
			WithHint("name the source with --state DIR or --state kafka")
	}
	to, err := target.Lock(ctx, state.Holder("state copy"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, state.Release(ctx, to)) }()
	conflicts, err := state.Conflicts(ctx, from, to)
	if err != nil {
		return nil, err
	}
	if len(conflicts) > 0 && !force {
		return nil, fault.Refuse("%s has state of its own: %s", target, words.List(conflicts)).
			WithHint("look at it with kbal status and that store as --state; --force replaces it")
	}
	for _, key := range conflicts {
		if err := to.Delete(ctx, key); err != nil {
			return nil, err
		}
	}
	result.Bytes, err = state.Copy(ctx, from, to, keys)
	return result, err
}
