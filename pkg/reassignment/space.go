package reassignment

import (
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
)

// volume is one of a broker's disks, by the index that cluster.Broker.Volume gives it.
type volume struct {
	broker int32
	index  int
}

// growth is the bytes that a plan adds to each volume, or takes from it.
type growth map[volume]int64

// add counts a partition's copies. One in no known directory counts for its broker's first working one.
func (g growth) add(s *cluster.Snapshot, p *cluster.Partition, sign int64) {
	for _, id := range p.Replicas {
		broker, path := s.Broker(id), p.LogDirOn(id)
		dir := slices.IndexFunc(broker.LogDirs, func(d cluster.LogDir) bool { return d.Path == path || (path == "" && !d.Offline) })
		if dir >= 0 {
			g[volume{id, broker.Volume(dir)}] += sign * p.BytesOn(id).Value
		}
	}
}

func (g growth) applyTo(s *cluster.Snapshot) {
	for i, before := range s.Brokers {
		dirs := slices.Clone(before.LogDirs)
		for d := range dirs {
			if free := &dirs[d].UsableBytes; free.Known {
				free.Value = max(0, free.Value-g[volume{before.ID, before.Volume(d)}])
			}
		}
		s.Brokers[i].LogDirs = dirs
	}
}
