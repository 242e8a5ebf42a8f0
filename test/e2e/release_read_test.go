//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
)

// storedStatus is the part of kbal status that comes from the state alone.
type storedStatus struct {
	Pending storedChange   `json:"pending"`
	Paused  bool           `json:"paused"`
	History []storedChange `json:"history"`
}

type storedChange struct {
	ID          int    `json:"id"`
	State       string `json:"state"`
	Origin      string `json:"origin"`
	Fingerprint string `json:"fingerprint"`
	Started     string `json:"started"`
	Ended       string `json:"ended"`
	Throttle    int64  `json:"throttle_bytes_per_sec"`
	Progress    struct {
		Partitions int `json:"partitions"`
		Done       int `json:"done"`
	} `json:"progress"`
}

// TestReleasedStateOpensInKafka replays the state topics of each release into real Kafka.
// The tests in test/compat check the values in full, on a fake cluster and a model.
func TestReleasedStateOpensInKafka(t *testing.T) {
	dumps, err := filepath.Glob(filepath.Join(fixturesDir(), "*", "kafka", "records.jsonl"))
	if err != nil || len(dumps) == 0 {
		t.Fatalf("no fixture in %s: %v", fixturesDir(), err)
	}
	for _, dump := range dumps {
		fixture := filepath.Dir(dump)
		t.Run(filepath.Base(filepath.Dir(fixture)), func(t *testing.T) {
			c := sharedCluster(t, 1, 2, 3)
			c.replay(dump)
			released, err := os.ReadFile(filepath.Join(fixture, "status.json"))
			must(t, err)
			var want storedStatus
			must(t, json.Unmarshal(released, &want))
			kbal := c.pod()
			checkStatus := func(kbal *operator) {
				t.Helper()
				var got storedStatus
				must(t, json.Unmarshal([]byte(kbal.ok("status", "-o", "json").stdout), &got))
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("status differs from the release's (-want +got):\n%s", diff)
				}
			}
			checkStatus(kbal)
			kbal.ok("brokers", "-o", "json").wantOutput(`"demoted": true`)

			// The copy takes the lock, which writes a new fence after the release's.
			kbal.ok("state", "copy", "--to", "copy")
			checkStatus(kbal.withEnv("KBAL_STATE=copy"))
			if windows, _ := filepath.Glob(filepath.Join(kbal.home, "copy", "*", "load", "windows", "*")); windows == nil {
				t.Error("the copy has no load windows")
			}
			kbal.ok("resume")
			want.Paused = false
			checkStatus(kbal)
		})
	}
}

// replay creates the state topics and writes a dump to them. The offsets must match, because keys refer to them.
func (c *testCluster) replay(dump string) {
	c.t.Helper()
	c.createTopic("kbal-state", [][]int32{{1, 2, 3}}, "cleanup.policy=compact")
	c.createTopic("kbal-load", [][]int32{{1, 2, 3}}, "cleanup.policy=compact")
	text, err := os.ReadFile(dump)
	must(c.t, err)
	producer := c.client(kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))
	for line := range strings.Lines(string(text)) {
		var dumped rawRecord
		must(c.t, json.Unmarshal([]byte(line), &dumped))
		record := &kgo.Record{Topic: dumped.Topic, Key: []byte(dumped.Key)}
		if dumped.Value != nil {
			record.Value = *dumped.Value
		}
		must(c.t, producer.ProduceSync(c.t.Context(), record).FirstErr())
		if record.Offset != dumped.Offset {
			c.t.Fatalf("record %q was replayed at offset %d, want %d", dumped.Key, record.Offset, dumped.Offset)
		}
	}
}
