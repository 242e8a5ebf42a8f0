package executor

import (
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// assignTurns gives the draft's moves the order in which they fit the disks, or refuses the plan if there is none.
func assignTurns(d *draft, plan *reassignment.Plan, limits safety.Limits) error {
	schedule := safety.Order(d.seen, limits, plan)
	for i := range d.Moves {
		d.Moves[i].Turn = schedule.Turns[d.Moves[i].PartitionID]
	}
	if schedule.Stuck == nil {
		return nil
	}
	stuck, disk := schedule.Stuck[0], schedule.Stuck[0].Disk
	return fault.Refuse("the plan would fill %s to %.0f%% (%s of %s) at its peak, past the limit of %s; %s does not fit",
		disk, 100*float64(disk.Used)/float64(disk.Total), units.Size(disk.Used), units.Size(disk.Total),
		units.Share(limits.MaxUsage), stuck.PartitionID).
		WithHint("make room there, plan again, or raise --max-disk-usage")
}

// newLedger starts the account of the disks for a change's unfinished moves.
func newLedger(s *cluster.Snapshot, limits safety.Limits, change *journal.Record, plan *journal.Plan) *safety.Ledger {
	rest, turns := &reassignment.Plan{Intent: plan.Intent}, map[cluster.PartitionID]int{}
	for i := range plan.Moves {
		if mv := &plan.Moves[i]; change.Unfinished(i) && !mv.Unchanged() {
			if rest.Partitions = append(rest.Partitions, mv.Target); mv.Turn > 0 && !mv.Inherited {
				turns[mv.PartitionID] = mv.Turn
			}
		}
	}
	if len(turns) == 0 {
		// The disks may have filled since the change began, or a release that stored no turns began it.
		turns = safety.Order(s, limits, rest).Turns
	}
	return safety.NewLedger(s, limits, rest.Partitions, turns)
}
