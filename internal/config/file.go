package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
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

// filePart is the top level of the config file or one entry of "clusters". It maps dotted keys to sourced values.
type filePart map[string]any

// findFile returns the first kbal.yaml, or "". It skips the working folder, since a config can run commands.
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

// xdgFolder returns kbal's folder under an XDG base folder, or "" if the user has no home.
func xdgFolder(variable, underHome string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "kbal")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		// A systemd unit has no HOME, and must still find the state of the same user's shell.
		account, err := user.Current()
		if err != nil || account.HomeDir == "" {
			return ""
		}
		home = account.HomeDir
	}
	return filepath.Join(home, underHome, "kbal")
}

// readFile returns the file's top level and its clusters by name. It decodes every value, so that a mistake is
// refused also where another source overrides it or its cluster is not the chosen one.
func readFile(file string, d decoder) (top filePart, clusters map[string]filePart, err error) {
	if file == "" {
		return nil, nil, nil
	}
	text, err := textfile.Read(file)
	if err != nil {
		return nil, nil, err
	}
	parser := viper.New()
	parser.SetConfigType("yaml")
	if err := parser.ReadConfig(bytes.NewReader(text)); err != nil {
		return nil, nil, fault.Refuse("%s: %w", file, cmp.Or(errors.Unwrap(err), err))
	}
	values, err := flatten(parser.AllSettings(), append(Defaults().fields(), field{key: clustersKey}), "")
	if err == nil {
		clusters, err = readClusters(values[clustersKey], file, d)
	}
	if err == nil {
		top, err = readPart(values, file, d)
	}
	if err != nil {
		return nil, nil, fault.Refuse("%s: %w", file, err)
	}
	return top, clusters, nil
}

// readClusters reads a list and not a map, since viper would fold the case of a map's keys and split them at dots.
func readClusters(raw any, file string, d decoder) (map[string]filePart, error) {
	entries, isList := raw.([]any)
	if raw != nil && !isList {
		return nil, errors.New("clusters must be a list, such as [{name: prod, bootstrap-server: p1:9093}]")
	}
	known := slices.DeleteFunc(Defaults().fields(), func(f field) bool { return f.key == clusterKey })
	known = append(known, field{key: "name"})
	clusters := map[string]filePart{}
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
		if clusters[name], err = readPart(values, file+", cluster "+name, d); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", name, err)
		}
	}
	return clusters, nil
}

// readPart leaves out nulls, which viper would let erase the value of an earlier part.
func readPart(values map[string]any, origin string, d decoder) (filePart, error) {
	part := filePart{}
	for key, raw := range values {
		if raw != nil {
			part[key] = sourced{raw, origin}
		}
	}
	return part, d.decodeFields(values, Defaults().fields())
}

func unknownCluster(name, file string, known []string) error {
	if file == "" {
		return fault.Refuse("no cluster is named %q: there is no %s", name, fileName).WithHint("name the file with --config")
	}
	err := fault.Refuse("%s names no cluster %q", file, name)
	if len(known) == 0 {
		return err.WithHint("add clusters: [{name: %s, bootstrap-server: HOST:9092}]", name)
	}
	return err.WithHint("it names %s", words.List(known))
}
