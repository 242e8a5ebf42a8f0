// Package executor runs a plan on a cluster, within a throttle and through any crash.
//
// The decisions are made by a machine that does no I/O: its step takes the
// controls, a look at the cluster and the time, and returns actions. The loop
// around it owes the machine three things, in order: save the journal, write
// the throttles, and only then start moves. The cluster is the truth and the
// journal is memory, so a step is safe after a crash between any two actions.
//
// A method that takes a lock acts on the cluster, and its caller holds the lock
// throughout. The others never wait for it.
package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/units"
)

// The errors that callers branch on.
var (
	// ErrPending refuses a change because another is unfinished.
	ErrPending = errors.New("another change is pending")
	// ErrOthersMoving refuses a change because moves outside its plan are running.
	ErrOthersMoving = errors.New("moves outside this plan are running")
	// ErrNothingPending means that there is no change to carry on or to control.
	ErrNothingPending = errors.New("no change is pending")
	// ErrUnknownChange means that the history has no change of that id.
	ErrUnknownChange = errors.New("no such change")
	// ErrOutOfTime ends a run at its deadline.
	ErrOutOfTime = errors.New("out of time")
	// ErrPaused ends an unattended run that may start nothing.
	ErrPaused = errors.New("paused")
	// ErrStopped ends a run whose watcher asked for it.
	ErrStopped = errors.New("stopped")
	// ErrYielded ends a run that another process asked to make way.
	ErrYielded = errors.New("this run made way")
)

// Executor carries out changes on one cluster.
type Executor struct {
	Cluster  admin.Cluster
	Store    state.Store
	Clock    clock.Clock
	Settings Settings
	// Report is told what happens. It may be nil.
	Report func(Event)
}

// Settings are the limits that a run keeps to.
type Settings struct {
	// Rate is the throttle of a new change, for each broker and direction.
	Rate units.Rate
	// LogDirRate throttles copies between a broker's own disks. If nil, they follow the change's rate.
	LogDirRate *units.Rate
	Brokers    map[int32]BrokerSettings
	// PerBroker bounds the moves into a broker and, apart from those, the moves out of it.
	PerBroker int
	// Concurrency bounds the moves in flight.
	Concurrency  int
	MaxDiskUsage units.Share
	Poll         time.Duration
	// StallAfter is how long a move may gain nothing before it is reported.
	StallAfter time.Duration
	// GiveUpAfter is how long all moves may stall before the run ends.
	GiveUpAfter time.Duration
	// FastForward skips the polls at which no move can have ended. It is for rehearsals.
	FastForward bool
}

// BrokerSettings are one broker's own limits. A zero field sets none.
type BrokerSettings struct {
	LeaderRate, FollowerRate units.Rate
	// DiskBytes stands in for the capacity that Kafka reports.
	DiskBytes int64
}

// DefaultSettings returns the settings of a run that was told nothing.
func DefaultSettings() Settings {
	return Settings{
		Rate:         50_000_000,
		PerBroker:    5,
		Concurrency:  1000,
		MaxDiskUsage: 0.85,
		Poll:         time.Second,
		StallAfter:   30 * time.Second,
		GiveUpAfter:  30 * time.Minute,
	}
}

// EventKind says how an event is shown.
type EventKind int

const (
	// Note tells of a step in the run.
	Note EventKind = iota
	// Warning tells of something that a person may have to act on.
	Warning
	// Tick carries the progress after a poll.
	Tick
)

// Event is something that a run has to tell.
type Event struct {
	At       time.Time
	Kind     EventKind
	Text     string
	Progress Progress
}

func (e *Executor) tell(kind EventKind, format string, args ...any) {
	e.report(Event{At: e.Clock.Now(), Kind: kind, Text: fmt.Sprintf(format, args...)})
}

func (e *Executor) report(events ...Event) {
	for _, event := range events {
		if e.Report != nil {
			e.Report(event)
		}
	}
}

// cleanupGrace bounds what is still done once a context has ended.
const cleanupGrace = 10 * time.Second

// Lock takes the lock for a holder, and returns it with the function that frees it.
func (e *Executor) Lock(ctx context.Context, holder string) (state.Lock, func(), error) {
	lock, err := e.Store.Lock(ctx, holder)
	if err != nil {
		return nil, nil, err
	}
	return lock, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupGrace)
		defer cancel()
		if err := lock.Release(ctx); err != nil {
			e.tell(Warning, "the lock stays until it expires: %v", err)
		}
	}, nil
}
