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

// decode stores raw, a value from YAML or the text of a flag or variable, in
// into. It is strict where viper's own decoding guesses: 15 is no duration,
// 2.5 no count, and a number no password.
func decode(raw any, into reflect.Value) error {
	switch t := into.Type(); {
	case t.Kind() == reflect.Pointer:
		into.Set(reflect.New(t.Elem()))
		return decode(raw, into.Elem())
	case isSection(t):
		return decodeEntry(raw, into)
	case t.Kind() == reflect.Slice && !readsText(t):
		return decodeList(raw, into)
	case t == reflect.TypeFor[secret.Text]():
		if _, isText := raw.(string); !isText {
			return errors.New("it must be text: put it in quotes")
		}
	}
	text, err := cast.ToStringE(raw)
	if err != nil {
		return errors.New("it takes a single value")
	}
	// YAML takes such quotes for a part of the value, which would then name another folder or topic.
	if first, _ := utf8.DecodeRuneInString(text); strings.ContainsRune(words.TypographicQuotes, first) && into.Type() != reflect.TypeFor[secret.Text]() {
		return fault.Refuse("it starts with the typographic quote %c", first).WithHint(words.StraightenQuotes)
	}
	return decodeText(text, into)
}

func decodeText(text string, into reflect.Value) error {
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		d, err := units.ParseSpan(text)
		*target = d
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

func decodeList(raw any, into reflect.Value) error {
	items, err := listItems(raw, isEntryList(into.Type()))
	if err != nil {
		return err
	}
	list := reflect.MakeSlice(into.Type(), len(items), len(items))
	for i, item := range items {
		if err := decode(item, list.Index(i)); err != nil {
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

func decodeEntry(raw any, into reflect.Value) error {
	given, isMap := raw.(map[string]any)
	if !isMap {
		return errors.New("it must be a set of keys, such as {key: value}")
	}
	known := fields(into, "")
	values, err := flatten(given, known, "")
	if err != nil {
		return err
	}
	for _, f := range known {
		if value := values[f.key]; value != nil {
			if err := decode(value, f.value); err != nil {
				return fmt.Errorf("%s: %w", f.key, err)
			}
		} else if f.required {
			return fmt.Errorf("%s is missing", f.key)
		}
	}
	return validate(into)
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
	var keys []string
	for _, f := range known {
		section, name, nested := strings.Cut(f.key, ".")
		if nested && name == key {
			return fault.Refuse("unknown key %q", key).WithHint("did you mean %q under %q?", name, section)
		}
		keys = append(keys, f.key, section)
	}
	if nearest := words.Nearest(key, keys); nearest != "" {
		return fault.Refuse("unknown key %q", key).WithHint("did you mean %q?", nearest)
	}
	return fault.Refuse("unknown key %q", key).WithHint("docs/configuration.md lists the keys")
}

// validate calls the Validate methods of a struct's sections, and then its own.
func validate(section reflect.Value) error {
	for i := range section.NumField() {
		if f := section.Type().Field(i); f.Tag.Get("key") != "" && isSection(f.Type) {
			if err := validate(section.Field(i)); err != nil {
				return err
			}
		}
	}
	if checked, ok := section.Addr().Interface().(interface{ Validate() error }); ok {
		return checked.Validate()
	}
	return nil
}
