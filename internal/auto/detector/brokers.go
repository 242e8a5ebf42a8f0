package detector

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Past either limit, an outage is more likely the network's fault than the brokers'.
const (
	brakePercent = 40
	brakeBrokers = 10
)

// RepairCommand mends lost brokers and failed disks by hand.
const RepairCommand = "kbal plan --strategy repair | kbal execute -"

// loss counts the replicas that are out of reach in one place, and the partitions among them that have no leader.
type loss struct{ replicas, leaderless int }

func (l loss) with(p *cluster.Partition) loss {
	l.replicas++
	if p.Leaderless() {
		l.leaderless++
	}
	return l
}

func (l loss) String() string {
	if l.leaderless == 0 {
		return words.Count(l.replicas, "replica")
	}
	return fmt.Sprintf("%s, and %s %s offline", words.Count(l.replicas, "replica"), words.Count(l.leaderless, "partition"), words.Choose(l.leaderless, "is", "are"))
}

func (d *detection) brokers(awaited []int32) {
	lost := map[int32]loss{}
	for _, id := range awaited {
		if !d.s.Alive(id) {
			lost[id] = loss{}
		}
	}
	for p := range Partitions(d.s) {
		for _, id := range p.Replicas {
			if !d.s.Alive(id) {
				lost[id] = lost[id].with(p)
			}
		}
	}
	down := slices.Sorted(maps.Keys(lost))
	for _, id := range down {
		d.add(Anomaly{
			Kind: BrokerDown, Subject: subjectOf(id), Severity: Critical, Brokers: []int32{id}, Partitions: lost[id].replicas,
			Message: fmt.Sprintf("broker %d is down with %s", id, lost[id]),
			Hint:    "start it again under its id, or replace its replicas: " + RepairCommand,
		})
	}
	if cause := d.brakeCause(down); cause != "" {
		d.add(Anomaly{
			Kind: Brake, Severity: Critical, Brokers: down,
			Message: fmt.Sprintf("%s are down, %s, so the brake is on and auto moves nothing", words.Brokers(down), cause),
			Hint:    "if they will not return: " + RepairCommand,
		})
	}
}

// brakeCause says why the outage is too wide to repair unattended, or returns "".
func (d *detection) brakeCause(down []int32) string {
	if len(down) < 2 {
		return ""
	}
	live, downIn, liveIn := 0, map[string]int{}, map[string]int{}
	for _, b := range d.s.Brokers {
		switch {
		case !b.Down:
			live++
			liveIn[b.Rack]++
		case slices.Contains(down, b.ID):
			downIn[b.Rack]++
		}
	}
	for _, rack := range slices.Sorted(maps.Keys(downIn)) {
		if rack != "" && downIn[rack] >= 2 && liveIn[rack] == 0 {
			return fmt.Sprintf("which is the whole of rack %q", rack)
		}
	}
	switch usesRacks := liveIn[""] < live; {
	case len(down) > brakeBrokers:
		return fmt.Sprintf("which is more than %d", brakeBrokers)
	case len(down)*100 > (live+len(down))*brakePercent:
		return fmt.Sprintf("which is over %d%% of the brokers", brakePercent)
	case usesRacks && downIn[""] > 0:
		return "and may be a whole rack, since not all their racks are known"
	}
	return ""
}

// OnFailedDisk reports whether the broker is up and its replica of p is offline.
func OnFailedDisk(s *cluster.Snapshot, p *cluster.Partition, broker int32) bool {
	if !s.Alive(broker) {
		return false
	}
	dir := s.Broker(broker).LogDir(p.LogDirOn(broker))
	return slices.Contains(p.Offline, broker) || (dir != nil && dir.Offline)
}

func (d *detection) disks() {
	lost := map[int32]loss{}
	for p := range Partitions(d.s) {
		for _, id := range p.Replicas {
			if OnFailedDisk(d.s, p, id) {
				lost[id] = lost[id].with(p)
			}
		}
	}
	for _, b := range d.s.Brokers {
		var dirs []string
		for _, dir := range b.LogDirs {
			if dir.Offline {
				dirs = append(dirs, dir.Path)
			}
		}
		held := lost[b.ID]
		if b.Down || (len(dirs) == 0 && held.replicas == 0) {
			continue
		}
		failed := "a failed log directory"
		if len(dirs) > 0 {
			failed = "the failed log " + words.Choose(len(dirs), "directory ", "directories ") + words.List(dirs)
		}
		a := Anomaly{
			Kind: DiskFailed, Subject: subjectOf(b.ID), Severity: Critical, Brokers: []int32{b.ID}, Partitions: held.replicas,
			Message: fmt.Sprintf("broker %d has %s with %s", b.ID, failed, held),
			Hint:    "rebuild them on other brokers: " + RepairCommand,
		}
		if held.replicas == 0 {
			a.Kind, a.Severity, a.Hint = DiskOffline, Warning, "replace the disk and restart the broker"
			a.Message = fmt.Sprintf("broker %d has %s, with no replica left there", b.ID, failed)
		}
		d.add(a)
	}
}

func (d *detection) keptEmpty() {
	for _, id := range d.Planning.KeepEmpty {
		hint := fmt.Sprintf("to use it again: kbal brokers --release %d", id)
		if slices.Contains(d.ConfiguredEmpty, id) {
			hint = "to use it again, remove its keep-empty from the config"
		}
		if d.s.Alive(id) {
			d.add(Anomaly{
				Kind: KeptEmpty, Subject: subjectOf(id), Severity: Warning, Brokers: []int32{id},
				Message: fmt.Sprintf("broker %d is up and is being kept empty", id),
				Hint:    hint,
			})
		}
	}
}

func subjectOf(broker int32) string { return strconv.Itoa(int(broker)) }
