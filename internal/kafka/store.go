package kafka

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/state"
)

// The names share a prefix, so that one ACL covers the topics and one the group.
const (
	storePrefix = "kbal-"
	// StateTopic holds every record but the load samples.
	StateTopic = storePrefix + "state"
	// LoadTopic holds the records under state.LoadPrefix.
	LoadTopic = storePrefix + "load"
	// LockGroup is the consumer group whose one member holds the lock.
	LockGroup = storePrefix + "lock"
)

// Store keeps the state in the cluster itself, for any number of hosts. Its topics are created by the first write.
type Store struct {
	// client is the store's own, so that no heartbeat queues behind a large admin call.
	client     *kgo.Client
	main, load *stateLog
}

// OpenStore returns the store in c's cluster. It has connections of its own, which its Close ends.
func (c *Client) OpenStore() (state.Store, error) {
	client, err := kgo.NewClient(append(slices.Clone(c.options),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))...)
	if err != nil {
		return nil, err
	}
	return &Store{
		client: client,
		main:   &stateLog{client: client, topic: StateTopic, view: newView()},
		load:   &stateLog{client: client, topic: LoadTopic, view: newView()},
	}, nil
}

func (s *Store) logOf(key string) *stateLog {
	if strings.HasPrefix(key, state.LoadPrefix) {
		return s.load
	}
	return s.main
}

// Get returns the value at key, whichever process wrote it.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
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

// List returns the keys that start with prefix.
func (s *Store) List(ctx context.Context, prefix string) ([]string, error) {
	logs := []*stateLog{s.logOf(prefix)}
	if prefix != state.LoadPrefix && strings.HasPrefix(state.LoadPrefix, prefix) { //nolint:gocritic // A short prefix spans both topics.
		logs = append(logs, s.load)
	}
	var keys []string
	for _, log := range logs {
		records, _, err := log.read(ctx)
		if err != nil {
			return nil, err
		}
		for key := range records {
			if strings.HasPrefix(key, prefix) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys, nil
}

// Put stores value at key.
func (s *Store) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.write(ctx, newEntry(verbPut, noEpoch, key, value))
	return err
}

// Delete removes the record at key.
func (s *Store) Delete(ctx context.Context, key string) error {
	_, err := s.write(ctx, newEntry(verbDelete, noEpoch, key, nil))
	return err
}

// write reports whether the entry came too late to count.
func (s *Store) write(ctx context.Context, e logEntry) (late bool, err error) {
	if err := state.CheckRecord(e.key, e.value); err != nil {
		return false, err
	}
	log := s.logOf(e.key)
	if e.verb == verbDelete {
		records, _, err := log.read(ctx)
		if _, exists := records[e.key]; !exists {
			return false, err
		}
	}
	e, err = log.append(ctx, e)
	return e.late, err
}

func (s *Store) String() string { return "Kafka topic " + StateTopic }

// Close ends the store's connections. A lock that has not been released ends with its session.
func (s *Store) Close() error {
	s.client.Close()
	return nil
}
