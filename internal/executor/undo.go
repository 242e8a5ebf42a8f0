package executor

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// stop cancels a partition's move, if a replica from before it is still in sync.
func (m *machine) stop(f *flight, p *cluster.Partition) {
	f.leaders, f.followers = p.Original(), p.Adding
	f.unstoppable = p.Leaderless() || !slices.ContainsFunc(p.Original(), func(id int32) bool { return p.InSync(id) && m.seen.Alive(id) })
	if !f.unstoppable {
		m.next.cancels = append(m.next.cancels, f.PartitionID)
	}
	m.gaugeFlight(f, p)
}

// followUndo cancels a move, and then puts the replicas back in their first order.
func (m *machine) followUndo(f *flight, p *cluster.Partition) {
	ours := movingTo(p, f.Replicas) || movingTo(p, f.Supersedes)
	f.unstoppable = false
	switch {
	case !f.sent, p.Moving() && !ours:
		m.drop(f)
	case m.justStopped(f):
	case ours, f.stoppedAt.IsZero() && !p.Leaderless():
		// Only the controller's answer to a cancel proves that a move just sent is not running.
		m.stop(f, p)
	case m.stopDirMoves(f, p):
	case !f.cancelled && slices.Equal(p.Replicas, f.Replicas) && (arrived(&f.Target, p) || !slices.Equal(f.From, f.Replicas)):
		m.land(f, p)
	case slices.Equal(p.Replicas, f.From), slices.Equal(p.Replicas, f.Supersedes) && !f.cancelled:
		m.drop(f)
	case sameBrokers(p.Replicas, f.From) && !p.Leaderless() && f.refusals < mostRefusals:
		f.leaders, f.followers = nil, nil
		m.next.targets[f.PartitionID] = f.From
	case sameBrokers(p.Replicas, f.From):
		m.giveUp(f, fmt.Sprintf("back on its first brokers, but while one is down Kafka refuses their first order, [%s]", words.IDs(f.From)))
	case f.odd.outlasts(patience, m.now):
		m.giveUp(f, "changed by someone else")
	}
}

// stopDirMoves cancels the move's copies between directories, and reports whether any is left.
func (m *machine) stopDirMoves(f *flight, p *cluster.Partition) bool {
	left := false
	for _, broker := range p.Replicas {
		replica := f.replicaOn(broker)
		if d, ok := m.seen.dirMoves[replica]; ok && d.LogDir == f.LogDirOn(broker) && p.LogDirOn(broker) != "" {
			m.next.dirs[replica], left = p.LogDirOn(broker), true
		}
	}
	return left
}
