package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const markedPartial = "is marked as partial"

// merge makes one snapshot of several reports. It refuses reports that disagree on what a plan depends
// on, and warns of those that disagree on what changes by the minute, such as leaders and sizes.
func merge(all reports, hints Hints, w *warnings) (s *cluster.Snapshot, err error) {
	var id claim[string]
	for _, r := range all {
		if err := id.merge(r.clusterID, r, "the cluster's id", ""); err != nil {
			return nil, err
		}
	}
	s = &cluster.Snapshot{ClusterID: id.value}
	if s.Partitions, err = mergePartitions(all, hints.NeedReplicas, w); err != nil {
		return nil, err
	}
	if err := checkMoves(all); err != nil {
		return nil, err
	}
	warnOfUnmarkedMoves(s.Partitions, all, w)
	if s.Topics, err = mergeTopics(all, w); err != nil {
		return nil, err
	}
	if err := checkCompleteness(s, all, w); err != nil {
		return nil, err
	}
	if s.Brokers, err = mergeBrokers(all, hints.Brokers, w); err != nil {
		return nil, err
	}
	if err := s.Normalize(); err != nil {
		return nil, fault.Refuse("%s: %w", all.sources(), err)
	}
	mergeSizes(s, all, w)
	mergeDirMoves(s, all)
	markOffline(s)
	return s, nil
}

type warnings []string

func (w *warnings) add(format string, args ...any) {
	*w = append(*w, words.Printable(fmt.Sprintf(format, args...)))
}

// partial marks the snapshot as partial, and warns with the reason.
func (w *warnings) partial(s *cluster.Snapshot, reason string) {
	s.Partial = true
	w.add("this is not a whole cluster: %s", reason)
}

// claim is a value and the report that it comes from.
type claim[T comparable] struct {
	value T
	from  *report
}

// merge takes a value that is not zero, or refuses it if an earlier report gave another.
// The refusal calls the value what+name. They are separate so that only a refusal has to join them.
func (c *claim[T]) merge(value T, from *report, what, name string) error {
	var unknown T
	switch {
	case value == unknown:
	case c.from == nil:
		*c = claim[T]{value, from}
	case c.value != value:
		return contradiction("%s is %v in %s, and %v in %s", what+name, c.value, c.from.source, value, from.source)
	}
	return nil
}

func contradiction(format string, args ...any) error {
	return fault.Refuse("the inputs contradict each other: %s", words.Printable(fmt.Sprintf(format, args...))).
		WithHint("capture them again, whole, from one cluster and at one time, or leave one out")
}

func mergeTopics(all reports, w *warnings) (list []cluster.Topic, err error) {
	type merged struct {
		cluster.Topic
		id claim[string]
	}
	topics := map[string]*merged{}
	var differing []string
	for _, r := range all {
		for _, t := range r.topics {
			if topics[t.Name] == nil {
				topics[t.Name] = &merged{Topic: t}
			}
			into := topics[t.Name]
			if err := into.id.merge(t.ID, r, "the id of topic ", t.Name); err != nil {
				return nil, err
			}
			if into.MinISR.Known && t.MinISR.Known && into.MinISR != t.MinISR {
				differing = append(differing, t.Name)
			}
			if t.MinISR.Or(-1) > into.MinISR.Or(-1) {
				into.MinISR, into.Configs = t.MinISR, overlay(into.Configs, t.Configs)
			}
			into.ID, into.Deleting = into.id.value, into.Deleting || t.Deleting
			into.Configs = overlay(t.Configs, into.Configs)
		}
	}
	if len(differing) > 0 {
		w.add("%s differ on the %s of %s; the higher counts", all.sources(), minISRConfig, summarize("topic", differing))
	}
	for _, t := range topics {
		list = append(list, t.Topic)
	}
	return list, nil
}

// overlay returns the settings of both, and those of top where they differ. It edits neither.
func overlay(base, top map[string]string) map[string]string {
	if top == nil {
		return base
	}
	if base == nil || maps.Equal(base, top) {
		return top
	}
	both := maps.Clone(base)
	maps.Copy(both, top)
	return both
}

func mergeDirMoves(s *cluster.Snapshot, all reports) {
	var moves []cluster.DirMove
	for _, r := range all {
		for _, move := range r.dirMoves {
			if p := s.Partition(move.PartitionID); p != nil && slices.Contains(p.Replicas, move.Broker) {
				moves = append(moves, move)
			}
		}
	}
	byReplica := func(a, b cluster.DirMove) int {
		return cmp.Or(a.Compare(b.PartitionID), cmp.Compare(a.Broker, b.Broker))
	}
	slices.SortStableFunc(moves, byReplica)
	s.DirMoves = slices.CompactFunc(moves, func(a, b cluster.DirMove) bool { return byReplica(a, b) == 0 })
}

// summarize returns "topics a and b", or for many "12 topics (a, b, ...)".
func summarize[T any](noun string, items []T) string {
	const mostNamed = 3
	if len(items) <= mostNamed {
		return words.Choose(len(items), noun, noun+"s") + " " + words.List(items)
	}
	return fmt.Sprintf("%s (%v, %v, ...)", words.Count(len(items), noun), items[0], items[1])
}
