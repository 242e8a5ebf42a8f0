package metrics_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/metrics"
)

func textfile(t *testing.T, run metrics.Run) string {
	path := filepath.Join(t.TempDir(), "kbal.prom")
	if err := metrics.WriteTextfile(path, run); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTextfile(t *testing.T) {
	open := []detector.Anomaly{
		{Kind: detector.BrokerDown, Severity: detector.Critical, Since: time.Unix(500, 0)},
		{Kind: detector.BrokerDown, Severity: detector.Critical, Since: time.Unix(300, 0)},
		{Kind: "mine:\"} 1\n", Severity: detector.Warning},
	}
	text := textfile(t, metrics.Run{Cluster: "p", Ended: time.Unix(900, 0), Observed: true, Moves: 4, Anomalies: open})
	for _, line := range []string{
		`kbal_anomalies{cluster="p",kind="broker-down",severity="critical"} 2`,
		`kbal_anomalies{cluster="p",kind="brake",severity="critical"} 0`,
		`kbal_anomalies{cluster="p",kind="mine:\"} 1\n",severity="warning"} 1`,
		`kbal_anomaly_start_timestamp_seconds{cluster="p",kind="broker-down"} 300`,
		`kbal_auto_last_run_timestamp_seconds{cluster="p"} 900`,
		`kbal_auto_last_run_success{cluster="p"} 1`,
		`kbal_auto_last_run_moves{cluster="p"} 4`,
	} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no line %s in\n%s", line, text)
		}
	}
}

func TestRunThatSawNothingClaimsNoHealth(t *testing.T) {
	text := textfile(t, metrics.Run{Cluster: "p", Failed: true})
	if strings.Contains(text, "kbal_anomalies") || !strings.Contains(text, `success{cluster="p"} 0`) {
		t.Error(text)
	}
}

func TestTextfileReplacesOnlyKbalsMetrics(t *testing.T) {
	own := textfile(t, metrics.Run{Cluster: "earlier", Observed: true})
	for content, replaced := range map[string]bool{
		"": true, own: true, "auto: {heal: [all]}\n": false, own + "node_load1 0.5\n": false, "# my notes\n": false,
	} {
		path := filepath.Join(t.TempDir(), "kbal.prom")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := metrics.WriteTextfile(path, metrics.Run{Cluster: "p"})
		if now, _ := os.ReadFile(path); (err == nil) != replaced || (string(now) != content) != replaced {
			t.Errorf("%q became %q, with the error %v", content, now, err)
		}
	}
}
