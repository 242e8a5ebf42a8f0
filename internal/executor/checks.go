package executor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// checker refuses a new change that is not what was reviewed, or not safe.
type checker struct {
	*draft
	request  Request
	settings Settings
	// resuming says that the plan has begun and its journal is lost, so that a
	// dead broker only makes moves wait and a deleted topic drops out.
	resuming bool
}

func (c checker) check() error {
	if err := checkNames(c.seen, c.plan, c.resuming); err != nil {
		return err
	}
	for _, check := range []func() error{c.checkStale, c.checkTargets, c.checkLogDirs, c.checkFactors, c.checkOthers, c.checkDisks} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// checkNames refuses a plan for another cluster, or one that names what this one lacks.
// If the plan may have run, a topic that it knows by id may have been deleted since, and its brokers retired.
func checkNames(s *cluster.Snapshot, plan *reassignment.Plan, mayHaveRun bool) error {
	if id := plan.Intent.ClusterID; id != "" && s.ClusterID != "" && id != s.ClusterID {
		return fault.Refuse("the plan was made for cluster %s, and this is cluster %s", id, s.ClusterID).
			WithHint("point kbal at that cluster with --bootstrap-server or --cluster, or plan again")
	}
	unknown := map[int32]bool{}
	for i := range plan.Partitions {
		t := &plan.Partitions[i]
		if mayHaveRun && t.TopicID != "" {
			continue
		}
		if find(s, t) == nil {
			return missingPartition(s, t)
		}
		for _, broker := range t.Replicas {
			if s.Broker(broker) == nil {
				unknown[broker] = true
			}
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	var live []int32
	for _, b := range s.Brokers {
		if !b.Down {
			live = append(live, b.ID)
		}
	}
	return fault.Refuse("the plan names %s, which the cluster does not have or cannot reach", words.Brokers(slices.Sorted(maps.Keys(unknown)))).
		WithHint("the live brokers are %s; mend the plan, or plan again", words.List(live))
}

func missingPartition(s *cluster.Snapshot, t *reassignment.Target) error {
	const replan = "plan again: kbal plan > reassign.json"
	switch topic := s.Topic(t.Topic); {
	case topic == nil:
		var names []string
		for _, other := range s.Topics {
			names = append(names, other.Name)
		}
		refusal := fault.Refuse("the plan names topic %q, which the cluster does not have", t.Topic)
		if nearest := words.Nearest(t.Topic, names); nearest != "" && t.TopicID == "" {
			return refusal.WithHint("did you mean %q?", nearest)
		}
		return refusal.WithHint("if it was deleted, " + replan + "; if it is there, this principal may not describe it")
	case topic.Deleting:
		return fault.Refuse("the plan names topic %q, which is being deleted", t.Topic).WithHint(replan)
	case recreated(topic, t.TopicID):
		return fault.Refuse("the plan is stale: topic %q has been deleted and created again since it was made", t.Topic).WithHint(replan)
	}
	return fault.Refuse("the plan names partition %s, and topic %q has %s, numbered from 0", t.PartitionID, t.Topic, words.Count(len(s.PartitionsOf(t.Topic)), "partition")).
		WithHint("mend the plan, or " + replan)
}

// each calls do for the plan's moves that have something left to do.
func (c checker) each(do func(i int, mv *move, p *cluster.Partition)) {
	for i := range c.moves {
		mv := &c.moves[i]
		if p := find(c.seen, &mv.Target); p != nil && !mv.unchanged() && c.record.open(i) {
			do(i, mv, p)
		}
	}
}

// examples joins the first few findings.
func examples(findings []string) string {
	const most = 5
	if len(findings) > most {
		findings = append(findings[:most:most], fmt.Sprintf("and %d more", len(findings)-most))
	}
	return strings.Join(findings, "; ")
}

func (c checker) checkStale() error {
	var findings []string
	c.each(func(i int, mv *move, p *cluster.Partition) {
		from, now := c.plan.Partitions[i].From, p.Target()
		if from == nil || slices.Equal(now, from) || slices.Equal(now, mv.Replicas) || (mv.Supersedes != nil && slices.Equal(mv.From, from)) {
			return
		}
		verb := "is on"
		if p.Moving() {
			verb = "is moving to"
		}
		findings = append(findings, fmt.Sprintf("%s was on [%s] and %s [%s]", mv.PartitionID, words.IDs(from), verb, words.IDs(now)))
	})
	if findings == nil {
		return nil
	}
	return fault.Refuse("the plan is stale, since the cluster has changed: %s", examples(findings)).WithHint("plan again: kbal plan > reassign.json")
}

func (c checker) checkTargets() error {
	down, cordoned := map[int32][]cluster.PartitionID{}, map[int32][]cluster.PartitionID{}
	c.each(func(_ int, mv *move, p *cluster.Partition) {
		if movingTo(p, mv.Replicas) {
			return
		}
		for _, broker := range downAmong(c.seen, mv.needs()) {
			down[broker] = append(down[broker], mv.PartitionID)
		}
		for _, broker := range mv.Replicas {
			if b := c.seen.Broker(broker); b != nil && b.Cordoned() && !slices.Equal(mv.From, mv.Replicas) {
				cordoned[broker] = append(cordoned[broker], mv.PartitionID)
			}
		}
	})
	if ids := slices.Sorted(maps.Keys(down)); ids != nil && !c.resuming {
		return fault.Refuse("%s, and the plan puts replicas there: %s", downText(ids), words.List(down[ids[0]])).
			WithHint("start %s, or plan again: kbal plan --remove-brokers %s", words.Choose(len(ids), "it", "them"), words.IDs(ids))
	}
	if ids := slices.Sorted(maps.Keys(cordoned)); ids != nil {
		return fault.Refuse("every log directory of %s is cordoned, so Kafka refuses the replica lists of %s", words.Brokers(ids), words.List(cordoned[ids[0]])).
			WithHint("clear cordoned.log.dirs there, or plan again")
	}
	return nil
}

func (c checker) checkLogDirs() (err error) {
	c.each(func(_ int, mv *move, _ *cluster.Partition) {
		for _, cp := range mv.copies() {
			if b := c.seen.Broker(cp.broker); err == nil && cp.dir != "" && b != nil && b.LogDirs != nil {
				err = checkLogDir(b, cp.dir, mv.PartitionID)
			}
		}
	})
	return err
}

func checkLogDir(b *cluster.Broker, path string, id cluster.PartitionID) error {
	var usable []string
	for _, dir := range b.LogDirs {
		if !dir.Offline && !dir.Cordoned {
			usable = append(usable, dir.Path)
		}
	}
	var trouble string
	switch dir := b.LogDir(path); {
	case dir == nil:
		trouble = "which has no such log directory"
	case dir.Offline:
		trouble = "where that log directory has failed"
	case dir.Cordoned:
		trouble = "where that log directory is cordoned"
	default:
		return nil
	}
	return fault.Refuse("the plan sends %s to %q on broker %d, %s", id, path, b.ID, trouble).
		WithHint("its usable log directories are %s; name one of them, or %q", words.List(usable), reassignment.AnyLogDir)
}

func (c checker) checkFactors() error {
	var findings []string
	c.each(func(_ int, mv *move, p *cluster.Partition) {
		now := p.Target()
		if mv.Supersedes != nil {
			now = mv.From
		}
		if len(mv.Replicas) < len(now) && len(mv.Replicas) != c.plan.Intent.ReplicationFactor {
			findings = append(findings, fmt.Sprintf("%s from [%s] to [%s]", mv.PartitionID, words.IDs(now), words.IDs(mv.Replicas)))
		}
	})
	if findings == nil || c.request.Force {
		return nil
	}
	return fault.Refuse("the plan lowers a replication factor, which deletes a copy: %s", examples(findings)).WithHint("mend the plan, or add --force if that is meant")
}

func (c checker) checkOthers() error {
	ours := map[cluster.PartitionID]bool{}
	for _, i := range c.record.Flying {
		ours[c.moves[i].PartitionID] = true
	}
	var others []cluster.PartitionID
	for i := range c.seen.Partitions {
		if p := &c.seen.Partitions[i]; p.Moving() && !ours[p.PartitionID] && c.own[p.PartitionID].move == nil {
			others = append(others, p.PartitionID)
		}
	}
	if others == nil || c.request.Additional || c.record.Progress.Done == c.record.Progress.Partitions {
		return nil
	}
	return fault.Refuse("%w: %s", ErrOthersMoving, words.List(others)).
		WithHint("wait for them (see kbal describe --reassigning), or add --additional to run alongside them")
}

// checkDisks looks for an order in which every copy fits, given that an old replica goes only once its new one is whole.
func (c checker) checkDisks() error {
	room := measureDisks(c.seen, c.settings, heldBytes(c.seen, c.settings))
	var waiting []*move
	c.each(func(_ int, mv *move, p *cluster.Partition) {
		if movingTo(p, mv.Replicas) {
			room.give(mv, p)
		} else {
			waiting = append(waiting, mv)
		}
	})
	for before := -1; len(waiting) != before; {
		before = len(waiting)
		waiting = filter(waiting, func(mv *move) bool {
			copies := room.place(mv.copies())
			if _, full := room.overfilled(copies, mv.Bytes); full {
				return true
			}
			room.take(copies, mv.Bytes)
			room.give(mv, c.seen.Partition(mv.PartitionID))
			return false
		})
	}
	if waiting == nil || c.resuming {
		return nil
	}
	full, _ := room.overfilled(room.place(waiting[0].copies()), waiting[0].Bytes)
	for _, mv := range waiting {
		room.take(room.place(mv.copies()), mv.Bytes)
	}
	s := room.spaces[full]
	return fault.Refuse("the plan would fill %s to %.0f%% (%s of %s) at its peak, past the limit of %s; %s does not fit",
		full, 100*float64(s.used)/float64(s.total), units.Size(s.used), units.Size(s.total), room.limit, waiting[0].PartitionID).
		WithHint("make room there, plan again, or raise --max-disk-usage")
}

// warnings names what the plan is allowed to do, and a person would want to know.
func (c checker) warnings() []string {
	found := map[string][]cluster.PartitionID{}
	c.each(func(_ int, mv *move, p *cluster.Partition) {
		note := func(text string) { found[text] = append(found[text], mv.PartitionID) }
		if before, after := c.racks(mv.From), c.racks(mv.Replicas); after > 0 && after < min(before, len(mv.Replicas)) {
			note("the replicas end up in fewer racks")
		}
		if p.Leaderless() {
			note("there is no leader, and the move waits for one")
		} else if classOf(c.seen, mv, nil) == fragile {
			note("the replication factor is under min.insync.replicas, so acks=all writes fail during the move; it goes first and alone")
		}
	})
	return byCause(found)
}

// racks counts the racks of some brokers, or returns 0 if one is unknown.
func (c checker) racks(brokers []int32) int {
	var racks []string
	for _, id := range brokers {
		b := c.seen.Broker(id)
		if b == nil || b.Rack == "" {
			return 0
		}
		if !slices.Contains(racks, b.Rack) {
			racks = append(racks, b.Rack)
		}
	}
	return len(racks)
}
