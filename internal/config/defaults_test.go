package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/pkg/planner"
)

func TestDefaultsEqualThePlanners(t *testing.T) {
	s := config.Defaults()
	for key, equal := range map[string]bool{
		"tolerance":               s.Planning.Tolerance == planner.DefaultTolerance,
		"tolerance-bytes":         s.Planning.ToleranceBytes == planner.DefaultToleranceBytes,
		"max-disk-usage":          s.Planning.MaxDiskUsage == planner.DefaultMaxDiskUsage,
		"max-replicas-per-broker": s.Goals.MaxReplicasPerBroker == planner.DefaultMaxReplicasPerBroker,
		"max-network-usage":       s.Goals.MaxNetworkUsage == planner.DefaultMaxNetworkUsage,
		"max-cpu-usage":           s.Goals.MaxCPUUsage == planner.DefaultMaxCPUUsage,
		"min-topic-leaders":       s.Goals.MinTopicLeaders == planner.DefaultMinTopicLeaders,
	} {
		if !equal {
			t.Errorf("the default of %s differs from the planner's", key)
		}
	}
}

// TestDocsGiveTheDefaults reads the table rows that have one key, and one literal value under "default".
func TestDocsGiveTheDefaults(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	literal, defaults, checked := regexp.MustCompile("^ `([^`$]+)` $"), config.Defaults().Entries(), 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		column, section := -1, ""
		for line := range strings.Lines(string(text)) {
			cells := strings.Split(line, "|")
			if column < 0 || column >= len(cells) {
				if column, section = slices.Index(cells, " default "), ""; strings.Contains(line, "under `auto`") {
					section = "auto."
				}
				continue
			}
			key, value := literal.FindStringSubmatch(cells[1]), literal.FindStringSubmatch(cells[column])
			at := slices.IndexFunc(defaults, func(e config.Entry) bool { return key != nil && e.Key == section+key[1] })
			if at < 0 || value == nil {
				continue
			}
			checked++
			documented, err := config.Defaults().With(config.Override{Key: defaults[at].Key, Text: strings.Trim(value[1], "[]")})
			if err != nil || documented.Entries()[at].Value != defaults[at].Value {
				t.Errorf("%s gives %s the default %s, not %s (%v)", page, key[1], value[1], defaults[at].Value, err)
			}
		}
	}
	if checked == 0 {
		t.Error("found no default in the docs")
	}
}
