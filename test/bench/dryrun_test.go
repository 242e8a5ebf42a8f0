package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
)

// BenchmarkDryRun rehearses plans of about 11,000 moves, and compares that with planning them.
func BenchmarkDryRun(b *testing.B) {
	for _, c := range []planCase{
		{name: "30-brokers-grown", shape: grown(30, 31_000)},
		{name: "300-brokers-grown", shape: grown(300, 31_000)},
		{name: "30-brokers-one-drained", shape: shape{brokers: 30, racks: "abc", partitions: 110_000},
			args: []string{"--remove-brokers", "7", "--strategy", "repair"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.shape.sized = true
			snapshot := save(b, c.shape.generate())
			planned, planning := runOnce(b, append([]string{"plan", "--from", snapshot, "-o", "json"}, c.args...))
			plan := filepath.Join(b.TempDir(), "plan.json")
			if err := os.WriteFile(plan, planned.stdout, 0o600); err != nil {
				b.Fatal(err)
			}
			rehearsed, rehearsing := measureUsage(b, "execute", "--dry-run", "-o", "json", "--from", snapshot, plan)
			reportChanges(b, planned.stdout)
			b.ReportMetric(planning.WallSeconds, "plan-wall-s")
			b.ReportMetric(rehearsing.WallSeconds/planning.WallSeconds, "dry-run/plan")
			b.ReportMetric(seconds(b, rehearsed.stdout)/seconds(b, planned.stderr), "dry-run-estimate/plan-estimate")
		})
	}
}

// seconds returns the duration in the JSON summary of a plan or a dry run.
func seconds(b *testing.B, printed []byte) float64 {
	var summary struct {
		Seconds float64 `json:"seconds"`
	}
	if err := json.Unmarshal(printed, &summary); err != nil {
		b.Fatalf("%v in %s", err, printed)
	}
	return summary.Seconds
}
