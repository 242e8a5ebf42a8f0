package safety

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Schedule is an order of a plan's moves in which no disk passes the limit at any moment.
type Schedule struct {
	// Turns numbers, from 1, the moves that copy to a disk without room for all that is sent to it.
	// The other moves may run at any time.
	Turns map[cluster.PartitionID]int
	// Stuck lists the moves that fit at no point of the order. The plan can run only if there is none.
	Stuck []Stuck
}

// Stuck is a move that does not fit.
type Stuck struct {
	cluster.PartitionID
	// Disk is the one without room, as full as it would be with every stuck move.
	Disk *Disk
}

// priority orders the moves that compete for room.
type priority int

const (
	restoresCopy priority = iota
	// makesRoom is a move that frees a disk on which others wait.
	makesRoom
	// onlyFills is a move that helps no other, so nothing is lost if it goes last.
	onlyFills
)

type contender struct {
	Move
	id       cluster.PartitionID
	priority priority
}

// Order finds an order for the targets. The same snapshot, limits and targets give the same answer, so the
// executor accepts what the planner has checked. The search is greedy, since an exact one is NP-hard.
func Order(s *cluster.Snapshot, limits Limits, targets []reassignment.Target) Schedule {
	r := NewRoom(s, limits)
	if !r.sized() {
		return Schedule{}
	}
	waiting := r.contenders(s, r.finishRunning(s, targets))
	schedule := Schedule{Turns: map[cluster.PartitionID]int{}}
	for _, lowest := range []priority{makesRoom, onlyFills} {
		for before := -1; len(waiting) != before; {
			before = len(waiting)
			waiting = slices.DeleteFunc(waiting, func(c contender) bool {
				fits := c.priority <= lowest && r.Overfilled(r.Place(c.Adds)) == nil
				if fits {
					r.finish(c.Move)
					schedule.Turns[c.id] = len(schedule.Turns) + 1
				}
				return fits
			})
		}
	}
	for _, c := range waiting {
		schedule.Stuck = append(schedule.Stuck, Stuck{c.id, r.Overfilled(r.Place(c.Adds))})
	}
	for _, c := range waiting {
		r.Take(r.Place(c.Adds))
	}
	return schedule
}

func (r *Room) sized() bool {
	for _, b := range r.brokers {
		for _, disk := range b.dirs {
			if disk != nil {
				return true
			}
		}
		if b.sum != nil {
			return true
		}
	}
	return false
}

// change is a partition and where it is to go.
type change struct {
	partition *cluster.Partition
	target    *reassignment.Target
}

// finishRunning accounts for the reassignments under way, and returns the targets that have yet to start.
func (r *Room) finishRunning(s *cluster.Snapshot, targets []reassignment.Target) []change {
	changes, planned := make([]change, 0, len(targets)), map[*cluster.Partition]bool{}
	for i := range targets {
		t := &targets[i]
		switch p := s.Partition(t.PartitionID); {
		case p == nil:
		case !p.Moving():
			changes = append(changes, change{p, t})
		case !slices.Equal(p.Target(), t.Replicas):
			changes, planned[p] = append(changes, change{p, t}), true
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

// contenders finishes the moves that fit in any order, and returns the others by priority, the largest first.
func (r *Room) contenders(s *cluster.Snapshot, changes []change) (contenders []contender) {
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
		switch m := MoveOf(p, target); {
		case !slices.ContainsFunc(m.Adds, onTightDisk):
			r.finish(m)
		case RestoresCopy(s, p, target.Replicas):
			contenders = append(contenders, contender{m, p.PartitionID, restoresCopy})
		case slices.ContainsFunc(m.Drops, onTightDisk):
			contenders = append(contenders, contender{m, p.PartitionID, makesRoom})
		default:
			contenders = append(contenders, contender{m, p.PartitionID, onlyFills})
		}
	}
	slices.SortStableFunc(contenders, func(a, b contender) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(b.Adds[0].Bytes, a.Adds[0].Bytes))
	})
	return contenders
}
