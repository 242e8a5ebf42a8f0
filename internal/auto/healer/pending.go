package healer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Pending is a change of kbal's that has not ended.
type Pending struct {
	ID int
	// Reason is that of the step that began it, or "" where a person did.
	Reason string
	// Lost are the brokers that it repairs.
	Lost []int32
	// Held says that a person has interrupted it.
	Held            bool
	Queued, Running []reassignment.Target
}

func (p *Pending) began(action Action) bool { return strings.HasPrefix(p.Reason, string(action)) }

// destinations returns the brokers that the change has yet to copy to.
func (p *Pending) destinations() []int32 {
	var ids []int32
	for _, t := range slices.Concat(p.Queued, p.Running) {
		for _, id := range t.Replicas {
			if !slices.Contains(t.From, id) && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// covers reports whether the change is itself to drop every replica that the repair would.
func (p *Pending) covers(repair *reassignment.Plan) bool {
	queued := make(map[cluster.PartitionID][]int32, len(p.Queued))
	for _, t := range p.Queued {
		queued[t.PartitionID] = t.Replicas
	}
	return (!p.Held || p.began(Repair)) && !slices.ContainsFunc(repair.Partitions, func(t reassignment.Target) bool {
		target, planned := queued[t.PartitionID]
		return !planned || slices.ContainsFunc(t.From, func(id int32) bool { return !slices.Contains(t.Replicas, id) && slices.Contains(target, id) })
	})
}

// carryOn decides between the pending change and a repair.
func (d *decider) carryOn(repair Step) Step {
	p := d.Pending
	newlyLost := slices.DeleteFunc(slices.Clone(repair.Lost), func(id int32) bool { return slices.Contains(p.Lost, id) })
	if d.dependsOn(newlyLost) && !d.trimmed(repair.Lost) {
		return d.trim(repair.Lost, "it needs the lost "+words.Brokers(newlyLost))
	}
	if repair.Action == Repair && (len(newlyLost) > 0 || !p.began(Repair)) && !p.covers(repair.Plan) {
		return repair
	}
	if p.Held {
		d.postponeAll(fmt.Sprintf("change %d was interrupted, and waits for kbal execute or kbal cancel", p.ID))
		return Step{}
	}
	if why := d.outdated(); why != "" && len(p.Queued) > 0 && !d.trimmed(nil) {
		d.memory.Unfinished = d.memory.Unfinished || p.began(Rebalance)
		return d.trim(nil, why)
	}
	d.postponeAll(fmt.Sprintf("change %d is under way", p.ID))
	return Step{Action: Resume, Change: p.ID, Reason: fmt.Sprintf("carrying on change %d", p.ID)}
}

func (d *decider) trim(lost []int32, why string) Step {
	return Step{Action: Trim, Change: d.Pending.ID, Lost: lost, Reason: fmt.Sprintf("cutting change %d short, since %s", d.Pending.ID, why)}
}

// trimmed keeps a move that cannot be cancelled from being tried again and again.
func (d *decider) trimmed(lost []int32) bool {
	return slices.ContainsFunc(d.Done, func(s Step) bool {
		return s.Action == Trim && s.Change == d.Pending.ID && slices.Equal(s.Lost, lost)
	})
}

// dependsOn reports whether the pending change has a move that cannot end without one of the brokers.
func (d *decider) dependsOn(lost []int32) bool {
	isLost := func(id int32) bool { return slices.Contains(lost, id) }
	return slices.ContainsFunc(d.Awaited, isLost) ||
		slices.ContainsFunc(d.Pending.Running, func(t reassignment.Target) bool { return slices.ContainsFunc(t.Replicas, isLost) })
}

// outdated says why the queued moves of auto's own change are not to start, or
// returns "". They are dropped rather than kept waiting, so that no throttle
// stays behind and no operator finds a change in the way. A later run plans afresh.
func (d *decider) outdated() string {
	p := d.Pending
	if p.began(Rebalance) || p.began(ChangeRF) {
		return d.untimely()
	}
	back := slices.DeleteFunc(slices.Clone(p.Lost), func(id int32) bool {
		return !d.s.Alive(id) || !slices.ContainsFunc(p.Queued, func(t reassignment.Target) bool {
			partition := d.s.Partition(t.PartitionID)
			return partition != nil && partition.InSync(id)
		})
	})
	if len(back) > 0 {
		return words.Brokers(back) + " rejoined the ISR"
	}
	return ""
}
