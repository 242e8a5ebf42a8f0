// Package detector finds what is wrong with a cluster. It does no I/O and reads no clock: the caller supplies a
// snapshot, the time, and the memory that the previous detection returned.
package detector

import (
	"iter"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// Settings says what counts as an anomaly.
type Settings struct {
	// Planning is how the cluster is to be laid out: its goals, manual topics and brokers kept empty.
	Planning planner.Options
	// ConfiguredEmpty lists the brokers that the config keeps empty, as opposed to those that were drained.
	ConfiguredEmpty []int32
	// Imbalance is how far a broker may be from what a balance plan would give it, as a fraction.
	Imbalance float64
	// MaxPartitionBytes is the size over which a partition is reported, unless it is 0.
	MaxPartitionBytes int64
	// StallAfter is how long a move may make no progress before it is critical.
	StallAfter time.Duration
	// Declared gives topics their replication factor. The first entry that matches applies.
	Declared []DeclaredRF
	Ignore   Rules
}

// DeclaredRF is the replication factor that the config declares for the topics that match a shell glob.
type DeclaredRF struct {
	Match string
	RF    int
}

// Observation is what is known of a cluster at one moment.
type Observation struct {
	Snapshot *cluster.Snapshot
	Now      time.Time
	// Awaited lists the brokers that a pending change copies to. They are reported as down even if they are empty.
	Awaited []int32
	// Changing says that kbal is running a change, during which balance, leaders and topics are not judged.
	Changing bool
	// Stalls gives the cause of each stall that the executor has seen in its own change.
	Stalls map[cluster.PartitionID]string
	// Found holds the anomalies from detectors outside this package. Unjudged lists the sources and anomaly ids that were
	// not judged this time, whose earlier anomalies therefore stay open.
	Found    []Anomaly
	Unjudged []string
}

// Findings is the result of Detect.
type Findings struct {
	Anomalies []Anomaly
	// Notes say what was not judged, and what is under way.
	Notes []string
	// Snapshot is the observed one, with the remembered racks of the brokers that are down.
	Snapshot *cluster.Snapshot
	Memory   Memory
}

// Detect runs every built-in detector. It does not modify its arguments.
func Detect(observed Observation, memory Memory, settings Settings) Findings {
	memory = memory.advance(observed.Now)
	s := memory.restoreRacks(observed.Snapshot)
	d := detection{Settings: settings, s: s, now: memory.LookedAt, stalls: observed.Stalls}
	d.unjudged = slices.Clone(observed.Unjudged)
	lost := losses(s)
	d.add(downBrokers(s, lost, observed.Awaited)...)
	d.add(failedDisks(s, lost)...)
	d.add(unhealthyPartitions(s, settings.Ignore)...)
	d.add(keptEmpty(s, &settings)...)
	if observed.Changing {
		// A change alters replication factors as it goes, and ends with its own leader elections.
		d.unjudged = append(d.unjudged, string(LeadersNotPreferred), topicSource)
	} else {
		d.add(unpreferredLeaders(s, settings)...)
		d.add(topicAnomalies(s, &settings)...)
	}
	memory.Moves = d.moves(memory.Moves)
	d.layout(observed.Changing)
	d.add(observed.Found...)
	Sort(d.found)
	seen := map[string]bool{}
	d.found = slices.DeleteFunc(d.found, func(a Anomaly) bool {
		repeated := seen[a.ID()]
		seen[a.ID()] = true
		return repeated
	})
	memory.track(d.found, d.unjudged)
	return Findings{Anomalies: d.found, Notes: d.notes, Snapshot: s, Memory: memory}
}

// detection collects the results of one call to Detect.
type detection struct {
	Settings
	s      *cluster.Snapshot
	now    time.Time
	stalls map[cluster.PartitionID]string
	found  []Anomaly
	notes  []string
	// unjudged lists the sources, and the ids of single anomalies, that could not be judged this time.
	unjudged []string
}

func (d *detection) add(anomalies ...Anomaly) {
	for _, a := range anomalies {
		if !d.Ignore.Ignore(&a) {
			d.found = append(d.found, a)
		}
	}
}

// layout judges the goals, unless the snapshot is incomplete or replicas are lost or moving.
func (d *detection) layout(changing bool) {
	switch {
	case d.s.Partial:
		d.notes = append(d.notes, "balance is not judged, since the input is only a part of the cluster")
	case Outage(d.s):
		d.notes = append(d.notes, "balance is not judged while a broker or a disk is down")
	case !changing:
		report, err := judgeGoals(d.s, &d.Settings)
		if err != nil {
			message := "no balance plan is possible: " + err.Error()
			report.add(Anomaly{Kind: GoalViolation, Message: message, Hint: fault.HintOf(err)})
		}
		d.notes, d.unjudged = append(d.notes, report.notes...), append(d.unjudged, report.unjudged...)
		d.add(report.violations...)
		return
	}
	d.unjudged = append(d.unjudged, LayoutSource)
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

// where returns the partitions that pass the test, except those of topics for which the kind is ignored.
func (d *detection) where(kind Kind, test func(*cluster.Partition) bool) (ids []cluster.PartitionID) {
	for p := range Partitions(d.s) {
		if test(p) && !d.Ignore.IgnoreTopic(kind, p.Topic) {
			ids = append(ids, p.PartitionID)
		}
	}
	return ids
}

// Manual reports whether the topic is one that kbal never moves.
func (s *Settings) Manual(topic string) bool {
	return slices.ContainsFunc(s.Planning.ManualTopics, func(pattern string) bool { return glob.Match(pattern, topic) })
}
