package executor

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/executor/sets"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

// disk is one log directory, or with no dir all of a broker's.
type disk struct {
	broker int32
	dir    string
}

func (d disk) String() string {
	if d.dir == "" {
		return fmt.Sprintf("broker %d", d.broker)
	}
	return fmt.Sprintf("%s on broker %d", d.dir, d.broker)
}

type space struct {
	total, used int64
	// tallied says that used counts whole replicas only, and none of a copy under way.
	tallied bool
}

// disks accounts for the space that copies take. A disk of unknown size is never full.
type disks struct {
	limit  units.Share
	spaces map[disk]*space
	// choices lists the directories of each broker that has several volumes to choose from.
	choices map[int32][]string
}

// heldBytes returns what the brokers hold, if any has its capacity from the settings.
func heldBytes(s *cluster.Snapshot, settings Settings) map[int32]int64 {
	held := map[int32]int64{}
	if len(settings.Brokers) == 0 {
		return held
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		for _, broker := range p.Original() {
			held[broker] += p.BytesOn(broker).Value
		}
	}
	return held
}

// noteArrival updates the result of heldBytes for a move that has arrived.
func noteArrival(held map[int32]int64, f *flight, p *cluster.Partition) {
	for _, broker := range sets.Minus(f.Replicas, f.From) {
		held[broker] += p.BytesOn(broker).Or(f.Size)
	}
	for _, broker := range sets.Minus(f.From, f.Replicas) {
		held[broker] -= f.Size
	}
}

func measureDisks(s *cluster.Snapshot, settings Settings, held map[int32]int64) *disks {
	d := &disks{limit: settings.MaxDiskUsage, spaces: map[disk]*space{}, choices: map[int32][]string{}}
	for i := range s.Brokers {
		b := &s.Brokers[i]
		if capacity := settings.Brokers[b.ID].DiskBytes; capacity > 0 {
			d.spaces[disk{broker: b.ID}] = &space{total: capacity, used: held[b.ID], tallied: true}
			continue
		}
		if total, usable := b.Space(); usable.Known {
			d.spaces[disk{broker: b.ID}] = &space{total: total.Value, used: total.Value - usable.Value}
		}
		d.measureDirs(b)
	}
	return d
}

func (d *disks) measureDirs(b *cluster.Broker) {
	var open []string
	volumes := map[int]*space{}
	for i, dir := range b.LogDirs {
		if dir.Offline || dir.TotalBytes.Value <= 0 || !dir.UsableBytes.Known {
			continue
		}
		volume := b.Volume(i)
		if volumes[volume] == nil {
			volumes[volume] = &space{total: dir.TotalBytes.Value, used: dir.TotalBytes.Value - dir.UsableBytes.Value}
		}
		d.spaces[disk{b.ID, dir.Path}] = volumes[volume]
		if !dir.Cordoned {
			open = append(open, dir.Path)
		}
	}
	if len(volumes) > 1 {
		d.choices[b.ID] = open
	}
}

func (d *disks) room(at disk) int64 {
	s := d.spaces[at]
	return int64(float64(d.limit)*float64(s.total)) - s.used
}

// place gives each copy that has no directory the one with most room.
// Kafka would take the one with the fewest partitions, however full.
func (d *disks) place(copies []journal.Copy) []journal.Copy {
	for i := range copies {
		c := &copies[i]
		if c.Dir != "" {
			continue
		}
		for _, dir := range d.choices[c.Broker] {
			if c.Dir == "" || d.room(disk{c.Broker, dir}) > d.room(disk{c.Broker, c.Dir}) {
				c.Dir = dir
			}
		}
	}
	return copies
}

func disksOf(c journal.Copy) []disk {
	switch {
	case c.Local:
		return []disk{{c.Broker, c.Dir}}
	case c.Dir == "":
		return []disk{{broker: c.Broker}}
	}
	return []disk{{broker: c.Broker}, {c.Broker, c.Dir}}
}

// overfilled returns a disk that copies of this size would fill past the limit.
func (d *disks) overfilled(copies []journal.Copy, size int64) (disk, bool) {
	for _, c := range copies {
		for _, at := range disksOf(c) {
			if d.spaces[at] != nil && size > 0 && size > d.room(at) {
				return at, true
			}
		}
	}
	return disk{}, false
}

// take sets aside the space that the copies still need.
func (d *disks) take(copies []journal.Copy, size int64) {
	for _, c := range copies {
		for _, at := range disksOf(c) {
			if s := d.spaces[at]; s != nil && s.tallied {
				s.used += size
			} else if s != nil {
				s.used += max(0, size-c.Copied)
			}
		}
	}
}

// give frees the space of the replicas that a move leaves behind.
func (d *disks) give(mv *journal.Move, p *cluster.Partition) {
	free := func(at disk) {
		if s := d.spaces[at]; s != nil {
			s.used -= p.BytesOn(at.broker).Value
		}
	}
	for _, broker := range mv.From {
		leaves := !slices.Contains(mv.Replicas, broker)
		if leaves {
			free(disk{broker: broker})
		}
		dir, target := p.LogDirOn(broker), mv.LogDirOn(broker)
		if dir != "" && (leaves || (target != "" && target != dir)) {
			free(disk{broker, dir})
		}
	}
}

// crowded returns the brokers that have a disk past the limit.
func (d *disks) crowded() map[int32]bool {
	brokers := map[int32]bool{}
	for at := range d.spaces {
		if d.room(at) < 0 {
			brokers[at.broker] = true
		}
	}
	return brokers
}

func (d *disks) fullText(at disk) string {
	return fmt.Sprintf("%s has no room for it under the disk limit of %s", at, d.limit)
}

// checkDisks searches for an order in which every copy fits. An old replica is deleted only once its new one is whole.
func checkDisks(s *cluster.Snapshot, settings Settings, open []openMove) error {
	room := measureDisks(s, settings, heldBytes(s, settings))
	var waiting []openMove
	for _, mv := range open {
		if poll.MovingTo(mv.p, mv.Replicas) {
			room.give(mv.Move, mv.p)
		} else {
			waiting = append(waiting, mv)
		}
	}
	for before := -1; len(waiting) != before; {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(mv openMove) bool {
			copies := room.place(mv.Copies())
			if _, full := room.overfilled(copies, mv.Bytes); full {
				return false
			}
			room.take(copies, mv.Bytes)
			room.give(mv.Move, mv.p)
			return true
		})
	}
	if len(waiting) == 0 {
		return nil
	}
	full, _ := room.overfilled(room.place(waiting[0].Copies()), waiting[0].Bytes)
	for _, mv := range waiting {
		room.take(room.place(mv.Copies()), mv.Bytes)
	}
	used, total := room.spaces[full].used, room.spaces[full].total
	return fault.Refuse("the plan would fill %s to %.0f%% (%s of %s) at its peak, past the limit of %s; %s does not fit",
		full, 100*float64(used)/float64(total), units.Size(used), units.Size(total), room.limit, waiting[0].PartitionID).
		WithHint("make room there, plan again, or raise --max-disk-usage")
}
