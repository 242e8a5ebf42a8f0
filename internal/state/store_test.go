package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/kbal/kbal/internal/fault"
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

func TestOnlyAHolderWhoseHeartbeatHasStoppedIsCalledStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, ctx := Dir(t.TempDir()), t.Context()
		want := func(stopped bool, of string) {
			t.Helper()
			if err := dir.StoppedHolder(ctx); (err != nil) != stopped {
				t.Errorf("%s gives %v", of, err)
			}
		}
		lock, err := dir.Lock(ctx, Holder("auto"))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		want(false, "a slow holder")
		_ = os.Chtimes(dir.file(heartbeatFile), time.Time{}, time.Now().Add(-time.Hour))
		want(false, "a holder after a jump of the clock")

		hold := lock.(*dirLock).hold.Load()
		hold.stop()
		time.Sleep(silenceLimit / 2)
		want(false, "a holder that has only just stopped")
		time.Sleep(silenceLimit)
		want(true, "a stopped holder")
		_, err = dir.Lock(ctx, "rival")
		if locked, ok := errors.AsType[*LockedError](err); !ok || locked.Silence < silenceLimit || locked.Command != "auto" {
			t.Errorf("a rival gets %v", err)
		}

		_ = replaceFile(dir.file(holderFile), []byte(Holder("execute")))
		want(false, "a holder that sends no heartbeats")
		_ = replaceFile(dir.file(holderFile), []byte(Holder("auto")))
		_ = hold.end()
		want(false, "a holder that was killed")
	})
}

func TestFilesOfAnotherUserAreNamedWithTheirOwner(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no numbered owner")
	}
	home, me := t.TempDir(), os.Geteuid()
	folder := filepath.Join(home, "kbal", "c1")
	if err := os.MkdirAll(folder, 0o750); err != nil {
		t.Fatal(err)
	}
	if own := foreignFile(folder, me); own != nil {
		t.Errorf("found %+v among the user's own files", own)
	}
	const other = 54321
	for folder, hint := range map[string]string{
		folder:                            "sudo chown -R 54321 " + folder,
		filepath.Join(home, "kbal", "c2"): "sudo chown -R 54321 " + filepath.Join(home, "kbal"),
		filepath.Join(home, "c3"):         "choose another folder with --state DIR",
	} {
		err := foreignFile(folder, other).explain(fs.ErrPermission)
		if !strings.Contains(err.Error(), "belongs to "+userName(me)) || !strings.HasSuffix(fault.HintOf(err), hint) {
			t.Errorf("%s gives %v, and the hint %q", folder, err, fault.HintOf(err))
		}
	}
}
