package search

// set is a set of small numbers from which one can be picked at random in constant time.
type set struct {
	members []int32
	// place is one more than a member's index, and 0 for the rest.
	place []int32
}

func newSet(size int) set { return set{place: make([]int32, size)} }

func (s *set) add(n int32) {
	if s.place[n] == 0 {
		s.members = append(s.members, n)
		s.place[n] = int32(len(s.members))
	}
}

func (s *set) remove(n int32) {
	if place := s.place[n]; place > 0 {
		last := s.members[len(s.members)-1]
		s.members[place-1], s.place[last] = last, place
		s.members, s.place[n] = s.members[:len(s.members)-1], 0
	}
}

func (s *set) clear() {
	for _, n := range s.members {
		s.place[n] = 0
	}
	s.members = s.members[:0]
}
