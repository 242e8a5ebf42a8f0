package safety

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Schedule is an order of a plan's moves in which no disk passes the limit at any moment.
type Schedule struct {
	Turns Turns
	// Stuck lists the moves that fit at no point of the order. The plan can run only if there is none.
	Stuck []Stuck
}

// Turns numbers, from 1, the moves to a disk without room for all that is sent to it. Others may run at any time.
type Turns map[cluster.PartitionID]int

// Stuck is a move that does not fit.
type Stuck struct {
	cluster.PartitionID
	// Index is the move's place in the plan.
	Index int
	// Disk is the one without room, as full as it would be with every stuck move.
	Disk *Disk
}

// contender is a move that competes for room.
type contender struct {
	Move
	change
	// An urgent move replaces a lost replica, or one on a broker that the plan empties.
	// makesRoom says that the move frees a disk on which others wait.
	urgent, makesRoom bool
}

// Order finds an order for a plan. The same snapshot, limits and plan give the same answer, so the executor
// accepts what the planner has checked. The search is greedy, and can miss an order that exists.
func Order(s *cluster.Snapshot, limits Limits, plan *reassignment.Plan) Schedule {
	schedule := order(s, limits, plan, true)
	if schedule.Stuck != nil {
		// An urgent move that goes first can take the room that the others need to make any.
		if patient := order(s, limits, plan, false); patient.Stuck == nil {
			return patient
		}
	}
	return schedule
}

func order(s *cluster.Snapshot, limits Limits, plan *reassignment.Plan, urgentFirst bool) Schedule {
	r := NewRoom(s, limits)
	if !r.Sized {
		return Schedule{}
	}
	waiting := r.contenders(s, r.finishRunning(s, plan.Partitions), plan.Intent.Removed)
	// A move that makes no room helps no other, so it goes only when nothing else can.
	const urgent, makesRoom, last = 0, 1, 2
	rank := func(c contender) int {
		switch {
		case c.urgent && urgentFirst:
			return urgent
		case c.makesRoom:
			return makesRoom
		}
		return last
	}
	slices.SortStableFunc(waiting, func(a, b contender) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(b.Adds[0].Bytes, a.Adds[0].Bytes))
	})
	schedule := Schedule{Turns: Turns{}}
	for _, lowest := range []int{makesRoom, last} {
		for before := -1; len(waiting) != before; {
			before = len(waiting)
			waiting = slices.DeleteFunc(waiting, func(c contender) bool {
				fits := rank(c) <= lowest && r.overfilled(r.place(c.Adds)) == nil
				if fits {
					r.finish(c.Move)
					schedule.Turns[c.target.PartitionID] = len(schedule.Turns) + 1
				}
				return fits
			})
		}
	}
	for _, c := range waiting {
		schedule.Stuck = append(schedule.Stuck, Stuck{c.target.PartitionID, c.index, r.overfilled(r.place(c.Adds))})
	}
	for _, c := range waiting {
		r.take(r.place(c.Adds))
	}
	return schedule
}

// change is a partition and where it is to go.
type change struct {
	partition *cluster.Partition
	target    *reassignment.Target
	index     int
}

// finishRunning accounts for the reassignments under way, and returns the targets that have yet to start.
func (r *Room) finishRunning(s *cluster.Snapshot, targets []reassignment.Target) []change {
	changes, planned := make([]change, 0, len(targets)), map[*cluster.Partition]bool{}
	for i := range targets {
		t := &targets[i]
		switch p := s.Partition(t.PartitionID); {
		case p == nil:
		case !p.Moving():
			changes = append(changes, change{p, t, i})
		case !slices.Equal(p.Target(), t.Replicas):
			changes, planned[p] = append(changes, change{p, t, i}), true
		}
	}
	for i := range s.Partitions {
		if p := &s.Partitions[i]; p.Moving() && !planned[p] {
			r.finish(MoveOf(p, &reassignment.Target{Replicas: p.Target()}))
		}
	}
	return changes
}

// reachable returns the disks that a copy may end up on.
func (r *Room) reachable(c Copy) []*Disk {
	disks := r.disksOf(c)
	for _, path := range r.brokers[c.Broker].choices {
		if disk := r.Dir(c.Broker, path); c.Dir == "" && disk != nil && !slices.Contains(disks, disk) {
			disks = append(disks, disk)
		}
	}
	return disks
}

// contenders finishes the moves that fit in any order, and returns the others.
func (r *Room) contenders(s *cluster.Snapshot, changes []change, emptied []int32) (contenders []contender) {
	incoming, tight := map[*Disk]int64{}, map[*Disk]bool{}
	for _, c := range changes {
		for _, added := range MoveOf(c.partition, c.target).Adds {
			for _, disk := range r.reachable(added) {
				if incoming[disk] += added.Bytes; incoming[disk] > max(0, r.free(disk)) {
					tight[disk] = true
				}
			}
		}
	}
	onTightDisk := func(c Copy) bool {
		return c.Bytes > 0 && slices.ContainsFunc(r.reachable(c), func(d *Disk) bool { return tight[d] })
	}
	for i := 0; len(tight) > 0 && i < len(changes); i++ {
		p, target := changes[i].partition, changes[i].target
		m := MoveOf(p, target)
		if !slices.ContainsFunc(m.Adds, onTightDisk) {
			r.finish(m)
			continue
		}
		urgent := RestoresCopy(s, p, target.Replicas) ||
			slices.ContainsFunc(m.Drops, func(c Copy) bool { return slices.Contains(emptied, c.Broker) })
		contenders = append(contenders, contender{m, changes[i], urgent, slices.ContainsFunc(m.Drops, onTightDisk)})
	}
	return contenders
}
