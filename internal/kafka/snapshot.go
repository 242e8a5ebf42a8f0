package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

var _ admin.Cluster = (*Client)(nil)

// Snapshot reads the cluster. A broker that does not answer leaves its own sizes and configs unknown.
func (c *Client) Snapshot(ctx context.Context, query admin.Query) (*cluster.Snapshot, error) {
	snapshot, err := c.trySnapshot(ctx, query)
	if err == nil || ctx.Err() != nil || errors.Is(err, admin.ErrDenied) {
		return snapshot, err
	}
	// The contact may have stopped halfway. Another gets its turn at once, unless a deadline has been waited out already.
	if c.route.dropContact(); errors.Is(err, errNoAnswer) {
		return nil, err
	}
	return c.trySnapshot(ctx, query)
}

func (c *Client) trySnapshot(ctx context.Context, query admin.Query) (*cluster.Snapshot, error) {
	s, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.readAssignments(ctx, query.Topics)
	if err != nil {
		return nil, err
	}
	if query.Configs {
		if err := s.readTopicConfigs(ctx, snapshot); err != nil {
			return nil, fmt.Errorf("read the topics' configs: %w", err)
		}
	}
	if err := s.readEligibleLeaders(ctx, snapshot); err != nil {
		return nil, fmt.Errorf("read the eligible leader replicas: %w", err)
	}
	if query.Configs || query.Sizes {
		if err := s.readBrokers(ctx, snapshot, query); err != nil {
			return nil, err
		}
	}
	return snapshot, nil
}

// readAssignments reads the metadata between two lists of the moves, since metadata alone does not show that a partition moves.
func (s *survey) readAssignments(ctx context.Context, topics []string) (*cluster.Snapshot, error) {
	before, err := s.listMoves(ctx)
	if err != nil {
		return nil, err
	}
	metadata, err := s.metadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	after, err := s.listMoves(ctx)
	if err != nil {
		return nil, err
	}
	snapshot := &cluster.Snapshot{ClusterID: s.clusterID}
	if err := addTopics(snapshot, metadata.Topics); err != nil {
		return nil, err
	}
	markMoves(snapshot.Partitions, before, after)
	clear(s.live)
	for _, b := range metadata.Brokers {
		s.live[b.NodeID] = b
		snapshot.Brokers = append(snapshot.Brokers, cluster.Broker{ID: b.NodeID, Rack: orEmpty(b.Rack)})
	}
	if err := s.addFencedBrokers(ctx, snapshot); err != nil {
		return nil, fmt.Errorf("list the fenced brokers: %w", err)
	}
	return snapshot, snapshot.Normalize()
}

// metadataRequest asks about these topics, or about all if topics is nil.
func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func (s *survey) metadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	response, err := ask[*kmsg.MetadataResponse](ctx, s.contact, metadataRequest(topics), requestDeadline)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("read the metadata: %w", err)
	}
	return response, nil
}

// hiddenTopics returns the topics that the principal may not describe.
func hiddenTopics(topics []kmsg.MetadataResponseTopic) (names []string) {
	for _, t := range topics {
		if t.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			names = append(names, orEmpty(t.Topic))
		}
	}
	slices.Sort(names)
	return names
}

func addTopics(snapshot *cluster.Snapshot, topics []kmsg.MetadataResponseTopic) error {
	if hidden := hiddenTopics(topics); hidden != nil {
		return admin.Denied(admin.Describe, hidden...)
	}
	count := 0
	for _, t := range topics {
		count += len(t.Partitions)
	}
	snapshot.Partitions = make([]cluster.Partition, 0, count)
	slices.SortFunc(topics, func(a, b kmsg.MetadataResponseTopic) int { return cmp.Compare(orEmpty(a.Topic), orEmpty(b.Topic)) })
	for _, t := range topics {
		topic := cluster.Topic{Name: orEmpty(t.Topic)}
		switch t.ErrorCode {
		case 0:
		case kerr.UnknownTopicOrPartition.Code, kerr.InvalidTopicException.Code:
			continue
		default:
			return fmt.Errorf("read the metadata of topic %q: %w", topic.Name, kerr.ErrorForCode(t.ErrorCode))
		}
		if t.TopicID != [16]byte{} {
			topic.ID = base64.RawURLEncoding.EncodeToString(t.TopicID[:])
		}
		snapshot.Topics = append(snapshot.Topics, topic)
		slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
		// A partition's own error only says that it lacks a leader or a replica, which its lists show too.
		for _, p := range t.Partitions {
			if p.ISR == nil {
				p.ISR = []int32{}
			}
			snapshot.Partitions = append(snapshot.Partitions, cluster.Partition{
				PartitionID: cluster.PartitionID{Topic: topic.Name, Number: p.Partition},
				Replicas:    p.Replicas, Leader: cluster.Known(p.Leader), ISR: p.ISR, Offline: p.OfflineReplicas,
			})
		}
	}
	return nil
}

