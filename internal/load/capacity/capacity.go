// Package capacity reads what brokers can carry, and which sets they form, from Cruise Control's files.
package capacity

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/jsondoc"
	"github.com/kbal/kbal/internal/text/textfile"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// defaultID is the broker id of the entry that applies to every broker without its own.
const defaultID = -1

// maxFigure keeps a figure far inside an int64 when it is converted to bytes.
const maxFigure = 1 << 40

// File is a capacity.json.
type File struct {
	// InCores says that CPU is a number of cores. Otherwise it is a percentage, which only compares brokers.
	InCores bool
	name    string
	brokers map[int32]planner.Capacity
}

// resource is a key of an entry's "capacity".
type resource struct {
	key, unit string
	scale     float64
}

var (
	disk       = resource{key: "DISK", unit: "MiB", scale: 1 << 20}
	networkIn  = resource{key: "NW_IN", unit: "KiB/s", scale: 1 << 10}
	networkOut = resource{key: "NW_OUT", unit: "KiB/s", scale: 1 << 10}
	cpu        = resource{key: "CPU", unit: `percent, or {"num.cores": "8"}`, scale: 1}
	cores      = resource{key: "CPU num.cores", unit: "cores", scale: 1}
)

type entry struct {
	BrokerID jsontext.Value            `json:"brokerId"`
	Capacity map[string]jsontext.Value `json:"capacity"`
}

// Read reads the capacity.json at path.
func Read(path string) (*File, error) {
	f, err := readFile(path, parse)
	if err == nil {
		f.name = path
	}
	return f, err
}

// readFile parses the file at path. A refusal starts with the path.
func readFile[T any](path string, parse func([]byte) (T, error)) (parsed T, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(text); err != nil {
		err = fault.Refuse("%s: %w", path, err)
	}
	return parsed, err
}

func parse(text []byte) (*File, error) {
	var document struct {
		Entries []entry `json:"brokerCapacities"`
	}
	if err := jsondoc.Decode(text, &document); err != nil {
		return nil, err
	}
	if len(document.Entries) == 0 {
		return nil, fault.Refuse(`it has no "brokerCapacities"`).WithHint(`write it like {"brokerCapacities":` +
			`[{"brokerId":"-1","capacity":{"DISK":"900000","CPU":"100","NW_IN":"120000","NW_OUT":"120000"}}]}`)
	}
	f := &File{brokers: map[int32]planner.Capacity{}}
	for i, e := range document.Entries {
		id, err := strconv.ParseInt(scalar(e.BrokerID), 10, 32)
		if err != nil || id < defaultID {
			return nil, fault.Refuse(`entry %d has no "brokerId" that is a broker's id, or -1 for the default`, i+1)
		}
		if _, twice := f.brokers[int32(id)]; twice {
			return nil, fault.Refuse("%s is listed twice", entryName(id))
		}
		c, inCores, err := e.read()
		if err != nil {
			return nil, fault.Refuse("%s: %w", entryName(id), err)
		}
		if i > 0 && inCores != f.InCores {
			return nil, fault.Refuse("%s: CPU is in percent for some brokers and in cores for others", entryName(id)).
				WithHint("use one form for all")
		}
		f.brokers[int32(id)], f.InCores = c, inCores
	}
	return f, nil
}

func entryName(id int64) string {
	if id == defaultID {
		return "the default broker (-1)"
	}
	return "broker " + strconv.FormatInt(id, 10)
}

// read returns the entry's capacity, or the error of its first bad resource.
func (e entry) read() (c planner.Capacity, inCores bool, err error) {
	var diskErr, inErr, outErr error
	c.DiskBytes, c.LogDirBytes, diskErr = readDisk(e.Capacity[disk.key])
	c.NetworkInBytesPerSec, inErr = networkIn.read(e.Capacity[networkIn.key])
	c.NetworkOutBytesPerSec, outErr = networkOut.read(e.Capacity[networkOut.key])
	parts, inCores := object(e.Capacity[cpu.key])
	if inCores {
		c.CPU, err = cores.read(parts["num.cores"])
	} else {
		c.CPU, err = cpu.read(e.Capacity[cpu.key])
	}
	return c, inCores, cmp.Or(diskErr, inErr, outErr, err)
}

