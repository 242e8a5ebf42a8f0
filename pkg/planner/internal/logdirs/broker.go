// Package logdirs chooses the log directory of each replica on the brokers that have several.
package logdirs

import (
	"cmp"
	"math"
	"slices"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/budget"
	"github.com/kbal/kbal/pkg/planner/internal/model"
	"github.com/kbal/kbal/pkg/planner/internal/search"
	"github.com/kbal/kbal/pkg/planner/internal/share"
)

// Broker is a live broker with several log directories, and the replicas that it is to hold.
type Broker struct {
	ID int32
	// Dirs has the working directories. The first open of them take replicas, and the rest are drained or cordoned.
	Dirs     []Dir
	open     int32
	replicas []replica
	// Sized says that the size of every open directory is known, and Mapped that the directory of every replica is.
	Sized, Mapped bool
	// oneVolume says that all directories share their space.
	oneVolume bool
}

// Dir is a working log directory. Directories on one volume split its figures evenly.
type Dir struct {
	Path    string
	drained bool
	// capacity is 0 where unknown. foreign is the space that is taken by anything but the planner's replicas.
	capacity, foreign float64
	// Limit is the most that its replicas may add up to, and Held what they add up to now.
	Limit, Held float64
}

type replica struct {
	p    int32
	size int64
	// from and to index the directories. from is -1 for a new replica, and so is to until it is placed.
	from, to int32
	// A fixed replica cannot move, and a large one moves only off a drained directory.
	fixed, large bool
}

func (r *replica) changesDir() bool { return r.from >= 0 && r.to != r.from }

// Survey describes the brokers with several directories as the layout leaves them, with no new replica placed yet.
func Survey(m *model.Model) (brokers []*Broker) {
	byIndex := make([]*Broker, len(m.Brokers))
	for i := range m.Snapshot.Brokers {
		b := &m.Snapshot.Brokers[i]
		d := newBroker(b, slices.Concat(m.Options.DrainLogDirs[b.ID], m.Options.KeepEmptyLogDirs[b.ID]))
		if d.open == 0 {
			// Only directories that were drained earlier are left, so they are used again.
			d = newBroker(b, m.Options.DrainLogDirs[b.ID])
		}
		if len(b.LogDirs) > 1 && !b.Down && d.open > 0 {
			byIndex[m.Index[b.ID]], brokers = d, append(brokers, d)
		}
	}
	if brokers == nil {
		return nil
	}
	underWay := map[cluster.PartitionID][]cluster.DirMove{}
	for _, move := range m.Snapshot.DirMoves {
		underWay[move.PartitionID] = append(underWay[move.PartitionID], move)
	}
	for p := range int32(len(m.Partitions)) {
		for _, b := range m.Origin(p) {
			if d := byIndex[b]; d != nil {
				d.addOriginal(m, p, b, underWay[m.Source(p).PartitionID])
			}
		}
		for _, b := range m.Replicas(p) {
			if d := byIndex[b]; d != nil && m.IsNew(p, b) {
				d.replicas = append(d.replicas, replica{p: p, size: m.Partitions[p].Size, from: -1, to: -1})
			}
		}
	}
	for _, d := range brokers {
		d.setLimits(m.Room, m.Options.MaxDiskUsage)
	}
	return brokers
}

func newBroker(b *cluster.Broker, drained []string) *Broker {
	var open, closed []Dir
	byPath := func(a, b cluster.LogDir) int { return cmp.Compare(a.Path, b.Path) }
	for _, dir := range slices.SortedFunc(slices.Values(b.LogDirs), byPath) {
		switch d := (Dir{Path: dir.Path, drained: slices.Contains(drained, dir.Path)}); {
		case dir.Offline:
		case d.drained || dir.Cordoned:
			closed = append(closed, d)
		default:
			open = append(open, d)
		}
	}
	return &Broker{ID: b.ID, Dirs: append(open, closed...), open: int32(len(open)), Mapped: true}
}

