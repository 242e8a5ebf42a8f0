// Package jsondoc decodes the JSON documents that people hand to kbal, by the rules of Kafka's own tools: keys are
// case-sensitive, unknown keys are ignored and the last of a repeated key wins. Errors give the line and column.
package jsondoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// Decode reads one JSON value from UTF-8 text. An error is a refusal that
// starts with the position; the caller adds the file's name.
func Decode[T any](data []byte, into *T, options ...json.Options) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return fault.Refuse("the input is empty")
	}
	if err := json.Unmarshal(data, into, withRules(options)); err != nil {
		return explain(data, err)
	}
	return nil
}

func withRules(options []json.Options) json.Options {
	return json.JoinOptions(append(options, jsontext.AllowDuplicateNames(true))...)
}

func explain(data []byte, err error) error {
	if own, ok := errors.AsType[*fault.Error](err); ok {
		return own
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntaxError(data, syntax)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fault.Refuse("%s: %s", position(data, semantic.ByteOffset), mismatch(semantic))
	}
	return fault.Refuse("%w", err)
}

func syntaxError(data []byte, err *jsontext.SyntacticError) error {
	if offset, found := typographicQuote(data, int(err.ByteOffset)); found {
		r, _ := utf8.DecodeRune(data[offset:])
		return fault.Refuse("%s: typographic quote %c, which JSON does not allow", position(data, int64(offset)), r).
			WithHint(words.StraightenQuotes)
	}
	at := position(data, err.ByteOffset)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Refuse("%s: the JSON ends too early", at).
			WithHint("the text may have been cut short; copy it again, whole")
	}
	return fault.Refuse("%s: broken JSON: %w", at, err.Err)
}

// typographicQuote finds a typographic quote at a syntax error, or in the string before it.
// Such a quote does not close a string, so the syntax error comes only after the next plain one.
func typographicQuote(data []byte, broken int) (offset int, found bool) {
	broken = min(broken, len(data))
	if r, _ := utf8.DecodeRune(data[broken:]); strings.ContainsRune(words.TypographicQuotes, r) {
		return broken, true
	}
	start := bytes.LastIndexByte(bytes.TrimSuffix(data[:broken], []byte{'"'}), '"') + 1
	i := bytes.LastIndexAny(data[start:broken], words.TypographicQuotes)
	return start + i, i >= 0
}

func mismatch(err *json.SemanticError) string {
	subject := "the document"
	if err.JSONPointer != "" {
		subject = strings.TrimPrefix(string(err.JSONPointer), "/")
	}
	if errors.Is(err.Err, json.ErrUnknownName) {
		return subject + " is not a known key"
	}
	if t := err.GoType; t != nil && expected[t.Kind()] != "" {
		return subject + " must be " + expected[t.Kind()]
	}
	return fmt.Sprintf("%s: %v", subject, err.Err)
}

var expected = map[reflect.Kind]string{
	reflect.Int:     fmt.Sprintf("a whole number of at most %d bits, without quotes", strconv.IntSize),
	reflect.Int32:   "a whole number of at most 32 bits, without quotes",
	reflect.Int64:   "a whole number of at most 64 bits, without quotes",
	reflect.Float64: "a number, without quotes",
	reflect.String:  "a string in quotes",
	reflect.Bool:    "true or false",
	reflect.Slice:   "a list in [ ]",
	reflect.Struct:  "an object in { }",
	reflect.Map:     "an object in { }",
}

func position(data []byte, offset int64) string {
	before := data[:min(offset, int64(len(data)))]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte{'\n'})+1, utf8.RuneCount(before[lineStart:])+1)
}
