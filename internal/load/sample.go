// Package load measures each partition's traffic, with nothing installed on the brokers. A sample holds the sizes and
// offsets at one moment, and two samples give the bytes written and read between them. These are summed in windows. The
// windows and any history from Prometheus give the load. What was not measured stays unknown, and is reported.
package load

import (
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

// Source is a cluster that can be sampled.
type Source interface {
	Snapshot(ctx context.Context, query admin.Query) (*cluster.Snapshot, error)
	// Offsets returns the offsets that it could learn, and an error if any is missing.
	Offsets(ctx context.Context, s *cluster.Snapshot) (map[cluster.PartitionID]admin.Offsets, error)
	// Commits returns the offsets of all consumer groups, or an error.
	Commits(ctx context.Context) (admin.Commits, error)
}

// sample is the state of every log at one moment. It is stored with gob, which matches fields by name, so renaming an
// exported field here or in a nested type silently loses the stored values.
type sample struct {
	At     time.Time
	Topics map[string]topicSample
	// Groups names the consumer groups, in order.
	Groups []string
	// HasCommits is false where the groups could not be read.
	HasCommits bool
}

type topicSample struct {
	ID topicChecksum
	// Policy is the topic's cleanup.policy, or "" where that could not be read.
	Policy string
	// Logs is indexed by partition number.
	Logs []logSample
}

// mayCompact reports whether compaction may have run. If the policy is unknown, a moved start offset means retention.
func (t topicSample) mayCompact(startMoved bool) bool {
	return strings.Contains(t.Policy, "compact") || (t.Policy == "" && !startMoved)
}

// logSample is one partition's log, as its leader has it.
type logSample struct {
	// Seen is false if the leader did not report both the size and the offsets.
	Seen             bool
	Leader           int32
	Start, End, Size int64
	// Commits is sorted by group.
	Commits []commit
	// RecordBytes is the size of a record when that was last measured, or 0.
	RecordBytes float64
	// Growth is the bytes that the log grew per record written since the previous sample.
	Growth float64
	// Purged says that records were seen to be deleted on request, which leaves their bytes in the log for a while.
	Purged bool
	// AverageHeld says that the log's bytes per record were about the same at the previous sample.
	AverageHeld bool
	// Gap says why the time since the previous sample is not fully measured.
	Gap gap
}

type commit struct {
	// Group is an index into the sample's Groups.
	Group  int32
	Offset int64
}

// topicChecksum distinguishes a topic from an earlier one of the same name, in a quarter of the size of its id. It is 0
// if Kafka reports no topic ids.
type topicChecksum uint32

func checksumOf(t *cluster.Topic) topicChecksum {
	return topicChecksum(crc32.ChecksumIEEE([]byte(t.ID)))
}

func (c topicChecksum) differs(other topicChecksum) bool { return c != other && c != 0 && other != 0 }

// takeSample samples the cluster. The result has the time, the counts, and warnings about what is missing.
func takeSample(ctx context.Context, source Source, c clock.Clock) (s *sample, result Sampled, err error) {
	snapshot, err := source.Snapshot(ctx, admin.Everything)
	if err != nil {
		return nil, result, err
	}
	result.At, result.Partitions = c.Now(), len(snapshot.Partitions)
	var reading sync.WaitGroup
	var commits admin.Commits
	var commitErr error
	reading.Go(func() { commits, commitErr = source.Commits(ctx) })
	offsets, err := source.Offsets(ctx, snapshot)
	reading.Wait()
	switch {
	case ctx.Err() != nil:
		return nil, Sampled{}, ctx.Err()
	case err != nil && len(offsets) == 0:
		return nil, Sampled{}, fault.Fail("cannot sample the load: %w", err)
	case err != nil:
		result.Warnings = append(result.Warnings, "some offsets are missing: "+err.Error())
	}
	s = newSample(result.At, snapshot, offsets)
	if commitErr != nil {
		result.Warnings = append(result.Warnings, "bytes out are not measured: "+commitErr.Error())
	} else {
		s.addCommits(commits)
	}
	result.Groups = len(s.Groups)
	return s, result, nil
}

func newSample(at time.Time, snapshot *cluster.Snapshot, offsets map[cluster.PartitionID]admin.Offsets) *sample {
	s := &sample{At: at, Topics: make(map[string]topicSample, len(snapshot.Topics))}
	for i := range snapshot.Topics {
		t := &snapshot.Topics[i]
		partitions := snapshot.PartitionsOf(t.Name)
		if t.Deleting || len(partitions) == 0 {
			continue
		}
		logs := make([]logSample, partitions[len(partitions)-1].Number+1)
		for j := range partitions {
			p := &partitions[j]
			if span, ok := offsets[p.PartitionID]; ok && p.SizeBytes.Known {
				logs[p.Number] = logSample{
					Seen: true, Leader: leaderOf(p), Start: span.Start, End: span.End, Size: p.SizeBytes.Value,
				}
			}
		}
		s.Topics[t.Name] = topicSample{ID: checksumOf(t), Policy: t.Configs[admin.CleanupPolicy], Logs: logs}
	}
	return s
}

func (s *sample) addCommits(commits admin.Commits) {
	s.Groups, s.HasCommits = slices.Sorted(maps.Keys(commits)), true
	for group, name := range s.Groups {
		for id, offset := range commits[name] {
			if log := s.log(id); log != nil {
				log.Commits = append(log.Commits, commit{Group: int32(group), Offset: offset})
			}
		}
	}
}

// log returns the partition's entry, or nil.
func (s *sample) log(id cluster.PartitionID) *logSample {
	if logs := s.Topics[id.Topic].Logs; id.Number >= 0 && int(id.Number) < len(logs) {
		return &logs[id.Number]
	}
	return nil
}

// leaderOf returns the partition's leader, or its preferred one where that is unknown.
func leaderOf(p *cluster.Partition) int32 { return p.Leader.Or(p.Replicas[0]) }
