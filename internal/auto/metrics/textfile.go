package metrics

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/prometheus/client_golang/prometheus"
)

// ownLine matches every line that WriteTextfile writes.
var ownLine = regexp.MustCompile(`^(# (HELP|TYPE) kbal_\w+ .*|kbal_\w+\{.*|)$`)

// WriteTextfile atomically replaces the file at path with the run's metrics, for node_exporter's textfile collector.
// It leaves a file that holds anything else, since a slip in the config may have named it.
func WriteTextfile(path string, run Run) error {
	var collector Collector
	collector.Observe(run)
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector)
	err := checkReplaceable(path)
	if err == nil {
		err = prometheus.WriteToTextfile(path, registry)
	}
	if err != nil {
		return fmt.Errorf("write the textfile %s: %w", path, err)
	}
	return nil
}

func checkReplaceable(path string) error {
	foreign := errors.New("it holds something other than kbal's metrics, so it is left as it is; " +
		"name another file in auto.textfile, or delete this one")
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return foreign
	}
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if !ownLine.Match(lines.Bytes()) {
			return foreign
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return foreign
	}
	return lines.Err()
}
