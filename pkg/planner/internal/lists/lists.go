// Package lists has the operations on slices that the standard library lacks. None changes its arguments.
package lists

import "slices"

// Map returns the result of a function for each item.
func Map[T, U any](items []T, of func(T) U) []U {
	results := make([]U, len(items))
	for i := range items {
		results[i] = of(items[i])
	}
	return results
}

// Filter returns the items that pass the test, or nil if none does.
func Filter[T any](items []T, test func(T) bool) (passed []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		}
	}
	return passed
}

// Without returns the items that others lacks.
func Without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// Split returns the items that pass the test, and the rest.
func Split[T any](items []T, test func(T) bool) (passed, rest []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		} else {
			rest = append(rest, item)
		}
	}
	return passed, rest
}

// Count returns how many items pass the test.
func Count[T any](items []T, test func(T) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

// Sum adds up the values in order.
func Sum[T int32 | float64](values []T) (sum T) {
	for _, v := range values {
		sum += v
	}
	return sum
}
