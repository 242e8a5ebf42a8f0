package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

const reorderPrefix = "maintenance/lists/"

// Reorder is what a broker's maintenance has made of a partition that the broker led or was to lead.
type Reorder struct {
	cluster.PartitionID
	TopicID string `json:"topic_id,omitzero"`
	// Original and Leader are from before this maintenance, and before any other that had reordered the partition.
	Original []int32 `json:"original"`
	Leader   int32   `json:"leader"`
	// Replicas is the list for the time of the maintenance. It is Original where the list has been left alone.
	Replicas []int32 `json:"replicas"`
}

// Reorders holds the reorders of each broker's maintenance.
type Reorders map[int32][]Reorder

// LoadReorders returns the reorders of the brokers, and the brokers whose record is damaged.
func LoadReorders(ctx context.Context, r state.Records, brokers []int32) (all Reorders, damaged []int32, err error) {
	all = Reorders{}
	for _, id := range brokers {
		var reorders []Reorder
		data, err := state.LoadLarge(ctx, r, reorderKey(id), formatVersion)
		switch {
		case errors.Is(err, state.ErrNotFound):
		case errors.Is(err, state.ErrDamaged), err == nil && json.Unmarshal(data, &reorders) != nil:
			damaged = append(damaged, id)
		case err != nil:
			return nil, nil, err
		default:
			all[id] = reorders
		}
	}
	return all, damaged, nil
}

// SaveReorders replaces the reorders of a broker.
func SaveReorders(ctx context.Context, r state.Records, broker int32, reorders []Reorder) error {
	data, err := json.Marshal(reorders, state.Encoding)
	if err != nil {
		return err
	}
	return state.SaveLarge(ctx, r, reorderKey(broker), formatVersion, data)
}

// Forget removes all that is stored of the brokers' maintenance.
func Forget(ctx context.Context, r state.Records, brokers []int32) error {
	claims, err := Load(ctx, r)
	for _, id := range brokers {
		if err == nil {
			err = state.DeleteLarge(ctx, r, reorderKey(id))
		}
	}
	if err != nil {
		return err
	}
	return claims.Of(brokers).Delete(ctx, r)
}

// Unwind returns the snapshot as it would be if no maintenance had reordered a list.
func Unwind(ctx context.Context, r state.Records, s *cluster.Snapshot) (*cluster.Snapshot, error) {
	claims, err := Load(ctx, r)
	if err != nil || claims == nil {
		return s, err
	}
	all, _, err := LoadReorders(ctx, r, claims.Brokers())
	s = s.Clone()
	for _, reorders := range all {
		for _, reorder := range reorders {
			if p := s.Partition(reorder.PartitionID); p != nil && !p.Moving() && slices.Equal(p.Replicas, reorder.Replicas) {
				p.LogDirs, p.ReplicaBytes = inOrder(p.LogDirs, p, reorder.Original), inOrder(p.ReplicaBytes, p, reorder.Original)
				p.Replicas = reorder.Original
			}
		}
	}
	return s, err
}

// inOrder returns values that follow the partition's replicas in another order of those replicas.
func inOrder[T any](values []T, p *cluster.Partition, order []int32) (ordered []T) {
	for _, id := range order {
		if i := slices.Index(p.Replicas, id); i >= 0 && values != nil {
			ordered = append(ordered, values[i])
		}
	}
	return ordered
}

func reorderKey(broker int32) string { return fmt.Sprint(reorderPrefix, broker) }
