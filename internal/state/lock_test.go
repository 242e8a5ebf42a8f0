package state

import (
	"context"
	"errors"
	"testing"
)

func TestLockedErrorNamesTheHoldersCommand(t *testing.T) {
	for holder, want := range map[string]string{
		Holder("state copy"):          "state copy",
		"kbal auto, pid 7 on a,b":     "auto",
		"a run that is just starting": "",
	} {
		if locked, _ := errors.AsType[*LockedError](Locked(holder)); locked.Command != want || locked.Holder != holder {
			t.Errorf("%q gives %+v, want the command %q", holder, *locked, want)
		}
	}
}

// remoteLock fails to release under a context that has ended, as a lock across the network does.
type remoteLock struct{ Lock }

func (remoteLock) Release(ctx context.Context) error {
	if _, bounded := ctx.Deadline(); !bounded {
		return errors.New("no deadline")
	}
	return ctx.Err()
}

func TestReleaseOutlivesItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Release(ctx, remoteLock{}); err != nil {
		t.Error(err)
	}
}
