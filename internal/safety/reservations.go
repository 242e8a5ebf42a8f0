package safety

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// reservations lets moves start ahead of their turn in a [Schedule], as long as every earlier move still fits.
// Without that, the moves that start first could take the room that is needed to free any. The zero value is empty.
type reservations struct {
	room  *Room
	moves map[cluster.PartitionID]reserved
	// claims holds, for each disk, the moves that have yet to copy to it, in order of turn.
	claims map[*Disk][]claim
	// short holds the brokers that those moves copy to.
	short map[int32]bool
}

type reserved struct {
	Move
	turn int
}

// claim says how much of a disk is spare at the peak of the move with this turn.
type claim struct {
	turn  int
	spare int64
}

// reserve replays the targets in the order of their turns.
func reserve(s *cluster.Snapshot, limits Limits, targets []reassignment.Target, turns Turns) reservations {
	room := NewRoom(s, limits)
	res := reservations{room, map[cluster.PartitionID]reserved{}, map[*Disk][]claim{}, map[int32]bool{}}
	changes := room.finishRunning(s, targets)
	slices.SortStableFunc(changes, func(a, b change) int {
		return cmp.Compare(turns[a.target.PartitionID], turns[b.target.PartitionID])
	})
	for _, c := range changes {
		m, turn := MoveOf(c.partition, c.target), turns[c.target.PartitionID]
		if m.Adds = room.place(m.Adds); turn > 0 {
			res.moves[c.target.PartitionID] = reserved{m, turn}
			for _, added := range m.Adds {
				res.short[added.Broker] = true
				for _, disk := range room.disksOf(added) {
					res.claims[disk] = append(res.claims[disk], claim{turn, room.free(disk) - added.need(disk)})
				}
			}
		}
		room.finish(m)
	}
	return res
}

// earlier calls visit for each disk of the copies, with the claims on it that come before a turn.
func (res reservations) earlier(turn int, copies []Copy, visit func(c Copy, d *Disk, claims []claim)) {
	for _, c := range copies {
		for _, disk := range res.room.disksOf(c) {
			end, _ := slices.BinarySearchFunc(res.claims[disk], turn, func(c claim, turn int) int { return c.turn - turn })
			visit(c, disk, res.claims[disk][:end])
		}
	}
}

// blocking returns a disk whose room an earlier move needs, or nil if the partition's move may start.
func (res reservations) blocking(id cluster.PartitionID) (full *Disk) {
	m := res.moves[id]
	res.earlier(m.turn, m.Adds, func(c Copy, d *Disk, claims []claim) {
		if slices.ContainsFunc(claims, func(earlier claim) bool { return earlier.spare < c.Bytes }) {
			full = d
		}
	})
	return full
}

// start records that the partition's move goes ahead of those that still wait.
func (res reservations) start(id cluster.PartitionID) {
	m := res.moves[id]
	for sign, copies := range map[int64][]Copy{-1: m.Adds, +1: m.Drops} {
		res.earlier(m.turn, copies, func(c Copy, _ *Disk, claims []claim) {
			for i := range claims {
				claims[i].spare += sign * c.Bytes
			}
		})
	}
	res.forget(id)
}

// forget gives up the room that is kept for the partition's move.
func (res reservations) forget(id cluster.PartitionID) {
	m := res.moves[id]
	res.earlier(m.turn, m.Adds, func(_ Copy, d *Disk, claims []claim) {
		res.claims[d] = slices.Delete(res.claims[d], len(claims), len(claims)+1)
	})
	delete(res.moves, id)
}
