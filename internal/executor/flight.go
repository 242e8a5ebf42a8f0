package executor

import (
	"fmt"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// mostRefusals is how often Kafka may refuse a replica list before its move is given up.
const mostRefusals = 3

// flight is a move in the window.
type flight struct {
	*move
	index  int
	source int32
	copies []copying
	// size is the partition's, as last seen.
	size int64
	// leaders and followers are the replicas that the throttle lists must name.
	leaders, followers []int32

	// looked says that the partition has been seen since the move was chosen.
	looked bool
	// sent says that Kafka may have the move, and accepted that it is known to have had it.
	sent, accepted bool
	sentAt         time.Time
	// undo says that the move is to be cancelled.
	undo bool
	// stoppedAt is when Kafka said that the partition no longer moves, and cancelled says that kbal stopped it.
	stoppedAt time.Time
	cancelled bool
	// unstoppable says that a cancel would lose data.
	unstoppable bool
	// blocked says that the move uses no bandwidth, and so takes no broker's slot.
	blocked bool
	// over takes the move out of the window.
	over bool

	odd      timer
	refusals int
	lastErr  error
	gauge    gauge
}

func (m *machine) admit(i int, source int32) *flight {
	mv := &m.plan.Moves[i]
	f := &flight{move: mv, index: i, source: source, copies: mv.copies(), size: mv.Bytes}
	m.window = append(m.window, f)
	m.flying[f.PartitionID] = f
	return f
}

func sourceOf(mv *move, p *cluster.Partition) int32 {
	if p == nil || p.Leaderless() {
		return mv.From[0]
	}
	return p.Leader.Or(mv.From[0])
}

func (m *machine) followAll(flights []*flight) {
	for _, f := range flights {
		if m.seen.covers(f.Topic) && (!m.seen.extra || !f.accepted) {
			m.follow(f)
		}
	}
	m.window = slices.DeleteFunc(m.window, func(f *flight) bool {
		if f.over {
			delete(m.flying, f.PartitionID)
		}
		return f.over
	})
}

// follow compares a move with what the cluster shows, and asks for what it needs next.
func (m *machine) follow(f *flight) {
	f.looked = true
	p := find(m.seen.Snapshot, &f.Target)
	if p == nil {
		m.followGone(f)
		return
	}
	f.source, f.size = sourceOf(f.move, p), p.SizeBytes.Or(f.size)
	switch {
	case f.undo:
		m.followUndo(f, p)
	case movingTo(p, f.Replicas):
		m.next.save = m.next.save || !f.sent
		f.sent, f.accepted, f.leaders, f.followers = true, true, p.Original(), p.Adding
		m.followCopy(f, p)
	case f.Supersedes != nil && movingTo(p, f.Supersedes) && !f.accepted:
		m.stop(f, p)
	case m.landed(f, p):
		m.land(f, p)
	case restsAt(p, f.Replicas) && (f.accepted || m.seen.copyingBetweenDirs(&f.Target)):
		m.next.save = m.next.save || !f.sent
		f.sent, f.accepted, f.leaders, f.followers = true, true, nil, nil
		m.followCopy(f, p)
	case p.Moving() && !f.accepted:
		m.sendBack(f, othersMoveText)
	case !f.accepted && f.startsFrom(p.Replicas):
		m.start(f, p)
	case f.odd.outlasts(patience, m.now):
		m.giveUp(f, "changed by someone else")
	}
}

func (m *machine) followGone(f *flight) {
	if !m.gone[f.Topic] {
		// A broker that lags may not know a young topic yet.
		if !recreated(m.seen.Topic(f.Topic), f.TopicID) && !f.odd.outlasts(2*settleTime, m.now) {
			return
		}
		m.gone[f.Topic] = true
		m.tell(Warning, "topic %q is gone, so its moves are dropped", f.Topic)
		m.dropTopic(f.Topic)
	}
	m.drop(f)
}

func (f *flight) startsFrom(replicas []int32) bool {
	return slices.Equal(replicas, f.From) || slices.Equal(replicas, f.Replicas) ||
		(f.Supersedes != nil && (slices.Equal(replicas, f.Supersedes) || sameBrokers(replicas, f.From)))
}

// landed reports whether the move has arrived. A replica that is to be in a
// named directory must be seen there, unless its broker does not tell.
func (m *machine) landed(f *flight, p *cluster.Partition) bool {
	if !arrived(&f.Target, p) || m.justStopped(f) {
		return false
	}
	return !slices.ContainsFunc(f.copies, func(c copying) bool {
		unseen := f.LogDirOn(c.broker) != "" && p.LogDirOn(c.broker) == ""
		return unseen && (!f.accepted || !m.seen.Alive(c.broker) || m.seen.Broker(c.broker).LogDirs != nil)
	})
}

// justStopped reports whether the look may be from before a cancel.
func (m *machine) justStopped(f *flight) bool {
	return !f.stoppedAt.IsZero() && m.now.Sub(f.stoppedAt) < settleTime
}

func (m *machine) land(f *flight, p *cluster.Partition) {
	for i := range f.copies {
		if f.sent {
			m.meter.copied += max(0, f.size-f.copies[i].got)
		}
	}
	for _, broker := range minus(f.Replicas, f.From) {
		m.held[broker] += p.BytesOn(broker).Or(f.size)
	}
	for _, broker := range minus(f.From, f.Replicas) {
		m.held[broker] -= f.size
	}
	f.over = true
	m.finish(f.index, true)
}

func (m *machine) drop(f *flight) {
	f.over = true
	m.finish(f.index, false)
}

func (m *machine) giveUp(f *flight, cause string) {
	m.problems[cause] = append(m.problems[cause], f.PartitionID)
	m.change.Troubled = true
	m.tell(Warning, "%s is given up: %s", f.PartitionID, cause)
	m.drop(f)
}

// start submits a move, unless something is in its way.
func (m *machine) start(f *flight, p *cluster.Partition) {
	f.odd.reset()
	if m.justStopped(f) {
		return
	}
	if down := downAmong(m.seen.Snapshot, f.Replicas); f.refusals > 0 && down != nil {
		// A ZooKeeper controller refuses even a reorder that names a dead broker.
		m.sendBack(f, downText(down))
		return
	}
	if f.refusals >= mostRefusals {
		m.giveUp(f, fmt.Sprintf("refused by Kafka (%v)", f.lastErr))
		return
	}
	if cause := obstacle(m.seen.Snapshot, f.move, p); cause != "" || !m.mayStart() {
		m.sendBack(f, cause)
		return
	}
	f.leaders, f.followers = nil, minus(f.Replicas, p.Replicas)
	if f.followers != nil {
		f.leaders = p.Replicas
	}
	if !f.sent && !m.reserveListRoom(f) {
		m.sendBack(f, "")
		return
	}
	m.next.save = m.next.save || !f.sent
	f.sent, f.sentAt = true, m.now
	f.stoppedAt, f.cancelled = time.Time{}, false
	delete(m.waits, f.index)
	for _, c := range f.copies {
		if c.dir != "" && c.dir != p.LogDirOn(c.broker) {
			m.next.dirs[f.replicaOn(c.broker)] = c.dir
		}
	}
	if !slices.Equal(p.Replicas, f.Replicas) {
		m.next.targets[f.PartitionID] = f.Replicas
	}
	m.gaugeFlight(f, p)
}

func (f *flight) replicaOn(broker int32) admin.Replica {
	return admin.Replica{PartitionID: f.PartitionID, Broker: broker}
}

// followCopy watches a move that Kafka has. A new replica takes its directory only once it exists, so that is asked for until it shows.
func (m *machine) followCopy(f *flight, p *cluster.Partition) {
	f.odd.reset()
	for _, broker := range f.Replicas {
		dir, replica := f.LogDirOn(broker), f.replicaOn(broker)
		if dir == "" || dir == p.LogDirOn(broker) || dir == m.seen.dirMoves[replica].LogDir || !m.seen.Alive(broker) {
			continue
		}
		if !m.errand.tend {
			m.next.dirs[replica] = dir
		}
	}
	m.gaugeFlight(f, p)
}

// obstacle returns why the move cannot start safely now, or "".
func obstacle(s *cluster.Snapshot, mv *move, p *cluster.Partition) string {
	if p.Leaderless() {
		return "it has no leader"
	}
	if down := downAmong(s, mv.needs()); down != nil {
		return downText(down)
	}
	if sameBrokers(p.Replicas, mv.Replicas) {
		return ""
	}
	adding := minus(mv.Replicas, p.Replicas)
	lagging := filter(minus(mv.Replicas, adding), func(id int32) bool { return !p.InSync(id) })
	inSync := len(filter(p.Replicas, p.InSync))
	if len(mv.Replicas)-len(lagging) < min(inSync, len(mv.Replicas)) {
		return fmt.Sprintf("it would lose an in-sync copy while it is out of sync on %s", words.Brokers(lagging))
	}
	if adding == nil && lagging != nil && minus(p.ELR, mv.Replicas) != nil && s.UnderMinISR(p) {
		return "it would lose an eligible leader while it is under min.insync.replicas"
	}
	return ""
}

// needs returns the brokers that must be up for the move to end. Some controllers wait for the replicas that stay, too.
func (m *move) needs() []int32 {
	if !sameBrokers(m.From, m.Replicas) {
		return m.Replicas
	}
	var brokers []int32
	for _, c := range m.copies() {
		brokers = append(brokers, c.broker)
	}
	return brokers
}

func downText(brokers []int32) string {
	return words.Brokers(brokers) + words.Choose(len(brokers), " is down", " are down")
}

// sendBack returns a move to the queue, to wait there if there is a cause.
func (m *machine) sendBack(f *flight, cause string) {
	if f.sent && m.now.Sub(f.sentAt) < settleTime {
		return
	}
	f.over, m.next.save = true, m.next.save || f.sent
	m.queue.add(f.index, f.source, f.move, classOf(m.seen.Snapshot, f.move, nil))
	if cause != "" {
		m.park(f.index, cause, true)
	}
}
