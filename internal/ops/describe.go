package ops

import (
	"context"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/pkg/cluster"
)

// DescribeRequest chooses partitions. With several filters, a partition has to pass any one.
type DescribeRequest struct {
	// Topics are shell globs, and none means all topics.
	Topics                                                 []string
	UnderReplicated, UnderMinISR, Unavailable, Reassigning bool
}

// Description is the chosen partitions, and all of the cluster's brokers.
type Description struct {
	Partitions []PartitionState `json:"partitions"`
	Brokers    []cluster.Broker `json:"-"`
}

// PartitionState is a partition and what follows from its lists.
type PartitionState struct {
	*cluster.Partition
	// ReplicationFactor is the length of the target during a move, when Replicas lists old and new together.
	ReplicationFactor int  `json:"replication_factor"`
	UnderReplicated   bool `json:"under_replicated"`
	UnderMinISR       bool `json:"under_min_isr"`
	Unavailable       bool `json:"unavailable"`
	Reassigning       bool `json:"reassigning"`
	Deleting          bool `json:"deleting,omitzero"`
}

// Describe returns the partitions that the request chooses.
func (s *Session) Describe(ctx context.Context, request DescribeRequest) (*Description, error) {
	snapshot, err := s.Snapshot(ctx, admin.Everything)
	if err != nil {
		return nil, err
	}
	topics, err := matchTopics(snapshot, request.Topics)
	if err != nil {
		return nil, err
	}
	description := &Description{Brokers: snapshot.Brokers}
	for _, topic := range topics {
		if request.UnderMinISR && !topic.MinISR.Known && topic.Name == topics[0].Name {
			s.Log.Warn("min.insync.replicas is not known, so 1 is assumed")
		}
		partitions := snapshot.PartitionsOf(topic.Name)
		for i := range partitions {
			p, health := &partitions[i], safety.HealthOf(snapshot, &partitions[i])
			state := PartitionState{
				Partition: p, ReplicationFactor: len(p.Target()), Reassigning: p.Moving(), Deleting: topic.Deleting,
				UnderReplicated: health.UnderReplicated, UnderMinISR: health.UnderMinISR, Unavailable: health.Unavailable,
			}
			if request.admits(state) {
				description.Partitions = append(description.Partitions, state)
			}
		}
	}
	return description, nil
}

func (r DescribeRequest) admits(p PartitionState) bool {
	filtered := r.UnderReplicated || r.UnderMinISR || r.Unavailable || r.Reassigning
	return !filtered || (r.UnderReplicated && p.UnderReplicated) || (r.UnderMinISR && p.UnderMinISR) ||
		(r.Unavailable && p.Unavailable) || (r.Reassigning && p.Reassigning)
}

func matchTopics(s *cluster.Snapshot, patterns []string) (topics []cluster.Topic, err error) {
	if len(patterns) == 0 {
		return s.Topics, nil
	}
	selected, err := glob.Select(s.TopicNames(), patterns, "the pattern")
	for i := range selected {
		if selected[i] {
			topics = append(topics, s.Topics[i])
		}
	}
	return topics, err
}
