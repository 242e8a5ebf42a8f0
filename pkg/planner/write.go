package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/reassignment"
)

// writePlan lists the partitions whose replicas changed, and adds up the cost.
func (pl *planning) writePlan() {
	l, r, o := pl.layout, pl.result, &pl.options
	r.Plan = &reassignment.Plan{Intent: reassignment.Intent{
		ClusterID: pl.snapshot.ClusterID, Removed: o.RemoveBrokers, Demoted: o.DemoteBrokers, ReplicationFactor: o.ReplicationFactor,
	}}
	changed := pl.partitionsWhere(l.Changed)
	r.Plan.Partitions, r.Reasons = make([]reassignment.Target, len(changed)), make([]string, len(changed))
	r.Bytes.Known = pl.sizesKnown
	why := pl.newReasoner()
	for i, p := range changed {
		replicas, origin, moves := l.Replicas(p), l.Origin(p), l.Moves(p)
		r.Plan.Partitions[i] = reassignment.Target{
			PartitionID: pl.source(p).PartitionID, Replicas: pl.ids(replicas), From: pl.ids(origin), TopicID: pl.topicOf(p).ID,
		}
		r.Reasons[i] = why.reason(p)
		r.Moves += moves
		r.Bytes.Value += pl.costOf(p, moves).bytes
		if replicas[0] != origin[0] {
			r.LeaderChanges++
		}
	}
	pl.writeUnfixed()
}

func (pl *planning) partitionsWhere(test func(p int32) bool) (partitions []int32) {
	for p := range int32(len(pl.layout.Partitions)) {
		if test(p) {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// writeUnfixed groups what could not be fixed by topic and reason.
func (pl *planning) writeUnfixed() {
	l, r, reasons := pl.layout, pl.result, pl.left.unfixed
	for p := range int32(len(l.Partitions)) {
		if !l.Partitions[p].Frozen && pl.mustResign(p) && l.Brokers[l.Replicas(p)[0]].Demoted && reasons[p] == "" {
			reasons[p] = "no other replica can lead; raise the replication factor, or empty the broker with --remove-brokers"
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(reasons), func(a, b int32) int {
		return cmp.Or(cmp.Compare(l.Partitions[a].Topic, l.Partitions[b].Topic), cmp.Compare(reasons[a], reasons[b]), cmp.Compare(a, b))
	}) {
		id := pl.source(p).PartitionID
		if n := len(r.Unfixed); n == 0 || r.Unfixed[n-1].Topic != id.Topic || r.Unfixed[n-1].Reason != reasons[p] {
			r.Unfixed = append(r.Unfixed, Unfixed{Topic: id.Topic, Reason: reasons[p]})
		}
		last := &r.Unfixed[len(r.Unfixed)-1]
		last.Partitions = append(last.Partitions, id.Number)
	}
}

// reasoner explains changes. It is asked about partitions in order.
type reasoner struct {
	*planning
	// gained is how many replicas the plan adds to each broker.
	gained []int32
	// held is how many replicas each broker had of the current topic.
	held  []int32
	topic int32
}

func (pl *planning) newReasoner() *reasoner {
	l := pl.layout
	why := &reasoner{planning: pl, gained: make([]int32, len(l.Brokers)), held: make([]int32, len(l.Brokers)), topic: -1}
	for p := range int32(len(l.Partitions)) {
		for _, b := range l.Origin(p) {
			why.gained[b]--
		}
		for _, b := range l.Replicas(p) {
			why.gained[b]++
		}
	}
	return why
}

func (why *reasoner) reason(p int32) string {
	l := why.layout
	origin, replicas := l.Origin(p), l.Replicas(p)
	var reasons []string
	if len(origin) != len(replicas) {
		reasons = append(reasons, fmt.Sprintf("replication factor goes from %d to %d", len(origin), len(replicas)))
	}
	for _, b := range origin {
		switch {
		case slices.Contains(replicas, b):
		case b >= l.Candidates:
			reasons = append(reasons, why.describeBroker(b))
		case l.HoldOn(p, b) == layout.Lost && len(replicas) < len(origin):
			reasons = append(reasons, fmt.Sprintf("the copy on broker %d is out of sync", l.Brokers[b].ID))
		case l.HoldOn(p, b) == layout.Lost:
			reasons = append(reasons, fmt.Sprintf("its disk on broker %d has failed", l.Brokers[b].ID))
		}
	}
	switch {
	case len(reasons) > 0:
		return strings.Join(reasons, "; ")
	case why.options.Strategy == RoundRobin:
		return "takes its place in the round-robin layout"
	case l.Moves(p) > 0:
		return why.reasonToMove(p)
	case replicas[0] == origin[0]:
		return "evens out the order of followers"
	case origin[0] >= l.Candidates:
		return why.describeBroker(origin[0])
	case l.Brokers[origin[0]].Demoted:
		return fmt.Sprintf("broker %d is demoted", l.Brokers[origin[0]].ID)
	case why.counts.leaders:
		return "evens out leaders"
	}
	return cmp.Or(why.searchReason, "evens out load")
}

func (why *reasoner) reasonToMove(p int32) string {
	l := why.layout
	origin, replicas := l.Origin(p), l.Replicas(p)
	if !l.KeepsRackRule(origin) {
		return "spreads its replicas over the racks"
	}
	var eases, fills, evensTopic bool
	cells, topic := why.replicaBounds.Cells, l.Partitions[p].Topic
	why.countTopic(topic)
	for _, b := range origin {
		if !slices.Contains(replicas, b) {
			eases = eases || why.gained[b] < 0
			evensTopic = evensTopic || (cells != nil && why.held[b] > cells.Of(topic, b).Hi)
		}
	}
	for _, b := range replicas {
		if l.IsNew(p, b) {
			fills = fills || why.gained[b] > 0
			evensTopic = evensTopic || (cells != nil && why.held[b] < cells.Of(topic, b).Lo)
		}
	}
	switch {
	case evensTopic:
		return "evens out its topic over the brokers"
	case why.counts.replicas && eases && fills:
		return "evens out replicas per broker"
	case why.searchReason != "":
		return why.searchReason
	case l.Sized:
		return "evens out disk usage"
	}
	return "makes way for another move, so that replicas per broker end even"
}

// countTopic makes held that of a topic.
func (why *reasoner) countTopic(topic int32) {
	if topic == why.topic {
		return
	}
	why.topic = topic
	clear(why.held)
	for p := why.layout.Topics[topic].First; p < why.layout.Topics[topic].End; p++ {
		for _, b := range why.layout.Origin(p) {
			why.held[b]++
		}
	}
}
