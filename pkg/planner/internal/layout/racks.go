package layout

// rackLevel returns the largest k for which the racks can hold min(size, k)
// replicas each without exceeding rf. The rack rule puts between min(size, k)
// and min(size, k+1) replicas of a partition in each rack.
func (l *Layout) rackLevel(rf int32) int32 {
	for k := range rf {
		held := int32(0)
		for _, rack := range l.Racks {
			held += min(rack.Size(), k+1)
		}
		if held > rf {
			return k
		}
	}
	return rf
}

// RackBounds returns how many replicas of a partition each rack may hold.
func (l *Layout) RackBounds(rf int32) []Range {
	k := l.rackLevel(rf)
	bounds := make([]Range, len(l.Racks))
	for r, rack := range l.Racks {
		bounds[r] = Range{min(rack.Size(), k), min(rack.Size(), k+1)}
	}
	return bounds
}

// InRack returns how many of the brokers are candidates in a rack.
func (l *Layout) InRack(brokers []int32, rack int32) (n int32) {
	for _, b := range brokers {
		if l.Brokers[b].Rack == rack {
			n++
		}
	}
	return n
}

// KeepsRackRule reports whether the brokers are all candidates, and spread over the racks as well as can be.
func (l *Layout) KeepsRackRule(replicas []int32) bool {
	most := int32(0)
	for _, b := range replicas {
		if b >= l.Candidates {
			return false
		}
		most = max(most, l.InRack(replicas, l.Brokers[b].Rack))
	}
	for r := 0; most > 1 && r < len(l.Racks); r++ {
		if n := l.InRack(replicas, int32(r)); n < most-1 && n < l.Racks[r].Size() {
			return false
		}
	}
	return true
}

// Shares returns, for each rack, the fair share that one of its brokers has of
// a partition. Shares are equal, except where the rack rule caps or forces a rack.
func (l *Layout) Shares(rf int32) []float64 {
	bounds := l.RackBounds(rf)
	shares := make([]float64, len(l.Racks))
	fill := func(level float64) (held float64) {
		for r, rack := range l.Racks {
			size := float64(rack.Size())
			shares[r] = min(max(level, float64(bounds[r].Lo)/size), float64(bounds[r].Hi)/size)
			held += shares[r] * size
		}
		return held
	}
	low, high := 0.0, 1.0
	for range 64 {
		if level := (low + high) / 2; fill(level) < float64(rf) {
			low = level
		} else {
			high = level
		}
	}
	fill(high)
	return shares
}

// FairShares returns each candidate's fair share of a figure that every replica of a partition carries.
func (l *Layout) FairShares(figure func(p int32) float64) []float64 {
	var byRF []float64
	for p := range l.Partitions {
		rf := int(min(l.Partitions[p].RF, l.Candidates))
		if rf >= len(byRF) {
			byRF = append(byRF, make([]float64, rf+1-len(byRF))...)
		}
		byRF[rf] += figure(int32(p))
	}
	fair := make([]float64, l.Candidates)
	for rf, sum := range byRF {
		if sum == 0 {
			continue
		}
		shares := l.Shares(int32(rf))
		for b := range fair {
			fair[b] += sum * shares[l.Brokers[b].Rack]
		}
	}
	return fair
}
