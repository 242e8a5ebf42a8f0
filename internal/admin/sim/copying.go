package sim

import (
	"slices"
	"strconv"
	"time"
)

const (
	// idleBytesPerSec stands for the empty answers to an in-sync follower, which use up a tiny quota.
	idleBytesPerSec = 2
	// sharingRounds bounds how often one step redistributes the quota that some flows did not need.
	sharingRounds = 16
	// negligibleBytes hides rounding errors.
	negligibleBytes = 0.01
)

// quota is a rate that a broker's flows share.
type quota struct {
	bytesPerSec float64
	set         bool
	// left is what remains in this step, and users how many flows still want some.
	left  float64
	users int
}

// setRate takes the value of a throttle setting, or "" for none.
func (q *quota) setRate(value string) {
	rate, err := strconv.ParseInt(value, 10, 64)
	q.bytesPerSec, q.set = float64(rate), err == nil
}

// flow is one copy's progress within a step. It draws on two quotas, each a throttle or the hardware's limit.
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

// fetchFlow returns the flow from the partition's leader to r.
func fetchFlow(p *partition, r *replica) flow {
	from, to := p.replicaOn(p.leader).broker, r.broker
	f := flow{partition: p, replica: r, source: from, quotas: [2]*quota{&from.send, &to.fetch}, want: r.behind}
	if from.leaderQuota.set && p.topic.leaders.has(p.id.Number, from.id) {
		f.quotas[0] = &from.leaderQuota
	}
	if to.followerQuota.set && p.topic.followers.has(p.id.Number, to.id) {
		f.quotas[1] = &to.followerQuota
	}
	return f
}

func dirFlow(p *partition, r *replica) flow {
	diskIO := &r.broker.diskIO
	f := flow{partition: p, replica: r, quotas: [2]*quota{diskIO, diskIO}, want: max(0, r.bytes-r.future.bytes)}
	if r.broker.logDirQuota.set {
		f.quotas[0] = &r.broker.logDirQuota
	}
	return f
}

// copier advances the controller's time, and moves the bytes that replicas copy meanwhile.
type copier struct {
	*controller
	// bytesPerSec is what a broker can send, fetch, or copy between its disks without a throttle.
	bytesPerSec float64
	flows       []flow
}

// runUntil advances the time. While anything is being copied, it does so in steps no longer than step.
func (c *copier) runUntil(until time.Time, step time.Duration) {
	for c.now.Before(until) {
		span := until.Sub(c.now)
		if c.findFlows(); len(c.flows) > 0 {
			span = min(span, step)
		} else if len(c.active) > 0 {
			span = min(span, restartDelay)
		}
		c.now = c.now.Add(span)
		for _, b := range c.brokers {
			b.sending, b.taking = 0, 0
		}
		if len(c.flows) > 0 {
			c.copyFor(span.Seconds())
		}
		for _, b := range c.brokers {
			b.freeDeleted(c.now)
		}
	}
}

// findFlows lists what can be copied now, and deactivates the partitions that have nothing to copy.
func (c *copier) findFlows() {
	c.flows = c.flows[:0]
	c.active = slices.DeleteFunc(c.active, func(p *partition) bool {
		p.active = false
		for _, r := range p.copies {
			if p.fetching(r) {
				p.active = true
				if !r.broker.fetchesFrom.After(c.now) && !r.broker.frozen && !c.brokers[p.leader].frozen {
					f := fetchFlow(p, r)
					c.tally.noteThrottles(f)
					c.flows = append(c.flows, f)
				}
			}
			if r.future != nil && r.online() {
				p.active = true
				c.flows = append(c.flows, dirFlow(p, r))
			}
		}
		return !p.active
	})
}

// copyFor runs the flows for a step that ends now.
func (c *copier) copyFor(seconds float64) {
	c.refillQuotas(seconds)
	c.addWrites(seconds)
	share(c.flows)
	for i := range c.flows {
		c.flows[i].deliver(seconds)
	}
	c.failFullDisks()
	for i := range c.flows {
		if f := &c.flows[i]; f.done() {
			c.finish(f)
		}
	}
}

func (c *copier) refillQuotas(seconds float64) {
	limit := c.bytesPerSec * seconds
	for _, b := range c.brokers {
		// A copy between disks draws on diskIO twice, once to read and once to write.
		b.send.left, b.fetch.left, b.diskIO.left = limit, limit, 2*limit
		for _, q := range [...]*quota{&b.leaderQuota, &b.followerQuota, &b.logDirQuota} {
			q.left = q.bytesPerSec * seconds
		}
	}
	// Kafka never holds back an in-sync follower, but counts its bytes against the throttles that list it.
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

// addWrites lets producers write to the partitions that are being copied between brokers.
func (c *copier) addWrites(seconds float64) {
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

// share gives each flow an even part of its quotas, then redistributes what some flows could not use.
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
			f.quotas[0].users++
			f.quotas[1].users++
		}
		for i, f := range open {
			a, b := f.quotas[0], f.quotas[1]
			parts[i] = min(f.want-f.got, a.left/float64(a.users), b.left/float64(b.users))
		}
		for i, f := range open {
			f.got += parts[i]
			for _, q := range f.quotas {
				q.left, q.users = q.left-parts[i], 0
			}
		}
		open = slices.DeleteFunc(open, func(f *flow) bool {
			return f.done() || min(f.quotas[0].left, f.quotas[1].left) <= negligibleBytes
		})
	}
}

func (f *flow) deliver(seconds float64) {
	p, r := f.partition, f.replica
	if f.source == nil {
		r.future.grow(f.got)
		r.broker.logDirBytes += f.got
		return
	}
	p.measured = nil
	f.source.sending, r.broker.taking = f.source.sending+f.got/seconds, r.broker.taking+f.got/seconds
	r.behind = f.want - f.got
	r.grow(max(0, min(f.got, p.size-r.bytes)))
	if slices.Contains(p.adding, r.broker.id) {
		f.source.bytesOut += f.got
		r.broker.bytesIn += f.got
	}
}

// failFullDisks takes a directory offline when a write overfills it, as Kafka does.
func (c *copier) failFullDisks() {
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
func (c *copier) finish(f *flow) {
	p, r := f.partition, f.replica
	switch {
	case p.replicaOn(r.broker.id) != r:
	case f.source != nil && p.fetching(r):
		c.joinISR(p, r)
	case f.source == nil && r.future != nil:
		r.future.grow(max(0, r.bytes-r.future.bytes))
		r.log.remove(c.now)
		r.log, r.future, p.measured = *r.future, nil, nil
	}
}
