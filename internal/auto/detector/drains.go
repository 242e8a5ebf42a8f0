package detector

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/state/roster"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/reassignment"
)

// SubjectOf returns the subject of the anomalies about a drained broker or log directory.
func SubjectOf(place roster.Place) string {
	if place.LogDir == "" {
		return subjectOf(place.Broker)
	}
	return subjectOf(place.Broker) + ":" + place.LogDir
}

// Undrained returns the partitions that have a replica in a drained place.
func Undrained(s *cluster.Snapshot, drains []roster.Drain) (ids []cluster.PartitionID) {
	for _, d := range drains {
		ids = append(ids, d.Remnant(s).Partitions...)
	}
	return ids
}

// drains reports each place that is to be empty and whose broker is up: as incomplete if it holds a replica that no
// move is taking away, and as kept empty if it holds none.
func (d *detection) drains(planned []reassignment.Target) {
	places := lists.Map(d.Planning.KeepEmpty, func(id int32) roster.Place { return roster.Place{Broker: id} })
	for _, drain := range d.Drains {
		if b := d.s.Broker(drain.Broker); b != nil && b.LogDir(drain.LogDir) != nil {
			places = append(places, drain.Place)
		}
	}
	for _, place := range lists.Filter(places, func(p roster.Place) bool { return d.s.Alive(p.Broker) }) {
		a := Anomaly{Kind: KeptEmpty, Subject: SubjectOf(place), Severity: Warning, Brokers: []int32{place.Broker}}
		left := place.Remnant(d.s)
		if left.Partitions == nil {
			a.Message, a.Hint = fmt.Sprintf("%s is being kept empty", place), d.releaseHint(place)
			if place.LogDir == "" {
				a.Message = fmt.Sprintf("%s is up and is being kept empty", place)
			}
			d.add(a)
			continue
		}
		d.unjudged = append(d.unjudged, a.ID())
		if left.Partitions = d.staying(left, planned); left.Partitions != nil {
			a.Kind, a.Partitions, a.PartitionNames = DrainIncomplete, len(left.Partitions), names(left.Partitions)
			a.Message, a.Hint = "the drained "+left.String(), "kbal plan moves them off; "+d.releaseHint(place)
			d.add(a)
		}
	}
}

func (d *detection) releaseHint(place roster.Place) string {
	if place.LogDir == "" && slices.Contains(d.ConfiguredEmpty, place.Broker) {
		return "to use it again, remove its keep-empty from the config"
	}
	return fmt.Sprintf("to use it again: kbal brokers --release %d", place.Broker)
}

// staying returns the partitions that no move takes out of the place, other than those that an ignore rule covers.
// It returns none while a change is filling the place, which releases it.
func (d *detection) staying(left roster.Remnant, planned []reassignment.Target) []cluster.PartitionID {
	leaving := map[cluster.PartitionID]bool{}
	for _, t := range planned {
		stays, dir := slices.Contains(t.Replicas, left.Broker), t.LogDirOn(left.Broker)
		if stays && dir == left.LogDir && (dir != "" || !slices.Contains(t.From, left.Broker)) {
			return nil
		}
		leaving[t.PartitionID] = !stays || (left.LogDir != "" && dir != "")
	}
	for _, move := range d.s.DirMoves {
		leaving[move.PartitionID] = leaving[move.PartitionID] || (left.LogDir != "" && move.Broker == left.Broker)
	}
	return lists.Filter(left.Partitions, func(id cluster.PartitionID) bool {
		return !leaving[id] && !slices.Contains(d.s.Partition(id).Removing, left.Broker) &&
			!d.s.Topic(id.Topic).Deleting && !d.IgnoresTopic(DrainIncomplete, id.Topic)
	})
}
