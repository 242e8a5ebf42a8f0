package detector

import (
	"cmp"
	"fmt"

	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

// moves reports the moves that have stalled, and returns the progress to remember.
// A move that cannot continue is a warning at once. One that has made no progress for StallAfter is critical.
func (d *detection) moves(before map[string]Progress) map[string]Progress {
	progress := map[string]Progress{}
	causes, overdue := map[cluster.PartitionID]string{}, map[cluster.PartitionID]bool{}
	var moving []cluster.PartitionID
	for p := range Partitions(d.s) {
		if !p.Moving() {
			continue
		}
		left, blockedBy := executor.Inspect(d.s, p)
		id := p.PartitionID
		moving, causes[id] = append(moving, id), cmp.Or(blockedBy, d.stalls[id])
		if len(moving) > maxMoves {
			continue
		}
		last, known := before[p.String()]
		gained := left.Known && (!last.BytesLeft.Known || left.Value < last.BytesLeft.Value)
		if !known || gained || (!left.Known && causes[id] == "") {
			last = Progress{BytesLeft: left, Since: d.now}
		}
		progress[p.String()], overdue[id] = last, d.now.Sub(last.Since) >= d.StallAfter && d.now.After(last.Since)
	}
	if len(moving) == 0 {
		return progress
	}
	d.notes = append(d.notes, sentence(moving, "moving"))
	severity, stalled := Critical, d.where(MoveStalled, func(p *cluster.Partition) bool { return overdue[p.PartitionID] })
	if len(stalled) == 0 {
		severity = Warning
		stalled = d.where(MoveStalled, func(p *cluster.Partition) bool { return causes[p.PartitionID] != "" })
	}
	if len(stalled) > 0 {
		cause := cmp.Or(causes[stalled[0]], "it has gained nothing for "+units.Span(d.StallAfter))
		d.add(Anomaly{
			Kind: MoveStalled, Severity: severity, Partitions: len(stalled),
			Message: fmt.Sprintf("%s; for %s, %s", sentence(stalled, "stalled in mid-move"), stalled[0], cause),
			Hint:    "look with kbal status; raise the rate with kbal throttle RATE, or stop with kbal cancel",
		})
	}
	return progress
}
