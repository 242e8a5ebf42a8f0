package load

import (
	"context"
	"errors"
	"flag"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/state"
)

var writeFixture = flag.Bool("write-fixture", false, "store the present format under testdata, if it is not there")

func (r *rig) keys(prefix string) []string {
	keys, err := r.monitor.Records.List(r.t.Context(), prefix)
	check(r.t, err)
	return keys
}

func TestStorageIsBoundedAndApart(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.sample(100)
	// Two heads and at most four windows, each with one part.
	if all, load := r.keys(""), r.keys(state.LoadPrefix); len(all) != len(load) || len(all) > 12 {
		t.Errorf("the store holds %q", all)
	}
}

func TestSamplingNeedsNoLock(t *testing.T) {
	r, store := newRig(t), state.Dir(t.TempDir())
	r.monitor.Records = store
	lock, err := store.Lock(t.Context(), "kbal execute")
	check(t, err)
	r.create("orders", "delete", steady())
	r.sample(3)
	s, _ := r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
	check(t, lock.Release(t.Context()))
}

// interleaved runs something else before one of the calls that it passes on.
type interleaved struct {
	state.Records
	callsLeft int
	meanwhile func() error
}

func (i *interleaved) step() error {
	if i.callsLeft--; i.callsLeft == -1 {
		return i.meanwhile()
	}
	return nil
}

func (i *interleaved) Get(ctx context.Context, key string) ([]byte, error) {
	if err := i.step(); err != nil {
		return nil, err
	}
	return i.Records.Get(ctx, key)
}

func (i *interleaved) List(ctx context.Context, prefix string) ([]string, error) {
	if err := i.step(); err != nil {
		return nil, err
	}
	return i.Records.List(ctx, prefix)
}

func (i *interleaved) Put(ctx context.Context, key string, value []byte) error {
	if err := i.step(); err != nil {
		return err
	}
	return i.Records.Put(ctx, key, value)
}

func (i *interleaved) Delete(ctx context.Context, key string) error {
	if err := i.step(); err != nil {
		return err
	}
	return i.Records.Delete(ctx, key)
}

// atEveryCall runs an operation once for each of its calls to the store, with something else happening just before that
// call. The next sample closes a window. Afterwards the load must be right, with no time counted twice and nothing left
// over.
func atEveryCall(t *testing.T, meanwhile func(*rig) error, operation func(*rig, Monitor)) {
	for call, reached := 0, true; reached; call++ {
		r := newRig(t)
		r.create("orders", "delete", steady())
		r.sample(10)
		r.pass(time.Minute)
		slow := r.monitor
		reached = false
		slow.Records = &interleaved{Records: r.monitor.Records, callsLeft: call, meanwhile: func() error {
			reached = true
			return meanwhile(r)
		}}
		operation(r, slow)
		r.sample(3)
		s, coverage := r.recall()
		wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
		elapsed := r.now.Sub(epoch) - time.Minute
		if coverage.SampledSeconds != elapsed.Seconds() || len(coverage.Warnings) > 0 {
			t.Errorf("at call %d: coverage of %s is %+v", call, elapsed, coverage)
		}
		r.sample(50)
		if keys := r.keys(""); len(keys) > 12 {
			t.Errorf("at call %d: the store keeps %q", call, keys)
		}
	}
}

func TestOverlappingSamplersCountNothingTwice(t *testing.T) {
	for _, others := range []int{1, 3} {
		atEveryCall(t, func(r *rig) error { r.sample(others); return nil }, func(r *rig, m Monitor) {
			sampled, err := m.Sample(t.Context(), r)
			if err != nil || len(sampled.Warnings) > 0 {
				t.Errorf("the overtaken sampler says %q, %v", sampled.Warnings, err)
			}
		})
	}
}

