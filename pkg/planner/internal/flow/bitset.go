package flow

import (
	"iter"
	"math/bits"
	"slices"
)

// bitset is a set of brokers, or of cells with one row of whole words for each group.
type bitset []uint64

func (s bitset) has(i int32) bool { return s[i>>6]>>(i&63)&1 != 0 }

func (s bitset) add(i int32) { s[i>>6] |= 1 << (i & 63) }

func (s bitset) remove(i int32) { s[i>>6] &^= 1 << (i & 63) }

func (s bitset) put(i int32, member bool) {
	if member {
		s.add(i)
	} else {
		s.remove(i)
	}
}

func (s bitset) empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

// removeRange removes the members from first up to end, which is above first.
func (s bitset) removeRange(first, end int32) {
	low, high := first>>6, (end-1)>>6
	head, tail := ^uint64(0)<<(first&63), ^uint64(0)>>(63-(end-1)&63)
	if low == high {
		s[low] &^= head & tail
		return
	}
	s[low] &^= head
	clear(s[low+1 : high])
	s[high] &^= tail
}

// next returns the first member at or after i, wrapping around at the end, or none.
func (s bitset) next(i int32) int32 {
	w := int(i >> 6)
	word := s[w] >> (i & 63) << (i & 63)
	for range len(s) + 1 {
		if word != 0 {
			return int32(w<<6 + bits.TrailingZeros64(word))
		}
		if w++; w == len(s) {
			w = 0
		}
		word = s[w]
	}
	return none
}

func (s bitset) all() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for w, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(int32(w<<6 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// counters holds a small number for each member of a set. It is bit-sliced, with one
// bitset for each binary digit, so that 64 numbers are compared or incremented at once.
type counters []bitset

func (c counters) get(i int32) (n int32) {
	for digit, set := range c {
		n |= int32(set[i>>6]>>(i&63)&1) << digit
	}
	return n
}

// equal returns the members of one word whose number is n.
func (c counters) equal(w int, n int32) uint64 {
	if n < 0 || n>>len(c) != 0 {
		return 0
	}
	same := ^uint64(0)
	for digit, set := range c {
		same &= set[w] ^ (uint64(n>>digit&1) - 1)
	}
	return same
}

func (c *counters) increment(members bitset) {
	for w, carry := range members {
		for digit := 0; carry != 0; digit++ {
			if digit == len(*c) {
				*c = append(*c, make(bitset, len(members)))
			}
			word := &(*c)[digit][w]
			*word, carry = *word^carry, *word&carry
		}
	}
}

// word returns one binary digit of 64 numbers.
func (c counters) word(digit, w int) uint64 {
	if digit >= len(c) {
		return 0
	}
	return c[digit][w]
}
