package search

import "slices"

// Prices are in copies of a partition of mean size.
const (
	// copyFee is what any copy costs on top of its bytes, so that empty partitions do not wander.
	copyFee = 0.01
	// leaderFee is what a new leader costs in a search that also moves replicas.
	leaderFee = 0.004
	// missFee is added to any excess, so that the last sliver of one is still worth a step.
	missFee = 0.02
)

// price returns what it costs to take a partition from its origin to its planned list.
func (s *state) price(p int32) (price float64) {
	replicas, origin := s.l.Replicas(p), s.l.Origin(p)
	if !s.Move {
		if replicas[0] != origin[0] {
			return 1
		}
		return s.shufflePrice(replicas, origin)
	}
	perCopy := 1.0
	if s.perByte > 0 {
		perCopy = float64(s.l.Partitions[p].Size)*s.perByte + copyFee
	}
	for _, b := range replicas {
		if !slices.Contains(origin, b) {
			price += perCopy
		}
	}
	if replicas[0] != origin[0] && (s.CanLead != nil || !slices.Contains(replicas, origin[0])) {
		price += leaderFee
	}
	return price + leaderFee*s.shufflePrice(replicas, origin)
}

// shufflePrice is the price of a change among followers, in leader changes.
func (s *state) shufflePrice(replicas, origin []int32) float64 {
	if s.anyPositions && !slices.Equal(replicas, origin) {
		return 0.5
	}
	return 0
}

func (s *state) reprice(p int32) {
	price := s.price(p)
	s.cost += price - s.prices[p]
	s.prices[p] = price
	if price > 0 {
		s.changed.add(p)
	} else {
		s.changed.remove(p)
	}
}
