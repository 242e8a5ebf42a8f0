// Package detector finds what is wrong with a cluster. It does no I/O and reads
// no clock: the caller brings a snapshot, the time and the memory that the
// last look returned.
package detector

import (
	"iter"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// Settings says what counts as an anomaly.
type Settings struct {
	// Planning is how the cluster is to be laid out: its goals, manual topics and brokers kept empty.
	Planning planner.Options
	// ConfiguredEmpty are those of the brokers kept empty that the config names, rather than a finished drain.
	ConfiguredEmpty []int32
	// Imbalance is how far a broker may be from what a balance plan would give it, as a fraction.
	Imbalance float64
	// MaxPartitionBytes is the size over which a partition is reported, unless it is 0.
	MaxPartitionBytes int64
	// StallAfter is how long a move may gain nothing before it is critical.
	StallAfter time.Duration
	// Declared gives topics their replication factor. The first entry that matches holds.
	Declared []DeclaredRF
	Ignore   Rules
}

// DeclaredRF is the replication factor that the topics matching a shell glob are to have.
type DeclaredRF struct {
	Match string
	RF    int
}

// Look is what is known of a cluster at one moment.
type Look struct {
	Snapshot *cluster.Snapshot
	Now      time.Time
	// Awaited are brokers that a pending change is to fill. They are missed even while they hold nothing.
	Awaited []int32
	// Changing says that kbal is in the middle of a change, so that balance, leaders and replication factors are in flux and not judged.
	Changing bool
	// Stalls gives the cause of each stall that the executor has seen in its own change.
	Stalls map[cluster.PartitionID]string
	// Found holds what detectors outside this package found, and Silent the sources among them that could not judge.
	Found  []Anomaly
	Silent []string
}

// Findings is the outcome of a look.
type Findings struct {
	Anomalies []Anomaly
	// Notes say what was not judged, and what is under way.
	Notes []string
	// Snapshot is the look's, with the remembered racks of the brokers that are down.
	Snapshot *cluster.Snapshot
	// Memory is what the next look needs.
	Memory Memory
}

// Detect runs every built-in detector. It leaves its arguments as they are.
func Detect(look Look, memory Memory, settings Settings) Findings {
	memory = memory.at(look.Now)
	d := detection{Settings: settings, s: memory.withRacks(look.Snapshot), now: memory.LookedAt, stalls: look.Stalls, silent: slices.Clone(look.Silent)}
	d.brokers(look.Awaited)
	d.disks()
	d.health()
	d.leaders(look.Changing)
	d.topics(look.Changing)
	d.keptEmpty()
	memory.Moves = d.moves(memory.Moves)
	d.layout(look.Changing)
	for _, a := range look.Found {
		d.add(a)
	}
	Sort(d.found)
	seen := map[string]bool{}
	d.found = slices.DeleteFunc(d.found, func(a Anomaly) bool {
		repeated := seen[a.ID()]
		seen[a.ID()] = true
		return repeated
	})
	memory.Racks = racksOf(d.s)
	memory.date(d.found, d.silent)
	return Findings{Anomalies: d.found, Notes: d.notes, Snapshot: d.s, Memory: memory}
}

// detection gathers the findings of one look.
type detection struct {
	Settings
	s      *cluster.Snapshot
	now    time.Time
	stalls map[cluster.PartitionID]string
	found  []Anomaly
	notes  []string
	// silent lists the sources, and the ids of single anomalies, that this look cannot judge.
	silent []string
}

func (d *detection) add(a Anomaly) {
	if !d.Ignore.Ignore(&a) {
		d.found = append(d.found, a)
	}
}

// Partitions yields the partitions of every topic that is not being deleted.
func Partitions(s *cluster.Snapshot) iter.Seq[*cluster.Partition] {
	return func(yield func(*cluster.Partition) bool) {
		for _, topic := range s.Topics {
			partitions := s.PartitionsOf(topic.Name)
			for i := range partitions {
				if !topic.Deleting && !yield(&partitions[i]) {
					return
				}
			}
		}
	}
}

// where returns the partitions that pass the test, less those of topics for which the kind is ignored.
func (d *detection) where(kind Kind, test func(*cluster.Partition) bool) []cluster.PartitionID {
	var ids []cluster.PartitionID
	for p := range Partitions(d.s) {
		if test(p) && !d.Ignore.Ignore(&Anomaly{Kind: kind, Topic: p.Topic}) {
			ids = append(ids, p.PartitionID)
		}
	}
	return ids
}

// Manual reports whether the topic is one that kbal never moves.
func (s *Settings) Manual(topic string) bool {
	return slices.ContainsFunc(s.Planning.ManualTopics, func(pattern string) bool { return glob.Match(pattern, topic) })
}
