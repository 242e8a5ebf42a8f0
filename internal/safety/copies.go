package safety

import (
	"slices"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
)

// OnFailedDisk reports whether a live broker's replica is in a log directory that has gone offline.
func OnFailedDisk(s *cluster.Snapshot, p *cluster.Partition, broker int32) bool {
	return s.Alive(broker) && Lost(s, p, broker)
}

// Lost reports whether a broker's replica is out of service, because the broker is down or its disk has failed.
func Lost(s *cluster.Snapshot, p *cluster.Partition, broker int32) bool {
	return LostOn(s.Broker(broker), p)
}

// LostOn is [Lost] for a broker that has been looked up.
func LostOn(b *cluster.Broker, p *cluster.Partition) bool {
	if b == nil || b.Down || slices.Contains(p.Offline, b.ID) {
		return true
	}
	dir := b.LogDir(p.LogDirOn(b.ID))
	return dir != nil && dir.Offline
}

// InSync reports whether a broker's replica has all the data and is in service. The ISR alone does not tell:
// it lists a dead broker until the controller notices, and pasted input may have no ISR.
func InSync(s *cluster.Snapshot, p *cluster.Partition, broker int32) bool {
	return p.InSync(broker) && !Lost(s, p, broker)
}

// CountInSync returns how many of the brokers hold an in-sync replica of the partition.
func CountInSync(s *cluster.Snapshot, p *cluster.Partition, brokers []int32) int {
	return lists.Count(brokers, func(id int32) bool { return InSync(s, p, id) })
}

// Health is what follows from a partition's in-sync copies.
type Health struct {
	// UnderReplicated does not count a copy that a move is still adding.
	UnderReplicated bool
	UnderMinISR     bool
	Unavailable     bool
}

// HealthOf judges a partition. Where min.insync.replicas is unknown, it is taken to be 1.
func HealthOf(s *cluster.Snapshot, p *cluster.Partition) Health {
	original := p.Original()
	inSync := CountInSync(s, p, original)
	health := Health{
		UnderReplicated: p.Leaderless() || inSync < len(original),
		UnderMinISR:     s.UnderMinISR(p),
		Unavailable:     p.Leaderless() || (!p.Leader.Known && inSync == 0),
	}
	if inSync < len(original) && !health.UnderMinISR {
		health.UnderMinISR = inSync+CountInSync(s, p, p.Adding) < int(s.Topic(p.Topic).MinISR.Or(1))
	}
	return health
}

// RestoresCopy reports whether a target replaces a lost replica of the partition, other than one on a broker that is
// expected back.
func RestoresCopy(s *cluster.Snapshot, p *cluster.Partition, target []int32, expected ...int32) bool {
	original := p.Original()
	lost := func(id int32) bool { return Lost(s, p, id) && !slices.Contains(expected, id) }
	return slices.ContainsFunc(lists.Without(original, target), lost) && lists.Without(target, original) != nil
}
