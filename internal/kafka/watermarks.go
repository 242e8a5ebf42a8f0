package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// Asked for the latest offset, a broker tells a consumer the high watermark, and a debugging client the log's end.
const consumerID, debuggerID = -1, -2

// watermarkDeadline keeps one slow leader from holding up a poll.
const watermarkDeadline = 3 * time.Second

// Watermarks asks all leaders at once. The requests are raw because kadm cannot ask for the log's end.
func (c *Client) Watermarks(
	ctx context.Context, byLeader map[int32][]cluster.PartitionID,
) (map[cluster.PartitionID]admin.Watermarks, admin.Failures[int32]) {
	marks, failures := map[cluster.PartitionID]admin.Watermarks{}, admin.Failures[int32]{}
	var mu sync.Mutex
	var leaders sync.WaitGroup
	for leader, ids := range byLeader {
		leaders.Go(func() {
			own, err := readWatermarks(ctx, c.raw.Broker(int(leader)), ids)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(marks, own)
			note(failures, leader, err)
		})
	}
	leaders.Wait()
	return marks, failures
}

// readWatermarks sends both requests without waiting, so that the broker answers them back to back however far away it
// is. It fails only if no partition has both answers, since a leader that has just changed is no trouble.
func readWatermarks(
	ctx context.Context, leader kmsg.Requestor, ids []cluster.PartitionID,
) (map[cluster.PartitionID]admin.Watermarks, error) {
	var both sync.WaitGroup
	var highs offsetMap
	var highErr error
	both.Go(func() { highs, highErr = latestOffsets(ctx, leader, ids, consumerID) })
	ends, err := latestOffsets(ctx, leader, ids, debuggerID)
	both.Wait()
	marks := make(map[cluster.PartitionID]admin.Watermarks, len(ends))
	for id, end := range ends {
		if high, ok := highs[id]; ok {
			marks[id] = admin.Watermarks{High: min(high, end), End: end}
		}
	}
	if len(marks) > 0 {
		return marks, nil
	}
	return nil, cmp.Or(err, highErr)
}

func latestOffsets(ctx context.Context, leader kmsg.Requestor, ids []cluster.PartitionID, as int32) (offsetMap, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID = as
	for _, id := range slices.SortedFunc(slices.Values(ids), cluster.PartitionID.Compare) {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != id.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: id.Topic})
		}
		partition, topic := kmsg.NewListOffsetsRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		partition.Partition, partition.Timestamp = id.Number, latestOffset
		topic.Partitions = append(topic.Partitions, partition)
	}
	response, err := ask[*kmsg.ListOffsetsResponse](ctx, leader, request, watermarkDeadline)
	if err != nil {
		return nil, err
	}
	offsets := offsetMap{}
	return offsets, addOffsets(offsets, response)
}

// addOffsets adds the offsets of a response, and returns the first error of a partition.
func addOffsets(offsets offsetMap, response *kmsg.ListOffsetsResponse) (first error) {
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			id := cluster.PartitionID{Topic: t.Topic, Number: p.Partition}
			if p.ErrorCode == 0 && p.Offset >= 0 {
				offsets[id] = p.Offset
			} else if first == nil && p.ErrorCode != 0 {
				first = fmt.Errorf("%s: %w", id, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	return first
}