// addOriginal counts a replica that the broker has now. One on its way to another directory counts there.
func (d *Broker) addOriginal(m *model.Model, p, b int32, underWay []cluster.DirMove) {
	source := m.Source(p)
	path, fixed := source.LogDirOn(d.ID), m.Partitions[p].Frozen || m.LacksRoom(p, b)
	if m.Options.Strategy == model.Leaders && !slices.Contains(m.Options.DrainLogDirs[d.ID], path) {
		fixed = fixed || m.Options.Empties(d.ID, path)
	}
	for _, move := range underWay {
		if move.Broker == d.ID {
			path, fixed = move.LogDir, true
		}
	}
	dir := int32(slices.IndexFunc(d.Dirs, func(dir Dir) bool { return dir.Path == path }))
	if dir < 0 {
		d.Mapped = d.Mapped && (path != "" || slices.Contains(source.Offline, d.ID))
		return
	}
	size := source.BytesOn(d.ID).Or(m.Partitions[p].Size)
	d.Dirs[dir].Held += float64(size)
	if slices.Contains(m.Replicas(p), b) {
		d.replicas = append(d.replicas,
			replica{p: p, size: size, from: dir, to: dir, fixed: fixed, large: m.Options.IsLarge(size)})
	}
}

func (d *Broker) setLimits(room *safety.Room, maxUsage float64) {
	d.Sized = true
	for i := range d.Dirs {
		dir, disk := &d.Dirs[i], room.Dir(d.ID, d.Dirs[i].Path)
		if dir.Limit = math.Inf(1); disk == nil {
			d.Sized = d.Sized && i >= int(d.open)
			continue
		}
		var sharers, held float64
		for _, other := range d.Dirs {
			if room.Dir(d.ID, other.Path) == disk {
				sharers, held = sharers+1, held+other.Held
			}
		}
		total, foreign := float64(disk.Total), max(0, float64(disk.Used)-held)
		dir.capacity, dir.foreign = total/sharers, foreign/sharers
		dir.Limit = max(0, dir.Held+(maxUsage*total-foreign-held)/sharers)
		d.oneVolume = int(sharers) == len(d.Dirs)
	}
}

// Loads returns what each directory holds once the replicas are where the plan puts them.
func (d *Broker) Loads() []float64 {
	loads := make([]float64, len(d.Dirs))
	for _, r := range d.replicas {
		if r.to >= 0 {
			loads[r.to] += float64(r.size)
		}
	}
	return loads
}

func (d *Broker) limits() func(dir int32) float64 {
	if !d.oneVolume {
		return func(dir int32) float64 { return d.Dirs[dir].Limit }
	}
	// On one volume only the sum counts, so each directory has the same room left.
	loads, room := d.Loads(), 0.0
	for i, dir := range d.Dirs {
		room += dir.Limit - loads[i]
	}
	return func(dir int32) float64 { return loads[dir] + room/float64(d.open) }
}

// Shares returns each open directory's fair share of what they hold together, by capacity.
func (d *Broker) Shares() []float64 {
	weights := slices.Repeat([]float64{1}, int(d.open))
	for i := 0; d.Sized && i < len(weights); i++ {
		weights[i] = d.Dirs[i].capacity
	}
	return share.Scale(weights, lists.Sum(d.Loads()[:d.open]))
}

// Goal is something that is wanted of each broker's directories.
type Goal uint8

// WithinLimits wants no directory too full, and Even wants each within the tolerance of its share.
const (
	WithinLimits Goal = iota
	Even
)

// LoadTerm returns the bands that a goal sets for the open directories. load may be nil if only the bands are needed.
func (d *Broker) LoadTerm(goal Goal, o *model.Options, load *search.Load) *search.LoadTerm {
	if goal == Even {
		return share.LoadTerm(load, d.Shares(), o.Tolerance, float64(o.ToleranceBytes))
	}
	return budget.Ceiling(load, d.open, d.limits())
}
