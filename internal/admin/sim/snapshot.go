package sim

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// view is one reading of the model.
type view struct {
	*Cluster
	query admin.Query
	stale bool
	// whole also shows what Kafka would not tell.
	whole bool
}

// measurement is what the brokers tell of a partition's replicas, in the order of its list.
type measurement struct {
	offline []int32
	dirs    []string
	bytes   []cluster.Optional[int64]
	size    cluster.Optional[int64]
}

// Snapshot returns what Kafka would tell.
func (c *Cluster) Snapshot(ctx context.Context, query admin.Query) (*cluster.Snapshot, error) {
	var s *cluster.Snapshot
	err := c.call(ctx, OpSnapshot, func() error {
		query.Configs = query.Configs && !c.faults.denied[admin.DescribeConfigs]
		s = view{Cluster: c, query: query, stale: c.faults.stale != nil && c.faults.stale()}.snapshot()
		return c.require(admin.Describe)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// State returns the truth, with load and with dead brokers' racks and configs. It is no call: nothing counts or disturbs it.
func (c *Cluster) State() *cluster.Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return view{Cluster: c, query: admin.Everything, whole: true}.snapshot()
}

func (v view) misses(changedAt time.Time) bool { return v.stale && v.now.Sub(changedAt) < staleFor }

func (v view) snapshot() *cluster.Snapshot {
	topics, count := v.chosenTopics(), 0
	for _, t := range topics {
		count += len(t.partitions)
	}
	s := &cluster.Snapshot{ClusterID: v.id, Partial: v.partial, Topics: make([]cluster.Topic, len(topics)), Partitions: make([]cluster.Partition, count)}
	next := 0
	for i, t := range topics {
		s.Topics[i] = cluster.Topic{Name: t.info.Name, ID: t.info.ID, Deleting: t.info.Deleting}
		if v.query.Configs {
			s.Topics[i].MinISR, s.Topics[i].Configs = t.info.MinISR, v.configs(&t.settings)
		}
		for _, p := range t.partitions {
			v.describe(p, &s.Partitions[next])
			next++
			if p.busy && v.query.Sizes {
				s.DirMoves = appendDirMoves(s.DirMoves, p)
			}
		}
	}
	for _, b := range v.brokersByID() {
		if !b.down || v.tellsOfDeadBrokers() || slices.ContainsFunc(s.Partitions, func(p cluster.Partition) bool { return slices.Contains(p.Replicas, b.id) }) {
			s.Brokers = append(s.Brokers, v.broker(b))
		}
	}
	return s
}

func (v view) tellsOfDeadBrokers() bool { return v.whole || v.options.Version == Kafka44 }

func (v view) chosenTopics() []*topic {
	if v.query.Topics == nil {
		return v.ordered
	}
	var chosen []*topic
	for _, name := range slices.Compact(slices.Sorted(slices.Values(v.query.Topics))) {
		if t := v.topics[name]; t != nil {
			chosen = append(chosen, t)
		}
	}
	return chosen
}

func (v view) configs(s *settings) map[string]string {
	if v.misses(s.changedAt) {
		return s.prior
	}
	return s.shown
}

func (v view) broker(b *broker) cluster.Broker {
	out := cluster.Broker{ID: b.id, Down: b.down}
	if !b.down || v.tellsOfDeadBrokers() {
		out.Rack = b.rack
	}
	if v.whole {
		out.CPU = b.cpu
	} else if b.down {
		return out
	}
	if v.query.Configs {
		out.Configs = v.configs(&b.settings)
	}
	for _, d := range b.disks {
		if v.query.Sizes && d.path != "" {
			dir := cluster.LogDir{Path: d.path, Offline: d.offline, Cordoned: d.cordoned}
			if d.total.Known && !d.offline {
				dir.TotalBytes, dir.UsableBytes = d.total, cluster.Known(max(0, d.total.Value-whole(d.used)))
			}
			out.LogDirs = append(out.LogDirs, dir)
		}
	}
	return out
}

func (v view) describe(p *partition, out *cluster.Partition) {
	if p.measured == nil {
		p.measured = v.measure(p, p.replicas)
	}
	a, m := &p.assignment, p.measured
	if v.misses(p.changedAt) {
		a = p.staleAssignment()
		m = v.measure(p, a.replicas)
	}
	out.PartitionID, out.Leader, out.Offline = p.id, cluster.Known(a.leader), m.offline
	out.Replicas, out.ISR, out.ELR, out.Adding, out.Removing = a.replicas, a.isr, a.elr, a.adding, a.removing
	if v.query.Sizes {
		out.LogDirs, out.ReplicaBytes, out.SizeBytes = m.dirs, m.bytes, m.size
	}
	if v.whole {
		out.BytesInPerSec, out.BytesOutPerSec, out.CPU, out.FollowerCPU = p.load.in, p.load.out, p.load.cpu, p.load.followerCPU
	}
}

// staleAssignment lays the controller's list of moves over a broker's old metadata.
func (p *partition) staleAssignment() *assignment {
	a := p.prior
	a.adding, a.removing = p.adding, p.removing
	if p.moving() {
		a.replicas = p.replicas
	}
	return &a
}

func (c *Cluster) measure(p *partition, replicas []int32) *measurement {
	m := &measurement{}
	if p.sizeKnown {
		m.bytes = make([]cluster.Optional[int64], len(replicas))
	}
	for i, id := range replicas {
		r := p.replicaOn(id)
		if r == nil || !r.online() {
			if r != nil || c.brokers[id].down {
				m.offline = append(m.offline, id)
			}
			continue
		}
		if r.disk.path != "" {
			if m.dirs == nil {
				m.dirs = make([]string, len(replicas))
			}
			m.dirs[i] = r.disk.path
		}
		if p.sizeKnown {
			m.bytes[i] = cluster.Known(whole(r.bytes))
			m.size = cluster.Known(max(m.size.Value, m.bytes[i].Value))
		}
	}
	if p.sizeKnown && p.leader != cluster.NoLeader {
		m.size = cluster.Known(whole(p.size))
	}
	return m
}

func appendDirMoves(moves []cluster.DirMove, p *partition) []cluster.DirMove {
	for _, r := range p.copies {
		if r.future != nil && r.online() {
			moves = append(moves, cluster.DirMove{PartitionID: p.id, Broker: r.broker.id, LogDir: r.future.disk.path, Bytes: whole(r.future.bytes)})
		}
	}
	return moves
}

func whole(bytes float64) int64 { return int64(math.Round(bytes)) }
