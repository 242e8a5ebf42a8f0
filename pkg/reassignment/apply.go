package reassignment

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

// Apply returns the cluster as it is once the plan has run and the plan's
// partitions have elected their preferred leaders. It leaves s as it is.
func (p *Plan) Apply(s *cluster.Snapshot) (*cluster.Snapshot, error) {
	after := s.Clone()
	for i := range p.Partitions {
		t := &p.Partitions[i]
		partition := after.Partition(t.PartitionID)
		if partition == nil {
			return nil, fault.Refuse("the cluster has no partition %s", t.PartitionID)
		}
		for _, id := range t.Replicas {
			if s.Broker(id) == nil {
				return nil, fault.Refuse("partition %s is to go to broker %d, which the cluster lacks", t.PartitionID, id)
			}
		}
		*partition = t.applyTo(partition, s)
	}
	return after, nil
}

func (t *Target) applyTo(old *cluster.Partition, s *cluster.Snapshot) cluster.Partition {
	p := *old
	p.Replicas, p.Adding, p.Removing, p.ELR = t.Replicas, nil, nil, nil
	p.Offline, p.LogDirs, p.ReplicaBytes = nil, nil, nil
	if old.ISR != nil {
		p.ISR = []int32{}
	}
	for _, id := range t.Replicas {
		kept := slices.Contains(old.Original(), id)
		if slices.Contains(old.Offline, id) {
			p.Offline = append(p.Offline, id)
		}
		if old.ISR != nil && (old.InSync(id) || (!kept && s.Alive(id))) {
			p.ISR = append(p.ISR, id)
		}
		if old.LogDirs != nil || t.LogDirs != nil {
			p.LogDirs = append(p.LogDirs, cmp.Or(t.LogDirOn(id), old.LogDirOn(id)))
		}
		if old.ReplicaBytes != nil {
			size := old.SizeBytes
			if kept {
				size = old.BytesOn(id)
			}
			p.ReplicaBytes = append(p.ReplicaBytes, size)
		}
	}
	if first := slices.IndexFunc(p.Replicas, p.InSync); old.Leader.Known && !old.Leaderless() && first >= 0 {
		p.Leader = cluster.Known(p.Replicas[first])
	}
	return p
}
