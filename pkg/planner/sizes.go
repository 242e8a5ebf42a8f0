package planner

import (
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

// addSizes fills in the partitions' sizes and the brokers' byte limits. Where only
// some sizes are known, the others count as their topic's mean, or else the cluster's.
func (pl *planning) addSizes() error {
	l := pl.layout
	overall := pl.meanSize(0, int32(len(l.Partitions)))
	pl.sizesKnown, l.Sized = overall.Known, overall.Known && !pl.options.IgnoreSizes
	if pl.options.MaxBytes.Known && !overall.Known && len(l.Partitions) > 0 && pl.options.Strategy != Leaders {
		return fault.Refuse("max-bytes cannot be kept, because no partition's size is known").
			WithHint("cap the plan with --max-moves, or add the output of kafka-log-dirs with another --from")
	}
	for t := 0; overall.Known && t < len(l.Topics); t++ {
		mean := pl.meanSize(l.Topics[t].First, l.Topics[t].End).Or(overall.Value)
		for p := l.Topics[t].First; p < l.Topics[t].End; p++ {
			l.Partitions[p].Size = sizeOf(pl.source(p)).Or(mean)
		}
	}
	pl.addByteLimits()
	return nil
}

// sizeOf returns what a new copy costs. Without the leader's size, the largest copy stands in.
func sizeOf(p *cluster.Partition) cluster.Optional[int64] {
	size := p.SizeBytes
	for i := 0; !p.SizeBytes.Known && i < len(p.ReplicaBytes); i++ {
		if bytes := p.ReplicaBytes[i]; bytes.Known {
			size = cluster.Known(max(size.Value, bytes.Value))
		}
	}
	return size
}

func (pl *planning) meanSize(first, end int32) cluster.Optional[int64] {
	var sum, count float64
	for p := first; p < end; p++ {
		if size := sizeOf(pl.source(p)); size.Known {
			sum, count = sum+float64(size.Value), count+1
		}
	}
	return cluster.Optional[int64]{Value: int64(sum / max(count, 1)), Known: count > 0}
}

// addByteLimits turns each known capacity into a limit on the sum of the broker's partition sizes.
func (pl *planning) addByteLimits() {
	l := pl.layout
	var present []int64
	for b := range l.Brokers[:l.Candidates] {
		broker := &l.Brokers[b]
		total, usable := pl.snapshot.Broker(broker.ID).Space()
		capacity := pl.options.Capacities[broker.ID].bytes().Or(total.Value)
		if capacity <= 0 {
			continue
		}
		broker.ByteLimit = int64(pl.options.MaxDiskUsage * float64(capacity))
		if usable.Known {
			if present == nil {
				present = pl.presentBytes()
			}
			// What is in use beyond the partitions, such as other files, leaves that much less for them.
			broker.ByteLimit -= max(total.Value-usable.Value-present[b], 0)
		}
	}
}

// presentBytes returns the sizes of the partitions that each broker already holds.
func (pl *planning) presentBytes() []int64 {
	l := pl.layout
	bytes := make([]int64, len(l.Brokers))
	for p := range int32(len(l.Partitions)) {
		source := pl.source(p)
		for _, b := range l.Origin(p) {
			if id := l.Brokers[b].ID; !slices.Contains(source.Adding, id) && !slices.Contains(source.Offline, id) {
				bytes[b] += l.Partitions[p].Size
			}
		}
	}
	return bytes
}

// bytes returns the size of all of the broker's disks.
func (c Capacity) bytes() cluster.Optional[int64] {
	total := c.DiskBytes
	if total == 0 {
		for _, bytes := range c.LogDirBytes {
			total += bytes
		}
	}
	return cluster.Optional[int64]{Value: total, Known: total > 0}
}
