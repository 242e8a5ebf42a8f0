// Package store keeps kbal's state in compacted Kafka topics, and uses a consumer group as its lock.
package store

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/state"
)

// The names share a prefix, so that one ACL covers both topics.
const (
	namePrefix = "kbal-"
	// StateTopic holds every record but the load samples.
	StateTopic = namePrefix + "state"
	// LoadTopic holds the records under state.LoadPrefix.
	LoadTopic = namePrefix + "load"
	// LockGroup is the consumer group whose one member holds the lock.
	LockGroup = namePrefix + "lock"
)

// topicStore is a [state.Store] that any number of hosts can share. The first write creates its topics.
type topicStore struct {
	// client is not shared with admin calls, so that no heartbeat waits behind a large request.
	client     *kgo.Client
	main, load *topicLog
}

// Open returns the store in the cluster that the options lead to. It connects on first use.
func Open(options []kgo.Opt) (state.Store, error) {
	client, err := kgo.NewClient(append(slices.Clone(options),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))...)
	if err != nil {
		return nil, err
	}
	return &topicStore{client: client, main: newLog(client, StateTopic), load: newLog(client, LoadTopic)}, nil
}

func (s *topicStore) logOf(key string) *topicLog {
	if strings.HasPrefix(key, state.LoadPrefix) {
		return s.load
	}
	return s.main
}

func (s *topicStore) Get(ctx context.Context, key string) ([]byte, error) {
	if err := state.CheckRecord(key, nil); err != nil {
		return nil, err
	}
	records, _, err := s.logOf(key).read(ctx)
	if err != nil {
		return nil, err
	}
	record, ok := records[key]
	if !ok {
		return nil, state.NotFound(key)
	}
	return bytes.Clone(record.value), nil
}

func (s *topicStore) List(ctx context.Context, prefix string) ([]string, error) {
	logs := []*topicLog{s.logOf(prefix)}
	//nolint:gocritic // A prefix of LoadPrefix, such as "lo", matches keys in both topics.
	if prefix != state.LoadPrefix && strings.HasPrefix(state.LoadPrefix, prefix) {
		logs = append(logs, s.load)
	}
	var keys []string
	for _, log := range logs {
		records, _, err := log.read(ctx)
		if err != nil {
			return nil, err
		}
		keys = append(keys, state.KeysUnder(records, prefix)...)
	}
	slices.Sort(keys)
	return keys, nil
}

func (s *topicStore) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.write(ctx, newEntry(verbPut, noEpoch, key, value))
	return err
}

func (s *topicStore) Delete(ctx context.Context, key string) error {
	_, err := s.write(ctx, newEntry(verbDelete, noEpoch, key, nil))
	return err
}

// write appends an entry, and reports whether a later holder's fence precedes it, so that readers ignore it.
func (s *topicStore) write(ctx context.Context, e entry) (late bool, err error) {
	if err := state.CheckRecord(e.key, e.value); err != nil {
		return false, err
	}
	e, err = s.logOf(e.key).append(ctx, e)
	return e.late, err
}

func (s *topicStore) String() string { return "Kafka topic " + StateTopic }

// Close ends the store's connections. Kafka frees an unreleased lock when its session times out.
func (s *topicStore) Close() error {
	s.client.Close()
	return nil
}
