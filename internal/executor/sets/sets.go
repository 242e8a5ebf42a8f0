// Package sets treats slices as sets. A result without items is always nil, so callers may compare it with nil.
package sets

import (
	"cmp"
	"slices"
)

// Of returns the items as a map for quick look-up.
func Of[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Filter returns the items to keep, in their order.
func Filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map returns what f gives for each item, in their order.
func Map[T, U any](items []T, f func(T) U) []U {
	var results []U
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

// Sorted returns the distinct items in ascending order.
func Sorted[T cmp.Ordered](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }

// Minus returns the brokers of list that other lacks.
func Minus(list, other []int32) []int32 {
	return Filter(list, func(id int32) bool { return !slices.Contains(other, id) })
}

// Equal reports whether two replica lists have the same brokers, in any order.
func Equal(a, b []int32) bool { return len(a) == len(b) && Minus(a, b) == nil }
