package executor_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/admin/sim"
	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/reassignment"
)

var writeFixture = flag.String("write-fixture", "", "store the state of this release in a new folder under testdata")

func TestADamagedJournalIsSetAside(t *testing.T) {
	for name, damage := range map[string][2]string{
		"cut short":    {"journal", `{"version":1,"data":{"pend`},
		"empty":        {"journal", ""},
		"of no change": {"journal", `{"version":1,"data":{"pending":{}}}`},
		"of another config": {
			"journal", `{"version":1,"data":{"lists":[{"topic":"t","key":"retention.ms","entries":["1"]}]}}`,
		},
		"of a missing move": {"journal", `{"version":1,"data":{"pending":{"id":1,"state":"pending","flying":[99]}}}`},
		"without its plan":  {"plans/00000001", "\x00\x00"},
	} {
		t.Run(name, func(t *testing.T) {
			w := simple(t, 7)
			plan := w.plan("t", on(4, 2, 3))
			w.executeFor(3*time.Second, executor.Request{Plan: plan})
			w.must(w.Store.Put(t.Context(), damage[0], []byte(damage[1])))
			w.mustExecute(plan)
			w.wantDone(plan)
			w.wantThrottles(nil)
			w.wantAlwaysThrottled()
			kept, err := w.Store.List(t.Context(), "damaged/")
			if w.must(err); len(kept) != 1 {
				t.Fatalf("kept %v", kept)
			}
			w.wantSaid("set aside as " + kept[0])
		})
	}
}

func TestAJournalOfANewerReleaseIsLeftAlone(t *testing.T) {
	w := simple(t, 1)
	const newer = `{"version":2,"data":{}}`
	w.must(w.Store.Put(t.Context(), "journal", []byte(newer)))
	_, err := w.execute(w.plan("t", on(4, 2, 3)))
	w.wantFault(err, fault.Refused, "newer kbal")
	if stored, _ := w.Store.Get(t.Context(), "journal"); string(stored) != newer {
		t.Errorf("the journal is now %s", stored)
	}
}

// fullStore fails its writes once it has taken a number of them.
type fullStore struct {
	state.Store
	room *int
}

type fullLock struct {
	state.Lock
	room *int
}

func (s fullStore) Lock(ctx context.Context, holder string) (state.Lock, error) {
	lock, err := s.Store.Lock(ctx, holder)
	return fullLock{lock, s.room}, err
}

func (l fullLock) Put(ctx context.Context, key string, value []byte) error {
	if *l.room--; *l.room < 0 {
		return errors.New("no space left on device")
	}
	return l.Lock.Put(ctx, key, value)
}

func TestNothingStartsIfTheJournalCannotBeWritten(t *testing.T) {
	for writes := range 4 {
		w, room := simple(t, 1), writes
		w.Store = fullStore{w.memory, &room}
		_, err := w.execute(w.plan("t", on(4, 2, 3)))
		w.wantFault(err, fault.Failed, "journal cannot be written", "no space left")
		if record := w.model.Record(); record.Writes() > 0 {
			t.Errorf("after %d writes: %v", writes, record.Calls)
		}
	}
}

func TestARunThatLosesTheLockStops(t *testing.T) {
	w := simple(t, 9)
	w.model.After(3*time.Second, func() { w.memory.Expire(); w.model.ResetRecord() })
	if _, err := w.execute(w.plan("t", on(4, 2, 3))); !errors.Is(err, state.ErrLockLost) || w.model.Record().Writes() > 0 {
		t.Errorf("error %v, calls %v", err, w.model.Record().Calls)
	}
}

func TestAJournalTooLargeForOneRecord(t *testing.T) {
	w := newWorld(t, brokers(2), sim.Kafka44)
	w.Settings.ConcurrencyPerBroker = 1000
	for i := range 1000 {
		w.model.CreateTopic(fmt.Sprintf("%0240d", i), 5000, on(1))
	}
	plan := &reassignment.Plan{}
	for _, p := range w.model.State().Partitions {
		plan.Partitions = append(plan.Partitions, reassignment.Target{PartitionID: p.PartitionID, Replicas: on(2)})
	}
	w.executeFor(time.Second, executor.Request{Plan: plan})
	if stored, _ := w.Store.Get(t.Context(), "journal"); !strings.Contains(string(stored), "overflow") {
		t.Errorf("the journal has %d bytes", len(stored))
	}
	w.mustExecute(nil)
	w.wantThrottles(nil)
}

