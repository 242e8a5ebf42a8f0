package compat_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

// wantGobFields decodes a release's records twice: into the type that wrote them, and into the type of one of today's
// records. Gob skips a field whose name it does not know, so only this comparison shows that one was renamed.
func wantGobFields(t *testing.T, kind string, released []string, today string) {
	t.Helper()
	todaysType := gobType(unpack(t, today))
	stored, decoded := fieldValues{}, fieldValues{}
	for _, record := range released {
		stream := unpack(t, record)
		stored.decode(t, stream, gobType(stream))
		decoded.decode(t, stream, todaysType)
	}
	for _, field := range slices.Sorted(maps.Keys(stored)) {
		if !slices.Equal(stored[field], decoded[field]) {
			t.Errorf("today's code drops the gob field %s of the records under %s.\n%s", field, kind, keepStoredNames)
		}
		if len(stored[field]) == 0 {
			t.Errorf("the gob field %s is zero in every record under %s, so the fixture does not test it", field, kind)
		}
	}
}

func unpack(t *testing.T, record string) []byte {
	reader, err := zstd.NewReader(nil)
	must(t, err)
	defer reader.Close()
	stream, err := reader.DecodeAll([]byte(record), nil)
	must(t, err)
	return stream
}

// fieldValues holds the values other than zero that each field has, by the field's path.
type fieldValues map[string][]string

func (f fieldValues) decode(t *testing.T, stream []byte, into reflect.Type) {
	value := reflect.New(into)
	if err := gob.NewDecoder(bytes.NewReader(stream)).DecodeValue(value); err != nil {
		t.Fatalf("%v\n%s", err, keepStoredNames)
	}
	f.add("", value.Elem())
}

func (f fieldValues) add(path string, v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for field, value := range v.Fields() {
			f.add(path+"."+field.Name, value)
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			f.add(path+"[]", v.Index(i))
		}
	case v.Kind() == reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			f.add(path+"[]", v.MapIndex(key))
		}
	case v.IsZero():
		f[path] = slices.Clip(f[path])
	default:
		f[path] = append(f[path], fmt.Sprint(v))
	}
}

// gobType rebuilds the Go type of a stream's value from the definitions at its start.
// The documentation of encoding/gob gives the format under "Encoding Details".
func gobType(stream []byte) reflect.Type {
	definitions := map[int64]*gobReader{}
	for r := (&gobReader{stream}); ; {
		message := &gobReader{r.bytes()}
		id := message.int()
		if id > 0 {
			return defineGobType(id, definitions)
		}
		definitions[-id] = message
	}
}

var gobBasicTypes = map[int64]reflect.Type{
	1: reflect.TypeFor[bool](), 2: reflect.TypeFor[int64](), 3: reflect.TypeFor[uint64](),
	4: reflect.TypeFor[float64](), 5: reflect.TypeFor[[]byte](), 6: reflect.TypeFor[string](),
}

// These are the numbers of the fields of gob's wireType, counted from 1.
const (
	gobSlice = 2 + iota
	gobStruct
	gobMap
	gobEncoder
)

func defineGobType(id int64, definitions map[int64]*gobReader) reflect.Type {
	if basic, ok := gobBasicTypes[id]; ok {
		return basic
	}
	r := *definitions[id]
	kind := r.uint()
	r.uint()
	name, _ := r.nameAndID()
	next := func() reflect.Type {
		r.uint()
		return defineGobType(r.int(), definitions)
	}
	switch kind {
	case gobSlice:
		return reflect.SliceOf(next())
	case gobMap:
		return reflect.MapOf(next(), next())
	case gobEncoder:
		return reflect.TypeFor[time.Time]()
	case gobStruct:
		r.uint()
		fields := make([]reflect.StructField, r.uint())
		for i := range fields {
			name, id := r.nameAndID()
			fields[i] = reflect.StructField{Name: name, Type: defineGobType(id, definitions)}
		}
		return reflect.StructOf(fields)
	}
	panic(fmt.Sprintf("gob type %s is of kind %d, which this test cannot rebuild", name, kind))
}

type gobReader struct{ rest []byte }

func (r *gobReader) take(n uint64) (taken []byte) {
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *gobReader) uint() (n uint64) {
	first := r.take(1)[0]
	if first < 0x80 {
		return uint64(first)
	}
	for _, b := range r.take(uint64(-first)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *gobReader) int() int64 {
	n := r.uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (r *gobReader) bytes() []byte { return r.take(r.uint()) }

// nameAndID reads a struct of a name and a type id. Gob leaves an empty name out.
func (r *gobReader) nameAndID() (name string, id int64) {
	if r.uint() == 1 {
		name = string(r.bytes())
		r.uint()
	}
	id = r.int()
	r.uint()
	return name, id
}
