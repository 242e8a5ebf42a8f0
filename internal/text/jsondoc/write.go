package jsondoc

import (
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
