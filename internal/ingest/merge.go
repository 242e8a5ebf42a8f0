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

// merger makes one snapshot of several readings. Readings that disagree on what
// a plan builds on are refused. Those that disagree on what changes by the
// minute, such as leaders and sizes, get a warning.
type merger struct {
	hints    Hints
	readings []*reading
	snapshot *cluster.Snapshot
	warnings []string
}

// adopt takes a snapshot that needs no merging.
func (m *merger) adopt(source string, snapshot *cluster.Snapshot) error {
	if m.snapshot = snapshot; snapshot.Partial {
		m.warn("this is not a whole cluster: %s %s", source, markedPartial)
	}
	return m.applyHints(true)
}

func (m *merger) merge() error {
	m.snapshot = &cluster.Snapshot{}
	steps := []func() error{m.mergeClusterIDs, m.mergePartitions, m.checkMoves, m.mergeTopics, m.checkWholeness, m.mergeBrokers}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if err := m.snapshot.Normalize(); err != nil {
		return fault.Refuse("%s: %w", m.sources(), err)
	}
	m.mergeSizes()
	m.mergeDirMoves()
	m.markOffline()
	return m.applyHints(slices.ContainsFunc(m.readings, func(r *reading) bool { return r.form == snapshotForm && r.listsBrokers }))
}

func (m *merger) warn(format string, args ...any) {
	m.warnings = append(m.warnings, words.Printable(fmt.Sprintf(format, args...)))
}

func (m *merger) has(forms ...form) bool {
	return slices.ContainsFunc(m.readings, func(r *reading) bool { return slices.Contains(forms, r.form) })
}

func (m *merger) sources() string {
	var names []string
	for _, r := range m.readings {
		names = append(names, r.source)
	}
	return words.List(slices.Compact(names))
}

// claim is a value and the reading that it comes from.
type claim[T comparable] struct {
	value T
	from  *reading
}

// settle takes value, unless it is zero, and refuses it if an earlier reading gave another.
func (c *claim[T]) settle(value T, from *reading, subject func() string) error {
	var unknown T
	switch {
	case value == unknown:
	case c.from == nil:
		*c = claim[T]{value, from}
	case c.value != value:
		return contradiction("%s is %v in %s, and %v in %s", subject(), c.value, c.from.source, value, from.source)
	}
	return nil
}

func contradiction(format string, args ...any) error {
	return fault.Refuse("the inputs contradict each other: %s", words.Printable(fmt.Sprintf(format, args...))).
		WithHint("capture them again, whole, from one cluster and at one time, or leave one out")
}

func (m *merger) mergeClusterIDs() error {
	var id claim[string]
	for _, r := range m.readings {
		if err := id.settle(r.clusterID, r, func() string { return "the cluster's id" }); err != nil {
			return err
		}
	}
	m.snapshot.ClusterID = id.value
	return nil
}

func (m *merger) mergeTopics() error {
	type merged struct {
		cluster.Topic
		id claim[string]
	}
	topics := map[string]*merged{}
	var differing []string
	for _, r := range m.readings {
		for _, t := range r.topics {
			if topics[t.Name] == nil {
				topics[t.Name] = &merged{Topic: t}
			}
			into := topics[t.Name]
			if err := into.id.settle(t.ID, r, func() string { return "the id of topic " + t.Name }); err != nil {
				return err
			}
			if into.MinISR.Known && t.MinISR.Known && into.MinISR != t.MinISR {
				differing = append(differing, t.Name)
			}
			if t.MinISR.Or(-1) > into.MinISR.Or(-1) {
				into.MinISR, into.Configs = t.MinISR, overlay(into.Configs, t.Configs)
			}
			into.ID, into.Deleting, into.Configs = into.id.value, into.Deleting || t.Deleting, overlay(t.Configs, into.Configs)
		}
	}
	if len(differing) > 0 {
		m.warn("%s differ on the %s of %s; the higher counts", m.sources(), minISRConfig, some("topic", differing))
	}
	for _, t := range topics {
		m.snapshot.Topics = append(m.snapshot.Topics, t.Topic)
	}
	return nil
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

func (m *merger) mergeDirMoves() {
	var moves []cluster.DirMove
	for _, r := range m.readings {
		for _, move := range r.dirMoves {
			if p := m.snapshot.Partition(move.PartitionID); p != nil && slices.Contains(p.Replicas, move.Broker) {
				moves = append(moves, move)
			}
		}
	}
	byReplica := func(a, b cluster.DirMove) int {
		return cmp.Or(a.Compare(b.PartitionID), cmp.Compare(a.Broker, b.Broker))
	}
	slices.SortStableFunc(moves, byReplica)
	m.snapshot.DirMoves = slices.CompactFunc(moves, func(a, b cluster.DirMove) bool { return byReplica(a, b) == 0 })
}

// some returns "topics a and b", or for many "12 topics (a, b, ...)".
func some[T any](noun string, items []T) string {
	const mostNamed = 3
	if len(items) <= mostNamed {
		return words.Choose(len(items), noun, noun+"s") + " " + words.List(items)
	}
	return fmt.Sprintf("%s (%v, %v, ...)", words.Count(len(items), noun), items[0], items[1])
}