func TestTheHistoryIsBounded(t *testing.T) {
	w := simple(t, 1)
	w.mustExecute(w.plan("t", on(3, 2, 1)))
	for i := range 24 {
		_, err := w.request(executor.Request{Plan: w.plan("t", [][]int32{{2, 3, 1}, {3, 2, 1}}[i%2]), Origin: journal.Auto})
		w.must(err)
	}
	history, err := w.History(t.Context())
	keys, _ := w.Store.List(t.Context(), "")
	if w.must(err); len(history) != 20 || history[0].ID != 25 || len(keys) != 1+3*21 {
		t.Errorf("%d changes in %d records", len(history), len(keys))
	}
	if back, err := w.Rollback(t.Context(), 0); err != nil || back.Change.ID != 1 {
		t.Errorf("the last change by a person is forgotten: %v", err)
	}
}

// fixtureWorld has one finished change, a second in flight over someone else's throttles, and every control.
func fixtureWorld(t *testing.T, store state.Store) (*world, map[string]string) {
	w := simple(t, 3)
	w.Store, w.Settings.ConcurrencyPerBroker, w.Settings.DisableHandOver = store, 1, true
	before := w.setOthersThrottles("t")
	w.mustExecute(w.plan("t", nil, nil, on(3, 2, 1)))
	w.cancel(nil)
	plan := w.plan("t", on(4, 3, 2), on(5, 3, 2), nil)
	w.executeFor(3*time.Second, executor.Request{Plan: plan, Origin: journal.Auto, Reason: "balance"})
	_, err := w.SetRate(t.Context(), units.Fixed(2*mb))
	w.must(errors.Join(err, w.Pause(t.Context(), time.Minute), w.Yield(t.Context(), "a repair")))
	return w, before
}

func TestStateOfVersionOneOpens(t *testing.T) {
	if *writeFixture != "" {
		fixtureWorld(t, state.Dir("testdata/"+*writeFixture))
	}
	w, before := fixtureWorld(t, new(state.Memory))
	folder := t.TempDir()
	w.must(os.CopyFS(folder, os.DirFS("testdata/state-v1")))
	w.Store = state.Dir(folder)

	standing := w.standing()
	if c := standing.Pending; c == nil || c.ID != 2 || c.RateBytes != 2*mb || c.Reason != "balance" ||
		!standing.Paused || standing.HeldUntil.IsZero() {
		t.Fatalf("standing %+v", standing)
	}
	if rate := w.throttles()["1 "+admin.LeaderRate]; rate != "2000000" {
		t.Errorf("broker 1 has the rate %s", rate)
	}
	w.mustExecute(nil)
	w.wantAt(id("t", 1), on(5, 3, 2))
	w.wantThrottles(before)
	back, err := w.Rollback(t.Context(), 0)
	if w.must(err); back.Change.ID != 1 || len(back.Plan.Partitions) != 1 {
		t.Errorf("rollback %+v", back)
	}
}

func TestAStoredChangeWithoutAPurposeGetsItFromItsReason(t *testing.T) {
	for fields, want := range map[string]journal.Purpose{
		`"origin":"auto","reason":"repair of broker 3"`:                   journal.Repair,
		`"origin":"auto","reason":"change of replication factor"`:         journal.ChangeRF,
		`"origin":"auto","reason":"rebalance"`:                            journal.Rebalance,
		`"origin":"auto","purpose":"repair","reason":"change of wording"`: journal.Repair,
		`"origin":"person","reason":"repair of broker 3"`:                 "",
	} {
		w := simple(t, 1)
		stored := `{"version":1,"data":{"pending":{"id":1,"state":"pending",` + fields + `}}}`
		w.must(w.Store.Put(t.Context(), "journal", []byte(stored)))
		if got := w.standing().Pending.Purpose; got != want {
			t.Errorf("%s: the purpose is %q, want %q", fields, got, want)
		}
	}
}

func TestAStoredStallWithoutAKindGetsItFromItsCause(t *testing.T) {
	for cause, want := range map[string]journal.StallKind{
		"it cannot finish: producers write 5.0 MB/s and it is copied at 0 B/s": journal.Outrun,
		"its requests fail (timed out)":                                        journal.Failing,
		"its throttle cannot be set, and it does not start without one":        journal.Failing,
		"its target broker 4 is down":                                          journal.Blocked,
		"its leader is gone, so there is nothing to copy from":                 journal.Blocked,
		"nothing is copied under a throttle of 1.0 MB/s":                       journal.Idle,
		"it has no leader": journal.Waiting,
		"broker 4 is down": journal.Waiting,
	} {
		w := simple(t, 1)
		stall := fmt.Sprintf(`{"topic":"t","partition":0,"since":"2030-01-01T00:00:00Z","cause":%q}`, cause)
		stored := `{"version":1,"data":{"pending":{"id":1,"state":"pending","stalls":[` + stall + `]}}}`
		w.must(w.Store.Put(t.Context(), "journal", []byte(stored)))
		if got := w.standing().Pending.Stalls[0]; got.Kind != want || got.Cause != cause {
			t.Errorf("got %+v, want the kind %q", got, want)
		}
	}
}
