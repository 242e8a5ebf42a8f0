package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// ListOffsets takes these timestamps to mean an end of the log.
const (
	latestOffset        = -1
	earliestOffset      = -2
	earliestLocalOffset = -4
)

// offsetsTimeout keeps a hung broker from delaying the other brokers' offsets.
const offsetsTimeout = 15 * time.Second

type offsetMap = map[cluster.PartitionID]int64

// Offsets asks all leaders concurrently where the snapshot's logs start and
// end. It returns what it learned along with the first reason why any is missing.
func (c *Client) Offsets(ctx context.Context, s *cluster.Snapshot) (map[cluster.PartitionID]admin.Offsets, error) {
	ctx, cancel := context.WithTimeout(ctx, offsetsTimeout)
	defer cancel()
	var both sync.WaitGroup
	var starts offsetMap
	var startErr error
	both.Go(func() { starts, startErr = listOffsets(ctx, c.raw, offsetsRequest(s, earliestOffset)) })
	ends, err := listOffsets(ctx, c.raw, offsetsRequest(s, latestOffset))
	both.Wait()

	offsets := make(map[cluster.PartitionID]admin.Offsets, len(ends))
	for id, end := range ends {
		if start, ok := starts[id]; ok {
			offsets[id] = admin.Offsets{Start: min(start, end), End: end}
		}
	}
	return offsets, cmp.Or(err, startErr)
}

// listOffsets is raw because kadm would first copy the metadata of every partition, ask about leaderless ones too,
// and drop the remaining answers at one topic that the principal may not describe.
func listOffsets(ctx context.Context, client *kgo.Client, request *kmsg.ListOffsetsRequest) (offsetMap, error) {
	offsets := offsetMap{}
	if len(request.Topics) == 0 {
		return offsets, nil
	}
	var first error
	for _, shard := range client.RequestSharded(ctx, request) {
		if first = cmp.Or(first, shard.Err); shard.Err != nil {
			continue
		}
		first = cmp.Or(first, addOffsets(offsets, shard.Resp.(*kmsg.ListOffsetsResponse)))
	}
	if first != nil {
		return offsets, fmt.Errorf("list offsets: %w", first)
	}
	return offsets, nil
}

// offsetsRequest leaves out partitions without a leader, which no broker can answer for.
func offsetsRequest(s *cluster.Snapshot, end int64) *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	for _, t := range s.Topics {
		timestamp := end
		if end == earliestOffset && t.Configs[admin.RemoteStorage] == "true" {
			timestamp = earliestLocalOffset
		}
		topic := kmsg.ListOffsetsRequestTopic{Topic: t.Name}
		for _, p := range s.PartitionsOf(t.Name) {
			if !p.Leaderless() {
				partition := kmsg.NewListOffsetsRequestTopicPartition()
				partition.Partition, partition.Timestamp = p.Number, timestamp
				topic.Partitions = append(topic.Partitions, partition)
			}
		}
		if len(topic.Partitions) > 0 && !t.Deleting {
			request.Topics = append(request.Topics, topic)
		}
	}
	return request
}

// Commits asks all coordinators concurrently for every group's offsets. It fails unless all of them answer.
func (c *Client) Commits(ctx context.Context) (admin.Commits, error) {
	ctx, cancel := context.WithTimeout(ctx, offsetsTimeout)
	defer cancel()
	groups, err := c.adm.ListGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("list consumer groups: %w", err)
	}
	var names []string
	for name, group := range groups {
		// A group that assigns its own partitions has no protocol. Other protocols commit nothing.
		if group.ProtocolType == "consumer" || group.ProtocolType == "streams" || group.ProtocolType == "" {
			names = append(names, name)
		}
	}
	commits := admin.Commits{}
	for name, answer := range c.adm.FetchManyOffsets(ctx, names...) {
		if errors.Is(answer.Err, kerr.GroupIDNotFound) {
			continue
		}
		if answer.Err != nil {
			return nil, fmt.Errorf("read the offsets of group %q: %w", name, answer.Err)
		}
		commits[name] = offsetMap{}
		for topic, partitions := range answer.Fetched {
			for number, commit := range partitions {
				if commit.Err == nil && commit.At >= 0 {
					commits[name][cluster.PartitionID{Topic: topic, Number: number}] = commit.At
				}
			}
		}
	}
	return commits, nil
}
