//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// view is one broker's metadata. It is read without kbal's code, so that it can check kbal.
type view struct {
	brokers []int32
	// topics holds each topic's partitions in order, internal topics included.
	topics map[string][]partitionView
}

type partitionView struct {
	leader                 int32
	replicas, isr, offline []int32
}

func (c *testCluster) viewFrom(id int32) (view, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 10*time.Second)
	defer cancel()
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.raw.Broker(int(id)))
	if err != nil {
		c.raw.ForceMetadataRefresh()
		return view{}, err
	}
	v := view{topics: map[string][]partitionView{}}
	for _, broker := range response.Brokers {
		v.brokers = append(v.brokers, broker.NodeID)
	}
	slices.Sort(v.brokers)
	for _, topic := range response.Topics {
		partitions := make([]partitionView, len(topic.Partitions))
		for _, p := range topic.Partitions {
			partitions[p.Partition] = partitionView{p.Leader, p.Replicas, p.ISR, p.OfflineReplicas}
		}
		v.topics[*topic.Topic] = partitions
	}
	return v, nil
}

// awaitEveryBroker waits until check accepts the view of each running broker.
// After that kbal gets the same answer from whichever broker it asks.
func (c *testCluster) awaitEveryBroker(what string, check func(view) error) {
	c.t.Helper()
	eventually(c.t, what, func() error {
		for _, id := range c.live() {
			v, err := c.viewFrom(id)
			if err == nil {
				err = check(v)
			}
			if err != nil {
				return fmt.Errorf("at broker %d: %w", id, err)
			}
		}
		return nil
	})
}

// view returns the cluster as its first running broker sees it now.
func (c *testCluster) view() (v view) {
	c.t.Helper()
	eventually(c.t, "metadata", func() (err error) {
		v, err = c.viewFrom(c.live()[0])
		return err
	})
	return v
}

func (c *testCluster) partitions(topic string) []partitionView {
	c.t.Helper()
	return c.view().topics[topic]
}

// replicas returns a topic's replica lists, by partition.
func (c *testCluster) replicas(topic string) (lists [][]int32) {
	c.t.Helper()
	for _, p := range c.partitions(topic) {
		lists = append(lists, p.replicas)
	}
	return lists
}

// createTopic creates a topic with these replica lists, by partition, and configs such as
// "min.insync.replicas=2". It waits until the first replicas lead.
func (c *testCluster) createTopic(name string, replicas [][]int32, configs ...string) {
	c.t.Helper()
	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = name, -1, -1
	// Kafka creates only lists of one length. Longer ones grow afterwards.
	shortest := len(slices.MinFunc(replicas, func(a, b []int32) int { return len(a) - len(b) }))
	var created [][]int32
	for i, list := range replicas {
		created = append(created, list[:shortest])
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: list[:shortest]})
	}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(c.t.Context(), c.raw)
	must(c.t, err)
	must(c.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	c.settle(name, created)
	if !slices.EqualFunc(created, replicas, slices.Equal) {
		c.reassign(name, replicas)
		c.settle(name, replicas)
	}
}

// reassign starts moves without kbal, by partition. A nil list leaves its partition alone.
func (c *testCluster) reassign(topic string, replicas [][]int32) {
	c.t.Helper()
	var targets kadm.AlterPartitionAssignmentsReq
	for i, list := range replicas {
		if list != nil {
			targets.Assign(topic, int32(i), list)
		}
	}
	eventually(c.t, "the moves to be accepted", func() error {
		responses, err := c.adm.AlterPartitionAssignments(c.t.Context(), targets)
		return errors.Join(err, responses.Error())
	})
}

