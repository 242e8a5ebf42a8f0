package roster_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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

func TestBrokersStayUntilTheyAreReleased(t *testing.T) {
	store := new(state.Memory)
	holds(t, store, roster.Roster{})
	must(t, roster.Remember(t.Context(), store, roster.Roster{Drained: []int32{10, 9}, Demoted: []int32{9}}, now))
	must(t, roster.Remember(t.Context(), store, roster.Roster{Drained: []int32{0, 9}}, now))
	holds(t, store, roster.Roster{Drained: []int32{0, 9, 10}, Demoted: []int32{9}})
	must(t, roster.Release(t.Context(), store, roster.Roster{Drained: []int32{9, 77}}))
	holds(t, store, roster.Roster{Drained: []int32{0, 10}, Demoted: []int32{9}})
}

func TestVersionOneOpensAndIsWrittenAsItWas(t *testing.T) {
	fixture, err := os.ReadFile("testdata/mark-v1.json")
	must(t, err)
	store := new(state.Memory)
	must(t, store.Put(t.Context(), "drained/4", fixture))
	must(t, roster.Remember(t.Context(), store, roster.Roster{Demoted: []int32{5}}, now))
	holds(t, store, roster.Roster{Drained: []int32{4}, Demoted: []int32{5}})
	written, err := store.Get(t.Context(), "demoted/5")
	if must(t, err); string(written) != string(fixture) {
		t.Errorf("got %s, want %s", written, fixture)
	}
}

func TestADamagedMarkStillKeepsItsBroker(t *testing.T) {
	store := new(state.Memory)
	must(t, store.Put(t.Context(), "drained/4", []byte(`{"vers`)))
	holds(t, store, roster.Roster{Drained: []int32{4}})
}

func TestAMarkFromALaterReleaseIsRefused(t *testing.T) {
	store := new(state.Memory)
	must(t, store.Put(t.Context(), "demoted/4", []byte(`{"version":2,"data":{}}`)))
	if _, err := roster.Load(t.Context(), store); !errors.Is(err, state.ErrNewer) {
		t.Errorf("got %v", err)
	}
}
