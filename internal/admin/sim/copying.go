package sim

import (
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// idleBytesPerSec stands for the empty answers to an in-sync follower, which use up a tiny quota.
	idleBytesPerSec = 2
	// sharingRounds bounds how often one step hands out again what its flows did not need.
	sharingRounds = 16
	// negligibleBytes hides rounding errors.
	negligibleBytes = 0.01
)

// quota is a rate that a broker's flows share.
type quota struct {
	bytesPerSec float64
	set         bool
	// left is what remains in this step, and takers how many flows still want some.
	left   float64
	takers int
}

// flow is one copy's progress within a step. It draws on the broker's own speed and on a throttle, if one applies.
type flow struct {
	partition *partition
	replica   *replica
	// source is nil for a copy between two disks of one broker.
	source    *broker
	quotas    [2]*quota
	want, got float64
	starved   bool
}

func (f *flow) done() bool { return !f.starved && f.want-f.got <= negligibleBytes }

// fetching reports whether the replica is out of sync and able to catch up.
func (c *Cluster) fetching(p *partition, r *replica) bool {
	return p.leader != cluster.NoLeader && r.online() && !slices.Contains(p.isr, r.broker.id)
}

// fetchFlow returns the flow from the leader to r, and notes a new replica that escapes a throttle.
func (c *Cluster) fetchFlow(p *partition, r *replica) flow {
	from, to := c.brokers[p.leader], r.broker
	f := flow{partition: p, replica: r, source: from, quotas: [2]*quota{&from.send, &to.fetch}, want: r.behind}
	sendLimited := from.leaderQuota.set && p.topic.leaders.has(p.id.Number, from.id)
	fetchLimited := to.followerQuota.set && p.topic.followers.has(p.id.Number, to.id)
	if sendLimited {
		f.quotas[0] = &from.leaderQuota
	}
	if fetchLimited {
		f.quotas[1] = &to.followerQuota
	}
	switch {
	case !slices.Contains(p.adding, to.id), sendLimited && fetchLimited:
	case sendLimited || fetchLimited:
		c.tally.halfThrottled[p.id] = true
	default:
		c.tally.unthrottled[p.id] = true
	}
	return f
}

func dirFlow(p *partition, r *replica) flow {
	f := flow{partition: p, replica: r, quotas: [2]*quota{&r.broker.shift, &r.broker.shift}, want: max(0, r.bytes-r.future.bytes)}
	if r.broker.logDirQuota.set {
		f.quotas[0] = &r.broker.logDirQuota
	}
	return f
}

// findFlows lists what can be copied now. It puts to rest the partitions that wait for a change.
func (c *Cluster) findFlows() {
	c.flows = c.flows[:0]
	c.busy = slices.DeleteFunc(c.busy, func(p *partition) bool {
		p.busy = false
		for _, r := range p.copies {
			if c.fetching(p, r) {
				p.busy = true
				if !r.broker.fetchesFrom.After(c.now) {
					c.flows = append(c.flows, c.fetchFlow(p, r))
				}
			}
			if r.future != nil && r.online() {
				p.busy = true
				c.flows = append(c.flows, dirFlow(p, r))
			}
		}
		return !p.busy
	})
}

// copyFor runs the flows for a step that ends now.
func (c *Cluster) copyFor(seconds float64) {
	c.refillQuotas(seconds)
	c.takeWrites(seconds)
	share(c.flows)
	for i := range c.flows {
		c.flows[i].deliver()
	}
	c.failFullDisks()
	for i := range c.flows {
		if f := &c.flows[i]; f.done() {
			c.finish(f)
		}
	}
}

