package cluster

// Drift returns how far the free space may differ between two directories of one volume.
// A broker asks about them one after another, while it writes.
func (d LogDir) Drift() int64 { return d.TotalBytes.Value / 100_000 }

// Volume returns the index of the first log directory that reports the same size and free
// space as the one at index i, unless that is wholly free. Directories on one volume do so, but
// so can identical disks. A broker's figures alone cannot tell the two apart.
func (b *Broker) Volume(i int) int {
	dir := b.LogDirs[i]
	if !dir.UsableBytes.Known || dir.UsableBytes == dir.TotalBytes {
		return i
	}
	for first, other := range b.LogDirs[:i] {
		apart := other.UsableBytes.Value - dir.UsableBytes.Value
		if !other.Offline && other.TotalBytes == dir.TotalBytes && max(apart, -apart) <= dir.Drift() {
			return b.Volume(first)
		}
	}
	return i
}

// Space returns the size of the broker's working disks and what is free on them.
// It counts once the directories that [Broker.Volume] finds alike, so it is a lower bound.
func (b *Broker) Space() (total, usable Optional[int64]) {
	allTellFree := true
	for i, dir := range b.LogDirs {
		if dir.Offline || b.Volume(i) != i {
			continue
		}
		if dir.TotalBytes.Value <= 0 {
			return Optional[int64]{}, Optional[int64]{}
		}
		total.add(dir.TotalBytes)
		usable.add(dir.UsableBytes)
		allTellFree = allTellFree && dir.UsableBytes.Known
	}
	if !allTellFree {
		return total, Optional[int64]{}
	}
	return total, usable
}
