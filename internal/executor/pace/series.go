package pace

import (
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
)

// series is the readings of one partition during a step, one for each round.
type series struct {
	*cluster.Partition
	readings []reading
	// closed counts the readings whose gaps have closed.
	closed int
}

type reading struct {
	admin.Watermarks
	at time.Time
	// stood is for how long the high watermark has been seen to stay below this End.
	stood time.Duration
}

func (s *series) waiting() bool { return s.closed < len(s.readings) }

// add takes the reading of a new round, or a follow-up.
func (s *series) add(now time.Time, mark admin.Watermarks, round bool) {
	if round {
		s.readings = append(s.readings, reading{Watermarks: mark, at: now})
	}
	for s.waiting() && s.readings[s.closed].End <= mark.High {
		s.closed++
	}
	for i := s.closed; i < len(s.readings); i++ {
		s.readings[i].stood = now.Sub(s.readings[i].at)
	}
}

// waitOf returns how long the records of some partitions have waited, and false if none was written or waiting. It is
// the greater of two figures.
//
// By Little's law, the mean wait is the mean gap divided by the rate of writes. The round with the largest gaps is left
// out of that. A producer that sends one large batch a second would otherwise look as if it waited for long, whenever a
// round happened to fall between the batch and its replication.
//
// But a broker takes one request of a connection at a time. While one write waits, those behind it are in no log, and
// the gap stays small. They wait for as long as the gap stands, so the second figure is the mean of that.
func waitOf(all []*series) (wait time.Duration, known bool) {
	var written int64
	waited, stood := map[time.Time]float64{}, map[time.Time]time.Duration{}
	for _, s := range all {
		for i, r := range s.readings {
			if stood[r.at] = max(stood[r.at], r.stood); i > 0 {
				before := s.readings[i-1]
				written += max(0, r.End-before.End)
				waited[r.at] += float64(r.End-r.High) * float64(r.at.Sub(before.at))
			}
		}
	}
	if written > 0 {
		sums := slices.Sorted(maps.Values(waited))
		kept := float64(len(sums) - 1)
		wait = time.Duration(lists.Sum(sums[:len(sums)-1]) * (kept + 1) / kept / float64(written))
	}
	var standing time.Duration
	for _, longest := range stood {
		standing += longest / time.Duration(len(stood))
	}
	return max(wait, standing), written > 0 || standing > 0
}
