package planner

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/internal/layout"
	"github.com/kbal/kbal/pkg/cluster"
)

// newPlanning checks the options against the snapshot, and builds a layout in which nothing has moved yet.
func newPlanning(s *cluster.Snapshot, options Options) (*planning, error) {
	options.Strategy = cmp.Or(options.Strategy, Balance)
	options.Tolerance = cmp.Or(options.Tolerance, DefaultTolerance)
	options.ToleranceBytes = cmp.Or(options.ToleranceBytes, DefaultToleranceBytes)
	options.MaxDiskUsage = cmp.Or(options.MaxDiskUsage, DefaultMaxDiskUsage)
	pl := &planning{snapshot: s, options: options, layout: &layout.Layout{}, index: map[int32]int32{}, result: &Result{Strategy: options.Strategy}}
	l := pl.layout
	var candidates, others []cluster.Broker
	for _, b := range s.Brokers {
		if b.Down || slices.Contains(options.RemoveBrokers, b.ID) || (len(options.Brokers) > 0 && !slices.Contains(options.Brokers, b.ID)) {
			others = append(others, b)
		} else {
			candidates = append(candidates, b)
		}
	}
	slices.SortStableFunc(candidates, func(a, b cluster.Broker) int { return cmp.Compare(a.Rack, b.Rack) })
	l.Candidates = int32(len(candidates))
	for i, b := range append(candidates, others...) {
		rack := int32(-1)
		if i < len(candidates) {
			if i == 0 || candidates[i-1].Rack != b.Rack {
				l.Racks = append(l.Racks, layout.Rack{Name: b.Rack, First: int32(i)})
			}
			rack = int32(len(l.Racks) - 1)
			l.Racks[rack].End = int32(i + 1)
		}
		pl.index[b.ID] = int32(i)
		l.Brokers = append(l.Brokers, layout.Broker{ID: b.ID, Rack: rack, ByteLimit: layout.Unlimited})
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if i == 0 || s.Partitions[i-1].Topic != p.Topic {
			l.Topics = append(l.Topics, layout.Topic{Name: p.Topic, Source: int32(len(l.Topics)), First: int32(i)})
			pl.chosen = append(pl.chosen, true)
		}
		var origin []int32
		for _, id := range p.Target() {
			origin = append(origin, pl.index[id])
		}
		l.Sized = l.Sized || (p.SizeBytes.Known && !options.IgnoreSizes)
		l.Add(layout.Partition{Source: int32(i), Size: p.SizeBytes.Value, RF: int32(len(origin)), Frozen: p.Moving() || len(origin) > len(candidates)}, origin)
	}
	return pl, nil
}