// markMoves trusts the later list over the metadata. A move that only the
// earlier list has is still shown if the metadata dates from before its end.
func markMoves(partitions []cluster.Partition, before, after moveList) {
	if len(before)+len(after) == 0 {
		return
	}
	for i := range partitions {
		p := &partitions[i]
		move, moving := after[p.PartitionID]
		if !moving {
			move, moving = before[p.PartitionID]
			moving = moving && slices.Equal(move.Replicas, p.Replicas)
		}
		if moving {
			p.Replicas, p.Adding, p.Removing = move.Replicas, move.AddingReplicas, move.RemovingReplicas
		}
	}
}

// addFencedBrokers adds the dead brokers that the controller still knows, with their racks.
func (s *survey) addFencedBrokers(ctx context.Context, snapshot *cluster.Snapshot) error {
	if !s.supports(kmsg.DescribeCluster, 2) {
		return nil
	}
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	response, err := ask[*kmsg.DescribeClusterResponse](ctx, s.contact, request, requestDeadline)
	if err != nil {
		return err
	}
	for _, b := range response.Brokers {
		if _, live := s.live[b.NodeID]; !live {
			snapshot.Brokers = append(snapshot.Brokers, cluster.Broker{ID: b.NodeID, Rack: orEmpty(b.Rack), Down: true})
		}
	}
	return nil
}

// readEligibleLeaders asks about the topics that may be under their minimum ISR. No others have such replicas.
func (s *survey) readEligibleLeaders(ctx context.Context, snapshot *cluster.Snapshot) error {
	if !s.supports(kmsg.DescribeTopicPartitions, 0) {
		return nil
	}
	request := kmsg.NewPtrDescribeTopicPartitionsRequest()
	for _, t := range snapshot.Topics {
		short := func(p cluster.Partition) bool {
			return p.UnderReplicated() && (!t.MinISR.Known || len(p.ISR) < int(t.MinISR.Value))
		}
		if slices.ContainsFunc(snapshot.PartitionsOf(t.Name), short) {
			request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: t.Name})
		}
	}
	for len(request.Topics) > 0 {
		response, err := ask[*kmsg.DescribeTopicPartitionsResponse](ctx, s.contact, request, requestDeadline)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, described := range t.Partitions {
				if p := snapshot.Partition(cluster.PartitionID{Topic: orEmpty(t.Topic), Number: described.Partition}); p != nil {
					p.ELR = described.EligibleLeaderReplicas
				}
			}
		}
		next := response.NextCursor
		if next == nil {
			break
		}
		request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: next.Topic, Partition: next.Partition}
		request.Topics = slices.DeleteFunc(request.Topics, func(t kmsg.DescribeTopicPartitionsRequestTopic) bool { return t.Topic < next.Topic })
	}
	return nil
}

// readBrokers asks each live broker for what only it knows. It fails only if none answers.
func (s *survey) readBrokers(ctx context.Context, snapshot *cluster.Snapshot, query admin.Query) error {
	ids := slices.DeleteFunc(s.liveIDs(), s.client.route.isSilent)
	if len(ids) == 0 {
		ids = s.liveIDs()
	}
	sizes := newSizeReader(snapshot, query.Topics == nil)
	failures := s.onBrokers(ctx, ids, func(id int32, broker kmsg.Requestor) (err error) {
		if query.Configs {
			snapshot.Broker(id).Configs, err = readRates(ctx, id, broker)
		}
		if err == nil && query.Sizes && s.supports(kmsg.DescribeLogDirs, 0) {
			err = sizes.read(ctx, id, broker)
		}
		return err
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if len(ids) > 0 && len(failures) == len(ids) {
		return fmt.Errorf("ask broker %d: %w", ids[0], failures[ids[0]])
	}
	if strangers := sizes.finish(); len(strangers) > 0 {
		// Topics that the metadata lacks are hidden from this principal, or were created or deleted just now.
		metadata, err := s.metadata(ctx, strangers)
		if err != nil {
			return err
		}
		snapshot.Partial = hiddenTopics(metadata.Topics) != nil
	}
	return nil
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