func (c *Cluster) refillQuotas(seconds float64) {
	most := c.options.UnthrottledBytesPerSec
	for _, b := range c.brokers {
		b.send.left, b.fetch.left, b.shift.left = most*seconds, most*seconds, 2*most*seconds
		for _, q := range [...]*quota{&b.leaderQuota, &b.followerQuota, &b.logDirQuota} {
			q.left = q.bytesPerSec * seconds
		}
	}
	for t := range c.throttled {
		t.leaders.each(t, func(p *partition, id int32) {
			if id == p.leader {
				c.brokers[id].leaderQuota.left -= max(p.load.in.Value, idleBytesPerSec) * float64(len(p.isr)-1) * seconds
			}
		})
		t.followers.each(t, func(p *partition, id int32) {
			if p.load.in.Value > 0 && id != p.leader && slices.Contains(p.isr, id) {
				c.brokers[id].followerQuota.left -= p.load.in.Value * seconds
			}
		})
	}
}

// each calls visit for the replicas that the list names. In-sync ones are never held back, but their bytes count.
func (l *throttleList) each(t *topic, visit func(*partition, int32)) {
	for entry := range l.entries {
		if p := t.partition(entry.partition); p != nil {
			visit(p, entry.broker)
		}
	}
	if l.all {
		for _, p := range t.partitions {
			for _, id := range p.isr {
				visit(p, id)
			}
		}
	}
}

// takeWrites lets producers write to the partitions that are being copied between brokers.
func (c *Cluster) takeWrites(seconds float64) {
	var last *partition
	for i := range c.flows {
		f := &c.flows[i]
		p, written := f.partition, f.partition.load.in.Value*seconds
		if f.source == nil || written == 0 {
			continue
		}
		f.want += written
		if p != last && p.moving() {
			p.size += written
			for _, id := range p.isr {
				p.replicaOn(id).grow(written)
			}
		}
		last = p
	}
}

// share gives each flow an even part of its quotas, then shares out again what some could not use.
func share(flows []flow) {
	open := make([]*flow, 0, len(flows))
	for i := range flows {
		f := &flows[i]
		if f.starved = f.quotas[0].left <= 0 || f.quotas[1].left <= 0; !f.starved {
			open = append(open, f)
		}
	}
	parts := make([]float64, len(open))
	for round := 0; round < sharingRounds && len(open) > 0; round++ {
		for _, f := range open {
			f.quotas[0].takers++
			f.quotas[1].takers++
		}
		for i, f := range open {
			a, b := f.quotas[0], f.quotas[1]
			parts[i] = min(f.want-f.got, a.left/float64(a.takers), b.left/float64(b.takers))
		}
		for i, f := range open {
			f.got += parts[i]
			for _, q := range f.quotas {
				q.left, q.takers = q.left-parts[i], 0
			}
		}
		open = slices.DeleteFunc(open, func(f *flow) bool {
			return f.done() || min(f.quotas[0].left, f.quotas[1].left) <= negligibleBytes
		})
	}
}

func (f *flow) deliver() {
	p, r := f.partition, f.replica
	if f.source == nil {
		r.future.grow(f.got)
		r.broker.bytesBetweenOwnLogDirs += f.got
		return
	}
	p.measured = nil
	r.behind = f.want - f.got
	r.grow(max(0, min(f.got, p.size-r.bytes)))
	if slices.Contains(p.adding, r.broker.id) {
		f.source.bytesOut += f.got
		r.broker.bytesIn += f.got
	}
}

// failFullDisks does what Kafka does when a write finds no space.
func (c *Cluster) failFullDisks() {
	for i := range c.flows {
		f := &c.flows[i]
		written := &f.replica.log
		if f.source == nil {
			written = f.replica.future
		}
		if written != nil && f.got > 0 && written.disk.overfull() && !written.disk.offline {
			c.failDisk(f.replica.broker, written.disk)
		}
	}
}

// finish ends a flow that has caught up, unless an earlier one of this step has removed its replica.
func (c *Cluster) finish(f *flow) {
	p, r := f.partition, f.replica
	switch {
	case p.replicaOn(r.broker.id) != r:
	case f.source != nil && c.fetching(p, r):
		c.joinISR(p, r)
	case f.source == nil && r.future != nil:
		r.future.grow(max(0, r.bytes-r.future.bytes))
		c.deleteLog(&r.log)
		r.log, r.future, p.measured = *r.future, nil, nil
	}
}
