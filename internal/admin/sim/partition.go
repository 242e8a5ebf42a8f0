package sim

import (
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// assignment is what the controller knows of a partition. Snapshots share its
// lists, so they are replaced and never edited.
type assignment struct {
	replicas, isr, elr, adding, removing []int32
	leader                               int32
}

func (a *assignment) moving() bool { return len(a.adding) > 0 || len(a.removing) > 0 }

type partition struct {
	id    cluster.PartitionID
	topic *topic
	assignment
	// prior is the assignment from before changedAt, which a stale read shows.
	prior     assignment
	changedAt time.Time

	copies    []*replica
	size      float64
	sizeKnown bool
	load      load
	busy      bool

	// measured caches what DescribeLogDirs would tell, and is nil after a change.
	measured *measurement
}

type load struct{ in, out, cpu, followerCPU cluster.Optional[float64] }

// replica is one broker's copy of a partition.
type replica struct {
	broker *broker
	// log has no disk until the broker has been up to create it.
	log
	// behind is how much the replica has to fetch before it is in sync.
	behind float64
	// future is the copy that grows on another disk of the same broker.
	future *log
}

func (r *replica) online() bool { return !r.broker.down && r.disk != nil && !r.disk.offline }

func (c *Cluster) newPartition(t *topic, from *cluster.Partition) *partition {
	p := &partition{
		id: from.PartitionID, topic: t, size: float64(from.SizeBytes.Value), sizeKnown: from.SizeBytes.Known,
		load:       load{from.BytesInPerSec, from.BytesOutPerSec, from.CPU, from.FollowerCPU},
		assignment: assignment{replicas: slices.Clone(from.Replicas), elr: from.ELR, adding: from.Adding, removing: from.Removing, isr: []int32{}},
	}
	for _, bytes := range from.ReplicaBytes {
		if !from.SizeBytes.Known && bytes.Known {
			p.size, p.sizeKnown = max(p.size, float64(bytes.Value)), true
		}
	}
	for i := range from.Replicas {
		c.adoptReplica(p, from, i)
	}
	p.leader = from.Leader.Or(cluster.NoLeader)
	if !from.Leaderless() {
		p.keepOrElectLeader()
	}
	if p.leader == cluster.NoLeader && len(p.isr) == 0 && len(p.elr) == 0 {
		p.elr = from.Original()
	}
	c.wake(p)
	return p
}

func (c *Cluster) adoptReplica(p *partition, from *cluster.Partition, i int) {
	id := from.Replicas[i]
	r := &replica{broker: c.brokers[id]}
	p.copies = append(p.copies, r)
	bytes := float64(from.BytesOn(id).Or(int64(p.size)))
	if slices.Contains(from.Adding, id) && !from.InSync(id) && (from.ReplicaBytes == nil || !from.ReplicaBytes[i].Known) {
		bytes = 0
	}
	r.place(r.broker.diskOf(from.LogDirOn(id), slices.Contains(from.Offline, id)))
	r.grow(bytes)
	if from.InSync(id) && (r.online() || from.Leaderless()) {
		p.isr = append(p.isr, id)
	} else {
		r.behind = max(0, p.size-bytes)
	}
}

func (p *partition) replicaOn(id int32) *replica {
	for _, r := range p.copies {
		if r.broker.id == id {
			return r
		}
	}
	return nil
}

func (p *partition) canLead(id int32) bool {
	return slices.Contains(p.isr, id) && p.replicaOn(id).online()
}

func (p *partition) keepOrElectLeader() {
	if p.canLead(p.leader) {
		return
	}
	p.leader = cluster.NoLeader
	if i := slices.IndexFunc(p.replicas, p.canLead); i >= 0 {
		p.leader = p.replicas[i]
	}
}

// change must precede every change of p's assignment, and settle must follow it.
func (c *Cluster) change(p *partition) {
	if !p.changedAt.Equal(c.now) {
		p.prior, p.changedAt = p.assignment, c.now
	}
	p.measured = nil
}

// settle does what the controller and the brokers do after a change.
func (c *Cluster) settle(p *partition) {
	c.completeMove(p)
	c.matchCopies(p)
	p.keepOrElectLeader()
	if p.leader == cluster.NoLeader {
		c.recoverLeader(p)
	}
	if len(p.isr) >= int(p.topic.info.MinISR.Or(1)) {
		p.elr = nil
	}
	c.tally.notePartition(p)
	c.wake(p)
}

func (c *Cluster) wake(p *partition) {
	if !p.busy && (len(p.isr) < len(p.replicas) || slices.ContainsFunc(p.copies, func(r *replica) bool { return r.future != nil })) {
		p.busy = true
		c.busy = append(c.busy, p)
	}
}

func (c *Cluster) completeMove(p *partition) {
	if !p.moving() {
		return
	}
	target, isr := without(p.replicas, p.removing...), without(p.isr, p.removing...)
	awaited := p.adding
	switch v := c.options.Version; {
	case v == Kafka39, v == Kafka28:
		awaited = target
	case v == Kafka44 && len(p.removing) > len(p.adding):
		awaited = slices.Concat(p.adding, target)
	}
	if len(isr) > 0 && len(without(awaited, isr...)) == 0 {
		p.assignment = assignment{replicas: target, isr: isr, elr: without(p.elr, p.removing...), leader: p.leader}
	}
}

// matchCopies deletes the copies that the replica list has lost, and creates those that it has gained.
func (c *Cluster) matchCopies(p *partition) {
	p.copies = slices.DeleteFunc(p.copies, func(r *replica) bool {
		if slices.Contains(p.replicas, r.broker.id) {
			return false
		}
		c.deleteReplica(r)
		return true
	})
	for _, id := range p.replicas {
		r := p.replicaOn(id)
		if r == nil {
			r = &replica{broker: c.brokers[id], behind: p.size}
			p.copies = append(p.copies, r)
			c.tally.copies = append(c.tally.copies, Copy{Replica: admin.Replica{PartitionID: p.id, Broker: id}, Started: c.now})
		}
		if r.disk == nil && !r.broker.down {
			r.place(c.diskForNew(p, r.broker))
		}
	}
}

// recoverLeader elects an eligible replica, or else any at all where the topic allows data to be lost.
func (c *Cluster) recoverLeader(p *partition) {
	candidates, unclean := p.elr, p.topic.allowsUncleanElection()
	if unclean {
		candidates = slices.Concat(p.elr, p.replicas)
	}
	for _, id := range candidates {
		if r := p.replicaOn(id); r != nil && r.online() {
			if !slices.Contains(p.elr, id) {
				c.tally.lost[p.id] = true
				p.size, p.elr = r.bytes, nil
			}
			p.leader, p.isr, p.elr, r.behind = id, []int32{id}, without(p.elr, id), 0
			c.completeMove(p)
			c.matchCopies(p)
			return
		}
	}
}

func (t *topic) allowsUncleanElection() bool {
	return t.settings.values[admin.UncleanElection] == "true"
}

// leaveISR takes a replica that has gone offline out of the ISR.
func (c *Cluster) leaveISR(p *partition, r *replica) {
	c.change(p)
	id, keepsELR := r.broker.id, c.options.Version == Kafka44
	if slices.Contains(p.isr, id) && (keepsELR || len(p.isr) > 1) {
		p.isr = without(p.isr, id)
		if keepsELR && len(p.isr) < int(p.topic.info.MinISR.Or(1)) {
			p.elr = with(p.elr, id)
		}
	}
	c.settle(p)
}

func (c *Cluster) joinISR(p *partition, r *replica) {
	c.change(p)
	r.behind = 0
	r.grow(max(0, p.size-r.bytes))
	p.isr, p.elr = with(p.isr, r.broker.id), without(p.elr, r.broker.id)
	c.settle(p)
}

func with(list []int32, id int32) []int32 { return append(slices.Clip(list), id) }

func without(list []int32, drop ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(list), func(id int32) bool { return slices.Contains(drop, id) })
}
