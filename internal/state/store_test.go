package state

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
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

func TestLoserWaitsForTheHoldersName(t *testing.T) {
	for delay, want := range map[time.Duration]string{holderWait / 2: "auto", 2 * holderWait: ""} {
		synctest.Test(t, func(t *testing.T) {
			dir := Dir(t.TempDir())
			earlier, err := dir.Lock(t.Context(), Holder("execute"))
			if err != nil || earlier.Release(t.Context()) != nil {
				t.Fatal("the earlier run fails:", err)
			}
			winner := flock.New(dir.file(lockFile))
			if err := winner.Lock(); err != nil {
				t.Fatal(err)
			}
			defer func() { _ = winner.Unlock() }()
			defer time.AfterFunc(delay, func() { _ = replaceFile(dir.file(holderFile), []byte(Holder("auto"))) }).Stop()

			_, err = dir.Lock(t.Context(), Holder("auto"))
			if locked, ok := errors.AsType[*LockedError](err); !ok || locked.Command != want {
				t.Errorf("a name that comes after %v gives %v, want the command %q", delay, err, want)
			}
		})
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

func TestPartsAreWrittenAndDeletedSideBySide(t *testing.T) {
	store := Dir(t.TempDir())
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			key := fmt.Sprint("large.parts/", writer)
			for range 200 {
				if err := errors.Join(store.Put(t.Context(), key, []byte("part")), store.Delete(t.Context(), key)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
}
