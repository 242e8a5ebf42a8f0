package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/state"
)

// loggedRecord is a record of a state topic. A nil value is a tombstone.
type loggedRecord struct {
	id     string
	value  []byte
	offset int64
}

func viewOf(log []loggedRecord) *logView {
	view := newView()
	for _, r := range log {
		view.apply(r.id, r.value, r.offset)
	}
	return view
}

func valuesOf(t *testing.T, log []loggedRecord) map[string]string {
	t.Helper()
	records, err := viewOf(log).records()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	for key, e := range records {
		values[key] = string(e.value)
	}
	return values
}

// The fixture has a record on each line: its key, and after a tab its value.
func TestVersionOneOfTheStateTopicOpens(t *testing.T) {
	text, err := os.ReadFile("testdata/state-topic-v1.tsv")
	if err != nil {
		t.Fatal(err)
	}
	var log []loggedRecord
	for line := range strings.Lines(string(text)) {
		id, value, found := strings.Cut(strings.TrimRight(line, "\r\n"), "\t")
		log = append(log, loggedRecord{id: id, offset: int64(len(log))})
		if found {
			log[len(log)-1].value = []byte(value)
		}
	}
	if got := valuesOf(t, log); !maps.Equal(got, map[string]string{"journal": "second", "roster": "third"}) {
		t.Errorf("the records are %v", got)
	}
}

// compact drops, below an offset, the records that Kafka's cleaner may drop: tombstones, and each record that
// a later one with the same key replaces.
func compact(log []loggedRecord, below int64) []loggedRecord {
	last := map[string]int64{}
	for _, r := range log {
		last[r.id] = r.offset
	}
	return slices.DeleteFunc(slices.Clone(log), func(r loggedRecord) bool {
		return r.offset < below && (r.value == nil || last[r.id] > r.offset)
	})
}

func TestLateWritesNeverCountHoweverTheLogIsCleanedAndCompacted(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var log []loggedRecord
		var next int64
		add := func(id string, value []byte) {
			log = append(log, loggedRecord{id, value, next})
			next++
		}
		want, epochs := map[string]string{}, []int64{noEpoch}
		// The tombstones are chosen at one time, and may be written later or only in part.
		var tombstones []string
		for step := range 80 {
			key, epoch := fmt.Sprint("k", random.IntN(3)), epochs[max(0, len(epochs)-1-random.IntN(3))]
			counts := epoch == noEpoch || epoch == epochs[len(epochs)-1]
			switch random.IntN(8) {
			case 0:
				epochs = append(epochs, next)
				add(newEntry(verbFence, noEpoch, "lock", nil).id, []byte{})
			case 1, 2:
				if add(newEntry(verbPut, epoch, key, nil).id, fmt.Append(nil, step)); counts {
					want[key] = fmt.Sprint(step)
				}
			case 3:
				if add(newEntry(verbDelete, epoch, key, nil).id, []byte{}); counts {
					delete(want, key)
				}
			case 4:
				tombstones, _ = viewOf(log).obsolete()
			case 5, 6:
				for n := random.IntN(len(tombstones) + 1); n > 0; n, tombstones = n-1, tombstones[1:] {
					add(tombstones[0], nil)
				}
			default:
				log = compact(log, random.Int64N(next+1))
			}
			if got := valuesOf(t, log); !maps.Equal(got, want) {
				t.Fatalf("seed %d, step %d: the records are %v, want %v", seed, step, got, want)
			}
		}
		tombstones, _ = viewOf(log).obsolete()
		for _, id := range tombstones {
			add(id, nil)
		}
		if left := compact(log, next); len(left) > len(want)+1 {
			t.Fatalf("seed %d: %d records are left for %d values and a fence", seed, len(left), len(want))
		}
	}
}

func FuzzStateEntry(f *testing.F) {
	seeds := []string{"kbal1 put 3 N a/b", "kbal2 anything", "kbal1 put x N a", "kbal1 rename 3 N a", "", "kbal"}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		e := parseEntry(id, []byte{}, 0)
		if (e.unreadable == nil) != (e.verb != "") || errors.Is(e.unreadable, state.ErrNotFound) {
			t.Errorf("%q reads as %+v", id, e)
		}
	})
}