func TestAReaderIsNotUpsetBySamplers(t *testing.T) {
	atEveryCall(t, func(r *rig) error { r.sample(3); return nil }, func(r *rig, m Monitor) {
		s := r.snapshot()
		e, err := m.FromWindows(t.Context(), s)
		check(t, err)
		s, coverage := e.Apply()
		if len(coverage.Warnings) > 0 {
			t.Errorf("the reader warns %q", coverage.Warnings)
		}
		wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
	})
}

func TestASamplerThatDiesLosesNoTime(t *testing.T) {
	killed := errors.New("killed")
	atEveryCall(t, func(*rig) error { return killed }, func(r *rig, m Monitor) {
		if _, err := m.Sample(t.Context(), r); err != nil && !errors.Is(err, killed) {
			t.Error(err)
		}
	})
}

func TestSamplersSideBySideInOneFolder(t *testing.T) {
	r := newRig(t)
	r.monitor.Records = state.Dir(t.TempDir())
	r.create("orders", "delete", steady())
	for range 13 {
		r.pass(time.Minute)
		var samplers sync.WaitGroup
		for range 4 {
			samplers.Go(func() {
				if _, err := r.monitor.Sample(t.Context(), r); err != nil {
					t.Error(err)
				}
			})
		}
		samplers.Wait()
	}
	s, coverage := r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
	if coverage.SampledSeconds != 12*60 || len(coverage.Warnings) > 0 {
		t.Errorf("coverage is %+v", coverage)
	}
}

func TestDamageIsReportedAndOutlived(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.sample(15)
	for _, key := range r.keys("") {
		if state.IsPart(key) {
			check(t, r.monitor.Records.Put(t.Context(), key, []byte("scribble")))
		}
	}
	s, coverage := r.recall()
	wantUnknown(t, "bytes in", s.Partitions[0].BytesInPerSec)
	wantWarning(t, coverage.Warnings, "damaged record")
	wantWarning(t, r.sample(1).Warnings, "the window that was filling is lost")
	r.sample(2)
	s, _ = r.recall()
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 1000, 0)
}

func TestRecordsOfANewerVersionAreLeftAlone(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	check(t, state.SaveLarge(t.Context(), r.monitor.Records, newKey(headPrefix, 7), formatVersion+1, []byte("later")))
	_, sampleErr := r.monitor.Sample(t.Context(), r)
	_, recallErr := r.monitor.FromWindows(t.Context(), r.snapshot())
	if !errors.Is(sampleErr, state.ErrNewer) || !errors.Is(recallErr, state.ErrNewer) || len(r.keys("")) != 2 {
		t.Errorf("got %v and %v, and the store holds %q", sampleErr, recallErr, r.keys(""))
	}
}

func TestVersion1RecordsOpenWhole(t *testing.T) {
	const fixture = "testdata/v1"
	r := newRig(t)
	r.create("orders", "delete", steady(), &fakeLog{perSecond: 20, recordBytes: 100})
	r.create("profiles", "compact", steady())
	r.groups["billing"] = "orders"
	if _, err := os.Stat(fixture); err != nil && *writeFixture {
		r.monitor.Records = state.Dir(fixture)
		r.sample(14)
	} else {
		r.pass(14 * time.Minute)
	}
	folder := t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS(fixture)))
	r.monitor.Records = state.Dir(folder)

	s, coverage := r.recall()
	for i, want := range [][2]float64{{1000, 1000}, {2000, 2000}, {1000, 0}} {
		wantRate(t, "bytes in", s.Partitions[i].BytesInPerSec, want[0], 0)
		wantRate(t, "bytes out", s.Partitions[i].BytesOutPerSec, want[1], 0)
	}
	if coverage.Windows != 2 || coverage.SampledSeconds != 13*60 || len(coverage.Warnings) > 0 {
		t.Errorf("coverage is %+v", coverage)
	}
	// The stored size of a record carries the next interval through compaction.
	r.topics["profiles"].logs[0].segments[0].bytes = 100
	next := r.sample(1)
	wantRate(t, "the next bytes in", next.BytesInPerSec, 4000, 0)
	wantRate(t, "the next bytes out", next.BytesOutPerSec, 3000, 0)
}
