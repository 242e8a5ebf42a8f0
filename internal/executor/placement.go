package executor

import (
	"context"
	"errors"
	"slices"

	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Stage says where a partition stands against its plan.
type Stage string

// The stages of a partition.
const (
	Arrived Stage = "done"
	Running Stage = "running"
	Queued  Stage = "queued"
	// Diverged means that the partition is neither where it was nor where it is to be.
	Diverged Stage = "diverged"
	// Gone means that its topic has been deleted.
	Gone Stage = "gone"
)

// Placement is one partition of a plan, as the cluster shows it.
type Placement struct {
	cluster.PartitionID
	Stage    Stage                   `json:"state"`
	Target   []int32                 `json:"target"`
	Replicas []int32                 `json:"replicas"`
	Leader   cluster.Optional[int32] `json:"leader,omitzero"`
	// LeaderInPlace says that the target's first replica leads.
	LeaderInPlace bool `json:"leader_in_place"`
	// Stall is why the move gains nothing, if the last run found that.
	Stall string `json:"stall,omitzero"`
}

// place compares moves with the cluster. The record is nil for a plan that kbal has not run.
func place(s *cluster.Snapshot, moves []move, r *record) []Placement {
	l, stalls := newLook(s, nil, false), map[cluster.PartitionID]string{}
	if r == nil {
		r = &record{}
	}
	for _, stall := range r.Stalls {
		stalls[stall.PartitionID] = stall.Cause
	}
	undoing := setOf(r.Undoing)
	placements := make([]Placement, len(moves))
	for i := range moves {
		mv := &moves[i]
		at := Placement{PartitionID: mv.PartitionID, Stage: Gone, Target: mv.Replicas}
		if p := find(s, &mv.Target); p != nil {
			at.Stage, at.Replicas, at.Leader = stageOf(l, mv, p), p.Replicas, p.Leader
			at.LeaderInPlace = p.Leader.Or(mv.Replicas[0]) == mv.Replicas[0]
			if at.Stage == Queued && (r.Arrived.has(i) || (r.ID > 0 && mv.unchanged())) {
				at.Stage = Diverged
			} else if at.Stage == Diverged && undoing[i] {
				at.Stage = Running
			}
		}
		if at.Stage == Running || at.Stage == Queued {
			at.Stall = stalls[mv.PartitionID]
		}
		placements[i] = at
	}
	slices.SortFunc(placements, func(a, b Placement) int { return a.Compare(b.PartitionID) })
	return placements
}

func stageOf(l *look, mv *move, p *cluster.Partition) Stage {
	switch {
	case arrived(&mv.Target, p):
		return Arrived
	case movingTo(p, mv.Replicas), mv.Supersedes != nil && movingTo(p, mv.Supersedes):
		return Running
	case restsAt(p, mv.Replicas) && l.copyingBetweenDirs(&mv.Target):
		return Running
	case restsAt(p, mv.Replicas):
		return Queued
	case mv.From == nil && !p.Moving(), slices.Equal(p.Target(), mv.From), slices.Equal(p.Replicas, mv.Supersedes):
		return Queued
	case !p.Moving() && mv.From != nil && slices.Equal(p.Replicas, slices.Concat(mv.Replicas, slices.Sorted(slices.Values(minus(mv.From, mv.Replicas))))):
		// The move has ended this instant, and the answering broker has yet to hear of it.
		return Running
	}
	return Diverged
}

// peekPending returns the pending change and its plan without the lock, or nils.
func (e *Executor) peekPending(ctx context.Context) (*record, *storedPlan, error) {
	j, err := e.peekJournal(ctx)
	if err != nil || j.Pending == nil {
		return nil, nil, err
	}
	plan, err := loadPlan(ctx, e.Store, j.Pending)
	if errors.Is(err, state.ErrDamaged) {
		e.tell(Warning, "the plan of change %d is damaged; the next execute, verify or cancel sets the change aside: %v", j.Pending.ID, err)
		return nil, nil, nil
	}
	return j.Pending, plan, err
}

// Observe returns where the pending change's moves stand in a snapshot of all topics.
// It brings the change's progress up to date too, since Kafka copies on while no kbal runs.
func (e *Executor) Observe(ctx context.Context, s *cluster.Snapshot, change *Change) ([]Placement, error) {
	pending, plan, err := e.peekPending(ctx)
	if err != nil || pending == nil || pending.ID != change.ID {
		return nil, err
	}
	pending.setRate(change.Rate)
	m := newMachine(e.Settings, &journal{Pending: pending}, plan, errand{tend: true})
	m.seen, m.now = newLook(s, nil, false), e.Clock.Now()
	// A run that is under way knows the rate, and whether it is paused.
	underWay := m.now.Sub(pending.SavedAt) < saveEvery+2*e.Settings.Poll && pending.State != Held
	saved := pending.Progress
	changing, dropped := map[cluster.PartitionID]bool{}, map[cluster.PartitionID]bool{}
	for i := range plan.Moves {
		mv := &plan.Moves[i]
		changing[mv.PartitionID], dropped[mv.PartitionID] = !mv.unchanged(), pending.Dropped.has(i)
	}
	placements := filter(place(s, plan.Moves, pending), func(at Placement) bool {
		return changing[at.PartitionID] && (at.Stage != Queued || !dropped[at.PartitionID])
	})
	m.load()
	m.followAll(m.window)
	m.measure()
	if change.Progress = pending.Progress; underWay {
		change.Progress.BytesPerSec, change.Progress.SecondsLeft = saved.BytesPerSec, saved.SecondsLeft
	}
	return placements, nil
}

// Remaining returns the pending change's unfinished targets, as the journal has them.
func (e *Executor) Remaining(ctx context.Context) (queued, running []reassignment.Target, err error) {
	pending, plan, err := e.peekPending(ctx)
	if err != nil || pending == nil {
		return nil, nil, err
	}
	flying := setOf(pending.Flying)
	for i := range plan.Moves {
		switch mv := &plan.Moves[i]; {
		case flying[i]:
			running = append(running, mv.Target)
		case pending.open(i) && !mv.unchanged():
			queued = append(queued, mv.Target)
		}
	}
	return queued, running, nil
}
