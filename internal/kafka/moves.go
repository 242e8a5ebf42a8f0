package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// partitionsPerWrite is half of the 10,000 changes that a controller accepts in one request.
const partitionsPerWrite = 5000

type (
	moveList = map[cluster.PartitionID]kmsg.ListPartitionReassignmentsResponseTopicPartition
	// batchWriter sends one request about a batch of partitions, and adds those that fail to failures.
	batchWriter func(ctx context.Context, s *session, batch kadm.TopicsList, failures admin.PartitionFailures) error
)

// noControllerCodes are a broker's answers when it finds no controller.
var noControllerCodes = []int16{kerr.RequestTimedOut.Code, kerr.NotController.Code}

// listMoves is raw because kadm can list the moves only of partitions that it is given.
func listMoves(ctx context.Context, s *session) (moveList, error) {
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	request.TimeoutMillis = int32(controllerDeadline.Milliseconds())
	code := func(r *kmsg.ListPartitionReassignmentsResponse) int16 { return r.ErrorCode }
	response, err := askController(ctx, s, reassigning, request, code)
	if err == nil && response.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
		return nil, admin.Denied(admin.Describe)
	}
	if errors.Is(err, errNoAnswer) || errors.Is(err, admin.ErrBrokerDown) ||
		(err == nil && slices.Contains(noControllerCodes, response.ErrorCode)) {
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		return nil, fmt.Errorf("%w when asked for the moves under way: %w", admin.ErrNoController, err)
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

// assignTo returns the writer that gives each partition its target. A nil target cancels the partition's move.
// The request is raw because kadm sends it to a cached controller id, which in KRaft is a random broker that may
// have hung, and because kadm sends nothing for the empty batch that checks the right.
func assignTo(target func(cluster.PartitionID) []int32) batchWriter {
	return func(ctx context.Context, s *session, batch kadm.TopicsList, failures admin.PartitionFailures) error {
		request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		request.TimeoutMillis = int32(controllerDeadline.Milliseconds())
		for _, t := range batch {
			topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: t.Topic}
			for _, number := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{
					Partition: number, Replicas: target(cluster.PartitionID{Topic: t.Topic, Number: number}),
				})
			}
			request.Topics = append(request.Topics, topic)
		}
		code := func(r *kmsg.AlterPartitionAssignmentsResponse) int16 { return r.ErrorCode }
		response, err := askController(ctx, s, reassigning, request, code)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				id := cluster.PartitionID{Topic: t.Topic, Number: p.Partition}
				note(failures, id, reassigning.failure(p.ErrorCode, p.ErrorMessage, t.Topic))
			}
		}
		return reassigning.failure(response.ErrorCode, response.ErrorMessage, "")
	}
}

// electPreferred is raw because kadm drops every error of the whole request but a missing right.
func electPreferred(ctx context.Context, s *session, batch kadm.TopicsList, failures admin.PartitionFailures) error {
	request := kmsg.NewPtrElectLeadersRequest()
	request.TimeoutMillis = int32(controllerDeadline.Milliseconds())
	for _, t := range batch {
		request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	response, err := askController(ctx, s, electing, request, electionCode)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			id := cluster.PartitionID{Topic: t.Topic, Number: p.Partition}
			note(failures, id, electing.failure(p.ErrorCode, p.ErrorMessage, t.Topic))
		}
	}
	return electing.failure(response.ErrorCode, nil, "")
}

// electionCode returns the response's code, or else its first partition's, where a broker puts NOT_CONTROLLER.
func electionCode(r *kmsg.ElectLeadersResponse) int16 {
	if r.ErrorCode == 0 && len(r.Topics) > 0 && len(r.Topics[0].Partitions) > 0 {
		return r.Topics[0].Partitions[0].ErrorCode
	}
	return r.ErrorCode
}
