package compat_test

import (
	"cmp"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// TestStoredKeys lists the keys of every state record, including those that only a rare event sets and that the
// fixtures therefore lack. The records' types are not exported, so it finds them in the source: they are the type
// arguments of the generic functions that take the state's records, such as state.Load.
func TestStoredKeys(t *testing.T) {
	mode := packages.NeedName | packages.NeedTypes | packages.NeedTypesInfo | packages.NeedSyntax
	loaded, err := packages.Load(&packages.Config{Context: t.Context(), Mode: mode, Dir: "../.."}, "./internal/...")
	must(t, err)
	var entries []string
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			t.Fatal(pkg.Errors)
		}
		for _, instance := range pkg.TypesInfo.Instances {
			if takesRecords(instance.Type) {
				entries = append(entries, storedKeys("", instance.TypeArgs.At(0))...)
			}
		}
	}
	checkList(t, "stored-keys", entries)
}

func takesRecords(function types.Type) bool {
	signature, ok := function.(*types.Signature)
	return ok && slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(param *types.Var) bool {
		return strings.HasSuffix(param.Type().String(), "/state.Records")
	})
}

// storedKeys returns a line for each value within a type. A field without a JSON tag has its own name, as in gob.
func storedKeys(path string, t types.Type) (lines []string) {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		switch named.Obj().Name() {
		case "Time":
			return []string{path + " time"}
		case "Optional":
			return storedKeys(path, named.TypeArgs().At(0))
		}
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		return storedKeys(path, t.Elem())
	case *types.Slice:
		return storedKeys(path+"[]", t.Elem())
	case *types.Map:
		return storedKeys(path+".*", t.Elem())
	case *types.Struct:
		for i := range t.NumFields() {
			field := t.Field(i)
			switch name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ","); {
			case name == "" && field.Embedded():
				lines = append(lines, storedKeys(path, field.Type())...)
			case name != "-" && field.Exported():
				lines = append(lines, storedKeys(path+"."+cmp.Or(name, field.Name()), field.Type())...)
			}
		}
	case *types.Basic:
		// A record with no key is raw JSON that another type has produced, or a value in a contract test.
		if strings.Contains(path, ".") {
			lines = []string{path + " " + strings.TrimRight(t.Name(), "0123456789")}
		}
	}
	return lines
}
