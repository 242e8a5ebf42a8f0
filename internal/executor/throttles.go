package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/pkg/cluster"
)

// demand is what some of a cluster's running moves need of its rates.
type demand struct {
	// rates are those of the brokers that take part in a throttled move.
	rates map[rateID]bool
	// values holds every rate that is set, and inUse the values of those that are needed.
	values map[rateID]string
	inUse  map[string]bool
	// throttled says that there is any throttled move.
	throttled bool
}

func demandOf(s *cluster.Snapshot, counts func(cluster.PartitionID) bool) *demand {
	d := &demand{rates: map[rateID]bool{}, values: map[rateID]string{}, inUse: map[string]bool{}}
	for _, topic := range s.Topics {
		listed, all := listedPartitions(&topic)
		if !all && len(listed) == 0 {
			continue
		}
		partitions := s.PartitionsOf(topic.Name)
		for i := range partitions {
			if p := &partitions[i]; len(p.Adding) > 0 && (all || listed[p.Number]) && counts(p.PartitionID) {
				for _, broker := range p.Replicas {
					d.rates[rateID{broker, admin.LeaderRate}], d.rates[rateID{broker, admin.FollowerRate}] = true, true
				}
			}
		}
	}
	for _, move := range s.DirMoves {
		if counts(move.PartitionID) {
			d.rates[rateID{move.Broker, admin.LogDirRate}] = true
		}
	}
	d.throttled = len(d.rates) > 0
	for _, b := range s.Brokers {
		for key, value := range b.Configs {
			id := rateID{b.ID, key}
			d.values[id], d.inUse[value] = value, d.inUse[value] || d.rates[id]
		}
	}
	return d
}

// lends reports whether a rate belongs to the running moves. A tool that moves
// a few partitions at a time has its rate on brokers that are idle just now, too.
func (d *demand) lends(id rateID) bool { return d.rates[id] || d.inUse[d.values[id]] }

// listedPartitions returns the partitions that a topic's lists name, or that they name all.
func listedPartitions(topic *cluster.Topic) (listed map[int32]bool, all bool) {
	for _, key := range listKeys {
		entries, _ := splitList(topic.Configs[key])
		for _, entry := range entries {
			all = all || entry == everyReplica
			if number, _, ok := parseEntry(entry); ok {
				if listed == nil {
					listed = map[int32]bool{}
				}
				listed[number] = true
			}
		}
	}
	return listed, all
}

func holds(partitions []cluster.Partition, broker int32) bool {
	return slices.ContainsFunc(partitions, func(p cluster.Partition) bool { return slices.Contains(p.Replicas, broker) })
}

// Throttle is one throttle setting: a rate on a broker, or a list on a topic.
type Throttle struct {
	Broker cluster.Optional[int32] `json:"broker,omitzero"`
	Topic  string                  `json:"topic,omitzero"`
	Key    string                  `json:"key"`
	Value  string                  `json:"value"`
	// Needed says that a running move is throttled by the setting, or by a part of it.
	Needed bool `json:"needed"`
	// Idle holds a list's entries that no move needs.
	Idle []string `json:"idle,omitempty"`
}

// Throttles lists the throttles of a snapshot of all topics. An empty list throttles nothing, and is left out.
func Throttles(s *cluster.Snapshot) []Throttle {
	var all []Throttle
	needs := demandOf(s, func(cluster.PartitionID) bool { return true })
	for _, b := range s.Brokers {
		for _, key := range rateKeys {
			if value, ok := b.Configs[key]; ok {
				all = append(all, Throttle{Broker: cluster.Known(b.ID), Key: key, Value: value, Needed: needs.rates[rateID{b.ID, key}]})
			}
		}
	}
	for _, topic := range s.Topics {
		for _, key := range listKeys {
			if entries, _ := splitList(topic.Configs[key]); entries != nil {
				idle := filter(entries, func(entry string) bool { return !entryNeeded(s, topic.Name, entry) })
				all = append(all, Throttle{Topic: topic.Name, Key: key, Value: topic.Configs[key], Needed: len(idle) < len(entries), Idle: idle})
			}
		}
	}
	return all
}

func entryNeeded(s *cluster.Snapshot, topic, entry string) bool {
	if entry == everyReplica {
		return slices.ContainsFunc(s.PartitionsOf(topic), func(p cluster.Partition) bool { return p.Moving() })
	}
	number, _, ok := parseEntry(entry)
	p := s.Partition(cluster.PartitionID{Topic: topic, Number: number})
	return ok && p != nil && p.Moving()
}

// ClearThrottles removes the throttles that no move needs, whoever set them, and returns them.
func (e *Executor) ClearThrottles(ctx context.Context, lock state.Lock) ([]Throttle, error) {
	s, err := e.Cluster.Snapshot(ctx, admin.Everything)
	if err != nil {
		return nil, err
	}
	spare := filter(Throttles(s), func(t Throttle) bool { return !t.Needed || t.Idle != nil })
	brokers, topics := map[int32][]admin.ConfigEdit{}, map[string][]admin.ConfigEdit{}
	for _, t := range spare {
		edit := admin.ConfigEdit{Op: admin.Delete, Key: t.Key}
		if t.Needed {
			entries, _ := splitList(t.Value)
			edit.Op, edit.Value = admin.Set, strings.Join(minusEntries(entries, t.Idle), ",")
		}
		if t.Broker.Known {
			brokers[t.Broker.Value] = append(brokers[t.Broker.Value], edit)
		} else {
			topics[t.Topic] = append(topics[t.Topic], edit)
		}
	}
	if err := lock.Held(ctx); err != nil || spare == nil {
		return nil, err
	}
	topicFailures, topicErr := e.Cluster.AlterTopics(ctx, topics)
	brokerFailures, brokerErr := e.Cluster.AlterBrokers(ctx, brokers)
	errs := []error{topicErr, brokerErr}
	for _, topic := range slices.Sorted(maps.Keys(topicFailures)) {
		errs = append(errs, fmt.Errorf("clear the throttle of topic %q: %w", topic, topicFailures[topic]))
	}
	for _, broker := range slices.Sorted(maps.Keys(brokerFailures)) {
		errs = append(errs, fmt.Errorf("clear the throttle of broker %d: %w", broker, brokerFailures[broker]))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return spare, e.Clock.Sleep(ctx, settleTime)
}