// settle waits until a topic has these replica lists, all in sync, and elects the preferred leaders.
func (c *testCluster) settle(topic string, replicas [][]int32) {
	c.t.Helper()
	c.awaitEveryBroker(topic+" to settle", func(v view) error {
		if len(v.topics[topic]) != len(replicas) {
			return fmt.Errorf("it has %d partitions", len(v.topics[topic]))
		}
		for i, p := range v.topics[topic] {
			if !slices.Equal(p.replicas, replicas[i]) || len(p.isr) != len(p.replicas) {
				return fmt.Errorf("partition %d is %+v, want %v in sync", i, p, replicas[i])
			}
			if p.leader != p.replicas[0] {
				_, err := c.adm.ElectLeaders(c.t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {int32(i): {}}})
				return errors.Join(fmt.Errorf("partition %d is led by %d", i, p.leader), err)
			}
		}
		return nil
	})
}

// awaitInSync waits until every replica in the cluster is in sync, which also means that nothing is being copied.
func (c *testCluster) awaitInSync() {
	c.t.Helper()
	c.awaitEveryBroker("all replicas to be in sync", func(v view) error {
		for topic, partitions := range v.topics {
			for i, p := range partitions {
				if p.leader < 0 || len(p.isr) != len(p.replicas) {
					return fmt.Errorf("%s-%d is %+v", topic, i, p)
				}
			}
		}
		return nil
	})
}

// moving returns the partitions that are being reassigned, as "topic-0", in order.
func (c *testCluster) moving() (names []string) {
	c.t.Helper()
	eventually(c.t, "the list of moves", func() error {
		response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(c.t.Context(), c.raw)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				names = append(names, fmt.Sprintf("%s-%d", topic.Topic, p.Partition))
			}
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	slices.Sort(names)
	return names
}

// awaitMoving waits until at least n partitions are being reassigned.
func (c *testCluster) awaitMoving(n int) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%d moves", n), func() error {
		if moving := c.moving(); len(moving) < n {
			return fmt.Errorf("only %v are moving", moving)
		}
		return nil
	})
}

// recordAt is a record's place.
type recordAt struct {
	topic     string
	partition int32
	offset    int64
}

// checksums holds the checksum of each acknowledged record.
type checksums map[recordAt]uint32

func (l checksums) add(r *kgo.Record) {
	l[recordAt{r.Topic, r.Partition, r.Offset}] = crc32.ChecksumIEEE(r.Value)
}

// produce writes count records of size random bytes to each partition named, or to all, with acks=all.
// Batches hold about 16 KB, well under the brokers' fetch size.
func (c *testCluster) produce(topic string, count, size int, partitions ...int32) checksums {
	c.t.Helper()
	if len(partitions) == 0 {
		for i := range c.partitions(topic) {
			partitions = append(partitions, int32(i))
		}
	}
	var records []*kgo.Record
	for range count {
		for _, partition := range partitions {
			value := make([]byte, size)
			_, _ = rand.Read(value)
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: value})
		}
	}
	producer := c.client(kgo.ProducerBatchMaxBytes(int32(max(16<<10, size+1024))), kgo.UnknownTopicRetries(-1))
	defer producer.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), waitLimit)
	defer cancel()
	must(c.t, producer.ProduceSync(ctx, records...).FirstErr())
	written := checksums{}
	for _, record := range records {
		written.add(record)
	}
	return written
}

// checkRecords reads every written record back, and fails the test if one is missing or changed.
func (c *testCluster) checkRecords(written ...checksums) {
	c.t.Helper()
	missing, topics := checksums{}, map[string]bool{}
	for _, l := range written {
		maps.Copy(missing, l)
	}
	for at := range missing {
		topics[at.topic] = true
	}
	consumer := c.client(kgo.ConsumeTopics(slices.Collect(maps.Keys(topics))...), kgo.FetchMaxWait(200*time.Millisecond))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), waitLimit)
	defer cancel()
	for len(missing) > 0 {
		if ctx.Err() != nil {
			c.t.Fatalf("%d records cannot be read back", len(missing))
		}
		for _, r := range consumer.PollFetches(ctx).Records() {
			at := recordAt{r.Topic, r.Partition, r.Offset}
			if sum, ok := missing[at]; ok && sum != crc32.ChecksumIEEE(r.Value) {
				c.t.Fatalf("record %+v has changed", at)
			}
			delete(missing, at)
		}
	}
}
