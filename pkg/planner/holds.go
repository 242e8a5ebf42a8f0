package planner

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// leftAlone records what a plan does not touch, for its notes.
type leftAlone struct {
	deleting []string
	// manual says for each topic of the layout whether only its being manual keeps it in place.
	manual []bool
	// The lists hold partitions of the layout.
	moving, unavailable, underMinISR, large []int32
	// unfixed gives the reason for each partition that needs a change and cannot have it.
	unfixed map[int32]string
}

// holdPartitions decides for each partition whether it may change, and which of its replicas must stay or go.
func (pl *planning) holdPartitions() error {
	l := pl.layout
	pl.left.unfixed = map[int32]string{}
	skipped := map[cluster.PartitionID]bool{}
	for _, id := range pl.options.Skip {
		skipped[id] = true
	}
	failed := pl.failedDirs()
	for p := range int32(len(l.Partitions)) {
		source := pl.source(p)
		for i, b := range l.Origin(p) {
			id := l.Brokers[b].ID
			if b < l.Candidates && (slices.Contains(source.Offline, id) || (failed[b] != nil && slices.Contains(failed[b], source.LogDirOn(id)))) {
				l.Holds(p)[i] = layout.Lost
			}
		}
		if t := l.Partitions[p].Topic; skipped[source.PartitionID] || (!pl.chosen[t] && !pl.left.manual[t]) {
			pl.freeze(p)
		} else if err := pl.hold(p); err != nil {
			return err
		}
	}
	return pl.checkMinISR()
}

// failedDirs returns the paths of each broker's offline log directories.
func (pl *planning) failedDirs() [][]string {
	failed := make([][]string, len(pl.layout.Brokers))
	for _, b := range pl.snapshot.Brokers {
		for _, dir := range b.LogDirs {
			if dir.Offline {
				failed[pl.index[b.ID]] = append(failed[pl.index[b.ID]], dir.Path)
			}
		}
	}
	return failed
}

func (pl *planning) freeze(p int32) {
	pl.layout.Partitions[p].Frozen = true
	pl.layout.SetReplicas(p, pl.layout.Origin(p))
}

// giveUp freezes a partition, and reports it if it needed a change.
func (pl *planning) giveUp(p int32, reason string) {
	if pl.mustMove(p) || pl.mustResign(p) {
		pl.left.unfixed[p] = reason
	}
	pl.freeze(p)
}

func (pl *planning) hold(p int32) error {
	l, source := pl.layout, pl.source(p)
	mustMove := pl.mustMove(p)
	switch {
	case pl.left.manual[l.Partitions[p].Topic]:
		// A replication factor is asked only of the topics that may move.
		pl.giveUp(p, "the topic is manual, so kbal never changes it")
	case source.Moving():
		pl.left.moving = append(pl.left.moving, p)
		pl.giveUp(p, "a move is under way; plan again once it ends")
	case source.Leaderless() || pl.copiesInSync(p) == 0:
		pl.left.unavailable = append(pl.left.unavailable, p)
		pl.giveUp(p, "no in-sync replica is left to copy from; bring back "+words.Brokers(source.Replicas))
	case !mustMove && pl.namesUnusable(p):
		pl.giveUp(p, "a replica is offline or on a cordoned broker; run kbal plan --strategy repair first")
	case pl.options.Strategy == Leaders:
		pl.pinAll(p)
	case l.Partitions[p].RF > pl.openBrokers(p):
		return pl.lacksBrokers(p)
	case pl.options.Strategy == Repair:
		pl.holdForRepair(p)
	default:
		pl.holdForBalance(p, mustMove)
	}
	return nil
}

// mustMove reports whether the partition cannot keep the replicas that it has.
func (pl *planning) mustMove(p int32) bool {
	l := pl.layout
	if pl.options.Strategy == Leaders {
		return false
	}
	origin := l.Origin(p)
	lost := slices.ContainsFunc(origin, func(b int32) bool { return pl.roles[b] == down || pl.roles[b] == diskless })
	if lost || slices.Contains(l.Holds(p), layout.Lost) {
		return true
	}
	// A change that is less urgent waits for a broker that may yet return.
	return !slices.ContainsFunc(origin, func(b int32) bool { return pl.roles[b] == awaited }) &&
		(len(origin) != int(l.Partitions[p].RF) || slices.Max(origin) >= l.Candidates)
}

// mustResign reports whether this plan is asked to demote the partition's preferred leader.
func (pl *planning) mustResign(p int32) bool {
	return slices.Contains(pl.options.DemoteBrokers, pl.layout.Brokers[pl.layout.Origin(p)[0]].ID)
}

