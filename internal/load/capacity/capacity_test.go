package capacity

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/planner"
)

func fixture(t testing.TB, name string) []byte {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func save(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "input.json")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// savedForms returns the paths of a fixture as different editors save it.
func savedForms(t *testing.T, name string) []string {
	plain := fixture(t, name)
	crlf := bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n"))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
	if err != nil {
		t.Fatal(err)
	}
	return []string{save(t, plain), save(t, append([]byte("\uFEFF"), crlf...)), save(t, utf16)}
}

func TestCapacitiesAreReadInCruiseControlsUnits(t *testing.T) {
	want := []planner.Capacity{
		{DiskBytes: 900000 << 20, NetworkInBytesPerSec: 120000 << 10, NetworkOutBytesPerSec: 100000 << 10, CPU: 4},
		{
			DiskBytes: 1200000 << 20, LogDirBytes: map[string]int64{"/data/k1": 400000 << 20, "/data/k2": 800000 << 20},
			NetworkInBytesPerSec: 60000 << 10, NetworkOutBytesPerSec: 50000.5 * 1024, CPU: 8,
		},
	}
	for _, path := range savedForms(t, "capacity.json") {
		f, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		diff := cmp.Diff(want, []planner.Capacity{f.Of(1), f.Of(4)})
		if diff != "" || !f.InCores || f.Covers([]int32{1, 4, 99}) != nil {
			t.Errorf("in cores: %v\n%s", f.InCores, diff)
		}
	}
}

func document(entries ...string) string {
	return `{"brokerCapacities":[` + strings.Join(entries, ",") + `]}`
}

func entryWith(id int, old, replacement string) string {
	entry := fmt.Sprintf(`{"brokerId":"%d","capacity":{"DISK":"10","CPU":"100","NW_IN":"20","NW_OUT":"30"}}`, id)
	return strings.Replace(entry, old, replacement, 1)
}

var badCapacities = map[string]string{
	"":                                   "the input is empty",
	`{"brokerSets":[]}`:                  `it has no "brokerCapacities"`,
	`{"brokerCapacities":[{"brokerId":`:  "ends too early",
	document(`{"capacity":{}}`):          `entry 1 has no "brokerId"`,
	document(entryWith(-2, "", "")):      `entry 1 has no "brokerId"`,
	document(`{"brokerId":"3"}`):         "broker 3: DISK is missing",
	document(entryWith(3, "NW_IN", "X")): "broker 3: NW_IN is missing give it in KiB/s",
	document(entryWith(-1, "CPU", "X")):  "the default broker (-1): CPU is missing",

	document(entryWith(3, `"10"`, `"10GB"`)): `broker 3: DISK is "10GB", which is not a plain number above zero ` +
		`write the number alone; its unit is always MiB`,
	document(entryWith(3, `"10"`, `"1,000"`)):            `DISK is "1,000"`,
	document(entryWith(3, `"10"`, `"1e300"`)):            `DISK is "1e300"`,
	document(entryWith(3, `"20"`, `"NaN"`)):              `NW_IN is "NaN"`,
	document(entryWith(3, `"30"`, `"0"`)):                `NW_OUT is "0"`,
	document(entryWith(3, `"30"`, `null`)):               `NW_OUT is null`,
	document(entryWith(3, `"10"`, `{}`)):                 "DISK lists no log directory",
	document(entryWith(3, `"10"`, `{"/d":"-1"}`)):        `DISK "/d" is "-1"`,
	document(entryWith(3, `"100"`, `{"cores":"8"}`)):     "CPU num.cores is missing",
	document(entryWith(3, "", ""), entryWith(3, "", "")): "broker 3 is listed twice",

	document(entryWith(3, "", ""), entryWith(4, `"100"`, `{"num.cores":"8"}`)): "broker 4: CPU is in percent " +
		"for some brokers and in cores for others",
}

func wantRefusal(t *testing.T, err error, path, want string) {
	t.Helper()
	if fault.KindOf(err) != fault.Refused || !strings.HasPrefix(err.Error(), path) ||
		!strings.Contains(err.Error()+" "+fault.HintOf(err), want) {
		t.Errorf("got %v (%s), want a refusal with %q", err, fault.HintOf(err), want)
	}
}

func TestBadCapacityFilesNameTheCause(t *testing.T) {
	for text, want := range badCapacities {
		path := save(t, []byte(text))
		_, err := Read(path)
		wantRefusal(t, err, path, want)
	}
}

func TestAMissingBrokerIsNamed(t *testing.T) {
	path := save(t, []byte(document(entryWith(1, "", ""))))
	f, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, f.Covers([]int32{1, 2, 3}), path, "has no capacity for brokers 2 and 3")
}

func TestBrokerSetsAreRead(t *testing.T) {
	for _, path := range savedForms(t, "brokerSets.json") {
		sets, err := ReadSets(path)
		if diff := cmp.Diff(map[string][]int32{"hot": {1, 2}, "cold": {3, 4}}, sets); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

var badSets = map[string]string{
	`{"brokerSetId":"a","brokerIds":[null]}`: "null in place of a broker's id",
	``:                                       `it has no "brokerSets"`,
	`{"brokerIds":[1]}`:                      "broker set 1 has no name",
	`{"brokerSetId":"a"}`:                    `broker set "a" has no brokers`,
	`{"brokerSetId":"a","brokerIds":[-1]}`:   "the negative id -1",
	`{"brokerSetId":"a","brokerIds":["1"]}`:  "brokerSets/0/brokerIds/0 must be a whole number",
	`{"brokerSetId":"a","brokerIds":[1]},{"brokerSetId":"a","brokerIds":[2]}`: `broker set "a" is listed twice`,
	`{"brokerSetId":"a","brokerIds":[1]},{"brokerSetId":"b","brokerIds":[1]}`: `broker 1 is in both ` +
		`broker sets "a" and "b"`,
}

func TestBadBrokerSetsNameTheCause(t *testing.T) {
	for sets, want := range badSets {
		path := save(t, []byte(`{"brokerSets":[`+sets+`]}`))
		_, err := ReadSets(path)
		wantRefusal(t, err, path, want)
	}
}

func FuzzCapacities(f *testing.F) {
	f.Add(fixture(f, "capacity.json"))
	for text := range badCapacities {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := parse(text)
		if err != nil {
			if fault.KindOf(err) != fault.Refused {
				t.Fatalf("%v is not a refusal", err)
			}
			return
		}
		for id, c := range file.brokers {
			if whole := c.DiskBytes > 0 && c.NetworkInBytesPerSec > 0 && c.NetworkOutBytesPerSec > 0 && c.CPU > 0; !whole {
				t.Fatalf("broker %d has %+v", id, c)
			}
		}
	})
}

func FuzzBrokerSets(f *testing.F) {
	f.Add(fixture(f, "brokerSets.json"))
	for sets := range badSets {
		f.Add([]byte(`{"brokerSets":[` + sets + `]}`))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		sets, err := parseSets(text)
		if err != nil && fault.KindOf(err) != fault.Refused {
			t.Fatalf("%v is not a refusal", err)
		}
		seen := map[int32]bool{}
		for _, ids := range sets {
			for _, id := range ids {
				if seen[id] || id < 0 {
					t.Fatalf("broker %d in %v", id, sets)
				}
				seen[id] = true
			}
		}
	})
}
