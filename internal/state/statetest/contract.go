// Package statetest tests a [state.Store] against its contract.
package statetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
)

// Subject is one empty state.
type Subject struct {
	// Open returns a store on that state, as another process would.
	Open func() state.Store
	// Expire takes the lock away without telling its holder. It is nil if only the holder's death can do that.
	Expire func()
}

// Run runs the contract. fresh is called for each case.
func Run(t *testing.T, fresh func(t *testing.T) Subject) {
	for name, run := range map[string]func(suite){
		"an empty store":               suite.empty,
		"writes reach other processes": suite.writes,
		"listing by prefix":            suite.listing,
		"limits":                       suite.limits,
		"versions and damage":          suite.versions,
		"one holder at a time":         suite.exclusion,
		"one winner of a race":         suite.race,
		"a lost hold writes nothing":   suite.expiry,
	} {
		t.Run(name, func(t *testing.T) { run(suite{t, fresh(t)}) })
	}
}

type suite struct {
	*testing.T
	subject Subject
}

func (s suite) open() state.Store {
	store := s.subject.Open()
	s.Cleanup(func() { s.want(nil, store.Close()) })
	return store
}

// want requires that err is or wraps target. A nil target requires success.
func (s suite) want(target, err error) {
	s.Helper()
	if !errors.Is(err, target) {
		s.Fatalf("got error %v, want %v", err, target)
	}
}

func (s suite) put(r state.Records, key, value string) {
	s.Helper()
	s.want(nil, r.Put(s.Context(), key, []byte(value)))
}

func (s suite) wantValue(r state.Records, key, want string) {
	s.Helper()
	if got, err := r.Get(s.Context(), key); err != nil || string(got) != want {
		s.Errorf("%s holds %.40q, error %v; want %.40q", key, got, err, want)
	}
}

func (s suite) wantAbsent(r state.Records, key string) {
	s.Helper()
	_, err := r.Get(s.Context(), key)
	s.want(state.ErrNotFound, err)
}

func (s suite) wantKeys(r state.Records, prefix string, want ...string) {
	s.Helper()
	if got, err := r.List(s.Context(), prefix); err != nil || !slices.Equal(got, want) {
		s.Errorf("keys under %q are %v, error %v; want %v", prefix, got, err, want)
	}
}

func (s suite) lock(store state.Store, holder string) state.Lock {
	s.Helper()
	lock, err := store.Lock(s.Context(), holder)
	s.want(nil, err)
	return lock
}

func (s suite) empty() {
	store := s.open()
	s.wantAbsent(store, "journal")
	s.wantAbsent(store, state.LoadPrefix+"1")
	s.wantKeys(store, "")
	s.want(nil, store.Delete(s.Context(), "journal"))
}

func (s suite) writes() {
	writer, reader := s.open(), s.open()
	for _, key := range []string{"controls/pause", state.LoadPrefix + "latest"} {
		for _, value := range []string{"first", "", "\x00\xff binary", "last"} {
			s.put(writer, key, value)
			s.wantValue(reader, key, value)
		}
		s.want(nil, reader.Delete(s.Context(), key))
		s.wantAbsent(writer, key)
		s.wantAbsent(s.open(), key)
		s.put(writer, key, "back")
		s.wantValue(s.open(), key, "back")
	}
	value, err := reader.Get(s.Context(), "controls/pause")
	s.want(nil, err)
	clear(value)
	s.wantValue(reader, "controls/pause", "back")
}

func (s suite) listing() {
	store := s.open()
	for _, key := range []string{"plans/b", "load/2", "plans/a", "lost", "load/1", "plans-old", "history/x/y"} {
		s.put(store, key, key)
	}
	s.wantKeys(store, "plans/", "plans/a", "plans/b")
	s.wantKeys(store, "plans", "plans-old", "plans/a", "plans/b")
	s.wantKeys(store, "lo", "load/1", "load/2", "lost")
	s.wantKeys(store, state.LoadPrefix, "load/1", "load/2")
	s.wantKeys(store, "none/")
	s.wantKeys(s.open(), "", "history/x/y", "load/1", "load/2", "lost", "plans-old", "plans/a", "plans/b")
}

