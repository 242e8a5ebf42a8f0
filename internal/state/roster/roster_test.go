package roster_test

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/state/roster"
)

var now = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, store state.Records, want roster.Roster) {
	t.Helper()
	got, err := roster.Load(t.Context(), store)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("roster (-want +got):\n%s", diff)
	}
}

func drains(ids ...int32) []roster.Drain {
	return lists.Map(ids, func(id int32) roster.Drain { return roster.Drain{Place: roster.Place{Broker: id}} })
}

func TestBrokersStayUntilTheyAreReleased(t *testing.T) {
	store := new(state.Memory)
	holds(t, store, roster.Roster{})
	must(t, roster.Remember(t.Context(), store, roster.Roster{Drains: drains(10, 9), Demoted: []int32{9}}, 1, now))
	must(t, roster.Remember(t.Context(), store, roster.Roster{Drains: drains(0, 9)}, 2, now))
	holds(t, store, roster.Roster{Drains: drains(0, 9, 10), Demoted: []int32{9}})
	must(t, roster.Release(t.Context(), store, roster.Roster{Drains: drains(9, 77)}))
	holds(t, store, roster.Roster{Drains: drains(0, 10), Demoted: []int32{9}})
}

func TestForgettingAChangeRestoresWhatWasThereBefore(t *testing.T) {
	store, broker, dir := new(state.Memory), roster.Place{Broker: 1}, roster.Place{Broker: 1, LogDir: "/Data 2/ü"}
	before := roster.Roster{Drains: []roster.Drain{{Place: broker, Partial: true}}}
	whole := roster.Roster{Drains: []roster.Drain{{Place: broker, Whole: true}, {Place: dir, Whole: true}}}
	must(t, roster.Remember(t.Context(), store, before, 1, now))
	for range 2 {
		must(t, roster.Remember(t.Context(), store, whole, 2, now))
	}
	holds(t, store, whole)
	freed, err := roster.Forget(t.Context(), store, 2)
	if must(t, err); !slices.Equal(freed, []roster.Place{dir}) {
		t.Errorf("freed %v", freed)
	}
	holds(t, store, before)
}

func TestVersionOneOpensAndIsWrittenAsItWas(t *testing.T) {
	fixture, err := os.ReadFile("testdata/mark-v1.json")
	must(t, err)
	store := new(state.Memory)
	must(t, store.Put(t.Context(), "drained/4", fixture))
	must(t, roster.Remember(t.Context(), store, roster.Roster{Demoted: []int32{5}}, 1, now))
	holds(t, store, roster.Roster{Drains: drains(4), Demoted: []int32{5}})
	written, err := store.Get(t.Context(), "demoted/5")
	if must(t, err); string(written) != string(fixture) {
		t.Errorf("got %s, want %s", written, fixture)
	}
}

func TestADamagedMarkStillKeepsItsBroker(t *testing.T) {
	store := new(state.Memory)
	must(t, store.Put(t.Context(), "drained/4", []byte(`{"vers`)))
	holds(t, store, roster.Roster{Drains: drains(4)})
}

func TestAMarkFromALaterReleaseIsRefused(t *testing.T) {
	store := new(state.Memory)
	must(t, store.Put(t.Context(), "demoted/4", []byte(`{"version":2,"data":{}}`)))
	if _, err := roster.Load(t.Context(), store); !errors.Is(err, state.ErrNewer) {
		t.Errorf("got %v", err)
	}
}
