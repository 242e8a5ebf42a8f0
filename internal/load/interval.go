package load

import (
	"math"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
)

// How far two figures for a record's size may differ, as a fraction, and still confirm each other.
const (
	sameGrowth  = 0.1
	sameAverage = 0.2
)

// interval is the time between two samples.
type interval struct {
	before, after *sample
	// earlierGroup maps each of after's groups to its index in before, or to -1.
	earlierGroup []int32
}

func between(before, after *sample) interval {
	earlier := make([]int32, len(after.Groups))
	for i, name := range after.Groups {
		earlier[i] = -1
		if j, found := slices.BinarySearch(before.Groups, name); found {
			earlier[i] = int32(j)
		}
	}
	return interval{before: before, after: after, earlierGroup: earlier}
}

// traffic is the bytes that a partition took in and served in an interval.
type traffic struct {
	in, out cluster.Optional[float64]
	gap     gap
}

// measure returns one partition's traffic. It leaves in the later sample what it learns about the size of records.
func (v interval) measure(was, now topicSample, number int) traffic {
	after := &now.Logs[number]
	after.RecordBytes, after.Growth = 0, 0
	if was.ID.differs(now.ID) {
		return traffic{gap: recreated}
	}
	var before logSample
	if number < len(was.Logs) {
		before = was.Logs[number]
	}
	after.RecordBytes = before.RecordBytes
	switch {
	case !after.Seen:
		return traffic{gap: unanswered}
	case !before.Seen:
		return traffic{gap: firstSample}
	case after.End < before.End:
		after.RecordBytes = 0
		return traffic{gap: offsetsReset}
	}
	in := written(&before, after, now.Compacted)
	if !in.Known {
		return traffic{gap: sizeUnknown}
	}
	out, why := v.read(&before, after, in.Value)
	return traffic{in: in, out: out, gap: why}
}

// written returns the bytes that producers wrote. That is the log's growth if
// nothing left the log meanwhile, and otherwise the number of new records times a record's size.
func written(before, after *logSample, compacted bool) cluster.Optional[float64] {
	records, grown := float64(after.End-before.End), float64(after.Size-before.Size)
	sameCopy := after.Leader == before.Leader
	intact := sameCopy && after.Start == before.Start
	if records == 0 {
		after.Growth = before.Growth
		// Sizes are read a moment before offsets, so they may show records that the sample before has counted.
		if intact && grown > 0 {
			return cluster.Known(grown)
		}
		return cluster.Known(0.0)
	}
	if sameCopy {
		after.Growth = grown / records
	}
	known := before.RecordBytes
	switch {
	case intact && !compacted && grown == 0:
		return cluster.Known(0.0) // The next interval's growth holds these records.
	case intact && grown > 0 && (!compacted || !cleaned(before, after)):
		after.RecordBytes = after.Growth
	case known > 0 && (compacted || before.Growth == known):
		// The size is fresh, or it is the only guide, since compaction leaves gaps between offsets.
	case !compacted && steadyAverage(before, after):
		after.RecordBytes = after.average()
	case after.Growth > known*(1-sameGrowth):
		// Records were deleted on request, which frees no space until a whole segment is empty.
		after.RecordBytes = after.Growth
	case known == 0:
		return cluster.Optional[float64]{}
	}
	return cluster.Known(records * after.RecordBytes)
}

// cleaned reports whether compaction has hidden some growth: the log grew by
// less than its records are known to take, and not at the pace of the interval before.
func cleaned(before, after *logSample) bool {
	return after.Growth < before.RecordBytes*(1-sameGrowth) && !near(after.Growth, before.Growth, sameGrowth)
}

// steadyAverage reports whether size ÷ records can be trusted. Retention drops
// whole segments, which keeps it steady. A start in mid-segment inflates it.
func steadyAverage(before, after *logSample) bool {
	return after.average() > 0 && (before.Size == 0 || near(before.average(), after.average(), sameAverage))
}

// average returns the log's bytes for each offset, or 0 for an empty log.
func (l *logSample) average() float64 {
	if l.End <= l.Start {
		return 0
	}
	return float64(l.Size) / float64(l.End-l.Start)
}

func near(a, b, fraction float64) bool { return math.Abs(a-b) <= fraction*max(a, b) }

// read returns the bytes that consumer groups read, from the progress of their commits.
func (v interval) read(before, after *logSample, written float64) (cluster.Optional[float64], gap) {
	if !v.before.HasCommits || !v.after.HasCommits {
		return cluster.Optional[float64]{}, groupsUnread
	}
	recordBytes := after.RecordBytes
	if recordBytes == 0 {
		recordBytes = after.average()
	}
	bytes, followed := 0.0, 0
	for _, now := range after.Commits {
		i := slices.IndexFunc(before.Commits, func(c commit) bool { return c.Group == v.earlierGroup[now.Group] })
		if i < 0 {
			continue
		}
		from := before.Commits[i].Offset
		if now.Offset < from {
			return cluster.Optional[float64]{}, groupReset
		}
		// A group cannot have read what was already gone, nor more than the log has held.
		records := max(0, now.Offset-max(from, before.Start))
		bytes += min(float64(records)*recordBytes, float64(before.Size)+written)
		followed++
	}
	if followed == 0 && len(after.Commits) > 0 {
		return cluster.Optional[float64]{}, groupNew
	}
	return cluster.Known(bytes), noGap
}
