package config

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/spf13/cast"
	"github.com/spf13/viper"

	"github.com/kbal/kbal/internal/fault"
)

// Override gives a key a value from outside the file and the environment.
type Override struct {
	Key, Text string
	// Origin names the flag or parameter, for messages.
	Origin string
}

// sourced is a raw value and its origin. Viper does not say which source a value came from, so each value carries
// that itself. The wrapper also keeps viper from merging two sources' values.
type sourced struct {
	raw    any
	origin string
}

// Read returns the settings in force. file is the value of --config, or "". Every error is a refusal.
func Read(file string, flags []Override, checks ...Check) (*Settings, error) {
	s := Defaults()
	s.File, s.decoder = cmp.Or(file, os.Getenv(Variable("config")), findFile()), checks
	top, clusters, err := readFile(s.File, s.decoder)
	if err != nil {
		return nil, err
	}
	// With AutomaticEnv, a stray KBAL_AUTO would hide every key under "auto".
	sources := viper.New()
	for _, f := range s.fields() {
		sources.MustBindEnv(f.key, Variable(f.key))
	}
	// Reading before the flags are added refuses a bad variable also where a flag overrides it.
	if err := s.merge(sources, top); err != nil {
		return nil, err
	}
	for _, flag := range flags {
		sources.Set(flag.Key, sourced{flag.Text, flag.Origin})
	}
	s.Cluster = cast.ToString(lookUp(sources, clusterKey).raw)
	chosen, ok := clusters[s.Cluster]
	if s.Cluster == "" {
		chosen = nil
	} else if !ok {
		return nil, unknownCluster(s.Cluster, s.File, slices.Sorted(maps.Keys(clusters)))
	}
	if err := s.merge(sources, chosen); err != nil {
		return nil, err
	}
	return s.With()
}

// merge adds a part of the file to the sources, over the earlier parts, and stores the value that wins for each key.
func (s *Settings) merge(sources *viper.Viper, part filePart) error {
	if err := sources.MergeConfigMap(part); err != nil {
		return err
	}
	for _, f := range s.fields() {
		if value := lookUp(sources, f.key); value.raw != nil {
			if err := s.set(f, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// lookUp returns the value that wins for a key. Only a variable's value comes without its origin.
func lookUp(sources *viper.Viper, key string) sourced {
	raw := sources.Get(key)
	if value, ok := raw.(sourced); ok {
		return value
	}
	return sourced{raw, Variable(key)}
}

func (s *Settings) set(f field, value sourced) error {
	if err := s.decoder.decode(value.raw, f.value); err != nil {
		return fault.Refuse("%s: %w", value.origin, err)
	}
	s.origins[f.key] = value.origin
	return nil
}

// With returns a validated copy of the settings with some values replaced. Every error is a refusal.
func (s *Settings) With(overrides ...Override) (*Settings, error) {
	changed := *s
	changed.origins = map[string]string{}
	maps.Copy(changed.origins, s.origins)
	for _, o := range overrides {
		if err := changed.set(changed.field(o.Key), sourced{o.Text, o.Origin}); err != nil {
			return nil, err
		}
	}
	if err := s.decoder.validate(reflect.ValueOf(&changed).Elem()); err != nil {
		return nil, fault.Refuse("settings: %w", err)
	}
	return &changed, nil
}
