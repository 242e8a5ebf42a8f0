package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/hook"
)

const example = `bootstrap-server: k1:9092,k2:9092
throttle: 20MB
tolerance: 2%
max-moves: 0
state: /var/lib/kbal
clusters:
  - {name: Prod.EU, bootstrap-server: "p1:9093", throttle: 80000000, serve: {interval: 30s}}
  - {name: test}
serve: {listen: "127.0.0.1:7000"}
brokers: [{id: 0, keep-empty: true}, {id: 7, leader-rate: 70MB, disk: 4TB}]
topics: [{match: "Orders.*", replication-factor: 3}, {match: ledger, manual: true}]
`

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "kbal.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func readConfig(t *testing.T, file string, flags ...config.Override) *config.Settings {
	t.Helper()
	settings, err := config.Read(file, flags)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestNamesKeepTheirCaseAndDots(t *testing.T) {
	s := readConfig(t, writeConfig(t, example))
	wantTopics := []config.Topic{{Match: "Orders.*", ReplicationFactor: 3}, {Match: "ledger", Manual: true}}
	wantBrokers := []config.Broker{{ID: 0, KeepEmpty: true}, {ID: 7, LeaderRate: 70e6, Disk: 4e12}}
	if diff := cmp.Diff(wantTopics, s.Topics) + cmp.Diff(wantBrokers, s.Brokers); diff != "" {
		t.Error(diff)
	}
	if s.Planning.MaxMoves == nil || *s.Planning.MaxMoves != 0 || s.Planning.MaxBytes != nil {
		t.Errorf("a cap of 0 must differ from no cap: %+v", s.Planning)
	}
}

