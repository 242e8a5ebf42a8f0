// Package safety answers the two questions on which data depends: whether a copy
// fits on its disk, and how many in-sync copies a partition has. The planner, the
// executor and the commands that report on a cluster all ask here, so that they agree.
package safety

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kbal/kbal/internal/safety/volume"
	"github.com/kbal/kbal/pkg/cluster"
)

// Limits says how full disks may get.
type Limits struct {
	// MaxUsage is the fraction of a disk that no copy may fill it past.
	MaxUsage float64
	// Capacities replaces the sizes that Kafka reports.
	Capacities map[int32]Capacity
}

// Capacity is the configured size of a broker's disks. Zero is unknown.
type Capacity struct {
	DiskBytes int64
	// LogDirBytes is the size of each log directory, by path. A path that the broker lacks counts for nothing.
	LogDirBytes map[string]int64
}

// Disk is a space of known size that copies can fill: a volume, or all of a broker's volumes.
type Disk struct {
	Broker int32
	// Path is the volume's first log directory. It is empty where the disk stands for the whole broker.
	Path        string
	Total, Used int64
	// Reported says that Kafka tells the free space, so that Used includes files other than replicas.
	Reported bool
	// configured says that Total is a setting.
	configured bool
}

func (d Disk) String() string {
	if d.Path == "" {
		return fmt.Sprintf("broker %d", d.Broker)
	}
	return fmt.Sprintf("%s on broker %d", d.Path, d.Broker)
}

// Usage returns the fraction of the disk that is in use.
func (d Disk) Usage() float64 { return float64(d.Used) / float64(d.Total) }

// resize gives the disk a configured size. Its replicas then count as what is used, and other
// files count only as far as they leave less free space than the configured size promises.
func (d *Disk) resize(total, held int64) {
	used := held
	if d.Reported {
		used = max(held, d.Used-max(0, d.Total-total))
	}
	d.Total, d.Used, d.configured = total, used, true
}

// Room is the space on the brokers' disks at one moment. A disk of unknown size is never full.
type Room struct {
	// Sized says that the size of some disk is known.
	Sized    bool
	maxUsage float64
	brokers  map[int32]brokerDisks
}

type brokerDisks struct {
	// sum is all of the broker's disks together, or nil if the size of one is unknown.
	sum *Disk
	// limitsSum says that copies must fit the sum, since the directories' own disks do not imply it.
	limitsSum bool
	// dirs is empty where the broker has a single directory. An entry is nil where the size is unknown.
	dirs map[string]*Disk
	// choices lists the directories that take new replicas, if the broker has several disks.
	choices []string
}

// NewRoom measures the disks of a snapshot of all topics.
func NewRoom(s *cluster.Snapshot, limits Limits) *Room {
	contents := tallyIfSized(s, limits)
	if s.Partial {
		// A directory that seems empty may hold the partitions that are not listed.
		return newRoom(s.Brokers, limits, contents, nil)
	}
	return newRoom(s.Brokers, limits, contents, contents)
}

// tallyIfSized spares the pass over all replicas where no disk has a known size.
func tallyIfSized(s *cluster.Snapshot, limits Limits) volume.Contents {
	if slices.ContainsFunc(s.Brokers, func(b cluster.Broker) bool { return isSized(&b, limits) }) {
		return volume.Tally(s)
	}
	return volume.Contents{}
}

func isSized(b *cluster.Broker, limits Limits) bool {
	own := limits.Capacities[b.ID]
	return own.DiskBytes > 0 || own.LogDirBytes != nil ||
		slices.ContainsFunc(b.LogDirs, func(d cluster.LogDir) bool { return d.TotalBytes.Value > 0 })
}

// newRoom takes what the disks hold from contents, and which directories share one from evidence.
func newRoom(brokers []cluster.Broker, limits Limits, contents, evidence volume.Contents) *Room {
	r := &Room{maxUsage: limits.MaxUsage, brokers: make(map[int32]brokerDisks, len(brokers))}
	for i := range brokers {
		b := &brokers[i]
		r.brokers[b.ID] = measureBroker(b, limits.Capacities[b.ID], contents, evidence.Volumes(b))
		r.Sized = r.Sized || isSized(b, limits)
	}
	return r
}

