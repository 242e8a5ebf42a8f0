package planner

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/reassignment"
)

// pursueRack only judges, since the flow and every step of the search keep the rule.
func pursueRack(pl *planning) pursuit {
	l := pl.layout
	hasRack := func(b layout.Broker) bool { return pl.snapshot.Broker(b.ID).Rack != "" }
	if l.Racks[0].Name == "" && !pl.options.IgnoreRacks && slices.ContainsFunc(l.Brokers[:l.Candidates], hasRack) {
		return pursuit{skip: "only some brokers have a rack"}
	}
	return pursuit{judge: func() verdict {
		v := pl.judgePartitions("is not spread over the racks", "are not spread over the racks", func(p int32) bool {
			return pl.onCandidates(p) && !l.KeepsRackRule(l.Replicas(p))
		})
		// Whatever breaks the rule after a plan was held back, and is named elsewhere.
		v.excused = true
		return v
	}}
}

func (pl *planning) onCandidates(p int32) bool {
	return slices.Max(pl.layout.Replicas(p)) < pl.layout.Candidates
}

// pursueStrictRack is the rack rule, and a rack for each replica.
func pursueStrictRack(pl *planning) pursuit {
	l := pl.layout
	if len(l.Racks) == 1 && l.Racks[0].Name == "" {
		return pursuit{skip: "the brokers have no racks to go by"}
	}
	spread := pursueRack(pl).judge
	return pursuit{hint: "the goal rack allows more replicas than racks", judge: func() verdict {
		var widest struct{ rf, topic int32 }
		v := pl.judgePartitions("", "", func(p int32) bool {
			if part := l.Partitions[p]; part.RF > widest.rf {
				widest.rf, widest.topic = part.RF, part.Topic
			}
			return int(l.Partitions[p].RF) > len(l.Racks)
		})
		if v.excess == 0 {
			return spread()
		}
		v.reason = fmt.Sprintf("needs %s: topic %s has %s, and the brokers are in %s", words.Count(int(widest.rf)-len(l.Racks), "more rack"),
			l.Topics[widest.topic].Name, words.Count(int(widest.rf), "replica"), words.Count(len(l.Racks), "rack"))
		return v
	}}
}

// pursuePreferredLeaders judges actual leaders. Executing a plan elects those of the partitions that it lists.
func pursuePreferredLeaders(pl *planning) pursuit {
	if !slices.ContainsFunc(pl.snapshot.Partitions, func(p cluster.Partition) bool { return p.Leader.Known }) {
		return pursuit{skip: "the actual leaders are unknown"}
	}
	return pursuit{judge: func() verdict {
		return pl.judgePartitions("is not led by its first replica", "are not led by their first replica", pl.awaitsElection)
	}}
}

// awaitsElection reports whether a partition that the plan leaves out could be led by its first replica, and is not.
func (pl *planning) awaitsElection(p int32) bool {
	source, first := pl.source(p), pl.layout.Origin(p)[0]
	id := pl.layout.Brokers[first].ID
	if !source.Leader.Known || source.Leader.Value == id || !source.InSync(id) || !pl.snapshot.Alive(id) {
		return false
	}
	return pl.result.Plan == nil || pl.planned(source.PartitionID) == nil
}

// electPreferredLeaders lists, with their replicas unchanged, the partitions that only need an election.
func (pl *planning) electPreferredLeaders() {
	var waiting []int32
	for p := range int32(len(pl.layout.Partitions)) {
		if !pl.layout.Partitions[p].Frozen && pl.awaitsElection(p) {
			waiting = append(waiting, p)
		}
	}
	pl.list(waiting, "elects its preferred leader")
	if len(waiting) > 0 {
		pl.note("the plan lists %s only so that executing it elects the preferred leader", words.Count(len(waiting), "partition"))
	}
}

// planned returns the plan's entry for a partition, or nil.
func (pl *planning) planned(id cluster.PartitionID) *reassignment.Target {
	targets := pl.result.Plan.Partitions
	if i, found := slices.BinarySearchFunc(targets, id, reassignment.Target.Compare); found {
		return &targets[i]
	}
	return nil
}

// list adds to the finished plan those of the partitions that it lacks, with their replicas as they are.
func (pl *planning) list(partitions []int32, reason string) {
	added := &Result{Plan: &reassignment.Plan{}}
	for _, p := range slices.Compact(slices.Sorted(slices.Values(partitions))) {
		source := pl.source(p)
		if pl.planned(source.PartitionID) == nil {
			added.Reasons = append(added.Reasons, reason)
			added.Plan.Partitions = append(added.Plan.Partitions, reassignment.Target{
				PartitionID: source.PartitionID, TopicID: pl.topicOf(p).ID,
				Replicas: pl.ids(pl.layout.Origin(p)), From: pl.ids(pl.layout.Origin(p)),
			})
		}
	}
	pl.result.addEntries(added)
}

// addEntries merges another result's partitions and their reasons into r, which has none of them.
func (r *Result) addEntries(other *Result) {
	if len(other.Plan.Partitions) == 0 {
		return
	}
	targets, reasons := slices.Concat(r.Plan.Partitions, other.Plan.Partitions), slices.Concat(r.Reasons, other.Reasons)
	order := make([]int, len(targets))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return targets[a].Compare(targets[b].PartitionID) })
	r.Plan.Partitions, r.Reasons = make([]reassignment.Target, len(order)), make([]string, len(order))
	for to, from := range order {
		r.Plan.Partitions[to], r.Reasons[to] = targets[from], reasons[from]
	}
}
