package cluster

import "math"

// A broker asks about its directories one after another while it writes, so
// one volume's free space may differ between them by this fraction of its size.
const sameVolumeDrift = 1e-5

// Volume returns the index of the first log directory that shares a disk with
// the one at index i. Kafka does not name volumes, so directories count as one
// if they report the same size and free space, unless they are wholly free.
func (b *Broker) Volume(i int) int {
	dir := b.LogDirs[i]
	if !dir.UsableBytes.Known || dir.UsableBytes == dir.TotalBytes {
		return i
	}
	for first, other := range b.LogDirs[:i] {
		drift := math.Abs(float64(other.UsableBytes.Value - dir.UsableBytes.Value))
		if !other.Offline && other.TotalBytes == dir.TotalBytes && drift <= sameVolumeDrift*float64(dir.TotalBytes.Value) {
			return b.Volume(first)
		}
	}
	return i
}

// Space returns the size of the broker's working disks and what is free on them.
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
