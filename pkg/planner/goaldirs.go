package planner

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// brokerDirs is the inside of a broker with several log directories.
type brokerDirs struct {
	id int32
	// dirs starts with those that take replicas, of which there are open.
	dirs     []logDir
	open     int
	replicas []dirReplica
	// sized says that the size of every open directory is known, and mapped that
	// the directory of every replica is. oneVolume says that they share their space.
	sized, mapped, oneVolume bool
}

// logDir is a working log directory. Directories on one volume split its figures evenly.
type logDir struct {
	path    string
	drained bool
	// capacity is 0 where unknown, and foreign is what is taken up by other than the replicas in the plan's view.
	capacity, foreign float64
	// limit is the most that its replicas may add up to, and held what they do now.
	limit, held float64
}

// dirReplica is one replica that the broker is to hold.
type dirReplica struct {
	p    int32
	size int64
	// from and to index the directories. from is -1 for a new replica.
	from, to int32
	// fixed replicas cannot move, and heavy ones move only off a drained directory.
	fixed, heavy bool
}

// checkDrains refuses a directory that does not exist, or that has nowhere to drain to.
func (pl *planning) checkDrains() error {
	for _, id := range slices.Sorted(maps.Keys(pl.options.DrainLogDirs)) {
		drained, b := pl.options.DrainLogDirs[id], pl.snapshot.Broker(id)
		switch {
		case b == nil:
			return fault.Refuse("cannot drain a log directory of broker %d: the cluster has no such broker", id).WithHint("kbal brokers lists them")
		case b.Down:
			return fault.Refuse("cannot drain a log directory of broker %d: it is down", id).WithHint("wait for it, or use --strategy repair")
		case len(b.LogDirs) == 0:
			return fault.Refuse("cannot drain a log directory of broker %d: its directories are unknown", id).
				WithHint("plan from a live cluster, or add the output of kafka-log-dirs with --from")
		}
		var paths []string
		open := 0
		for _, dir := range b.LogDirs {
			paths = append(paths, dir.Path)
			if !dir.Offline && !dir.Cordoned && !slices.Contains(drained, dir.Path) {
				open++
			}
		}
		for _, path := range drained {
			if dir := b.LogDir(path); dir == nil {
				return fault.Refuse("broker %d has no log directory %q", id, path).WithHint("its directories are %s", words.List(slices.Sorted(slices.Values(paths))))
			} else if dir.Offline {
				return fault.Refuse("log directory %q of broker %d has failed", path, id).WithHint("kbal plan --strategy repair rebuilds its replicas on other brokers")
			}
		}
		if open == 0 {
			return fault.Refuse("broker %d would have no log directory left to take replicas", id).WithHint("to empty the broker, use --remove-brokers %d", id)
		}
	}
	return nil
}

// surveyLogDirs describes the brokers with several directories as the layout leaves them, with nothing placed yet.
func (pl *planning) surveyLogDirs() {
	l := pl.layout
	inside := make([]*brokerDirs, len(l.Brokers))
	pl.goals.dirs = nil
	for i := range pl.snapshot.Brokers {
		b := &pl.snapshot.Brokers[i]
		if d := newBrokerDirs(b, pl.options.DrainLogDirs[b.ID]); len(b.LogDirs) > 1 && !b.Down && d.open > 0 {
			inside[pl.index[b.ID]], pl.goals.dirs = d, append(pl.goals.dirs, d)
		}
	}
	if pl.goals.dirs == nil {
		return
	}
	arriving := map[cluster.PartitionID][]cluster.DirMove{}
	for _, move := range pl.snapshot.DirMoves {
		arriving[move.PartitionID] = append(arriving[move.PartitionID], move)
	}
	for p := range int32(len(l.Partitions)) {
		source := pl.source(p)
		for _, b := range l.Origin(p) {
			if d := inside[b]; d != nil {
				d.addOriginal(pl, p, b, arriving[source.PartitionID])
			}
		}
		for _, b := range l.Replicas(p) {
			if d := inside[b]; d != nil && l.IsNew(p, b) {
				d.replicas = append(d.replicas, dirReplica{p: p, size: l.Partitions[p].Size, from: -1, to: -1})
			}
		}
	}
	for _, d := range pl.goals.dirs {
		d.measure(pl.snapshot.Broker(d.id), pl.options.Capacities[d.id].LogDirBytes, pl.options.MaxDiskUsage)
	}
}

