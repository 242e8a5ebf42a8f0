package ops

import (
	"context"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/auto/healer"
	"github.com/kbal/kbal/internal/executor"
)

// A status shows these in place of executor.Arrived and executor.Running.
const (
	Assigned    executor.Stage = "assigned"
	Reassigning executor.Stage = "reassigning"
)

// Status is what kbal is doing to a cluster, and what it has done.
type Status struct {
	executor.Standing
	// Partitions are those of the pending change.
	Partitions []executor.Placement `json:"partitions"`
	// OthersMoving counts the moves that are not the pending change's.
	OthersMoving int `json:"others_moving"`
	// QueuedRF lists the declared changes of replication factor that auto has yet to make.
	QueuedRF []healer.QueuedRF `json:"queued_replication_factors"`
	History  []executor.Change `json:"history"`
}

// Standing returns what is pending, paused and owed, from the state alone.
func (s *Session) Standing(ctx context.Context) (executor.Standing, error) {
	e, err := s.Executor(ctx, nil)
	if err != nil {
		return executor.Standing{}, err
	}
	return e.Standing(ctx)
}

// Status returns the pending change, as the cluster shows it now, and the history.
func (s *Session) Status(ctx context.Context) (*Status, error) {
	e, err := s.Executor(ctx, nil)
	if err != nil {
		return nil, err
	}
	status := &Status{}
	if status.Standing, err = e.Standing(ctx); err != nil {
		return nil, err
	}
	if status.History, err = e.History(ctx); err != nil {
		return nil, err
	}
	snapshot, err := s.Snapshot(ctx, admin.Query{Sizes: status.Pending != nil})
	if err != nil {
		return nil, err
	}
	if status.QueuedRF, err = s.queuedRF(ctx, snapshot); err != nil {
		return nil, err
	}
	if status.Pending != nil {
		if status.Partitions, err = e.Observe(ctx, snapshot, status.Pending); err != nil {
			return nil, err
		}
	}
	for i := range snapshot.Partitions {
		if snapshot.Partitions[i].Moving() {
			status.OthersMoving++
		}
	}
	for i := range status.Partitions {
		switch at := &status.Partitions[i]; at.Stage {
		case executor.Arrived:
			at.Stage = Assigned
		case executor.Running:
			if at.Stage = Reassigning; snapshot.Partition(at.PartitionID).Moving() {
				status.OthersMoving--
			}
		}
	}
	return status, nil
}

// Change returns one change, pending or ended.
func (s *Session) Change(ctx context.Context, id int) (executor.Change, error) {
	e, err := s.Executor(ctx, nil)
	if err != nil {
		return executor.Change{}, err
	}
	return e.Change(ctx, id)
}

// Rollback returns the plan that undoes an ended change. Id 0 means the last change that a person started.
func (s *Session) Rollback(ctx context.Context, id int) (*executor.Rollback, error) {
	e, err := s.Executor(ctx, nil)
	if err != nil {
		return nil, err
	}
	return e.Rollback(ctx, id)
}
