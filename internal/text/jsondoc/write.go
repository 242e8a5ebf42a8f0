package jsondoc

import (
	"bufio"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Write writes value as the indented JSON that commands print and routes answer with. Map keys are sorted.
func Write[T any](w io.Writer, value T) error {
	err := json.MarshalWrite(w, value,
		json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

// WriteLines writes a JSON list with one item on each line, which keeps large
// documents easy to search and compare. A write error is left for w.Flush to report.
func WriteLines[T any](w *bufio.Writer, items []T) error {
	_ = w.WriteByte('[')
	for i := range items {
		if i > 0 {
			_ = w.WriteByte(',')
		}
		_ = w.WriteByte('\n')
		line, err := json.Marshal(&items[i], json.Deterministic(true))
		if err != nil {
			return err
		}
		_, _ = w.Write(line)
	}
	if len(items) > 0 {
		_ = w.WriteByte('\n')
	}
	return w.WriteByte(']')
}
