package bench

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// kafkaLibs returns the folder of Kafka's jars, where scripts/kafka keeps them.
func kafkaLibs(b *testing.B) string {
	b.Helper()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	libs := filepath.Join(cmp.Or(os.Getenv("KAFKA_HOME"), filepath.Join(cache, "kbal", "kafka-4.4.0")), "libs")
	if _, err := os.Stat(libs); err != nil {
		b.Skipf("Kafka's jars are missing; run scripts/kafka up once, or set KAFKA_HOME: %v", err)
	}
	if _, err := exec.LookPath("java"); err != nil {
		b.Skip(err)
	}
	return libs
}

// BenchmarkKafkaGenerate counts the moves that Kafka's own --generate proposes
// for the clusters of BenchmarkPlan. Its placement is random, so the count varies a little.
func BenchmarkKafkaGenerate(b *testing.B) {
	names := []string{
		"grown", "million-partitions", "one-giant-topic", "one-partition-topics", "doubled",
		"no-racks", "one-drained", "uneven-racks-mixed-rf",
	}
	for _, c := range planCases() {
		if !slices.Contains(names, c.name) {
			continue
		}
		b.Run(c.name, func(b *testing.B) {
			program := filepath.Join("testdata", "Generate.java")
			args := []string{"-Xmx3g", "-cp", filepath.Join(kafkaLibs(b), "*"), program, save(b, c.shape.generate())}
			if i := slices.Index(c.args, "--remove-brokers"); i >= 0 {
				args = append(args, strings.Split(c.args[i+1], ",")...)
			}
			var total float64
			for b.Loop() {
				var stderr strings.Builder
				cmd := exec.Command("java", args...)
				cmd.Stderr = &stderr
				printed, err := cmd.Output()
				if err != nil {
					b.Fatalf("%v\n%s", err, &stderr)
				}
				moves, err := strconv.ParseFloat(strings.TrimSpace(string(printed)), 64)
				if err != nil {
					b.Fatal(err)
				}
				total += moves
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/float64(b.N), "moves")
		})
	}
}
