package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Rollback is the plan that undoes a change.
type Rollback struct {
	Change Change
	// Plan returns the partitions that reached their target to their original replicas, in their original order.
	Plan *reassignment.Plan
	// Changed are the partitions that are left out because they have moved again since. Gone are those that were deleted.
	Changed, Gone []cluster.PartitionID
}

func changeToUndo(ctx context.Context, store journal.Store, id int) (*journal.Record, error) {
	j, err := store.Peek(ctx)
	if err != nil {
		return nil, err
	}
	if pending := j.Pending; pending != nil && (pending.ID == id || (id == 0 && pending.Origin == Person)) {
		return nil, fault.Refuse("change %d has not ended", pending.ID).
			WithHint("stop it with kbal cancel, then run kbal rollback again")
	}
	if id != 0 {
		return store.Ended(ctx, id)
	}
	r, err := store.Last(ctx, journal.ByPerson)
	if err == nil && r == nil {
		err = fault.Refuse("%w: the history in %s has none that a person started", ErrUnknownChange, store).
			WithHint("kbal status lists the changes; kbal rollback ID takes any of them")
	}
	return r, err
}

func rollbackOf(s *cluster.Snapshot, r *journal.Record, plan *journal.Plan) *Rollback {
	back := &Rollback{Change: r.Change, Plan: &reassignment.Plan{Intent: reassignment.Intent{ClusterID: s.ClusterID}}}
	for i := range plan.Moves {
		mv := &plan.Moves[i]
		if !r.Arrived.Has(i) || mv.Inherited {
			continue
		}
		undo := reassignment.Target{PartitionID: mv.PartitionID, Replicas: mv.From, From: mv.Replicas, TopicID: mv.TopicID}
		for _, c := range mv.Copies() {
			if c.Local {
				setLogDir(&undo, c.Broker, cmp.Or(mv.FromDirOn(c.Broker), reassignment.AnyLogDir))
			}
		}
		switch p := poll.Find(s, &mv.Target); {
		case p == nil:
			back.Gone = append(back.Gone, mv.PartitionID)
		case poll.Arrived(&undo, p):
		case slices.Equal(p.Target(), mv.Replicas):
			back.Plan.Partitions = append(back.Plan.Partitions, undo)
			if len(undo.Replicas) < len(undo.From) {
				back.Plan.Intent.ReplicationFactor = len(undo.Replicas)
			}
		default:
			back.Changed = append(back.Changed, mv.PartitionID)
		}
	}
	return back
}
