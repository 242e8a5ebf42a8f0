package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/fault"
)

// catchUp reads the log to its end. A topic that does not exist reads as empty, and leaves l.leader nil.
func (l *topicLog) catchUp(ctx context.Context) error {
	return retry(ctx, func(ctx context.Context) error {
		if err := l.fetchNext(ctx); !errors.Is(err, errNoTopic) {
			return err
		}
		return nil
	})
}

var errNoTopic = fmt.Errorf("the topic is not there: %w", kerr.UnknownTopicOrPartition)

// errMoreToRead tells retry that an attempt has made progress.
var errMoreToRead = errors.New("more to read")

// fetchNext fetches once. It returns errMoreToRead if that does not reach the end.
func (l *topicLog) fetchNext(ctx context.Context) (err error) {
	if l.leader == nil {
		if l.leader, err = l.findLeader(ctx); err != nil {
			return err
		}
	}
	from := l.view.next
	end, skipped, err := l.fetch(ctx)
	if err != nil {
		l.leader = nil
		return err
	}
	switch {
	case skipped && l.view.caughtUp:
		// Compaction has passed the view, and may have removed the tombstone of an entry that the view has.
		l.view, l.leader = newView(), nil
		return errMoreToRead
	case l.view.next >= max(end, l.leader.end):
		l.view.caughtUp = true
		return nil
	case l.view.next > from:
		return errMoreToRead
	}
	return kerr.OffsetNotAvailable
}

// metadata describes the topic. WithAuthorizedOps makes kadm bypass its cache.
func (l *topicLog) metadata(ctx context.Context) (kadm.Metadata, error) {
	metadata, err := l.adm.Metadata(kadm.WithAuthorizedOps(ctx), l.topic)
	if err == nil && len(metadata.Brokers) == 0 {
		// A broker that is still starting knows of no brokers and no topics.
		err = kerr.BrokerNotAvailable
	}
	return metadata, err
}

// findLeader also asks the leader for the ends of its log, and empties the view if its position lies outside them.
func (l *topicLog) findLeader(ctx context.Context) (*logLeader, error) {
	metadata, err := l.metadata(ctx)
	if err != nil {
		return nil, err
	}
	topic := metadata.Topics[l.topic]
	switch {
	case errors.Is(topic.Err, kerr.UnknownTopicOrPartition):
		l.reset()
		return nil, errNoTopic
	case topic.Err != nil:
		return nil, topic.Err
	case topic.ID != l.topicID:
		l.reset()
		l.topicID = topic.ID
	}
	p, ok := topic.Partitions[0]
	if !ok || p.Leader < 0 {
		return nil, fmt.Errorf("none of its in-sync replicas is up: %w", kerr.LeaderNotAvailable)
	}
	leader := &logLeader{broker: p.Leader, epoch: p.LeaderEpoch}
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

// reset drops all that is known of a topic that has been deleted.
func (l *topicLog) reset() {
	l.view, l.writable = newView(), false
	l.client.PurgeTopicsFromProducing(l.topic)
}

// offset sends a raw request because kadm sends no leader epoch, without which a former leader could answer.
func (l *topicLog) offset(ctx context.Context, leader *logLeader, at int64) (int64, error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp, partition.CurrentLeaderEpoch = at, leader.epoch
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: l.topic}}
	request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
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

// fetch applies the next records to the view. It returns the high watermark, and whether an offset had no record.
func (l *topicLog) fetch(ctx context.Context) (end int64, skipped bool, err error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.CurrentLeaderEpoch = l.view.next, l.leader.epoch
	partition.PartitionMaxBytes = fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.topic, TopicID: l.topicID}}
	request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	response, err := request.RequestWith(ctx, l.client.Broker(int(l.leader.broker)))
	if err != nil {
		return 0, false, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, false, cmp.Or(kerr.ErrorForCode(response.ErrorCode), error(kerr.UnknownServerError))
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: l.topic, Offset: l.view.next}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		return 0, false, fetched.Err
	}
	for _, record := range fetched.Records {
		// The value is copied so that the response's buffer can be freed.
		l.view.apply(string(record.Key), bytes.Clone(record.Value), record.Offset)
	}
	skipped, l.view.next = next-l.view.next > int64(len(fetched.Records)), next
	return fetched.HighWatermark, skipped, nil
}

// retry repeats an attempt until it succeeds, fails permanently, or has made no progress for retryTimeout.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	deadline := time.Now().Add(retryTimeout)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(bounded)
		cancel()
		switch {
		case errors.Is(err, errMoreToRead):
			deadline = time.Now().Add(retryTimeout)
			continue
		case err == nil || !isTransient(err) || time.Now().After(deadline):
			return err
		}
		if err := (clock.Real{}).Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// isTransient reports whether an error is of the kind that a broker's restart or an election causes.
func isTransient(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	if _, final := errors.AsType[*fault.Error](err); final {
		return false
	}
	code, ok := errors.AsType[*kerr.Error](err)
	return !ok || code.Retriable ||
		code == kerr.OffsetOutOfRange || code == kerr.RebalanceInProgress || code == kerr.UnknownMemberID
}
