package restart

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/hook"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	rollKey       = "roll/journal"
	runnerKey     = "roll/runner"
	formatVersion = 1
	// A running roll saves its journal at least every saveEvery. After silenceLimit without that, another may take over.
	saveEvery    = 5 * time.Second
	silenceLimit = 30 * time.Second
)

// RollState is how a roll stands.
type RollState string

// The states of a roll. One that is Interrupted or Failed can go on.
const (
	Running     RollState = "running"
	Interrupted RollState = "interrupted"
	Failed      RollState = "failed"
	Cancelled   RollState = "cancelled"
	Finished    RollState = "done"
)

// Stage is how far one broker of a roll has come.
type Stage string

// A broker goes through these stages in order, unless a person passes it over.
const (
	Queued Stage = "queued"
	// Chosen is a broker whose maintenance may have started, and whose command has not.
	Chosen Stage = "chosen"
	// Commanded is stored before the command runs, and Away once the broker has been seen to leave.
	Commanded Stage = "commanded"
	Away      Stage = "away"
	Restarted Stage = "restarted"
	Passed    Stage = "skipped"
)

// Member is one broker of a roll.
type Member struct {
	ID    int32  `json:"id"`
	Rack  string `json:"rack,omitzero"`
	Host  string `json:"host,omitzero"`
	Stage Stage  `json:"stage"`
}

// Roll is a restart of brokers in turn.
type Roll struct {
	State   RollState `json:"state"`
	Started time.Time `json:"started"`
	// Updated is when the roll last saved this, which for one that has ended is its end.
	Updated time.Time `json:"updated"`
	ByRack  bool      `json:"by_rack"`
	Brokers []Member  `json:"brokers"`
	// Doing says what a running roll waits for, or why it has failed.
	Doing string `json:"doing,omitzero"`
}

// Unfinished reports whether the same command would carry the roll on.
func (r *Roll) Unfinished() bool { return r != nil && r.State != Finished && r.State != Cancelled }

// In returns the brokers that are in one of the stages.
func (r *Roll) In(stages ...Stage) []int32 {
	members := lists.Filter(r.Brokers, func(m Member) bool { return slices.Contains(stages, m.Stage) })
	return lists.Map(members, func(m Member) int32 { return m.ID })
}

func (r *Roll) member(id int32) *Member {
	if i := slices.IndexFunc(r.Brokers, func(m Member) bool { return m.ID == id }); i >= 0 {
		return &r.Brokers[i]
	}
	return nil
}

func (r *Roll) set(stage Stage, ids ...int32) {
	for _, id := range ids {
		r.member(id).Stage = stage
	}
}

// record is the stored form of a roll.
type record struct {
	Roll
	// Command is a checksum, since the command itself may hold a secret. Asked is the brokers that were named.
	Command string  `json:"command"`
	Asked   []int32 `json:"asked,omitempty"`
	// Witnesses are the topics whose ISRs are watched for the departure of the chosen brokers.
	Witnesses []string `json:"witnesses,omitempty"`
	// Jobs holds the commands whose end has not been seen.
	Jobs map[int32]hook.Job `json:"jobs,omitempty"`
}

// runner is the one process that may carry the roll on.
type runner struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

func thisProcess() runner {
	host, _ := os.Hostname()
	return runner{ID: rand.Text(), Host: words.Valid(host), PID: os.Getpid()}
}

func loadRunner(ctx context.Context, store state.Records) (runner, error) {
	who, err := state.LoadOrZero[runner](ctx, store, runnerKey, formatVersion)
	if errors.Is(err, state.ErrDamaged) {
		err = nil
	}
	return who, err
}

// loadRecord returns the last roll or nil, and the process that runs it if there is one. Taking a live process for
// dead does no harm, since it stops as soon as another is stored as the runner.
func loadRecord(ctx context.Context, store state.Records, now time.Time) (*record, *runner, error) {
	stored, err := state.Load[record](ctx, store, rollKey, formatVersion)
	switch {
	case errors.Is(err, state.ErrNotFound):
		return nil, nil, nil
	case errors.Is(err, state.ErrDamaged):
		return nil, nil, fault.Fail("%w", err).
			WithHint("kbal roll --cancel discards it; then name the brokers that are left with --brokers")
	case err != nil || stored.State != Running:
		return &stored, nil, err
	}
	who, err := loadRunner(ctx, store)
	dead := who.Host == thisProcess().Host && !hook.Exists(who.PID)
	if dead || who.ID == "" || now.Sub(stored.Updated) > silenceLimit {
		stored.State, stored.Doing = Interrupted, ""
		return &stored, nil, err
	}
	return &stored, &who, err
}

// LastRoll returns the roll that runs or that ran last, or nil.
func LastRoll(ctx context.Context, store state.Records, now time.Time) (*Roll, error) {
	stored, _, err := loadRecord(ctx, store, now)
	if err != nil || stored == nil {
		return nil, err
	}
	return &stored.Roll, nil
}
