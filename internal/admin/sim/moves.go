package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// Reassign starts moves.
func (c *Cluster) Reassign(ctx context.Context, targets map[cluster.PartitionID][]int32) (admin.Failures[cluster.PartitionID], error) {
	ids := slices.SortedFunc(maps.Keys(targets), cluster.PartitionID.Compare)
	return c.writePartitions(ctx, OpReassign, ids, func(p *partition) error { return c.reassign(p, targets[p.id]) })
}

// CancelMoves stops moves.
func (c *Cluster) CancelMoves(ctx context.Context, partitions []cluster.PartitionID) (admin.Failures[cluster.PartitionID], error) {
	return c.writePartitions(ctx, OpCancel, partitions, c.cancel)
}

// ElectPreferred makes first replicas lead.
func (c *Cluster) ElectPreferred(ctx context.Context, partitions []cluster.PartitionID) (admin.Failures[cluster.PartitionID], error) {
	return c.writePartitions(ctx, OpElect, partitions, c.elect)
}

func (c *Cluster) writePartitions(ctx context.Context, op Op, ids []cluster.PartitionID, apply func(*partition) error) (admin.Failures[cluster.PartitionID], error) {
	return write(ctx, c, op, ids, func(id cluster.PartitionID) error {
		if p := c.partition(id); p != nil {
			return apply(p)
		}
		return admin.ErrUnknownPartition
	})
}

func (c *Cluster) reassign(p *partition, target []int32) error {
	if err := c.checkTarget(target); err != nil {
		return err
	}
	if p.moving() && !slices.Equal(target, without(p.replicas, p.removing...)) {
		c.tally.retargeted[p.id] = true
	}
	if p.leader == cluster.NoLeader {
		c.tally.movedLeaderless[p.id] = true
	}
	c.change(p)
	current := p.replicas
	if c.options.Version == Kafka28 {
		current = without(p.replicas, p.adding...)
		p.adding, p.removing = nil, nil
	}
	adding, removing := without(target, current...), without(current, target...)
	slices.Sort(adding)
	slices.Sort(removing)
	p.replicas = slices.Concat(target, removing)
	p.isr = without(p.isr, without(p.isr, p.replicas...)...)
	// KRaft keeps the old list where the new one is empty, which is what makes a second target dangerous.
	if len(adding) > 0 {
		p.adding = adding
	}
	if len(removing) > 0 {
		p.removing = removing
	}
	c.settle(p)
	// Copying starts at once, so a throttle that comes before the next sleep is still too late.
	for _, r := range p.copies {
		if c.fetching(p, r) {
			c.fetchFlow(p, r)
		}
	}
	return nil
}

func (c *Cluster) checkTarget(target []int32) error {
	if len(target) == 0 {
		return fmt.Errorf("%w: the list is empty", admin.ErrInvalidAssignment)
	}
	for i, id := range target {
		switch b := c.brokers[id]; {
		case b == nil:
			return fmt.Errorf("%w: broker %d is not registered", admin.ErrInvalidAssignment, id)
		case slices.Contains(target[:i], id):
			return fmt.Errorf("%w: broker %d is listed twice", admin.ErrInvalidAssignment, id)
		case b.down && c.options.Version == Kafka28:
			return fmt.Errorf("%w: broker %d is not alive", admin.ErrInvalidAssignment, id)
		case !slices.ContainsFunc(b.disks, func(d *disk) bool { return !d.cordoned }):
			return fmt.Errorf("%w: broker %d is cordoned", admin.ErrInvalidAssignment, id)
		}
	}
	return nil
}

func (c *Cluster) cancel(p *partition) error {
	if !p.moving() {
		return admin.ErrNotMoving
	}
	isr := without(p.isr, p.adding...)
	if len(isr) == 0 && !p.topic.allowsUncleanElection() {
		return fmt.Errorf("%w: no original replica is in sync", admin.ErrInvalidAssignment)
	}
	if len(isr) == 0 {
		c.tally.lost[p.id] = true
	}
	c.change(p)
	p.assignment = assignment{replicas: without(p.replicas, p.adding...), isr: isr, elr: without(p.elr, p.adding...), leader: p.leader}
	c.settle(p)
	return nil
}

func (c *Cluster) elect(p *partition) error {
	if !p.canLead(p.replicas[0]) {
		return admin.ErrNotElectable
	}
	if p.leader != p.replicas[0] {
		c.change(p)
		p.leader = p.replicas[0]
	}
	return nil
}
