package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// BenchmarkPasted reads the output of kafka-topics --describe. Time and memory should double with the partitions.
func BenchmarkPasted(b *testing.B) {
	for _, c := range []struct {
		name       string
		partitions int
		lineEnd    string
	}{
		{"250000", 250_000, "\n"},
		{"500000", 500_000, "\n"},
		{"1000000", 1_000_000, "\n"},
		{"1000000-on-one-line", 1_000_000, " "},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := shape{brokers: 999, racks: "abc", partitions: c.partitions}.generate()
			path := filepath.Join(b.TempDir(), "topics.txt")
			if err := os.WriteFile(path, describeText(s, c.lineEnd), 0o600); err != nil {
				b.Fatal(err)
			}
			printed := measure(b, "brokers", "--from", path)
			if rows := bytes.Count(printed.stdout, []byte(" up ")); rows != len(s.Brokers) || len(printed.stderr) > 0 {
				b.Fatalf("kbal shows %d live brokers, and says:\n%s", rows, printed.stderr)
			}
		})
	}
}

// describeText prints a cluster as Kafka 4 does, with the topics in no order.
func describeText(s *cluster.Snapshot, lineEnd string) []byte {
	var text bytes.Buffer
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(s.Topics)) {
		name := s.Topics[i].Name
		partitions := s.PartitionsOf(name)
		fmt.Fprintf(&text, "Topic: %s\tTopicId: %022d\tPartitionCount: %d\tReplicationFactor: 3\t"+
			"Configs: min.insync.replicas=2,segment.bytes=1073741824%s",
			name, i, len(partitions), lineEnd)
		for _, p := range partitions {
			fmt.Fprintf(&text, "\tTopic: %s\tPartition: %d\tLeader: %d\tReplicas: %s\tIsr: %s\tElr: \tLastKnownElr: %s",
				name, p.Number, p.Leader.Value, words.IDs(p.Replicas), words.IDs(p.ISR), lineEnd)
		}
	}
	return text.Bytes()
}
