package detector

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

// moves reports the moves that have stalled, and returns the progress to remember.
// A move that cannot go on is a warning at once. One that has gained nothing for StallAfter is critical.
func (d *detection) moves(before map[string]Progress) map[string]Progress {
	progress := map[string]Progress{}
	var moving []cluster.PartitionID
	for p := range Partitions(d.s) {
		if !p.Moving() {
			continue
		}
		if moving = append(moving, p.PartitionID); len(moving) > mostMoves {
			continue
		}
		left := bytesLeft(p)
		last, known := before[p.String()]
		if !known || (left.Known && (!last.BytesLeft.Known || left.Value < last.BytesLeft.Value)) || (!left.Known && d.obstacle(p) == "") {
			last = Progress{BytesLeft: left, Since: d.now}
		}
		progress[p.String()] = last
	}
	if len(moving) > 0 {
		d.notes = append(d.notes, sentence(moving, "moving"))
	}
	overdue := func(p *cluster.Partition) bool {
		last, known := progress[p.String()]
		return known && d.now.Sub(last.Since) >= d.StallAfter && d.now.After(last.Since)
	}
	severity, stalled := Critical, d.where(MoveStalled, func(p *cluster.Partition) bool { return p.Moving() && overdue(p) })
	if len(stalled) == 0 {
		severity, stalled = Warning, d.where(MoveStalled, func(p *cluster.Partition) bool { return p.Moving() && d.obstacle(p) != "" })
	}
	if len(stalled) > 0 {
		cause := d.obstacle(d.s.Partition(stalled[0]))
		if cause == "" {
			cause = "it has gained nothing for " + units.Span(d.StallAfter)
		}
		d.add(Anomaly{
			Kind: MoveStalled, Severity: severity, Partitions: len(stalled),
			Message: fmt.Sprintf("%s; for %s, %s", sentence(stalled, "stalled in mid-move"), stalled[0], cause),
			Hint:    "look with kbal status; raise the rate with kbal throttle RATE, or stop with kbal cancel",
		})
	}
	return progress
}

// obstacle says what keeps a move from copying, or returns "".
func (d *detection) obstacle(p *cluster.Partition) string {
	if p.Leaderless() {
		return "there is no leader"
	}
	if i := slices.IndexFunc(p.Adding, func(id int32) bool { return !d.s.Alive(id) }); i >= 0 {
		return fmt.Sprintf("its target, broker %d, is down", p.Adding[i])
	}
	return d.stalls[p.PartitionID]
}

// bytesLeft is the gap between the leader and the new copies, which grows if producers outrun the move.
func bytesLeft(p *cluster.Partition) cluster.Optional[int64] {
	if !p.SizeBytes.Known || p.ReplicaBytes == nil {
		return cluster.Optional[int64]{}
	}
	var left int64
	for _, id := range p.Adding {
		left += max(0, p.SizeBytes.Value-p.ReplicaBytes[slices.Index(p.Replicas, id)].Value)
	}
	return cluster.Known(left)
}
