package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Rollback is the way back from a change.
type Rollback struct {
	Change Change
	// Plan returns the partitions that reached their target to their first replicas, in their first order.
	Plan *reassignment.Plan
	// Changed are the partitions that are left out because they have moved again since, and Gone those that were deleted.
	Changed, Gone []cluster.PartitionID
}

// Rollback plans the way back from an ended change. Id 0 means the last that a person started.
func (e *Executor) Rollback(ctx context.Context, id int) (*Rollback, error) {
	r, err := e.endedChange(ctx, id)
	if err != nil {
		return nil, err
	}
	stored, err := loadPlan(ctx, e.Store, r)
	if err != nil {
		return nil, err
	}
	s, err := e.Cluster.Snapshot(ctx, admin.Query{Sizes: true})
	if err != nil {
		return nil, err
	}
	back := &Rollback{Change: r.Change, Plan: &reassignment.Plan{Intent: reassignment.Intent{ClusterID: s.ClusterID}}}
	for i := range stored.Moves {
		mv := &stored.Moves[i]
		if !r.Arrived.has(i) || mv.Inherited {
			continue
		}
		switch p, undo := find(s, &mv.Target), mv.reversed(); {
		case p == nil:
			back.Gone = append(back.Gone, mv.PartitionID)
		case arrived(&undo, p):
		case slices.Equal(p.Target(), mv.Replicas):
			back.Plan.Partitions = append(back.Plan.Partitions, undo)
			if len(undo.Replicas) < len(undo.From) {
				back.Plan.Intent.ReplicationFactor = len(undo.Replicas)
			}
		default:
			back.Changed = append(back.Changed, mv.PartitionID)
		}
	}
	return back, back.Plan.Normalize()
}

// reversed returns the entry that undoes a move. It names a directory only for a replica that changed its own.
func (m *move) reversed() reassignment.Target {
	undo := reassignment.Target{PartitionID: m.PartitionID, Replicas: m.From, From: m.Replicas, TopicID: m.TopicID}
	for _, c := range m.copies() {
		if !c.local {
			continue
		}
		if undo.LogDirs == nil {
			undo.LogDirs = slices.Repeat([]string{reassignment.AnyLogDir}, len(m.From))
		}
		undo.LogDirs[slices.Index(m.From, c.broker)] = cmp.Or(m.fromDirOn(c.broker), reassignment.AnyLogDir)
	}
	return undo
}

func (e *Executor) endedChange(ctx context.Context, id int) (*record, error) {
	j, err := e.peekJournal(ctx)
	if err != nil {
		return nil, err
	}
	if pending := j.Pending; pending != nil && (pending.ID == id || (id == 0 && pending.Origin == Person)) {
		return nil, fault.Refuse("change %d has not ended", pending.ID).WithHint("stop it with kbal cancel, then run kbal rollback again")
	}
	if id != 0 {
		return loadRecord(ctx, e.Store, id)
	}
	records, err := e.history(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(records, func(r *record) bool { return r.Origin == Person }); i >= 0 {
		return records[i], nil
	}
	return nil, fault.Refuse("%w: the history in %s has none that a person started", ErrUnknownChange, e.Store).
		WithHint("kbal status lists the changes; kbal rollback ID takes any of them")
}
