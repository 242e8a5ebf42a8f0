package ingest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// evidence is what the readings tell about one broker.
type evidence struct {
	cluster.Broker
	rack          claim[string]
	holdsReplicas bool
	// up and down are the first readings that list the broker as such, and silent one that could not reach it.
	up, down, silent *reading
	// inSync are the readings that have it in the ISR of a partition with a leader.
	inSync   []*reading
	listedBy []*reading
}

type evidenceByBroker map[int32]*evidence

func (all evidenceByBroker) of(id int32) *evidence {
	if all[id] == nil {
		all[id] = &evidence{Broker: cluster.Broker{ID: id}}
	}
	return all[id]
}

func (m *merger) mergeBrokers() error {
	all, hasISRs := evidenceByBroker{}, false
	for _, r := range m.readings {
		if err := all.addBrokers(r); err != nil {
			return err
		}
		hasISRs = all.addPartitions(r) || hasISRs
	}
	listed := slices.ContainsFunc(m.readings, func(r *reading) bool { return r.listsBrokers })
	for _, id := range slices.Sorted(maps.Keys(all)) {
		e := all[id]
		if err := m.checkLiveness(e); err != nil {
			return err
		}
		switch named := slices.Contains(m.hints.Brokers, id); {
		case e.down != nil:
			e.Down = true
		case e.up != nil:
		case e.silent != nil:
			e.Down = len(e.inSync) == 0
			m.warn("broker %d did not answer in %s; it counts as down unless it has replicas in sync", id, e.silent.source)
		default:
			e.Down = listed || (hasISRs && len(e.inSync) == 0 && !named)
		}
		e.Rack = e.rack.value
		m.snapshot.Brokers = append(m.snapshot.Brokers, e.Broker)
	}
	return nil
}

func (all evidenceByBroker) addBrokers(r *reading) error {
	for _, b := range r.brokers {
		e := all.of(b.ID)
		if err := e.rack.settle(b.Rack, r, func() string { return "the rack of " + words.Brokers([]int32{b.ID}) }); err != nil {
			return err
		}
		e.listedBy = append(e.listedBy, r)
		switch {
		case b.Down:
			e.down = cmp.Or(e.down, r)
		case slices.Contains(r.silent, b.ID):
			e.silent = r
		default:
			e.up = cmp.Or(e.up, r)
		}
		e.Configs, e.CPU = overlay(b.Configs, e.Configs), cmp.Or(e.CPU, b.CPU)
		for _, dir := range b.LogDirs {
			e.addLogDir(dir)
		}
	}
	return nil
}

func (e *evidence) addLogDir(dir cluster.LogDir) {
	known := e.LogDir(dir.Path)
	if known == nil {
		e.LogDirs = append(e.LogDirs, dir)
		return
	}
	known.TotalBytes, known.UsableBytes = cmp.Or(known.TotalBytes, dir.TotalBytes), cmp.Or(known.UsableBytes, dir.UsableBytes)
	known.Offline, known.Cordoned = known.Offline || dir.Offline, known.Cordoned || dir.Cordoned
}

// addPartitions reports whether the reading has ISRs.
func (all evidenceByBroker) addPartitions(r *reading) (hasISRs bool) {
	for i := 0; i < len(r.partitions) && len(all) <= cluster.MaxBrokers; i++ {
		p := &r.partitions[i]
		hasISRs = hasISRs || p.ISR != nil
		for _, id := range p.Replicas {
			e := all.of(id)
			e.holdsReplicas = true
			if !p.Leaderless() && slices.Contains(p.ISR, id) && !slices.Contains(e.inSync, r) {
				e.inSync = append(e.inSync, r)
			}
		}
	}
	return hasISRs
}

// checkLiveness refuses a broker that is live by one reading and down by another.
// A broker list that is cut short would otherwise pass for a cluster with dead brokers.
func (m *merger) checkLiveness(e *evidence) error {
	for _, r := range m.readings {
		isDown, isMissing := r == e.down, r.listsBrokers && !slices.Contains(e.listedBy, r)
		if !isDown && !isMissing {
			continue
		}
		state := "down in"
		if isMissing {
			state = "missing from the brokers in"
		}
		switch {
		case e.up != nil && isMissing && !e.holdsReplicas:
			m.warn("broker %d is live in %s, and %s %s; it counts as live", e.ID, e.up.source, state, r.source)
		case e.up != nil:
			return contradiction("broker %d is live in %s, and %s %s", e.ID, e.up.source, state, r.source)
		case len(e.inSync) > 0 && !slices.ContainsFunc(e.inSync, func(r *reading) bool { return r.listsBrokers }):
			return contradiction("broker %d has replicas in sync in %s, and is %s %s", e.ID, e.inSync[0].source, state, r.source)
		}
	}
	return nil
}

// markOffline lists in each partition the replicas that are on a broker that is down, or lost with a disk.
func (m *merger) markOffline() {
	troubled := map[int32]*cluster.Broker{}
	for i := range m.snapshot.Brokers {
		if b := &m.snapshot.Brokers[i]; b.Down || slices.ContainsFunc(b.LogDirs, func(dir cluster.LogDir) bool { return dir.Offline }) {
			troubled[b.ID] = b
		}
	}
	for i := 0; i < len(m.snapshot.Partitions) && len(troubled) > 0; i++ {
		p := &m.snapshot.Partitions[i]
		for _, id := range p.Replicas {
			if b := troubled[id]; b != nil && (b.Down || lostWithDisk(p, id)) && !slices.Contains(p.Offline, id) {
				p.Offline = append(p.Offline, id)
			}
		}
	}
}

// lostWithDisk judges a replica on a broker with a failed disk. That disk lists nothing, so its replicas are those found on no other.
func lostWithDisk(p *cluster.Partition, broker int32) bool {
	working := slices.Contains(p.ISR, broker) && !p.Leaderless()
	return !working && (p.LogDirs != nil || p.Leaderless()) && p.LogDirOn(broker) == "" && !slices.Contains(p.Adding, broker)
}

// applyHints adds the brokers and racks that the operator names. A kbal snapshot
// knows every broker, so there an unknown one is a slip unless it is given a rack too.
func (m *merger) applyHints(knowsBrokers bool) error {
	s := m.snapshot
	var added []int32
	for _, id := range m.hints.Brokers {
		if _, racked := m.hints.Racks[id]; s.Broker(id) == nil && !slices.Contains(added, id) && (racked || !knowsBrokers) {
			added = append(added, id)
		}
	}
	if len(added) > 0 {
		m.warn("the input does not show %s, which %s as live and empty", words.Brokers(added), words.Choose(len(added), "counts", "count"))
		for _, id := range added {
			s.Brokers = append(s.Brokers, cluster.Broker{ID: id})
		}
		if err := s.Normalize(); err != nil {
			return err
		}
	}
	var unknown []int32
	for _, id := range slices.Sorted(maps.Keys(m.hints.Racks)) {
		switch b, rack := s.Broker(id), m.hints.Racks[id]; {
		case b == nil:
			unknown = append(unknown, id)
		case b.Rack == "":
			b.Rack = rack
		case b.Rack != rack:
			m.warn("--racks puts broker %d in %s, and the input in %s; the input counts", id, rack, b.Rack)
		}
	}
	if len(unknown) > 0 {
		m.warn("--racks names %s, which the input does not show; to plan with a new broker, name it in --brokers too", words.Brokers(unknown))
	}
	return nil
}