func TestFlagBeatsVariableBeatsClusterBeatsFile(t *testing.T) {
	file := writeConfig(t, example)
	t.Setenv("KBAL_CLUSTER", "Prod.EU")
	t.Setenv("KBAL_TOLERANCE", "3%")
	t.Setenv("KBAL_STATE", "/from/variable")
	t.Setenv("KBAL_BROKERS", "[{id: 9, keep-empty: true}]")
	s := readConfig(t, file, config.Override{Key: "state", Text: "kafka", Origin: "--state"})

	got := map[string]string{}
	for _, entry := range s.Entries() {
		got[entry.Key] = entry.Value + " from " + strings.ReplaceAll(entry.Origin, file, "FILE")
	}
	for key, want := range map[string]string{
		"state":            "kafka from --state",
		"tolerance":        "3% from KBAL_TOLERANCE",
		"brokers":          "{id: 9, keep-empty: true} from KBAL_BROKERS",
		"bootstrap-server": "p1:9093 from FILE, cluster Prod.EU",
		"throttle":         "80 MB/s from FILE, cluster Prod.EU",
		"serve.listen":     "127.0.0.1:7000 from FILE",
		"max-disk-usage":   "85% from default",
	} {
		if got[key] != want {
			t.Errorf("%s is %q, want %q", key, got[key], want)
		}
	}
	if s.Serve.Interval != 30*time.Second {
		t.Errorf("the cluster's serve.interval is %v", s.Serve.Interval)
	}
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	file := writeConfig(t, example)
	want := readConfig(t, file).Entries()
	windows := strings.ReplaceAll(example, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"CRLF": windows, "byte-order mark": "\ufeff" + example, "UTF-16": utf16} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, readConfig(t, file).Entries()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestWorkingFolderIsNeverSearched(t *testing.T) {
	file := writeConfig(t, "throttle: 1MB")
	t.Chdir(filepath.Dir(file))
	t.Setenv("XDG_CONFIG_HOME", ".")
	t.Setenv("HOME", t.TempDir())
	if s := readConfig(t, ""); s.File != "" && !strings.HasPrefix(s.File, "/etc/") {
		t.Errorf("read %s", s.File)
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"throtle: 5MB":                             `unknown key "throtle" / did you mean "throttle"?`,
		"listen: x":                                `unknown key "listen" / did you mean "listen" under "serve"?`,
		"force: true":                              `unknown key "force"`,
		"brokers: [{id: 1, keepempty: true}]":      `brokers: entry 1: unknown key "keepempty" / did you mean "keep-empty"?`,
		"brokers: [{keep-empty: true}]":            "brokers: entry 1: id is missing",
		"brokers: [{id: 1}, {id: 1}]":              "lists broker 1 twice",
		"brokers: 1,2":                             "brokers: it takes a list of entries",
		"topics: [{match: '['}]":                   `"[" is not a valid pattern`,
		"throttle: 50":                             `throttle: "50" has no unit / write 50MB, or 50B`,
		"throttle: 0":                              "a rate of zero",
		"throttle: 400Mbit":                        "reads as bits",
		"max-moves: 2.5":                           `max-moves: "2.5" is not a whole number`,
		"max-disk-usage: 0.8":                      `"0.8" is not a percentage`,
		"serve: {interval: 15}":                    `serve.interval: "15" is not a duration`,
		"serve: {token: 0123}":                     "serve.token: it must be text",
		"serve: 9090":                              "serve must be a set of keys",
		"clusters: [{name: a}, {name: a}]":         `lists "a" twice`,
		"clusters: [{name: unused, throttle: 1x}]": `cluster unused: throttle: "1x" is not a size`,
		"cluster: b\nclusters: [{name: a}]":        `names no cluster "b" / it names a`,
		"state: “/var/lib/kbal”":                   "typographic quote",
		"a: [":                                     "line 1",
	} {
		_, err := config.Read(writeConfig(t, text), nil)
		if err == nil || fault.KindOf(err) != fault.Refused {
			t.Errorf("%q: got %v, want a refusal", text, err)
		} else if got := err.Error() + " / " + fault.HintOf(err); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestSecretsAreMasked(t *testing.T) {
	s := readConfig(t, writeConfig(t, "serve: {token: correct-horse-battery}"))
	for _, entry := range s.Entries() {
		if strings.Contains(entry.Value, "horse") {
			t.Errorf("%s shows its secret", entry.Key)
		}
	}
	if s.Serve.Token.Reveal() != "correct-horse-battery" {
		t.Error("the token was not read")
	}
}

func TestClusterIDCannotLeaveTheStateFolder(t *testing.T) {
	s := config.Defaults()
	s.State = t.TempDir()
	for _, id := range []string{"..", "../x", "a/b", "q3Zt0mXbR9Wc1-Ld7_hYkA"} {
		if folder, err := s.StateFolder(id); err != nil || filepath.Dir(folder) != s.State {
			t.Errorf("cluster %q has the folder %q, %v", id, folder, err)
		}
	}
}

func TestLineIsSplitAndNothingExpanded(t *testing.T) {
	for line, want := range map[string][]string{
		`page --team "a b" 'c,d'`: {"page", "--team", "a b", "c,d"},
		`sh -c 'cat | mail $TO'`:  {"sh", "-c", "cat | mail $TO"},
		`jq '"\(.) is wide"'`:     {"jq", `"\(.) is wide"`},
		`echo $HOME *`:            {"echo", "$HOME", "*"},
		`cat | mail`:              nil,
		`cat > file`:              nil,
		`page "open`:              nil,
		` `:                       nil,
	} {
		var got hook.Command
		if err := got.UnmarshalText([]byte(line)); (err != nil) != (want == nil) || !slices.Equal(got, want) {
			t.Errorf("%s gives %q and %v, want %q", line, []string(got), err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(example)
	f.Add("clusters: [1]\nbrokers: [[]]\nauto: {notify: [~]}")
	file := filepath.Join(f.TempDir(), "kbal.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := config.Read(file, nil); err != nil && fault.KindOf(err) != fault.Refused {
			t.Errorf("not a refusal: %v", err)
		}
	})
}

func TestUnknownScopeIsQuotedAsItWasWritten(t *testing.T) {
	if err := new(config.Scope).UnmarshalText([]byte("FOO")); err == nil || !strings.Contains(err.Error(), `"FOO"`) {
		t.Errorf("the error is %v", err)
	}
}
