package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/fault"
)

// catchUp reads the log to its end. A topic that does not exist is an empty log, and leaves no leader.
func (l *stateLog) catchUp(ctx context.Context) error {
	// Round drops the monotonic reading, which stands still while a machine sleeps.
	if time.Since(l.readAt.Round(0)).Abs() > tombstoneLife/2 {
		l.view = newView()
	}
	return persist(ctx, func(ctx context.Context) error {
		err := l.readToEnd(ctx)
		if errors.Is(err, errNoTopic) {
			return nil
		}
		return err
	})
}

var errNoTopic = fmt.Errorf("the topic is not there: %w", kerr.UnknownTopicOrPartition)

// errMoreToRead tells persist that an attempt has made progress.
var errMoreToRead = errors.New("more to read")

// readToEnd fetches once. It returns errMoreToRead if that does not reach the end.
func (l *stateLog) readToEnd(ctx context.Context) (err error) {
	if l.leader == nil {
		if l.leader, err = l.findLeader(ctx); err != nil {
			return err
		}
	}
	from := l.view.next
	end, err := l.fetch(ctx)
	if err != nil {
		l.leader = nil
		return err
	}
	l.readAt = time.Now()
	switch {
	case l.view.next >= max(end, l.leader.end):
		return nil
	case l.view.next > from:
		return errMoreToRead
	default:
		return kerr.OffsetNotAvailable
	}
}

func (l *stateLog) metadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &l.topic}}
	response, err := request.RequestWith(ctx, l.client)
	if err == nil && (len(response.Brokers) == 0 || len(response.Topics) != 1) {
		// A broker that is still starting knows of no brokers and no topics.
		err = kerr.BrokerNotAvailable
	}
	return response, err
}

func (l *stateLog) findLeader(ctx context.Context) (*logLeader, error) {
	metadata, err := l.metadata(ctx)
	if err != nil {
		return nil, err
	}
	topic := metadata.Topics[0]
	if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		l.forget()
		return nil, errNoTopic
	}
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return nil, err
	}
	if topic.TopicID != l.topicID {
		l.forget()
		l.topicID = topic.TopicID
	}
	for _, p := range topic.Partitions {
		if p.Partition == 0 && p.Leader >= 0 {
			return l.locate(ctx, &logLeader{broker: p.Leader, epoch: p.LeaderEpoch})
		}
	}
	return nil, fmt.Errorf("none of its in-sync replicas is up: %w", kerr.LeaderNotAvailable)
}

// forget drops all that is known of a topic that has been deleted.
func (l *stateLog) forget() {
	l.view, l.writable = newView(), false
	l.client.PurgeTopicsFromProducing(l.topic)
}

// locate asks a leader for the ends of its log, and starts the view over if it lies outside them.
func (l *stateLog) locate(ctx context.Context, leader *logLeader) (*logLeader, error) {
	start, err := l.offset(ctx, leader, logStart)
	if err != nil {
		return nil, err
	}
	if leader.end, err = l.offset(ctx, leader, logEnd); err != nil {
		return nil, err
	}
	if l.view.next < start || l.view.next > leader.end {
		l.view = newView()
		l.view.next = start
	}
	return leader, nil
}

func (l *stateLog) offset(ctx context.Context, leader *logLeader, at int64) (int64, error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp, partition.CurrentLeaderEpoch = at, leader.epoch
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: l.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, l.client.Broker(int(leader.broker)))
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, kerr.UnknownServerError
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

// fetch applies the next records to the view, and returns the high watermark.
func (l *stateLog) fetch(ctx context.Context) (int64, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.CurrentLeaderEpoch, partition.PartitionMaxBytes = l.view.next, l.leader.epoch, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.topic, TopicID: l.topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, l.client.Broker(int(l.leader.broker)))
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, cmp.Or(kerr.ErrorForCode(response.ErrorCode), error(kerr.UnknownServerError))
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: l.topic, Offset: l.view.next}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		return 0, fetched.Err
	}
	for _, record := range fetched.Records {
		// The copy lets go of the response's buffer.
		l.view.apply(string(record.Key), bytes.Clone(record.Value), record.Offset)
	}
	l.view.next = next
	return fetched.HighWatermark, nil
}

// persist repeats an attempt until it succeeds, fails for good, or has made no progress for storePatience.
func persist(ctx context.Context, attempt func(context.Context) error) error {
	deadline := time.Now().Add(storePatience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		bounded, cancel := context.WithTimeout(ctx, storeAttempt)
		err := attempt(bounded)
		cancel()
		switch {
		case errors.Is(err, errMoreToRead):
			deadline = time.Now().Add(storePatience)
			continue
		case err == nil || !mayPass(err) || time.Now().After(deadline):
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// mayPass reports whether an error is of the kind that a broker's restart or an election causes.
func mayPass(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	if _, final := errors.AsType[*fault.Error](err); final {
		return false
	}
	code, ok := errors.AsType[*kerr.Error](err)
	return !ok || code.Retriable || code == kerr.OffsetOutOfRange || code == kerr.RebalanceInProgress || code == kerr.UnknownMemberID
}