func (s suite) limits() {
	store := s.open()
	for _, key := range []string{"", "Upper", "a b", "../up", "a//b", "/root"} {
		if store.Put(s.Context(), key, []byte("x")) == nil {
			s.Errorf("the key %q is accepted", key)
		}
	}
	if store.Put(s.Context(), "big", make([]byte, state.MaxRecordBytes+1)) == nil {
		s.Error("a value over the limit is accepted")
	}
	s.wantKeys(store, "")

	var large []byte
	for i := 0; len(large) < 3*state.MaxRecordBytes; i++ {
		large = fmt.Appendln(large, i)
	}
	s.want(nil, state.SaveLarge(s.Context(), store, "plan", 1, large))
	got, err := state.LoadLarge(s.Context(), s.open(), "plan", 1)
	if err != nil || !bytes.Equal(got, large) {
		s.Errorf("a value of %d bytes comes back with %d, error %v", len(large), len(got), err)
	}
	s.want(nil, state.DeleteLarge(s.Context(), store, "plan"))
	s.wantKeys(store, "")
}

func (s suite) versions() {
	store := s.open()
	s.want(nil, state.Save(s.Context(), store, "roster", 2, "from the future"))
	_, err := state.LoadOrZero[string](s.Context(), store, "roster", 1)
	s.want(state.ErrNewer, err)
	s.want(state.ErrNewer, state.Save(s.Context(), store, "roster", 1, "from the past"))
	if got, err := state.Load[string](s.Context(), store, "roster", 2); got != "from the future" {
		s.Errorf("the newer record now holds %q, error %v", got, err)
	}
	for _, damaged := range []string{"", `{"version":1,"da`} {
		s.put(store, "journal", damaged)
		_, err = state.LoadOrZero[string](s.Context(), store, "journal", 1)
		s.want(state.ErrDamaged, err)
	}
}

func (s suite) exclusion() {
	first, second := s.open(), s.open()
	lock := s.lock(first, "kbal execute, pid 7 on alpha")
	s.want(nil, lock.Held(s.Context()))
	for _, rival := range []state.Store{second, first} {
		_, err := rival.Lock(s.Context(), "rival")
		s.want(state.ErrLocked, err)
		if fault.KindOf(err) != fault.Unfinished || !strings.HasSuffix(fmt.Sprint(err), "kbal execute, pid 7 on alpha") {
			s.Errorf("got %v, want an unfinished run that names the holder", err)
		}
	}
	s.put(lock, "journal", "held")
	s.put(second, "controls/pause", "from outside")
	s.wantValue(second, "journal", "held")
	s.wantValue(lock, "controls/pause", "from outside")
	s.want(nil, lock.Delete(s.Context(), "controls/pause"))
	s.wantAbsent(second, "controls/pause")

	s.want(nil, lock.Release(s.Context()))
	next := s.lock(second, "next")
	s.want(nil, lock.Release(s.Context()))
	s.wantEnded(lock)
	s.want(nil, next.Held(s.Context()))
	s.wantValue(next, "journal", "held")
	s.want(nil, next.Release(s.Context()))
}

// wantEnded tries to change "journal", and to add a load sample.
func (s suite) wantEnded(lock state.Lock) {
	s.Helper()
	s.want(state.ErrLockLost, lock.Put(s.Context(), "journal", []byte("late")))
	s.want(state.ErrLockLost, lock.Put(s.Context(), state.LoadPrefix+"late", []byte("late")))
	s.want(state.ErrLockLost, lock.Delete(s.Context(), "journal"))
	s.want(state.ErrLockLost, lock.Held(s.Context()))
}

func (s suite) race() {
	locks, errs := make([]state.Lock, 4), make([]error, 4)
	var all sync.WaitGroup
	for i := range locks {
		store := s.open()
		all.Go(func() { locks[i], errs[i] = store.Lock(s.Context(), fmt.Sprint("racer ", i)) })
	}
	all.Wait()
	winners := 0
	for i, err := range errs {
		if err != nil {
			s.want(state.ErrLocked, err)
			continue
		}
		winners++
		s.put(locks[i], "journal", "won")
		s.want(nil, locks[i].Release(s.Context()))
	}
	if winners != 1 {
		s.Errorf("%d runs got the lock: %v", winners, errs)
	}
}

func (s suite) expiry() {
	if s.subject.Expire == nil {
		s.Skip("a hold on this store ends only with its holder")
	}
	old := s.lock(s.open(), "old")
	s.put(old, "journal", "in time")
	s.subject.Expire()
	next := s.lock(s.open(), "next")
	s.wantEnded(old)
	s.want(nil, old.Release(s.Context()))
	s.want(nil, next.Held(s.Context()))
	s.wantValue(s.open(), "journal", "in time")
	s.wantKeys(next, "", "journal")
	s.want(nil, next.Release(s.Context()))
}
