package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/spf13/viper"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/textfile"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	fileName    = "kbal.yaml"
	clusterKey  = "cluster"
	clustersKey = "clusters"
)

// Override gives a key a value from outside the file and the environment.
type Override struct {
	Key, Text string
	// Origin names the flag or parameter, for messages.
	Origin string
}

// layer is the values from one part of the file.
type layer struct {
	origin string
	values map[string]any
}

// Read returns the settings in force. file is the value of --config, or "". Every error is a refusal.
func Read(file string, flags []Override) (*Settings, error) {
	s := Defaults()
	s.origins = map[string]string{}
	s.File = cmp.Or(file, os.Getenv(Variable("config")), findFile())
	top, clusters, err := s.readFile()
	if err != nil {
		return nil, err
	}
	if err := s.apply(top); err != nil {
		return nil, err
	}
	outside := append(s.environment(), flags...)
	for _, o := range outside {
		if o.Key == clusterKey {
			s.Cluster = o.Text
		}
	}
	if s.Cluster != "" {
		chosen, ok := clusters[s.Cluster]
		if !ok {
			return nil, s.unknownCluster(slices.Sorted(maps.Keys(clusters)))
		}
		if err := s.apply(chosen); err != nil {
			return nil, err
		}
	}
	return s.With(outside...)
}

// With returns a copy of the settings with some values replaced. Every error is a refusal.
func (s *Settings) With(overrides ...Override) (*Settings, error) {
	changed := *s
	changed.origins = map[string]string{}
	maps.Copy(changed.origins, s.origins)
	for _, o := range overrides {
		if err := decode(o.Text, changed.field(o.Key).value); err != nil {
			return nil, fault.Refuse("%s: %w", o.Origin, err)
		}
		changed.origins[o.Key] = o.Origin
	}
	if err := validate(reflect.ValueOf(&changed).Elem()); err != nil {
		return nil, fault.Refuse("settings: %w", err)
	}
	return &changed, nil
}

func (s *Settings) apply(l layer) error {
	for _, f := range s.fields() {
		if raw := l.values[f.key]; raw != nil {
			if err := decode(raw, f.value); err != nil {
				return fault.Refuse("%s: %s: %w", l.origin, f.key, err)
			}
			s.origins[f.key] = l.origin
		}
	}
	return nil
}

func (s *Settings) environment() []Override {
	var overrides []Override
	for _, f := range s.fields() {
		if text := os.Getenv(Variable(f.key)); text != "" {
			overrides = append(overrides, Override{Key: f.key, Text: text, Origin: Variable(f.key)})
		}
	}
	return overrides
}

// readFile returns the file's top level and its clusters by name.
func (s *Settings) readFile() (top layer, clusters map[string]layer, err error) {
	if s.File == "" {
		return top, nil, nil
	}
	text, err := textfile.Read(s.File)
	if err != nil {
		return top, nil, err
	}
	parser := viper.New()
	parser.SetConfigType("yaml")
	if err := parser.ReadConfig(bytes.NewReader(text)); err != nil {
		return top, nil, fault.Refuse("%s: %w", s.File, cmp.Or(errors.Unwrap(err), err))
	}
	given := parser.AllSettings()
	top.origin = s.File
	if top.values, err = flatten(given, append(s.fields(), field{key: clustersKey}), ""); err == nil {
		clusters, err = s.readClusters(given[clustersKey])
	}
	if err != nil {
		return top, nil, fault.Refuse("%s: %w", s.File, err)
	}
	return top, clusters, nil
}

// readClusters checks every entry, so that a slip shows before the day that its cluster is chosen.
func (s *Settings) readClusters(raw any) (map[string]layer, error) {
	entries, isList := raw.([]any)
	if raw != nil && !isList {
		return nil, errors.New("clusters must be a list, such as [{name: prod, bootstrap-server: p1:9093}]")
	}
	known := append(slices.DeleteFunc(s.fields(), func(f field) bool { return f.key == clusterKey }), field{key: "name"})
	clusters := map[string]layer{}
	for i, entry := range entries {
		given, _ := entry.(map[string]any)
		values, err := flatten(given, known, "")
		if err != nil {
			return nil, fmt.Errorf("clusters: entry %d: %w", i+1, err)
		}
		if values["name"] == nil {
			return nil, fmt.Errorf("clusters: entry %d has no name", i+1)
		}
		name := fmt.Sprint(values["name"])
		if _, twice := clusters[name]; twice {
			return nil, fmt.Errorf("clusters lists %q twice", name)
		}
		trial := Defaults()
		trial.origins = map[string]string{}
		if err := trial.apply(layer{origin: "cluster " + name, values: values}); err != nil {
			return nil, err
		}
		clusters[name] = layer{origin: s.File + ", cluster " + name, values: values}
	}
	return clusters, nil
}

func (s *Settings) unknownCluster(names []string) error {
	if s.File == "" {
		return fault.Refuse("no cluster is named %q: there is no %s", s.Cluster, fileName).WithHint("name the file with --config")
	}
	err := fault.Refuse("%s names no cluster %q", s.File, s.Cluster)
	if len(names) == 0 {
		return err.WithHint("add clusters: [{name: %s, bootstrap-server: HOST:9092}]", s.Cluster)
	}
	return err.WithHint("it names %s", words.List(names))
}

// findFile never looks in the working folder, since a config can run commands.
func findFile() string {
	for _, folder := range []string{xdgFolder("XDG_CONFIG_HOME", ".config"), "/etc/kbal"} {
		file := filepath.Join(folder, fileName)
		// A file that is there and cannot be read is chosen too: skipping it would silently drop its settings.
		if _, err := os.Stat(file); filepath.IsAbs(file) && (err == nil || errors.Is(err, fs.ErrPermission)) {
			return file
		}
	}
	return ""
}
