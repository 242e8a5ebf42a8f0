package load

import (
	"math"
	"slices"
	"strings"

	"github.com/kbal/kbal/pkg/cluster"
)

// interval is the time between two samples.
type interval struct{ before, after *sample }

// traffic is the bytes that producers wrote to a partition, and that consumers read from it, in an interval.
type traffic struct {
	in, out cluster.Optional[float64]
	gap     gap
}

// measure returns one partition's traffic. It stores what it learns about record sizes in the later sample.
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
		return traffic{gap: noAnswer}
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
		i, found := slices.BinarySearchFunc(before.Commits, v.after.Groups[now.Group], func(c commit, group string) int {
			return strings.Compare(v.before.Groups[c.Group], group)
		})
		if !found {
			continue
		}
		from := before.Commits[i].Offset
		if now.Offset < from {
			return cluster.Optional[float64]{}, groupReset
		}
		// A group cannot have read records that were already deleted, nor more bytes than the log has held.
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

// Two figures count as equal if they differ by no more than these fractions.
const (
	sameGrowth  = 0.1
	sameAverage = 0.2
)

// longLog is how many intervals' worth of records a log must hold for its average record size to be reliable.
const longLog = 10

// written returns the bytes that producers wrote. If nothing left the log in the interval, that is the log's growth.
// Otherwise it is the number of new records times the size of a record.
func written(before, after *logSample, compacted bool) cluster.Optional[float64] {
	records, grown := float64(after.End-before.End), float64(after.Size-before.Size)
	sameCopy := after.Leader == before.Leader
	if records == 0 {
		after.Growth = before.Growth
		// Sizes are read just before offsets, so this growth can be from records that the earlier sample counted.
		if sameCopy && after.Start == before.Start && grown > 0 {
			return cluster.Known(grown)
		}
		return cluster.Known(0.0)
	}
	if sameCopy {
		after.Growth = grown / records
	}
	after.Purged, after.AverageHeld = before.Purged || looksPurged(before, after), averageHolds(before, after)
	switch {
	case compacted || after.Purged:
		// Size and offsets no longer describe the same records, so only growth gives the size of a record.
		if after.Growth > 0 && !lostBytes(before, after) {
			after.RecordBytes = after.Growth
		}
	case sameCopy && after.Start == before.Start && grown >= 0:
		if grown > 0 {
			after.RecordBytes = after.Growth
		}
		return cluster.Known(grown)
	case before.RecordBytes > 0 && before.RecordBytes == before.Growth:
		// The previous interval measured the size directly, which is better than an average over the whole log.
	case after.AverageHeld && (before.AverageHeld || !mayBePurged(before, after)):
		after.RecordBytes = after.average()
	}
	return cluster.Optional[float64]{Value: records * after.RecordBytes, Known: after.RecordBytes > 0}
}

// lostBytes reports whether bytes seem to have left the log: it grew by less than the known size of its new records,
// and not at the pace of the previous interval.
func lostBytes(before, after *logSample) bool {
	return after.Growth < before.RecordBytes*(1-sameGrowth) && !near(after.Growth, before.Growth, sameGrowth)
}

// looksPurged reports whether records are being deleted on request, as Kafka Streams does. The start offset then moves
// while the log keeps growing, because the deleted records stay in their segment.
func looksPurged(before, after *logSample) bool {
	return after.Start > before.Start && after.Growth > 0 && near(after.Growth, before.Growth, sameAverage) &&
		!averageHolds(before, after)
}

// mayBePurged reports whether a steady average could be chance, so that it must hold twice in a row. A purged log that
// has gained a few records looks like a log under retention whose records are many times too large.
func mayBePurged(before, after *logSample) bool {
	replaced := after.records() < after.End-before.End
	return replaced && after.Growth > 0 && (before.Growth == 0 || near(after.Growth, before.Growth, sameAverage))
}

// averageHolds reports whether size divided by records is the size of a record. Retention drops whole segments, which
// keeps that ratio steady. A start offset inside a segment inflates it, most of all in a short log.
func averageHolds(before, after *logSample) bool {
	average := after.average()
	switch {
	case average == 0:
		return false
	case before.Size == 0:
		return after.Start == before.Start
	case !near(before.average(), average, sameAverage):
		return false
	case after.records() >= longLog*(after.End-before.End), after.Leader != before.Leader:
		return true
	}
	gained, grown := float64(after.records()-before.records()), float64(after.Size-before.Size)
	return near(gained*average, grown, sameAverage) && near(before.average(), average, sameGrowth/2)
}

func (l *logSample) records() int64 { return l.End - l.Start }

// average returns the log's bytes per offset, or 0 for an empty log.
func (l *logSample) average() float64 {
	if l.records() <= 0 {
		return 0
	}
	return float64(l.Size) / float64(l.records())
}

func near(a, b, fraction float64) bool {
	return math.Abs(a-b) <= fraction*max(math.Abs(a), math.Abs(b))
}
