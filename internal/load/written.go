package load

import (
	"math"

	"github.com/kbal/kbal/pkg/cluster"
)

// How far two figures may differ, as a fraction, and still confirm each other.
const (
	sameGrowth  = 0.1
	sameAverage = 0.2
)

// longLog is how many intervals' worth of records make a log's average size of a record reliable.
const longLog = 10

// written returns the bytes that producers wrote. That is the log's growth if nothing
// left the log meanwhile, and otherwise the number of new records times a record's size.
func written(before, after *logSample, compacted bool) cluster.Optional[float64] {
	records, grown := float64(after.End-before.End), float64(after.Size-before.Size)
	sameCopy := after.Leader == before.Leader
	if records == 0 {
		after.Growth = before.Growth
		// Sizes are read a moment before offsets, so they may show records that the sample before has counted.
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
		// Size and offsets no longer describe the same records, so only growth tells a record's size.
		if after.Growth > 0 && !hidesGrowth(before, after) {
			after.RecordBytes = after.Growth
		}
	case sameCopy && after.Start == before.Start && grown >= 0:
		if grown > 0 {
			after.RecordBytes = after.Growth
		}
		return cluster.Known(grown)
	case before.RecordBytes > 0 && before.RecordBytes == before.Growth:
		// The interval before has just measured the size, which beats an average over the whole log.
	case after.AverageHeld && (before.AverageHeld || !mayBePurged(before, after)):
		after.RecordBytes = after.average()
	}
	return cluster.Optional[float64]{Value: records * after.RecordBytes, Known: after.RecordBytes > 0}
}

// hidesGrowth reports whether bytes seem to have left the log: it grew by less
// than its new records are known to take, and not at the pace of the interval before.
func hidesGrowth(before, after *logSample) bool {
	return after.Growth < before.RecordBytes*(1-sameGrowth) && !near(after.Growth, before.Growth, sameGrowth)
}

// looksPurged reports whether records are being deleted on request, as Kafka
// Streams does: the start moves, and yet the log keeps growing with no more records in it.
func looksPurged(before, after *logSample) bool {
	return after.Start > before.Start && after.Growth > 0 && near(after.Growth, before.Growth, sameAverage) && !averageHolds(before, after)
}

// mayBePurged reports whether a steady average may be chance, unless it holds twice running. A purged
// log with a few more records than at the sample before passes for one under retention, with records many times too large.
func mayBePurged(before, after *logSample) bool {
	replaced := after.records() < after.End-before.End
	return replaced && after.Growth > 0 && (before.Growth == 0 || near(after.Growth, before.Growth, sameAverage))
}

// averageHolds reports whether size ÷ records is a record's size. Retention drops whole
// segments, which keeps that steady. A start in mid-segment inflates it, and most in a short log.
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
	gained := float64(after.records() - before.records())
	return near(gained*average, float64(after.Size-before.Size), sameAverage) && near(before.average(), average, sameGrowth/2)
}

func (l *logSample) records() int64 { return l.End - l.Start }

// average returns the log's bytes for each offset, or 0 for an empty log.
func (l *logSample) average() float64 {
	if l.records() <= 0 {
		return 0
	}
	return float64(l.Size) / float64(l.records())
}

func near(a, b, fraction float64) bool {
	return math.Abs(a-b) <= fraction*max(math.Abs(a), math.Abs(b))
}
