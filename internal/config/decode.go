package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cast"
	"go.yaml.in/yaml/v3"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// Check refuses a value that only an engine can judge, such as the name of a goal. It is called with every single
// value, list entry and section that is read, and must accept the types that it does not know.
type Check func(value any) error

// decoder turns raw values into settings, and runs its checks on them.
type decoder []Check

// decode stores raw, a value from YAML or the text of a flag or variable, in into. It is strict where viper's own
// decoding guesses: 15 is not a duration, 2.5 is not a count, and a number is not a password.
func (d decoder) decode(raw any, into reflect.Value) error {
	isSecret := into.Type() == reflect.TypeFor[secret.Text]()
	switch t := into.Type(); {
	case t.Kind() == reflect.Pointer:
		into.Set(reflect.New(t.Elem()))
		return d.decode(raw, into.Elem())
	case isSection(t):
		return d.decodeEntry(raw, into)
	case t.Kind() == reflect.Slice && !readsText(t):
		return d.decodeList(raw, into)
	case isSecret:
		if _, isText := raw.(string); !isText {
			return errors.New("it must be text: put it in quotes")
		}
	}
	text, err := cast.ToStringE(raw)
	if err != nil {
		return errors.New("it takes a single value")
	}
	// YAML takes such quotes for a part of the value, which would then name another folder or topic.
	if first, _ := utf8.DecodeRuneInString(text); strings.ContainsRune(words.TypographicQuotes, first) && !isSecret {
		return fault.Refuse("it starts with the typographic quote %c", first).WithHint(words.StraightenQuotes)
	}
	if err := decodeText(text, into); err != nil {
		return err
	}
	return d.check(into)
}

func (d decoder) check(value reflect.Value) error {
	for _, check := range d {
		if err := check(value.Interface()); err != nil {
			return err
		}
	}
	return nil
}

func decodeText(text string, into reflect.Value) (err error) {
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		*target, err = units.ParseSpan(text)
		return err
	}
	switch {
	case into.Kind() == reflect.Bool:
		on, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		into.SetBool(on)
	case into.CanInt():
		n, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if err != nil || n < 0 {
			return fmt.Errorf("%q is not a whole number from 0 up", text)
		}
		into.SetInt(n)
	case into.CanFloat():
		x, err := strconv.ParseFloat(text, 64)
		if inRange := x >= 0 && x < 1e300; err != nil || !inRange {
			return fmt.Errorf("%q is not a number from 0 up", text)
		}
		into.SetFloat(x)
	default:
		into.SetString(text)
	}
	return nil
}

func (d decoder) decodeList(raw any, into reflect.Value) error {
	items, err := listItems(raw, isEntryList(into.Type()))
	if err != nil {
		return err
	}
	list := reflect.MakeSlice(into.Type(), len(items), len(items))
	for i, item := range items {
		if err := d.decode(item, list.Index(i)); err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	into.Set(list)
	return nil
}

// listItems also reads a list from text: values between commas, or entries in YAML's one-line form.
func listItems(raw any, entries bool) ([]any, error) {
	items, isList := raw.([]any)
	text, isText := raw.(string)
	switch {
	case isList:
	case entries:
		if !isText || yaml.Unmarshal([]byte(text), &items) != nil {
			return nil, errors.New("it takes a list of entries, such as [{…}, {…}]")
		}
	case isText:
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	default:
		items = []any{raw}
	}
	return items, nil
}

func (d decoder) decodeEntry(raw any, into reflect.Value) error {
	given, isMap := raw.(map[string]any)
	if !isMap {
		return errors.New("it must be a set of keys, such as {key: value}")
	}
	known := fields(into, "")
	values, err := flatten(given, known, "")
	if err != nil {
		return err
	}
	if err := d.decodeFields(values, known); err != nil {
		return err
	}
	return d.validate(into)
}

// decodeFields stores the values that flatten returned in their fields.
func (d decoder) decodeFields(values map[string]any, known []field) error {
	for _, f := range known {
		if value := values[f.key]; value != nil {
			if err := d.decode(value, f.value); err != nil {
				return fmt.Errorf("%s: %w", f.key, err)
			}
		} else if f.required {
			return fmt.Errorf("%s is missing", f.key)
		}
	}
	return nil
}

// flatten returns nested values under their dotted keys, and refuses a key that is not known.
func flatten(given map[string]any, known []field, prefix string) (map[string]any, error) {
	values := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		key := prefix + strings.ToLower(name)
		if slices.ContainsFunc(known, func(f field) bool { return f.key == key }) {
			values[key] = given[name]
			continue
		}
		if !slices.ContainsFunc(known, func(f field) bool { return strings.HasPrefix(f.key, key+".") }) {
			return nil, unknownKey(key, known)
		}
		section, isMap := given[name].(map[string]any)
		if !isMap && given[name] != nil {
			return nil, fmt.Errorf("%s must be a set of keys", key)
		}
		inner, err := flatten(section, known, key+".")
		if err != nil {
			return nil, err
		}
		maps.Copy(values, inner)
	}
	return values, nil
}

func unknownKey(key string, known []field) error {
	unknown := fault.Refuse("unknown key %q", key)
	var keys []string
	for _, f := range known {
		section, name, nested := strings.Cut(f.key, ".")
		if nested && name == key {
			return unknown.WithHint("did you mean %q under %q?", name, section)
		}
		keys = append(keys, f.key, section)
	}
	return unknown.WithHint("docs/configuration.md lists the keys").OrNearest(key, keys)
}

// validate calls the Validate methods of a struct's sections, then its own, and then the checks.
func (d decoder) validate(section reflect.Value) error {
	for i := range section.NumField() {
		if f := section.Type().Field(i); f.Tag.Get("key") != "" && isSection(f.Type) {
			if err := d.validate(section.Field(i)); err != nil {
				return err
			}
		}
	}
	if checked, ok := section.Addr().Interface().(interface{ Validate() error }); ok {
		if err := checked.Validate(); err != nil {
			return err
		}
	}
	return d.check(section)
}
