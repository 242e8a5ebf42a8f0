package ingest

import (
	"cmp"
	"iter"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

func (m *merger) mergePartitions() error {
	for _, r := range m.readings {
		sortPartitions(r.partitions)
		var err error
		if r.partitions, err = m.fold(r.partitions, r, func(cluster.PartitionID) *reading { return r }); err != nil {
			return err
		}
		switch {
		case len(m.snapshot.Partitions) == 0:
			m.snapshot.Partitions = r.partitions
		case len(r.partitions) > 0:
			both := slices.Concat(m.snapshot.Partitions, r.partitions)
			sortPartitions(both)
			if m.snapshot.Partitions, err = m.fold(both, r, m.firstWith); err != nil {
				return err
			}
		}
	}
	hasReplicas := m.has(snapshotForm, describeForm, kcatForm, assignmentForm)
	if m.hints.NeedReplicas && !hasReplicas {
		return fault.Refuse("the cluster's replica lists are not in %s", m.sources()).
			WithHint("add the output of kafka-topics --describe with another --from")
	}
	if !hasReplicas && len(m.snapshot.Partitions) == 0 {
		m.partitionsFromCopies()
	}
	return nil
}

// fold makes one partition of each run with the same id, in place. The first
// of a run comes from the reading that origin gives, and the rest from r.
func (m *merger) fold(sorted []cluster.Partition, r *reading, origin func(cluster.PartitionID) *reading) ([]cluster.Partition, error) {
	var differing []cluster.PartitionID
	kept := 0
	for i := range sorted {
		p := &sorted[i]
		if kept == 0 || sorted[kept-1].PartitionID != p.PartitionID {
			if kept != i {
				sorted[kept] = *p
			}
			kept++
			continue
		}
		into := &sorted[kept-1]
		if !sameReplicas(into, p) {
			return nil, contradiction("partition %s %s in %s, and %s in %s", p.PartitionID, placement(into), origin(p.PartitionID).source, placement(p), r.source)
		}
		if !combine(into, p) {
			differing = append(differing, p.PartitionID)
		}
	}
	if len(differing) > 0 {
		m.warn("%s and %s differ on the leader or in-sync replicas of %s; the shorter ISR counts",
			origin(differing[0]).source, r.source, some("partition", differing))
	}
	return sorted[:kept], nil
}

// firstWith returns the first reading that lists a partition of the merged list.
func (m *merger) firstWith(id cluster.PartitionID) *reading {
	return m.readings[slices.IndexFunc(m.readings, func(r *reading) bool { return r.partition(id) != nil })]
}

// sameReplicas allows for one of the two not to show a move.
func sameReplicas(a, b *cluster.Partition) bool {
	sameMove := sameMembers(a.Adding, b.Adding) && sameMembers(a.Removing, b.Removing)
	return slices.Equal(a.Replicas, b.Replicas) && (sameMove || !a.Moving() || !b.Moving())
}

func placement(p *cluster.Partition) string {
	if p.Moving() {
		return "is moving from " + words.IDs(p.Original()) + " to " + words.IDs(p.Target())
	}
	return "has replicas " + words.IDs(p.Replicas)
}

// combine adds what from knows to into, and reports whether the two agree on the leader and the ISR.
func combine(into, from *cluster.Partition) (agree bool) {
	agree = (!into.Leader.Known || !from.Leader.Known || into.Leader == from.Leader) &&
		(into.ISR == nil || from.ISR == nil || sameMembers(into.ISR, from.ISR))
	if from.ISR != nil && (into.ISR == nil || compareHealth(from, into) < 0) {
		into.Leader, into.ISR = cmp.Or(from.Leader, into.Leader), from.ISR
	}
	into.Leader = cmp.Or(into.Leader, from.Leader)
	if !into.Moving() {
		into.Adding, into.Removing = from.Adding, from.Removing
	}
	fill(&into.ELR, from.ELR)
	fill(&into.Offline, from.Offline)
	fill(&into.LogDirs, from.LogDirs)
	fill(&into.ReplicaBytes, from.ReplicaBytes)
	into.SizeBytes = cmp.Or(into.SizeBytes, from.SizeBytes)
	into.BytesInPerSec, into.BytesOutPerSec = cmp.Or(into.BytesInPerSec, from.BytesInPerSec), cmp.Or(into.BytesOutPerSec, from.BytesOutPerSec)
	into.CPU, into.FollowerCPU = cmp.Or(into.CPU, from.CPU), cmp.Or(into.FollowerCPU, from.FollowerCPU)
	return agree
}

// compareHealth puts the worse state first, and breaks ties so that the order of the inputs does not matter.
func compareHealth(a, b *cluster.Partition) int {
	return cmp.Or(cmp.Compare(len(a.ISR), len(b.ISR)), cmp.Compare(a.Leader.Value, b.Leader.Value), slices.Compare(a.ISR, b.ISR))
}

func fill[T any](into *[]T, from []T) {
	if *into == nil {
		*into = from
	}
}

// checkMoves refuses a move that another reading rules out, and warns of moves that no reading could show.
func (m *merger) checkMoves() error {
	if !m.has(snapshotForm) && !slices.ContainsFunc(m.readings, func(r *reading) bool { return r.tellsMoves }) {
		m.warnOfUnmarkedMoves()
	}
	for _, r := range m.readings {
		for i := range r.partitions {
			p := &r.partitions[i]
			if !p.Moving() {
				continue
			}
			for _, other := range m.readings {
				same := other.partition(p.PartitionID)
				if other.tellsMoves && ((same == nil && other.form == movesForm) || (same != nil && !same.Moving())) {
					return contradiction("partition %s is moving in %s, and not in %s", p.PartitionID, r.source, other.source)
				}
			}
		}
	}
	return nil
}

// warnOfUnmarkedMoves names the partitions that look like the union of two replica lists: longer than the topic's others, and not all in sync.
func (m *merger) warnOfUnmarkedMoves() {
	if !m.has(describeForm, kcatForm, assignmentForm) {
		return
	}
	var suspects []cluster.PartitionID
	for topic := range byTopic(m.snapshot.Partitions) {
		shortest := len(topic[0].Replicas)
		for i := range topic {
			shortest = min(shortest, len(topic[i].Replicas))
		}
		for i := range topic {
			if p := &topic[i]; len(p.Replicas) > max(shortest, len(p.ISR)) {
				suspects = append(suspects, p.PartitionID)
			}
		}
	}
	if len(suspects) > 0 {
		m.warn("%s may be in mid-move: %s more replicas than others of the same topic; add the output of kafka-reassign-partitions --list to tell",
			some("partition", suspects), words.Choose(len(suspects), "it has", "they have"))
	}
}

// byTopic yields the runs of partitions of one topic. A sorted list has one run for each.
func byTopic(partitions []cluster.Partition) iter.Seq[[]cluster.Partition] {
	return func(yield func([]cluster.Partition) bool) {
		for start, end := 0, 0; start < len(partitions); start = end {
			for end < len(partitions) && partitions[end].Topic == partitions[start].Topic {
				end++
			}
			if !yield(partitions[start:end]) {
				return
			}
		}
	}
}
