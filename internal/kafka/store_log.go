package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
)

const (
	// storePatience outlasts the election that follows a broker's death.
	storePatience = 25 * time.Second
	// storeAttempt bounds a request, so that a hung broker does not use up all the patience.
	storeAttempt = 8 * time.Second
	// tombstoneLife is how long Kafka keeps a tombstone. A view that has not
	// been read for half as long may miss one, and is read anew.
	tombstoneLife = time.Hour
	fetchBytes    = 8 << 20
	// The timestamps by which ListOffsets names the two ends of a log.
	logStart, logEnd int64 = -2, -1

	stateWayOut = "bring brokers back, or go on without that state: --state DIR"
)

// stateLog reads and appends to partition 0 of a state topic.
type stateLog struct {
	client *kgo.Client
	topic  string

	// mu guards the rest, and puts this process's reads and writes in one order.
	mu     sync.Mutex
	view   *logView
	readAt time.Time
	// leader is nil until it has been looked up, and after any error.
	leader *logLeader
	// topicID tells a topic from a later one of the same name.
	topicID [16]byte
	// writable says that the topic exists and is compacted.
	writable bool
}

type logLeader struct {
	broker, epoch int32
	// end is the end of the log when the leader was looked up. A new leader's high watermark may lag behind it.
	end int64
}

// read returns the records as they are now, and the latest fence. It costs one request when nothing is new.
func (l *stateLog) read(ctx context.Context) (records map[string]logEntry, fence int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err = l.catchUp(ctx); err == nil {
		records, err = l.view.records()
	}
	return records, l.view.fence, l.explain("read", err)
}

// append writes an entry after tombstones for those that are spent, and returns it as the log then shows it.
func (l *stateLog) append(ctx context.Context, e logEntry) (logEntry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.prepare(ctx); err != nil {
		return e, l.explain("write", err)
	}
	spent, err := l.view.spent()
	if err != nil {
		return e, l.explain("write", err)
	}
	var records []*kgo.Record
	for _, id := range spent {
		records = append(records, &kgo.Record{Topic: l.topic, Key: []byte(id)})
	}
	written := &kgo.Record{Topic: l.topic, Key: []byte(e.id), Value: e.value}
	if err = l.produce(ctx, append(records, written)); err == nil {
		err = l.catchUp(ctx)
	}
	if err != nil {
		return e, l.explain("write", err)
	}
	e.offset = written.Offset
	// Someone may have removed the entry already. Then only the fence can tell.
	seen, ok := l.view.entries[e.id]
	e.late = seen.late || (!ok && e.epoch != noEpoch && e.epoch < l.view.fence)
	return e, nil
}

// produce gives up after storePatience, although franz-go holds on to records that it has sent once.
func (l *stateLog) produce(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeoutCause(ctx, storePatience, errors.New("too few of its replicas are in sync"))
	defer cancel()
	done := make(chan error, len(records))
	for _, record := range records {
		l.client.Produce(ctx, record, func(_ *kgo.Record, err error) { done <- err })
	}
	for range records {
		select {
		case err := <-done:
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// prepare reads the log to its end, and creates the topic if there is none.
func (l *stateLog) prepare(ctx context.Context) error {
	if err := l.catchUp(ctx); err != nil || l.writable {
		return err
	}
	if l.leader != nil {
		err := l.checkCompacted(ctx)
		l.writable = err == nil
		return err
	}
	err := persist(ctx, func(ctx context.Context) error {
		if err := l.create(ctx); err != nil {
			return err
		}
		return l.readToEnd(ctx)
	})
	l.writable = err == nil
	return err
}

func (l *stateLog) create(ctx context.Context) error {
	metadata, err := l.metadata(ctx)
	if err != nil {
		return err
	}
	copies := min(3, len(metadata.Brokers))
	configs := map[string]*string{
		"cleanup.policy":                 new("compact"),
		"min.insync.replicas":            new(fmt.Sprint(max(1, copies-1))),
		"unclean.leader.election.enable": new("false"),
		"segment.bytes":                  new(fmt.Sprint(16 << 20)),
		"segment.ms":                     new(fmt.Sprint(time.Hour.Milliseconds())),
		"min.cleanable.dirty.ratio":      new("0.2"),
		"delete.retention.ms":            new(fmt.Sprint(tombstoneLife.Milliseconds())),
	}
	created, err := kadm.NewClient(l.client).CreateTopic(ctx, 1, int16(copies), configs, l.topic)
	if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	if created.Err == nil || kerr.IsRetriable(err) || isDenial(err) {
		return err
	}
	return fault.Fail("it cannot be created: %s", cmp.Or(created.ErrMessage, err.Error())).
		WithHint("create it yourself, with one partition and cleanup.policy=compact")
}

// checkCompacted refuses a topic that someone created with a retention, which would lose records in silence.
// It passes where the configs may not be read.
func (l *stateLog) checkCompacted(ctx context.Context) error {
	described, _ := kadm.NewClient(l.client).DescribeTopicConfigs(ctx, l.topic)
	for _, topic := range described {
		for _, config := range topic.Configs {
			if config.Key == "cleanup.policy" && config.MaybeValue() != "compact" {
				return fault.Refuse("it has cleanup.policy=%s, under which Kafka deletes records as they age", config.MaybeValue()).
					WithHint("kafka-configs --alter --topic %s --add-config cleanup.policy=compact", l.topic)
			}
		}
	}
	return nil
}

func (l *stateLog) explain(action string, err error) error {
	_, worded := errors.AsType[*fault.Error](err)
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case isDenial(err):
		return fault.Refuse("%w: this principal may not %s the state in topic %s", admin.ErrDenied, action, l.topic).
			WithHint("grant it with kafka-acls --add --allow-principal User:NAME --operation Read --operation Write --operation Create "+
				"--topic %s --resource-pattern-type prefixed", storePrefix)
	case worded && fault.HintOf(err) != "":
		return fmt.Errorf("cannot %s the state in topic %s: %w", action, l.topic, err)
	default:
		return fault.Fail("cannot %s the state in topic %s: %w", action, l.topic, err).WithHint(stateWayOut)
	}
}

func isDenial(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.ClusterAuthorizationFailed)
}
