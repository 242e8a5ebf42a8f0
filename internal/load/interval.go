package load

import (
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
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
	after.RecordBytes, after.Growth, after.Purged, after.AverageHeld = 0, 0, false, false
	if was.ID.differs(now.ID) {
		return traffic{gap: recreated}
	}
	var before logSample
	if number < len(was.Logs) {
		before = was.Logs[number]
	}
	after.RecordBytes, after.Purged = before.RecordBytes, before.Purged
	switch {
	case !after.Seen:
		return traffic{gap: unanswered}
	case !before.Seen:
		return traffic{gap: firstSample}
	case after.End < before.End:
		after.RecordBytes, after.Purged = 0, false
		return traffic{gap: offsetsReset}
	}
	in := written(&before, after, now.mayCompact(after.Start != before.Start))
	if !in.Known {
		return traffic{gap: sizeUnknown}
	}
	out, why := v.read(&before, after, in.Value)
	return traffic{in: in, out: out, gap: why}
}

// read returns the bytes that consumer groups read, from the progress of their commits.
func (v interval) read(before, after *logSample, written float64) (cluster.Optional[float64], gap) {
	if !v.before.HasCommits || !v.after.HasCommits {
		return cluster.Optional[float64]{}, groupsUnread
	}
	recordBytes := after.RecordBytes
	if recordBytes == 0 && !after.Purged {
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
		if records > 0 && recordBytes == 0 {
			return cluster.Optional[float64]{}, readSizeUnknown
		}
		bytes += min(float64(records)*recordBytes, float64(before.Size)+written)
		followed++
	}
	if followed == 0 && len(after.Commits) > 0 {
		return cluster.Optional[float64]{}, groupNew
	}
	return cluster.Known(bytes), noGap
}
