package kafka

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// partitionsPerWrite is half of the changes that a controller takes in one request.
const partitionsPerWrite = 5000

type (
	moveList          = map[cluster.PartitionID]kmsg.ListPartitionReassignmentsResponseTopicPartition
	partitionFailures = admin.Failures[cluster.PartitionID]
)

func (s *survey) listMoves(ctx context.Context) (moveList, error) {
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	request.TimeoutMillis = int32(controllerDeadline.Milliseconds())
	response, err := askController(ctx, s, request, func(r *kmsg.ListPartitionReassignmentsResponse) int16 { return r.ErrorCode })
	if err == nil && response.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
		return nil, admin.Denied(admin.Describe)
	}
	if err == nil {
		err = reassigning.failure(response.ErrorCode, response.ErrorMessage, "")
	}
	if err != nil {
		return nil, fmt.Errorf("ask the controller for the moves under way: %w", err)
	}
	moves := moveList{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			moves[cluster.PartitionID{Topic: t.Topic, Number: p.Partition}] = p
		}
	}
	return moves, nil
}

// Reassign starts moves.
func (c *Client) Reassign(ctx context.Context, targets map[cluster.PartitionID][]int32) (admin.Failures[cluster.PartitionID], error) {
	return c.writePartitions(ctx, slices.Collect(maps.Keys(targets)), func(s *survey, batch []cluster.PartitionID, failures partitionFailures) error {
		// Kafka takes a nil list for a cancel, and refuses an empty one.
		return s.assign(ctx, batch, failures, func(id cluster.PartitionID) []int32 { return append([]int32{}, targets[id]...) })
	})
}

// CancelMoves stops moves.
func (c *Client) CancelMoves(ctx context.Context, partitions []cluster.PartitionID) (admin.Failures[cluster.PartitionID], error) {
	return c.writePartitions(ctx, partitions, func(s *survey, batch []cluster.PartitionID, failures partitionFailures) error {
		return s.assign(ctx, batch, failures, func(cluster.PartitionID) []int32 { return nil })
	})
}

// ElectPreferred makes first replicas lead.
func (c *Client) ElectPreferred(ctx context.Context, partitions []cluster.PartitionID) (admin.Failures[cluster.PartitionID], error) {
	return c.writePartitions(ctx, partitions, func(s *survey, batch []cluster.PartitionID, failures partitionFailures) error {
		return s.elect(ctx, batch, failures)
	})
}

// writePartitions calls send for sorted batches of a size that the controller takes.
func (c *Client) writePartitions(
	ctx context.Context, ids []cluster.PartitionID, send func(*survey, []cluster.PartitionID, partitionFailures) error,
) (partitionFailures, error) {
	failures := partitionFailures{}
	if len(ids) == 0 {
		return failures, nil
	}
	s, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), cluster.PartitionID.Compare))
	for batch := range slices.Chunk(ids, partitionsPerWrite) {
		if err := send(s, batch, failures); err != nil {
			return nil, err
		}
	}
	return failures, nil
}

// byTopic splits sorted ids into each topic's run.
func byTopic(ids []cluster.PartitionID) iter.Seq2[string, []cluster.PartitionID] {
	return func(yield func(string, []cluster.PartitionID) bool) {
		for first, end := 0, 0; first < len(ids); first = end {
			for end < len(ids) && ids[end].Topic == ids[first].Topic {
				end++
			}
			if !yield(ids[first].Topic, ids[first:end]) {
				return
			}
		}
	}
}

func (s *survey) assign(ctx context.Context, batch []cluster.PartitionID, failures partitionFailures, target func(cluster.PartitionID) []int32) error {
	if !s.supports(kmsg.AlterPartitionAssignments, 0) {
		return reassigning.forbidden("its brokers do not offer the call")
	}
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.TimeoutMillis = int32(controllerDeadline.Milliseconds())
	for name, ids := range byTopic(batch) {
		topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: name}
		for _, id := range ids {
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: id.Number, Replicas: target(id)})
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := askController(ctx, s, request, func(r *kmsg.AlterPartitionAssignmentsResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			note(failures, cluster.PartitionID{Topic: t.Topic, Number: p.Partition}, reassigning.failure(p.ErrorCode, p.ErrorMessage, t.Topic))
		}
	}
	return reassigning.failure(response.ErrorCode, response.ErrorMessage, "")
}

func (s *survey) elect(ctx context.Context, batch []cluster.PartitionID, failures partitionFailures) error {
	if !s.supports(kmsg.ElectLeaders, 0) {
		return electing.forbidden("its brokers do not offer the call")
	}
	request := kmsg.NewPtrElectLeadersRequest()
	request.TimeoutMillis = int32(controllerDeadline.Milliseconds())
	for name, ids := range byTopic(batch) {
		topic := kmsg.ElectLeadersRequestTopic{Topic: name}
		for _, id := range ids {
			topic.Partitions = append(topic.Partitions, id.Number)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := askController(ctx, s, request, electionCode)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			note(failures, cluster.PartitionID{Topic: t.Topic, Number: p.Partition}, electing.failure(p.ErrorCode, p.ErrorMessage, t.Topic))
		}
	}
	return electing.failure(response.ErrorCode, nil, "")
}

// electionCode finds the refusal of a broker that is not the controller, which it gives for each partition.
func electionCode(r *kmsg.ElectLeadersResponse) int16 {
	if r.ErrorCode == 0 && len(r.Topics) > 0 && len(r.Topics[0].Partitions) > 0 {
		return r.Topics[0].Partitions[0].ErrorCode
	}
	return r.ErrorCode
}
