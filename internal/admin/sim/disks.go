package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// deleteDelay is Kafka's default log.segment.delete.delay.ms.
const deleteDelay = time.Minute

// disk is a log directory. A broker whose directories are unknown has one with no path.
type disk struct {
	path              string
	offline, cordoned bool
	logs              int
	*volume
}

// volume is the space behind one or more log directories.
type volume struct {
	total             cluster.Optional[int64]
	used, start, peak float64
}

func (v *volume) add(bytes float64) {
	v.used += bytes
	v.peak = max(v.peak, v.used)
}

func (v *volume) overfull() bool { return v.total.Known && v.used > float64(v.total.Value) }

// log is a replica's data on one disk.
type log struct {
	disk  *disk
	bytes float64
}

func (l *log) place(d *disk) {
	l.disk = d
	d.logs++
}

func (l *log) grow(bytes float64) {
	l.bytes += bytes
	l.disk.add(bytes)
}

// deletion is space that a deleted log still takes.
type deletion struct {
	due time.Time
	log
}

func (c *Cluster) deleteLog(l *log) {
	if l != nil && l.disk != nil {
		l.disk.logs--
		c.deletions = append(c.deletions, deletion{c.now.Add(deleteDelay), *l})
	}
}

func (c *Cluster) deleteReplica(r *replica) {
	c.deleteLog(&r.log)
	c.deleteLog(r.future)
}

func (c *Cluster) freeDeleted() {
	for len(c.deletions) > 0 && !c.deletions[0].due.After(c.now) {
		c.deletions[0].disk.add(-c.deletions[0].bytes)
		c.deletions = c.deletions[1:]
	}
}

func (b *broker) addDisks(from *cluster.Broker) {
	for i, dir := range from.LogDirs {
		d := &disk{path: dir.Path, offline: dir.Offline, cordoned: dir.Cordoned, volume: &volume{}}
		if first := from.Volume(i); first != i {
			d.volume = b.disks[first].volume
		} else if dir.TotalBytes.Value > 0 {
			d.total = dir.TotalBytes
		}
		b.disks = append(b.disks, d)
	}
	if len(b.disks) == 0 {
		b.disks = []*disk{{volume: &volume{}}}
	}
}

// adoptFreeSpace prefers what a volume reports to the sum of its replicas, since it may hold other files.
func (b *broker) adoptFreeSpace(dirs []cluster.LogDir) {
	for _, dir := range dirs {
		if d := b.disk(dir.Path); d.total.Known && dir.UsableBytes.Known {
			d.used = float64(dir.TotalBytes.Value - dir.UsableBytes.Value)
		}
	}
}

func (b *broker) disk(path string) *disk {
	if i := slices.IndexFunc(b.disks, func(d *disk) bool { return d.path == path }); i >= 0 {
		return b.disks[i]
	}
	return nil
}

// diskOf returns the disk of a replica that a snapshot shows, which may name one that its broker does not list.
func (b *broker) diskOf(path string, offline bool) *disk {
	failed := offline && !b.down
	if path == "" && !failed {
		return b.emptiestDisk()
	}
	for _, d := range b.disks {
		if (path == "" && d.offline) || (path != "" && d.path == path) {
			return d
		}
	}
	if first := b.disks[0]; path != "" && first.path == "" && first.logs == 0 {
		b.disks = b.disks[1:]
	}
	b.disks = append(b.disks, &disk{path: path, offline: failed, volume: &volume{}})
	return b.disks[len(b.disks)-1]
}

// emptiestDisk returns the working directory with the fewest partitions, however full it is.
func (b *broker) emptiestDisk() *disk {
	rank := func(d *disk) int {
		switch {
		case d.offline:
			return 2
		case d.cordoned:
			return 1
		}
		return 0
	}
	return slices.MinFunc(b.disks, func(x, y *disk) int { return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x.logs, y.logs)) })
}

func (c *Cluster) diskForNew(p *partition, b *broker) *disk {
	key := admin.Replica{PartitionID: p.id, Broker: b.id}
	wanted := c.wantedDirs[key]
	delete(c.wantedDirs, key)
	if wanted != nil && !wanted.offline {
		return wanted
	}
	return b.emptiestDisk()
}

// MoveLogDirs sends replicas to log directories of their own brokers.
func (c *Cluster) MoveLogDirs(ctx context.Context, dirs map[admin.Replica]string) (admin.Failures[admin.Replica], error) {
	replicas := slices.SortedFunc(maps.Keys(dirs), admin.Replica.Compare)
	return write(ctx, c, OpMoveLogDirs, replicas, func(id admin.Replica) error { return c.moveLogDir(id, dirs[id]) })
}

func (c *Cluster) moveLogDir(id admin.Replica, path string) error {
	b := c.brokers[id.Broker]
	if b == nil || b.down {
		return admin.ErrBrokerDown
	}
	d := b.disk(path)
	switch {
	case d == nil || path == "":
		return admin.ErrUnknownLogDir
	case d.offline:
		return fmt.Errorf("log directory %s has failed", path)
	case d.cordoned:
		return fmt.Errorf("%w: log directory %s is cordoned", admin.ErrInvalidAssignment, path)
	}
	p := c.partition(id.PartitionID)
	if p == nil || p.replicaOn(b.id) == nil {
		c.wantedDirs[id] = d
		return admin.ErrReplicaAbsent
	}
	r := p.replicaOn(b.id)
	if !r.online() {
		return fmt.Errorf("log directory %s has failed", r.disk.path)
	}
	c.startDirMove(p, r, d)
	return nil
}

func (c *Cluster) startDirMove(p *partition, r *replica, to *disk) {
	if r.future != nil && r.future.disk == to {
		return
	}
	c.deleteLog(r.future)
	r.future = nil
	if to != r.disk {
		r.future = &log{}
		r.future.place(to)
		c.wake(p)
	}
}

func (c *Cluster) resumeDirMove(move cluster.DirMove) {
	p := c.partition(move.PartitionID)
	if p == nil || p.replicaOn(move.Broker) == nil {
		return
	}
	r := p.replicaOn(move.Broker)
	if c.startDirMove(p, r, r.broker.diskOf(move.LogDir, false)); r.future != nil {
		r.future.grow(float64(move.Bytes))
	}
}

// failDisk takes a directory offline. Losing the last one stops the broker.
func (c *Cluster) failDisk(b *broker, d *disk) {
	d.offline = true
	c.eachReplicaOn(b, func(p *partition, r *replica) {
		if r.future != nil && (r.future.disk == d || r.disk == d) {
			c.startDirMove(p, r, r.disk)
		}
		if r.disk == d {
			c.leaveISR(p, r)
		}
	})
	if b.emptiestDisk().offline {
		c.stop(b)
	}
}