func newBrokerDirs(b *cluster.Broker, drained []string) *brokerDirs {
	var open, closed []logDir
	for _, dir := range slices.SortedFunc(slices.Values(b.LogDirs), func(a, b cluster.LogDir) int { return cmp.Compare(a.Path, b.Path) }) {
		switch d := (logDir{path: dir.Path, drained: slices.Contains(drained, dir.Path)}); {
		case dir.Offline:
		case d.drained || dir.Cordoned:
			closed = append(closed, d)
		default:
			open = append(open, d)
		}
	}
	return &brokerDirs{id: b.ID, dirs: append(open, closed...), open: len(open), mapped: true}
}

// addOriginal counts a replica that the broker has now. One on its way to another directory counts there.
func (d *brokerDirs) addOriginal(pl *planning, p, b int32, underWay []cluster.DirMove) {
	l, source := pl.layout, pl.source(p)
	path, fixed := source.LogDirOn(d.id), l.Partitions[p].Frozen
	for _, move := range underWay {
		if move.Broker == d.id {
			path, fixed = move.LogDir, true
		}
	}
	dir := int32(slices.IndexFunc(d.dirs, func(dir logDir) bool { return dir.path == path }))
	if dir < 0 {
		d.mapped = d.mapped && (path != "" || slices.Contains(source.Offline, d.id))
		return
	}
	size := source.BytesOn(d.id).Or(l.Partitions[p].Size)
	d.dirs[dir].held += float64(size)
	if slices.Contains(l.Replicas(p), b) {
		heavy := pl.options.KeepLargerThan > 0 && size > pl.options.KeepLargerThan
		d.replicas = append(d.replicas, dirReplica{p: p, size: size, from: dir, to: dir, fixed: fixed, heavy: heavy})
	}
}

// measure works out each directory's capacity and limit.
func (d *brokerDirs) measure(b *cluster.Broker, configured map[string]int64, maxUsage float64) {
	d.sized = true
	for i := range d.dirs {
		dir, own := &d.dirs[i], b.LogDir(d.dirs[i].path)
		dir.limit = math.Inf(1)
		if size := configured[dir.path]; size > 0 {
			dir.capacity, dir.limit = float64(size), maxUsage*float64(size)
			continue
		}
		if own.TotalBytes.Value <= 0 {
			d.sized = d.sized && i >= d.open
			continue
		}
		var sharers, held float64
		for _, other := range d.dirs {
			if volumeOf(b, other.path) == volumeOf(b, dir.path) {
				sharers, held = sharers+1, held+other.held
			}
		}
		total, foreign := float64(own.TotalBytes.Value), 0.0
		if own.UsableBytes.Known {
			foreign = max(0, total-float64(own.UsableBytes.Value)-held)
		}
		dir.capacity, dir.foreign = total/sharers, foreign/sharers
		dir.limit = max(0, dir.held+(maxUsage*total-foreign-held)/sharers)
		d.oneVolume = int(sharers) == len(d.dirs)
	}
}

func volumeOf(b *cluster.Broker, path string) int {
	return b.Volume(slices.IndexFunc(b.LogDirs, func(d cluster.LogDir) bool { return d.Path == path }))
}

// loads returns what each directory holds once the replicas are where the plan puts them.
func (d *brokerDirs) loads() []float64 {
	loads := make([]float64, len(d.dirs))
	for _, r := range d.replicas {
		if r.to >= 0 {
			loads[r.to] += float64(r.size)
		}
	}
	return loads
}

// place sends new replicas, and those of drained directories, to the directory
// with the most room, largest first. A replica that leaves frees no room, since it is deleted last.
func (d *brokerDirs) place() {
	room := make([]float64, d.open)
	for i, dir := range d.dirs[:d.open] {
		if room[i] = -dir.held; d.sized {
			room[i] += dir.capacity - dir.foreign
		}
	}
	var homeless []*dirReplica
	for i := range d.replicas {
		if r := &d.replicas[i]; r.from < 0 || (d.dirs[r.from].drained && !r.fixed) {
			homeless = append(homeless, r)
		}
	}
	slices.SortStableFunc(homeless, func(a, b *dirReplica) int { return cmp.Compare(b.size, a.size) })
	for _, r := range homeless {
		r.to = int32(slices.Index(room, slices.Max(room)))
		room[r.to] -= float64(max(r.size, 1))
	}
}