func readDisk(value jsontext.Value) (total int64, dirs map[string]int64, err error) {
	parts, isObject := object(value)
	if !isObject {
		size, err := disk.read(value)
		return int64(math.Ceil(size)), nil, err
	}
	dirs = map[string]int64{}
	for _, path := range slices.Sorted(maps.Keys(parts)) {
		size, err := resource{key: "DISK " + strconv.Quote(path), unit: disk.unit, scale: disk.scale}.read(parts[path])
		if err != nil {
			return 0, nil, err
		}
		// Kafka reports a directory without the slash at its end.
		dirs[cmp.Or(strings.TrimRight(path, "/"), path)] = int64(math.Ceil(size))
		if total += int64(math.Ceil(size)); total > maxFigure*int64(disk.scale) {
			return 0, nil, fault.Refuse("DISK adds up to more than any broker has")
		}
	}
	if len(dirs) == 0 {
		return 0, nil, fault.Refuse("DISK lists no log directory")
	}
	return total, dirs, nil
}

func (r resource) read(value jsontext.Value) (float64, error) {
	if len(value) == 0 {
		return 0, fault.Refuse("%s is missing", r.key).WithHint("give it in %s", r.unit)
	}
	number, err := strconv.ParseFloat(scalar(value), 64)
	if inRange := number > 0 && number <= maxFigure; err != nil || !inRange {
		return 0, fault.Refuse("%s is %s, which is not a plain number above zero", r.key, words.Printable(string(value))).
			WithHint("write the number alone; its unit is always %s", r.unit)
	}
	return number * r.scale, nil
}

// scalar returns the text of a number, which Cruise Control takes with or without quotes.
func scalar(value jsontext.Value) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return strings.TrimSpace(text)
}

func object(value jsontext.Value) (parts map[string]jsontext.Value, ok bool) {
	ok = value.Kind() == '{' && json.Unmarshal(value, &parts, jsontext.AllowDuplicateNames(true)) == nil
	return parts, ok
}

// Covers returns a refusal if one of the brokers has no entry and the file has no default.
func (f *File) Covers(brokers []int32) error {
	if missing := lists.Filter(brokers, func(id int32) bool { return f.Of(id).DiskBytes <= 0 }); len(missing) > 0 {
		return fault.Refuse("%s has no capacity for %s", f.name, words.Brokers(missing)).
			WithHint(`add %s, or a default with "brokerId": "-1"`, words.Choose(len(missing), "an entry", "entries"))
	}
	return nil
}

// Of returns a broker's own entry, or else the default. It is zero where there is neither, or no file.
func (f *File) Of(id int32) planner.Capacity {
	if f == nil {
		return planner.Capacity{}
	}
	if c, ok := f.brokers[id]; ok {
		return c
	}
	return f.brokers[defaultID]
}

// ReadSets reads the brokerSets.json at path, and returns each set's brokers by its name.
func ReadSets(path string) (map[string][]int32, error) { return readFile(path, parseSets) }

func parseSets(text []byte) (map[string][]int32, error) {
	var document struct {
		Sets []struct {
			Name    string                    `json:"brokerSetId"`
			Brokers []cluster.Optional[int32] `json:"brokerIds"`
		} `json:"brokerSets"`
	}
	if err := jsondoc.Decode(text, &document); err != nil {
		return nil, err
	}
	if len(document.Sets) == 0 {
		return nil, fault.Refuse(`it has no "brokerSets"`).
			WithHint(`write it like {"brokerSets":[{"brokerSetId":"hot","brokerIds":[1,2,3]}]}`)
	}
	sets := make([]config.BrokerSet, len(document.Sets))
	for i, set := range document.Sets {
		sets[i].Name = set.Name
		for _, id := range set.Brokers {
			if !id.Known {
				return nil, fault.Refuse("broker set %q has null in place of a broker's id", set.Name)
			}
			sets[i].Brokers = append(sets[i].Brokers, id.Value)
		}
	}
	return IndexSets(sets)
}

// IndexSets checks that the sets are named, not empty and disjoint, and returns each set's brokers by its name.
func IndexSets(sets []config.BrokerSet) (map[string][]int32, error) {
	if len(sets) == 0 {
		return nil, nil
	}
	index, setOf := map[string][]int32{}, map[int32]string{}
	for i, set := range sets {
		switch {
		case set.Name == "":
			return nil, fault.Refuse("broker set %d has no name", i+1)
		case index[set.Name] != nil:
			return nil, fault.Refuse("broker set %q is listed twice", set.Name)
		case len(set.Brokers) == 0:
			return nil, fault.Refuse("broker set %q has no brokers", set.Name)
		}
		for _, id := range set.Brokers {
			other, taken := setOf[id]
			switch {
			case id < 0:
				return nil, fault.Refuse("broker set %q has the negative id %d", set.Name, id)
			case taken && other != set.Name:
				return nil, fault.Refuse("broker %d is in both broker sets %q and %q", id, other, set.Name)
			case !taken:
				setOf[id], index[set.Name] = set.Name, append(index[set.Name], id)
			}
		}
	}
	return index, nil
}
