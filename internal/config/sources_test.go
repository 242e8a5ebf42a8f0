package config_test

import (
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/config"
)

// TestSources covers the cases in which viper's own rules differ from kbal's, or could.
func TestSources(t *testing.T) {
	const (
		twins  = "clusters: [{name: Prod.EU, throttle: 1MB}, {name: prod.eu, throttle: 2MB}, {name: prod}]\n"
		chosen = "cluster: a\n"
	)
	for name, c := range map[string]struct {
		file string
		// variable is NAME=VALUE, and flag is KEY=VALUE.
		variable, flag string
		// want is "KEY: VALUE from ORIGIN", or a part of the refusal.
		want string
	}{
		"keys ignore case": {
			file: "SERVE: {Listen: 'Host:1'}", want: "serve.listen: Host:1 from FILE"},
		"keys of entries ignore case": {
			file: "topics: [{Match: Orders}]", want: "topics: {match: Orders} from FILE"},
		"a key may be dotted": {
			file: "serve.interval: 5s", want: "serve.interval: 5s from FILE"},
		"a cluster's key may be dotted": {
			file: chosen + "serve: {interval: 9s}\nclusters: [{name: a, serve.interval: 5s}]",
			want: "serve.interval: 5s from FILE, cluster a"},
		"cluster names keep their case and dots": {
			file: twins, flag: "cluster=Prod.EU", want: "throttle: 1.0 MB/s from FILE, cluster Prod.EU"},
		"a cluster name in another case is unknown": {
			file: twins, flag: "cluster=PROD", want: `FILE names no cluster "PROD"`},
		"a cluster name may be a number": {
			file: "cluster: 7\nclusters: [{name: 7, state: /x}]", want: "state: /x from FILE, cluster 7"},
		"the flag chooses the cluster before the variable": {
			file: twins, variable: "KBAL_CLUSTER=nowhere", flag: "cluster=prod.eu",
			want: "throttle: 2.0 MB/s from FILE, cluster prod.eu"},
		"an empty flag chooses no cluster": {
			file: chosen + "clusters: [{name: a, state: /x}]", flag: "cluster=", want: "state:  from default"},
		"a cluster cannot choose another": {
			file: "clusters: [{name: a, cluster: b}]", want: `clusters: entry 1: unknown key "cluster"`},
		"a variable beats the cluster": {
			file: chosen + "clusters: [{name: a, state: /x}]", variable: "KBAL_STATE=/y", want: "state: /y from KBAL_STATE"},
		"an empty variable is unset": {
			file: "state: /x", variable: "KBAL_STATE=", want: "state: /x from FILE"},
		"an empty flag is a value": {
			file: "state: /x", flag: "state=", want: "state:  from --state"},
		"a variable named after a section hides nothing": {
			file: "serve: {interval: 5s}", variable: "KBAL_SERVE=1", want: "serve.interval: 5s from FILE"},
		"a cluster's null keeps the file's value": {
			file: chosen + "state: /x\nclusters: [{name: a, state: ~}]", want: "state: /x from FILE"},
		"a cluster's null section keeps the file's": {
			file: chosen + "serve: {interval: 5s}\nclusters: [{name: a, serve: ~}]", want: "serve.interval: 5s from FILE"},
		"a cluster's list replaces the file's": {
			file: chosen + "brokers: [{id: 1}]\nclusters: [{name: a, brokers: [{id: 2}]}]",
			want: "brokers: {id: 2} from FILE, cluster a"},
		"a value equal to the default has its origin": {
			file: "ignore-sizes: false", want: "ignore-sizes: false from FILE"},
		"a bad value is refused under a flag": {
			file: "throttle: 1x", flag: "throttle=1MB", want: `FILE: throttle: "1x" is not a size`},
		"a bad value is refused under a cluster": {
			file: chosen + "throttle: 1x\nclusters: [{name: a, throttle: 1MB}]", want: `FILE: throttle: "1x" is not a size`},
		"a bad variable is refused under a flag": {
			variable: "KBAL_THROTTLE=1x", flag: "throttle=1MB", want: `KBAL_THROTTLE: "1x" is not a size`},
		"a bad flag is named": {
			flag: "ignore-sizes=yes", want: `--ignore-sizes: "yes" is neither true nor false`},
		"only the values in force must agree": {
			file: "serve: {tls-cert: c}", variable: "KBAL_SERVE_TLS_KEY=k", want: "serve.tls-cert: c from FILE"},
	} {
		t.Run(name, func(t *testing.T) {
			if variable, value, ok := strings.Cut(c.variable, "="); ok {
				t.Setenv(variable, value)
			}
			var flags []config.Override
			if key, text, ok := strings.Cut(c.flag, "="); ok {
				flags = append(flags, config.Override{Key: key, Text: text, Origin: "--" + key})
			}
			file := writeConfig(t, c.file)
			want := strings.ReplaceAll(c.want, "FILE", file)
			settings, err := config.Read(file, flags)
			if err != nil {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("got %q, want %q", err, want)
				}
				return
			}
			key, _, _ := strings.Cut(want, ":")
			got := "no refusal"
			for _, entry := range settings.Entries() {
				if entry.Key == key {
					got = key + ": " + entry.Value + " from " + entry.Origin
				}
			}
			if got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
