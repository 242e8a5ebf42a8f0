package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// sizeReader gathers the brokers' log directories into a snapshot. Brokers may be read side by side.
type sizeReader struct {
	mu       sync.Mutex
	snapshot *cluster.Snapshot
	// whole says that the snapshot is to hold every topic.
	whole bool
	// wanted holds each broker's partitions where it is not.
	wanted map[int32][]kmsg.DescribeLogDirsRequestTopic
	// strangers are the topics that are on disk and not in the snapshot.
	strangers map[string]bool
}

func newSizeReader(snapshot *cluster.Snapshot, whole bool) *sizeReader {
	r := &sizeReader{snapshot: snapshot, whole: whole, wanted: map[int32][]kmsg.DescribeLogDirsRequestTopic{}, strangers: map[string]bool{}}
	for i := 0; !whole && i < len(snapshot.Partitions); i++ {
		p := &snapshot.Partitions[i]
		for _, id := range p.Replicas {
			topics := r.wanted[id]
			if len(topics) == 0 || topics[len(topics)-1].Topic != p.Topic {
				topics = append(topics, kmsg.DescribeLogDirsRequestTopic{Topic: p.Topic})
			}
			last := &topics[len(topics)-1]
			last.Partitions = append(last.Partitions, p.Number)
			r.wanted[id] = topics
		}
	}
	return r
}

// read leaves the sizes unknown where the broker will not tell them, as some managed services do.
func (r *sizeReader) read(ctx context.Context, id int32, broker kmsg.Requestor) error {
	request := kmsg.NewPtrDescribeLogDirsRequest()
	if !r.whole {
		request.Topics = append([]kmsg.DescribeLogDirsRequestTopic{}, r.wanted[id]...)
	}
	response, err := ask[*kmsg.DescribeLogDirsResponse](ctx, broker, request, requestDeadline)
	if err != nil {
		return fmt.Errorf("read the log directories: %w", err)
	}
	r.add(id, response.Dirs)
	return nil
}

func (r *sizeReader) add(id int32, dirs []kmsg.DescribeLogDirsResponseDir) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slices.SortFunc(dirs, func(a, b kmsg.DescribeLogDirsResponseDir) int { return cmp.Compare(a.Dir, b.Dir) })
	b := r.snapshot.Broker(id)
	for _, from := range dirs {
		dir := cluster.LogDir{Path: from.Dir, Offline: from.ErrorCode != 0, Cordoned: from.IsCordoned}
		if from.TotalBytes > 0 && from.UsableBytes >= 0 {
			dir.TotalBytes, dir.UsableBytes = cluster.Known(from.TotalBytes), cluster.Known(from.UsableBytes)
		}
		b.LogDirs = append(b.LogDirs, dir)
		for _, t := range from.Topics {
			if r.snapshot.Topic(t.Topic) == nil {
				r.strangers[t.Topic] = true
				continue
			}
			for _, log := range t.Partitions {
				r.addLog(admin.Replica{PartitionID: cluster.PartitionID{Topic: t.Topic, Number: log.Partition}, Broker: id}, from.Dir, log)
			}
		}
	}
}

func (r *sizeReader) addLog(replica admin.Replica, dir string, log kmsg.DescribeLogDirsResponseDirTopicPartition) {
	p := r.snapshot.Partition(replica.PartitionID)
	if p == nil || log.Size < 0 {
		return
	}
	switch i := slices.Index(p.Replicas, replica.Broker); {
	case i < 0:
	case log.IsFuture:
		r.snapshot.DirMoves = append(r.snapshot.DirMoves, cluster.DirMove{PartitionID: p.PartitionID, Broker: replica.Broker, LogDir: dir, Bytes: log.Size})
	default:
		if p.LogDirs == nil {
			p.LogDirs, p.ReplicaBytes = make([]string, len(p.Replicas)), make([]cluster.Optional[int64], len(p.Replicas))
		}
		p.LogDirs[i], p.ReplicaBytes[i] = dir, cluster.Known(log.Size)
	}
}

// finish sets each partition's size, and returns the topics that were on disk and not in the snapshot.
func (r *sizeReader) finish() []string {
	for i := range r.snapshot.Partitions {
		p := &r.snapshot.Partitions[i]
		p.SizeBytes = costOfCopy(p)
	}
	slices.SortFunc(r.snapshot.DirMoves, func(a, b cluster.DirMove) int {
		return cmp.Or(a.Compare(b.PartitionID), cmp.Compare(a.Broker, b.Broker))
	})
	return slices.Collect(maps.Keys(r.strangers))
}

// costOfCopy is the size of the leader's replica, or else of the largest. One that is still being added tells nothing.
func costOfCopy(p *cluster.Partition) (size cluster.Optional[int64]) {
	for i, bytes := range p.ReplicaBytes {
		switch id := p.Replicas[i]; {
		case !bytes.Known:
		case id == p.Leader.Value:
			return bytes
		case p.InSync(id) || !slices.Contains(p.Adding, id):
			size = cluster.Known(max(size.Value, bytes.Value))
		}
	}
	return size
}

// MoveLogDirs sends replicas to log directories of their own brokers.
func (c *Client) MoveLogDirs(ctx context.Context, dirs map[admin.Replica]string) (admin.Failures[admin.Replica], error) {
	failures := admin.Failures[admin.Replica]{}
	if len(dirs) == 0 {
		return failures, nil
	}
	s, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	if !s.supports(kmsg.AlterReplicaLogDirs, 0) {
		return nil, movingDirs.forbidden("its brokers do not offer the call")
	}
	requests := logDirRequests(dirs)
	var mu sync.Mutex
	unreached := s.onBrokers(ctx, slices.Sorted(maps.Keys(requests)), func(id int32, broker kmsg.Requestor) error {
		response, err := ask[*kmsg.AlterReplicaLogDirsResponse](ctx, broker, requests[id], requestDeadline)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				replica := admin.Replica{PartitionID: cluster.PartitionID{Topic: t.Topic, Number: p.Partition}, Broker: id}
				note(failures, replica, movingDirs.failure(p.ErrorCode, nil, t.Topic))
			}
		}
		return nil
	})
	for replica := range dirs {
		note(failures, replica, unreached[replica.Broker])
	}
	return failures, ctx.Err()
}

func logDirRequests(dirs map[admin.Replica]string) map[int32]*kmsg.AlterReplicaLogDirsRequest {
	requests := map[int32]*kmsg.AlterReplicaLogDirsRequest{}
	for _, replica := range slices.SortedFunc(maps.Keys(dirs), admin.Replica.Compare) {
		request := requests[replica.Broker]
		if request == nil {
			request = kmsg.NewPtrAlterReplicaLogDirsRequest()
			requests[replica.Broker] = request
		}
		i := slices.IndexFunc(request.Dirs, func(d kmsg.AlterReplicaLogDirsRequestDir) bool { return d.Dir == dirs[replica] })
		if i < 0 {
			i = len(request.Dirs)
			request.Dirs = append(request.Dirs, kmsg.AlterReplicaLogDirsRequestDir{Dir: dirs[replica]})
		}
		dir := &request.Dirs[i]
		if len(dir.Topics) == 0 || dir.Topics[len(dir.Topics)-1].Topic != replica.Topic {
			dir.Topics = append(dir.Topics, kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: replica.Topic})
		}
		topic := &dir.Topics[len(dir.Topics)-1]
		topic.Partitions = append(topic.Partitions, replica.Number)
	}
	return requests
}
