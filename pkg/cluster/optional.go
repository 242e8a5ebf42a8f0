package cluster

import (
	"strconv"

	"github.com/go-json-experiment/json"
)

// Optional is a figure that may be unknown, which is never the same as zero.
// The zero value is unknown. In JSON an unknown figure is absent or null.
type Optional[T int32 | int64 | float64] struct {
	Value T
	Known bool
}

// Known returns value as a known figure.
func Known[T int32 | int64 | float64](value T) Optional[T] {
	return Optional[T]{Value: value, Known: true}
}

// Or returns the figure, or fallback where it is unknown.
func (o Optional[T]) Or(fallback T) T {
	if o.Known {
		return o.Value
	}
	return fallback
}

// MarshalJSON writes the number, or null.
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if !o.Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.Value)
}

// UnmarshalJSON reads a number, or null.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	// Most figures are whole numbers, and a snapshot has millions of them.
	if n, err := strconv.ParseInt(string(data), 10, 64); err == nil && int64(T(n)) == n {
		*o = Known(T(n))
		return nil
	}
	*o = Optional[T]{Known: string(data) != "null"}
	return json.Unmarshal(data, &o.Value)
}
