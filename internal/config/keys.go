package config

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/text/units"
)

// field is one key, and the place where its value is kept.
type field struct {
	key      string
	value    reflect.Value
	required bool
}

// fields lists the keys of a struct in their order, those of its sections included.
func fields(section reflect.Value, prefix string) []field {
	var found []field
	for i := range section.NumField() {
		tag, value := section.Type().Field(i).Tag, section.Field(i)
		switch name := tag.Get("key"); {
		case name == "":
		case name == ",squash":
			found = append(found, fields(value, prefix)...)
		case isSection(value.Type()):
			found = append(found, fields(value, prefix+name+".")...)
		default:
			found = append(found, field{key: prefix + name, value: value, required: tag.Get("required") != ""})
		}
	}
	return found
}

func isSection(t reflect.Type) bool { return t.Kind() == reflect.Struct && !readsText(t) }

func isEntryList(t reflect.Type) bool { return t.Kind() == reflect.Slice && isSection(t.Elem()) }

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// Variable returns the environment variable for a key: KBAL_AUTO_HEAL_AFTER for auto.heal-after.
func Variable(key string) string {
	return "KBAL_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(key))
}

// Describe returns, for a flag's help, the kind of value that a key takes and its default.
func Describe(key string) (kind, fallback string) {
	value := Defaults().field(key).value
	if !value.IsZero() {
		fallback = show(value)
	}
	switch value.Interface().(type) {
	case units.Bytes, *units.Bytes:
		return "size", fallback
	case units.Rate, *units.Rate, units.Throttle:
		return "rate", fallback
	case Hours:
		return "hours", always
	case units.Share:
		return "percent", fallback
	case time.Duration:
		return "duration", fallback
	}
	switch value.Kind() {
	case reflect.Slice:
		return "list", fallback
	case reflect.Bool, reflect.String:
		return value.Kind().String(), fallback
	}
	return "number", fallback
}

// show writes a value much as the config file would hold it.
func show(value reflect.Value) string {
	if value.Kind() == reflect.Pointer {
		if value.IsNil() {
			return ""
		}
		return show(value.Elem())
	}
	var parts []string
	switch own := value.Interface().(type) {
	case time.Duration:
		if own%time.Second == 0 {
			return units.Span(own)
		}
	case fmt.Stringer:
		return own.String()
	}
	switch {
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			parts = append(parts, show(value.Index(i)))
		}
		return strings.Join(parts, ",")
	case isSection(value.Type()):
		for _, f := range fields(value, "") {
			if f.required || !f.value.IsZero() {
				parts = append(parts, f.key+": "+show(f.value))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(value.Interface())
}
