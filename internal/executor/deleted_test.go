package executor_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/reassignment"
)

// deletable keeps the world's state in a folder, and deletes that after five seconds of a run of two moves in turn.
func deletable(t *testing.T, then func(state.Dir)) (*world, *reassignment.Plan, map[string]string) {
	w, folder := simple(t, 2), state.Dir(filepath.Join(t.TempDir(), "state"))
	w.Store, w.Settings.ConcurrencyPerBroker = folder, 1
	before := w.setOthersThrottles("t")
	w.model.After(5*time.Second, func() {
		w.must(os.RemoveAll(string(folder)))
		then(folder)
	})
	return w, w.plan("t", on(4, 2, 3)), before
}

func TestARunWhoseStateIsDeletedCleansUp(t *testing.T) {
	w, plan, before := deletable(t, func(state.Dir) {})
	_, err := w.execute(plan)
	w.wantFault(err, fault.Unfinished, "was deleted")
	w.wantThrottles(before)
	w.wantFault(w.verify(plan).Err(), fault.Unfinished, "0 running and 1 queued")
	w.mustExecute(nil)
	w.wantDone(plan)
	w.wantAlwaysThrottled()
	if strings.Contains(w.said(), "damaged") {
		t.Error(w.said())
	}
}

func TestARunWhoseStateIsDeletedYieldsToTheNextOne(t *testing.T) {
	w, plan, _ := deletable(t, func(folder state.Dir) {
		lock, err := folder.Lock(t.Context(), "the next")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = state.Release(t.Context(), lock) })
	})
	_, err := w.execute(plan)
	w.wantFault(err, fault.Unfinished, "was deleted", "holds the lock: the next")
	if keys, _ := w.Store.List(t.Context(), ""); keys != nil {
		t.Errorf("it has written %v", keys)
	}
}