func measureBroker(b *cluster.Broker, capacity Capacity, contents volume.Contents, volumes []int) brokerDisks {
	dirs, disks := measureDirs(b, capacity.LogDirBytes, contents, volumes)
	var held int64
	for _, dir := range contents[b.ID] {
		if listed := b.LogDir(dir.Path); listed == nil || !listed.Offline {
			held += dir.Bytes
		}
	}
	sum, total := sumOf(b.ID, disks), capacity.DiskBytes
	if total == 0 && len(b.LogDirs) == 0 {
		// With the broker's directories unknown, every configured one is taken to exist.
		for _, size := range capacity.LogDirBytes {
			total += size
		}
	}
	switch {
	case total > 0:
		sum.resize(total, held)
	case sum.Total == 0:
		sum = nil
	case sum.configured || !sum.Reported:
		sum.Used = max(sum.Used, held)
	}
	if len(dirs) <= 1 && len(b.LogDirs) <= 1 {
		return brokerDisks{sum: sum, limitsSum: sum != nil}
	}
	// Replicas in unknown directories count towards no directory, unless Kafka reports its free space.
	unplaced := sum != nil && !sum.Reported && contents.Dir(b.ID, "").Bytes > 0
	broker := brokerDisks{sum: sum, limitsSum: total > 0 || unplaced, dirs: dirs}
	for _, dir := range b.LogDirs {
		if len(disks) == 1 && !dir.Offline {
			dirs[""] = disks[0]
		} else if !dir.Offline && !dir.Cordoned {
			broker.choices = append(broker.choices, dir.Path)
		}
	}
	return broker
}

// measureDirs returns the disk of each working directory, and the distinct disks. Nil is a disk of unknown size.
func measureDirs(
	b *cluster.Broker, configured map[string]int64, contents volume.Contents, volumes []int,
) (dirs map[string]*Disk, disks []*Disk) {
	dirs = map[string]*Disk{}
	shared := map[int]*Disk{}
	for i, dir := range b.LogDirs {
		if dir.Offline {
			continue
		}
		held := contents.Dir(b.ID, dir.Path).Bytes
		disk := &Disk{Broker: b.ID, Path: dir.Path, Total: dir.TotalBytes.Value, Used: held}
		if disk.Reported = disk.Total > 0 && dir.UsableBytes.Known; disk.Reported {
			disk.Used = disk.Total - dir.UsableBytes.Value
		}
		switch {
		case configured[dir.Path] > 0:
			disk.resize(configured[dir.Path], held)
		case disk.Total <= 0:
			disk = nil
		case shared[volumes[i]] != nil:
			disk = shared[volumes[i]]
		default:
			shared[volumes[i]] = disk
		}
		if dirs[dir.Path] = disk; !slices.Contains(disks, disk) {
			disks = append(disks, disk)
		}
	}
	return dirs, disks
}

// sumOf adds up a broker's disks. The total is 0 if the size of one is unknown.
func sumOf(broker int32, disks []*Disk) *Disk {
	sum := &Disk{Broker: broker, Reported: len(disks) > 0}
	for _, disk := range disks {
		if disk == nil {
			return &Disk{Broker: broker}
		}
		// An elastic file system reports the largest size that there is.
		sum.Total, sum.Used = sum.Total+min(disk.Total, math.MaxInt64-sum.Total), sum.Used+disk.Used
		sum.Reported, sum.configured = sum.Reported && disk.Reported, sum.configured || disk.configured
	}
	return sum
}

// Broker returns all of a broker's working disks together, or nil if their size is unknown.
func (r *Room) Broker(id int32) *Disk { return r.brokers[id].sum }

// Dir returns the disk of a log directory, or nil if its size is unknown. Directories on one volume share it.
func (r *Room) Dir(broker int32, path string) *Disk {
	if b := r.brokers[broker]; b.dirs != nil {
		return b.dirs[path]
	}
	return r.Broker(broker)
}

// Limit returns the most that may be in use on a disk.
func (r *Room) Limit(d *Disk) int64 {
	if r.maxUsage >= 1 {
		return d.Total
	}
	return int64(r.maxUsage * float64(d.Total))
}

// Disks returns each disk of a broker that limits its copies: its volumes by path, and then any limit on their sum.
func (r *Room) Disks(broker int32) (disks []*Disk) {
	b := r.brokers[broker]
	for _, path := range slices.Sorted(maps.Keys(b.dirs)) {
		if disk := b.dirs[path]; disk != nil && !slices.Contains(disks, disk) {
			disks = append(disks, disk)
		}
	}
	if b.limitsSum {
		disks = append(disks, b.sum)
	}
	return disks
}

func (r *Room) free(d *Disk) int64 { return r.Limit(d) - d.Used }