// namesUnusable reports whether Kafka would refuse, or never finish, the partition's own list.
func (pl *planning) namesUnusable(p int32) bool {
	return slices.ContainsFunc(pl.layout.Origin(p), func(b int32) bool { return pl.unusable(p, b) })
}

func (pl *planning) unusable(p, b int32) bool {
	return pl.roles[b].unusable() || pl.layout.HoldOn(p, b) == layout.Lost
}

// inSync reports whether the partition's original replica on b works and has all the data.
func (pl *planning) inSync(p, b int32) bool {
	return pl.roles[b] < diskless && pl.layout.HoldOn(p, b) != layout.Lost && pl.source(p).InSync(pl.layout.Brokers[b].ID)
}

func (pl *planning) copiesInSync(p int32) (n int) {
	for _, b := range pl.layout.Origin(p) {
		if pl.inSync(p, b) {
			n++
		}
	}
	return n
}

// openBrokers counts the candidates that the partition may use.
func (pl *planning) openBrokers(p int32) int32 {
	open := pl.layout.Candidates
	for _, hold := range pl.layout.Holds(p) {
		if hold == layout.Lost {
			open--
		}
	}
	return open
}

// lacksBrokers refuses a drain that leaves a partition too few brokers. Where the drain is not the cause, the partition is left out.
func (pl *planning) lacksBrokers(p int32) error {
	rf, open := int(pl.layout.Partitions[p].RF), int(pl.openBrokers(p))
	if drained := pl.idsIn(removed); rf <= open+len(drained) {
		topic := pl.source(p).Topic
		return fault.Refuse("cannot drain %s: topic %q needs %s, and %d would remain", words.Brokers(drained), topic, words.Count(rf, "broker"), open).
			WithHint("add a broker, or first lower the topic's replication factor: kbal plan --topics %s --replication-factor %d", words.ShellWord(topic), open)
	}
	pl.giveUp(p, fmt.Sprintf("its replication factor is %d, and only %s can hold it; add a broker", rf, words.Count(open, "broker")))
	return nil
}

func (pl *planning) pinAll(p int32) {
	for i, b := range pl.layout.Origin(p) {
		if hold := &pl.layout.Holds(p)[i]; b < pl.layout.Candidates && *hold == layout.Free {
			*hold = layout.Pinned
		}
	}
}

func (pl *planning) holdForBalance(p int32, mustMove bool) {
	l := pl.layout
	pl.dropLagging(p)
	large := pl.options.KeepLargerThan > 0 && l.Partitions[p].Size > pl.options.KeepLargerThan
	switch {
	case pl.underMinISR(p) && !mustMove:
		pl.left.underMinISR = append(pl.left.underMinISR, p)
		pl.freeze(p)
	case pl.underMinISR(p):
		pl.pinWithinRackRule(p)
	case large:
		pl.left.large = append(pl.left.large, p)
		pl.pinWithinRackRule(p)
	}
}

// underMinISR reports whether the partition has fewer replicas than min.insync.replicas.
func (pl *planning) underMinISR(p int32) bool {
	return len(pl.layout.Origin(p)) < int(pl.topicOf(p).MinISR.Value)
}

// pinWithinRackRule pins as many original replicas as the rack rule allows.
func (pl *planning) pinWithinRackRule(p int32) {
	l := pl.layout
	quota := newRackQuota(l.RackBounds(l.Partitions[p].RF), l.Partitions[p].RF)
	for i, b := range l.Origin(p) {
		if hold := &l.Holds(p)[i]; b < l.Candidates && *hold == layout.Free && quota.take(l.Brokers[b].Rack) {
			*hold = layout.Pinned
		}
	}
}

// checkMinISR refuses to lower a replication factor under min.insync.replicas.
func (pl *planning) checkMinISR() error {
	l, rf := pl.layout, pl.options.ReplicationFactor
	var lowered []int32
	for p := int32(0); rf != 0 && int(p) < len(l.Partitions); p++ {
		if !l.Partitions[p].Frozen && rf < len(l.Origin(p)) && rf < int(pl.topicOf(p).MinISR.Value) {
			lowered = append(lowered, p)
		}
	}
	if len(lowered) == 0 {
		return nil
	}
	problem := fmt.Sprintf("a replication factor of %d is under the min.insync.replicas of %s, so writes with acks=all", rf, pl.nameTopics(lowered))
	if !pl.options.Force {
		return fault.Refuse("%s would fail", problem).WithHint("lower min.insync.replicas first, or add --force")
	}
	pl.warn("%s can fail", problem)
	return nil
}
