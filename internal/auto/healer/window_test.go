package healer

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

func TestWindows(t *testing.T) {
	friday := time.Date(2030, 1, 4, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		window string
		hour   time.Duration
		opens  string
	}{
		{"22:00-06:00", 23, ""},
		{"22:00-06:00", 5, ""},
		{"22:00-06:00", 6, "Fri 22:00"},
		{"Mon-Fri 22:00-06:00", 24 + 5, ""},
		{"Mon-Fri 22:00-06:00", 24 + 23, "Mon 22:00"},
		{"sat,Sunday", 23, "00:00"},
		{"Sat-Mon", 3*24 + 23, ""},
		{"Fri 09:00-24:00", 24, "2030-01-11 09:00"},
	} {
		policy := Policy{Location: time.UTC}
		policy.Windows = make([]config.Window, 1)
		if err := policy.Windows[0].UnmarshalText([]byte(c.window)); err != nil {
			t.Fatal(err)
		}
		want := ""
		if c.opens != "" {
			want = "the next maintenance window opens at " + c.opens
		}
		if got := policy.whyOnlyRepairs(new(cluster.Snapshot), friday.Add(c.hour*time.Hour)); got != want {
			t.Errorf("%s at hour %d: %q, want %q", c.window, c.hour, got, want)
		}
	}
	for _, text := range []string{
		"", "22:00", "9-17", "10:00-10:00", "25:00-26:00", "Mon-Fry", "Mon 10:00-11:00 UTC", "24:00-01:00",
	} {
		if new(config.Window).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q passes for a window", text)
		}
	}
}

func TestFirstMemoryFormatOpensWhole(t *testing.T) {
	fixture, err := os.ReadFile("testdata/memory-v1.json")
	records := new(state.Memory)
	if err != nil || records.Put(t.Context(), "old", fixture) != nil {
		t.Fatal(err)
	}
	memory, err := state.Load[Memory](t.Context(), records, "old", 1)
	if err != nil || state.Save(t.Context(), records, "new", 1, memory) != nil {
		t.Fatal(err)
	}
	if again, _ := records.Get(t.Context(), "new"); !bytes.Equal(again, fixture) {
		t.Errorf("it reads as\n%s", again)
	}
}
