package compat_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kbal/kbal/internal/cli"
	"github.com/kbal/kbal/internal/config"
)

const deadBrokerSnapshot = "../../testdata/cases/dead-broker.json"

func TestCommandsAndFlags(t *testing.T) {
	isolate(t)
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	entries := commandEntries(root)
	// These spellings are rewritten before cobra sees them, so the tree does not show them.
	for _, line := range []string{"--mode auto", "--mode manual", "--mode=auto", "execute --throttle 80MB"} {
		if kbal(t.Context(), append(strings.Fields(line), "--help")...).exit == 0 {
			entries = append(entries, "kbal "+line)
		}
	}
	checkList(t, "commands", entries)
}

// flagAliases are the other names of flags. pflag has no way to list them.
var flagAliases = []string{"bootstrap-servers", "broker-list", "topic"}

func commandEntries(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	entries := []string{path}
	for _, alias := range cmd.Aliases {
		entries = append(entries, fmt.Sprintf("%s is also %s", path, alias))
	}
	flags := cmd.LocalFlags()
	flags.AddFlagSet(cmd.InheritedFlags())
	flags.VisitAll(func(flag *pflag.Flag) {
		name := path + " --" + flag.Name
		entries = append(entries, name+" "+flag.Value.Type())
		if flag.Shorthand != "" {
			entries = append(entries, name+" is also -"+flag.Shorthand)
		}
		if flag.NoOptDefVal != "" && flag.Value.Type() != "bool" {
			entries = append(entries, name+" needs no value")
		}
	})
	for _, alias := range flagAliases {
		if flag := cmd.Flags().Lookup(alias); flag != nil {
			entries = append(entries, fmt.Sprintf("%s --%s is also --%s", path, flag.Name, alias))
		}
	}
	for _, sub := range cmd.Commands() {
		entries = append(entries, commandEntries(sub)...)
	}
	return entries
}

func TestConfigKeys(t *testing.T) {
	home := isolate(t)
	var entries []string
	for _, key := range shownKeys(t, succeed(t, "config", "-o", "json")) {
		entries = append(entries, "key "+key)
		variable := "KBAL_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(key))
		if isRead(t, variable) {
			entries = append(entries, "variable "+variable)
		}
	}
	if isRead(t, "KBAL_CONFIG") {
		entries = append(entries, "variable KBAL_CONFIG")
	}
	named := write(t, home, "clusters.yaml", "clusters: {prod: {concurrency: 7}}")
	if kbal(t.Context(), "config", "--config", named, "--cluster", "prod").exit == 0 {
		entries = append(entries, "key clusters")
	}
	for _, key := range configKeys(reflect.TypeFor[config.Settings](), "") {
		entries = append(entries, "key "+key)
	}
	checkList(t, "config", entries)
}

// shownKeys returns the keys in the output of kbal config.
func shownKeys(t *testing.T, output string) (keys []string) {
	var shown struct {
		Settings []struct {
			Key string `json:"key"`
		} `json:"settings"`
	}
	must(t, json.Unmarshal([]byte(output), &shown))
	for _, setting := range shown.Settings {
		keys = append(keys, setting.Key)
	}
	return keys
}

// isRead reports whether kbal reads a variable: it either refuses a nonsense value, or names the variable as an origin.
func isRead(t *testing.T, variable string) (used bool) {
	t.Run(variable, func(t *testing.T) {
		t.Setenv(variable, "@")
		r := kbal(t.Context(), "config", "-o", "json")
		used = r.exit == 2 || strings.Contains(r.stdout, `"`+variable+`"`)
	})
	return used
}

// configKeys lists the keys of a section, with those inside the entries of its lists, which kbal config does not show.
func configKeys(section reflect.Type, prefix string) (keys []string) {
	if section.Kind() != reflect.Struct {
		return nil
	}
	for field := range section.Fields() {
		switch name := field.Tag.Get("key"); {
		case name == "":
		case name == ",squash":
			keys = append(keys, configKeys(field.Type, prefix)...)
		case field.Type.Kind() == reflect.Slice:
			keys = slices.Concat(keys, []string{prefix + name}, configKeys(field.Type.Elem(), prefix+name+"[]."))
		default:
			keys = slices.Concat(keys, []string{prefix + name}, configKeys(field.Type, prefix+name+"."))
		}
	}
	return keys
}

func TestExitCodes(t *testing.T) {
	home := isolate(t)
	startKafka(t, kfake.NumBrokers(3), kfake.SeedTopics(2, "orders"))
	plan := write(t, home, "plan.json", shrinkingPlan)
	notAFolder := write(t, home, "file", "")
	var entries []string
	for _, c := range []struct {
		situation string
		args      []string
	}{
		{"done", []string{"version"}},
		{"an empty plan", []string{"execute", write(t, home, "empty.json", `{"version":1,"partitions":[]}`)}},
		{"state that cannot be written", []string{"pause", "--state", notAFolder}},
		{"an unknown flag", []string{"plan", "--no-such-flag"}},
		{"input that is no plan", []string{"execute", write(t, home, "bad.json", "{")}},
		{"an impossible request", []string{"plan", "--topics", "orders", "--replication-factor", "9"}},
		{"a critical anomaly", []string{"check", "--from", deadBrokerSnapshot}},
		{"pause", []string{"pause"}},
		{"auto while paused", []string{"auto"}},
		{"out of time", []string{"execute", "--force", "--max-runtime", "1s", plan}},
		{"verify of an unfinished plan", []string{"verify", plan}},
	} {
		entries = append(entries, fmt.Sprintf("%d %s", kbal(t.Context(), c.args...).exit, c.situation))
	}
	checkList(t, "exit-codes", entries)
}
