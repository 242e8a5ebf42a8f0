package pace

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// watchedPerLeader bounds the partitions that are read in each round. They are the busiest of a scan, which reads
	// every partition once in scanEvery.
	watchedPerLeader = 8
	scanEvery        = time.Minute
	// roundEvery is in no simple ratio to a second. Kafka's quotas go by whole seconds, and so do the bursts of a copy,
	// which a reading in each second could miss every time.
	roundEvery = 618 * time.Millisecond
	// A gap is read again after firstFollowUp, and then at twice the time since the round began, until it has closed.
	firstFollowUp = 25 * time.Millisecond
	// leastRounds is how many readings of a partition a step needs.
	leastRounds = 3
)

type marks = map[cluster.PartitionID]admin.Watermarks

// meter chooses the partitions to read and the times to read them, and keeps the readings of a step.
type meter struct {
	// survey is the latest reading of all topics.
	survey *cluster.Snapshot
	// scanned holds the offsets of the latest scan, and scans counts the scans.
	scanned   marks
	scannedAt time.Time
	scans     int
	// rescans is for how many more steps a scan comes sooner.
	rescans int
	// busy lists the partitions that were written between the last two scans, the busiest first.
	busy    []cluster.PartitionID
	watched map[cluster.PartitionID]*series
	// rounds counts the rounds of this step, of which the latest began at roundAt. The next reading is due at nextAt.
	rounds          int
	roundAt, nextAt time.Time
	// failures holds the latest error of each leader that has failed during this step.
	failures map[int32]error
}

// telling reports whether a partition's gap says anything about the load. With one in-sync replica there is none, and
// under min ISR the high watermark stands still. A hung replica holds it too, whatever is copied.
func telling(s *cluster.Snapshot, p *cluster.Partition) bool {
	return p != nil && !p.Leaderless() && safety.CountInSync(s, p, p.Replicas) > 1 && !safety.HealthOf(s, p).UnderMinISR &&
		!slices.ContainsFunc(p.ISR, func(id int32) bool { return !s.Alive(id) || s.Broker(id).Unresponsive })
}

func (m *meter) roundDue(now time.Time) bool { return now.Sub(m.roundAt) >= roundEvery }

func (m *meter) scanDue(now time.Time) bool {
	return m.survey != nil && m.roundDue(now) && (m.scans < 2 || now.Sub(m.scannedAt) >= scanEvery)
}

// wanted returns the partitions to read now, by their leaders.
func (m *meter) wanted(now time.Time) map[int32][]cluster.PartitionID {
	byLeader := map[int32][]cluster.PartitionID{}
	if !m.scanDue(now) {
		for id, s := range m.watched {
			if m.roundDue(now) || s.waiting() {
				byLeader[s.Leader.Value] = append(byLeader[s.Leader.Value], id)
			}
		}
		return byLeader
	}
	for i := range m.survey.Partitions {
		if p := &m.survey.Partitions[i]; telling(m.survey, p) {
			byLeader[p.Leader.Value] = append(byLeader[p.Leader.Value], p.PartitionID)
		}
	}
	return byLeader
}

// take adds the answer to what wanted returned for the same time.
func (m *meter) take(now time.Time, read marks, failures admin.Failures[int32]) {
	maps.Copy(m.failures, failures)
	if m.scanDue(now) {
		m.rank(now, read)
	}
	round, waiting := m.roundDue(now), false
	if round {
		m.roundAt, m.rounds = now, m.rounds+1
	}
	for id, s := range m.watched {
		if mark, ok := read[id]; ok {
			s.add(now, mark, round)
			waiting = waiting || s.waiting()
		}
	}
	if m.nextAt = m.roundAt.Add(roundEvery); waiting {
		m.nextAt = m.roundAt.Add(min(max(firstFollowUp, 2*now.Sub(m.roundAt)), roundEvery))
	}
}

// rank finds the busy partitions. One whose gap has stood since the last scan is among them. One that could not be
// read stays as busy as it was, and so that leader's failures keep showing.
func (m *meter) rank(now time.Time, read marks) {
	written := map[cluster.PartitionID]int64{}
	for id, mark := range read {
		if before, known := m.scanned[id]; known && mark.End > before.High {
			written[id] = mark.End - before.High
		}
	}
	unread := lists.Filter(m.busy, func(id cluster.PartitionID) bool { _, known := read[id]; return !known })
	m.busy = append(slices.SortedFunc(maps.Keys(written), func(a, b cluster.PartitionID) int {
		return cmp.Or(cmp.Compare(written[b], written[a]), a.Compare(b))
	}), unread...)
	m.scanned, m.scannedAt, m.scans = read, now, m.scans+1
	m.watch()
}

// watch chooses the busiest partitions of each leader. Those that were watched already keep their readings.
func (m *meter) watch() {
	watched, perLeader := map[cluster.PartitionID]*series{}, map[int32]int{}
	for _, id := range m.busy {
		if p := m.survey.Partition(id); telling(m.survey, p) && perLeader[p.Leader.Value] < watchedPerLeader {
			perLeader[p.Leader.Value]++
			watched[id] = cmp.Or(m.watched[id], &series{Partition: p})
		}
	}
	m.watched = watched
}

// finish ends a step with a new survey. It returns the series that tell of the step, and the leaders that could not be
// read. A partition that has lost a replica or changed its leader meanwhile has waited for that, and is left out.
func (m *meter) finish(survey *cluster.Snapshot) (measured []*series, unread map[int32]error) {
	unread, m.failures = m.failures, map[int32]error{}
	for _, id := range slices.SortedFunc(maps.Keys(m.watched), cluster.PartitionID.Compare) {
		s, p := m.watched[id], survey.Partition(id)
		if len(s.readings) >= leastRounds {
			delete(unread, s.Leader.Value)
			if telling(survey, p) && p.Leader == s.Leader && lists.Without(s.ISR, p.ISR) == nil {
				measured = append(measured, s)
			}
		}
	}
	maps.DeleteFunc(unread, func(id int32, _ error) bool { return !survey.Alive(id) })
	// It takes two scans to find the busy partitions of a leader that answers again.
	if len(unread) > 0 {
		m.rescans = 2
	}
	if m.rescans > 0 || m.busy == nil {
		m.scannedAt, m.rescans = time.Time{}, max(0, m.rescans-1)
	}
	m.survey, m.watched, m.rounds = survey, nil, 0
	m.watch()
	return measured, unread
}
