package compat_test

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// shape is the form of a JSON value. Go types give the keys that may be absent,
// and real output shows that the command prints that type.
type shape struct {
	kind     string
	optional bool
	// children holds an object's keys as ".name", a map's values as ".*", and an array's items as "[]".
	children map[string]*shape
}

func newShape(kind string) *shape { return &shape{kind: kind, children: map[string]*shape{}} }

func shapeFor[T any]() *shape { return shapeOf(reflect.TypeFor[T]()) }

func shapeOf(t reflect.Type) *shape {
	if t.Kind() == reflect.Pointer {
		return shapeOf(t.Elem()).orAbsent()
	}
	if strings.HasPrefix(t.Name(), "Optional[") {
		return shapeOf(t.Field(0).Type).orAbsent()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return newShape("string")
	}
	switch t.Kind() {
	case reflect.String:
		return newShape("string")
	case reflect.Bool:
		return newShape("boolean")
	case reflect.Slice, reflect.Array:
		return newShape("array").with("[]", shapeOf(t.Elem()))
	case reflect.Map:
		return newShape("object").with(".*", shapeOf(t.Elem()))
	case reflect.Struct:
		return structShape(t)
	default:
		return newShape("number")
	}
}

func structShape(t reflect.Type) *shape {
	s := newShape("object")
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-", !field.IsExported() && !field.Anonymous:
		case name == "" && (field.Anonymous || options == "embed"):
			embedded := shapeOf(field.Type).children
			maps.Copy(embedded, s.children)
			s.children = embedded
		default:
			if name == "" {
				name = field.Name
			}
			child := shapeOf(field.Type)
			child.optional = child.optional || strings.Contains(options, "omit")
			s.with("."+name, child)
		}
	}
	return s
}

func (s *shape) with(step string, child *shape) *shape {
	s.children[step] = child
	return s
}

func (s *shape) orAbsent() *shape {
	s.optional = true
	return s
}

// observe corrects the shape by a real output: it adds the keys that the output has, and marks those that it lacks.
func (s *shape) observe(t *testing.T, output string) *shape {
	t.Helper()
	var value any
	if err := json.Unmarshal([]byte(output), &value); err != nil {
		t.Fatalf("the output is not JSON: %v\n%s", err, output)
	}
	s.merge(value)
	return s
}

func (s *shape) merge(value any) {
	switch value := value.(type) {
	case nil:
		s.optional = true
	case string:
		s.kind = "string"
	case bool:
		s.kind = "boolean"
	case float64:
		s.kind = "number"
	case []any:
		s.kind = "array"
		for _, item := range value {
			s.child("[]").merge(item)
		}
	case map[string]any:
		s.kind = "object"
		for step, child := range s.children {
			if _, present := value[step[1:]]; !present && step != ".*" {
				child.optional = true
			}
		}
		for key, item := range value {
			if s.children[".*"] != nil {
				key = "*"
			}
			s.child("." + key).merge(item)
		}
	}
}

func (s *shape) child(step string) *shape {
	if s.children[step] == nil {
		s.with(step, newShape("null"))
	}
	return s.children[step]
}

// entries returns a line for each path below s, in the notation of jq.
func (s *shape) entries(path string) (lines []string) {
	for step, child := range s.children {
		line := fmt.Sprintf("%s%s %s", path, step, child.kind)
		if child.optional {
			line += optional
		}
		lines = append(append(lines, line), child.entries(path+step)...)
	}
	return lines
}
