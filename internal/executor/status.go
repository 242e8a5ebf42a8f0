package executor

import (
	"fmt"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/executor/sets"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

// Standing is what is pending, paused and owed.
type Standing struct {
	Pending *Change `json:"pending"`
	Paused  bool    `json:"paused"`
	// PausedUntil is zero for a pause that lasts until kbal resume.
	PausedUntil time.Time `json:"paused_until,omitzero"`
	// HeldUntil is the end of the hour after a cancel, and zero once that is over.
	HeldUntil time.Time `json:"held_until,omitzero"`
	// Owed describes the clean-ups that earlier runs could not do.
	Owed []string `json:"owed"`
}

// standingOf shows the pending change as it will be once a run has obeyed the controls.
func standingOf(j *journal.Journal, controls journal.Controls, now time.Time) (s Standing) {
	if s.Paused = controls.Active(journal.Pause, now); s.Paused {
		s.PausedUntil = controls[journal.Pause].Until
	}
	if controls.Active(journal.Hold, now) {
		s.HeldUntil = controls[journal.Hold].Until
	}
	if j.Pending == nil {
		s.Owed = j.Owed()
		return s
	}
	s.Pending = &j.Pending.Change
	if c, ok := controls.For(journal.SetRate, j.Pending); ok {
		s.Pending.SetRate(units.Rate(c.BytesPerSec))
	}
	if _, ok := controls.For(journal.Cancel, j.Pending); ok {
		s.Pending.State = Cancelling
	}
	return s
}

// HoldReason returns why an unattended run may neither start nor resume a change, or "".
func (s Standing) HoldReason() string {
	switch {
	case s.Paused && s.PausedUntil.IsZero():
		return "paused until kbal resume"
	case s.Paused:
		return "paused until " + s.PausedUntil.Format(time.RFC3339)
	case !s.HeldUntil.IsZero():
		return fmt.Sprintf("held after a cancel until %s, or kbal resume", s.HeldUntil.Format(time.RFC3339))
	case s.Pending != nil && s.Pending.State == Held:
		return fmt.Sprintf("change %d was interrupted, and is held until kbal execute or kbal cancel", s.Pending.ID)
	}
	return ""
}

// Stage says how far a partition has come on the way to its target.
type Stage string

// The stages of a partition.
const (
	Arrived  Stage = "done"
	Running  Stage = "running"
	Queued   Stage = "queued"
	Diverged Stage = "diverged" // The partition is on neither its original replicas nor its target.
	Gone     Stage = "gone"     // Its topic has been deleted.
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
	// Stall is why the move makes no progress, if the last run found it stalled.
	Stall string `json:"stall,omitzero"`
}

// placements compares moves with the cluster. The record is blank for a plan that kbal has not run.
func placements(seen *poll.Observation, moves []journal.Move, r *journal.Record) []Placement {
	stalls, undoing := map[cluster.PartitionID]string{}, sets.Of(r.Undoing)
	for _, stall := range r.Stalls {
		stalls[stall.PartitionID] = stall.Cause
	}
	all := make([]Placement, len(moves))
	for i := range moves {
		mv := &moves[i]
		at := Placement{PartitionID: mv.PartitionID, Stage: Gone, Target: mv.Replicas}
		if p := poll.Find(seen.Snapshot, &mv.Target); p != nil {
			at.Stage, at.Replicas, at.Leader = stageOf(seen, mv, p), p.Replicas, p.Leader
			at.LeaderInPlace = p.Leader.Or(mv.Replicas[0]) == mv.Replicas[0]
		}
		if at.Stage == Queued && (r.Arrived.Has(i) || (r.ID > 0 && mv.Unchanged())) {
			at.Stage = Diverged
		} else if at.Stage == Diverged && undoing[i] {
			at.Stage = Running
		}
		if at.Stage == Running || at.Stage == Queued {
			at.Stall = stalls[mv.PartitionID]
		}
		all[i] = at
	}
	slices.SortFunc(all, func(a, b Placement) int { return a.Compare(b.PartitionID) })
	return all
}

// pendingPlacements leaves out the entries that change nothing, and the moves that were dropped before they started.
func pendingPlacements(seen *poll.Observation, plan *journal.Plan, pending *journal.Record) []Placement {
	unchanged, dropped := map[cluster.PartitionID]bool{}, map[cluster.PartitionID]bool{}
	for i, mv := range plan.Moves {
		unchanged[mv.PartitionID], dropped[mv.PartitionID] = mv.Unchanged(), pending.Dropped.Has(i)
	}
	return sets.Filter(placements(seen, plan.Moves, pending), func(at Placement) bool {
		return !unchanged[at.PartitionID] && (at.Stage != Queued || !dropped[at.PartitionID])
	})
}

func stageOf(seen *poll.Observation, mv *journal.Move, p *cluster.Partition) Stage {
	switch {
	case poll.Arrived(&mv.Target, p):
		return Arrived
	case isRunning(seen, mv, p):
		return Running
	case poll.RestsAt(p, mv.Replicas), mv.From == nil && !p.Moving(),
		slices.Equal(p.Target(), mv.From), slices.Equal(p.Replicas, mv.Supersedes):
		return Queued
	case poll.RestsAt(p, slices.Concat(mv.Replicas, sets.Sorted(sets.Minus(mv.From, mv.Replicas)))):
		// The controller has just ended the move, and the broker that answered still lists the old and new replicas.
		return Running
	}
	return Diverged
}
