package cluster

import (
	"slices"

	"github.com/kbal/kbal/internal/lists"
)

// findUnlisted marks those of the missing brokers that are live. The controller takes a dead broker out of every ISR
// that has another member, so one that a live leader still counts as in sync is fetching.
func (s *Snapshot) findUnlisted(missing map[int32]bool) {
	for i := 0; i < len(s.Partitions) && len(missing) > 0; i++ {
		p := &s.Partitions[i]
		if !p.Leader.Known || !s.Alive(p.Leader.Value) {
			continue
		}
		for _, id := range p.ISR {
			if missing[id] {
				delete(missing, id)
				*s.Broker(id) = Broker{ID: id, Unlisted: true}
			}
		}
	}
}

// correctUnlisted undoes what Kafka makes of a broker that lacks the listener: it calls its replicas offline, and the
// partitions that it leads leaderless.
func (s *Snapshot) correctUnlisted() {
	var unlisted []int32
	for _, b := range s.Brokers {
		if b.Unlisted && !b.Down {
			unlisted = append(unlisted, b.ID)
		}
	}
	if unlisted == nil {
		return
	}
	// The list may be shared with another snapshot.
	s.Partitions = slices.Clone(s.Partitions)
	for i := range s.Partitions {
		p := &s.Partitions[i]
		p.Offline = lists.Without(p.Offline, unlisted)
		leads := func(id int32) bool { return slices.Contains(unlisted, id) && slices.Contains(p.ISR, id) }
		if first := slices.IndexFunc(p.Replicas, leads); first >= 0 && p.Leaderless() {
			p.Leader = Known(p.Replicas[first])
		}
	}
}
