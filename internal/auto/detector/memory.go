package detector

import (
	"slices"
	"time"

	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// clockSkew is how far the clocks of hosts that share a memory may differ. Within it, time stands still.
	clockSkew = time.Minute
	// mostRemembered and mostMoves keep the memory within one state record.
	mostRemembered = 250
	mostMoves      = 250
)

// Memory is what one look hands to the next. The zero value knows nothing, so
// that every grace period starts afresh.
type Memory struct {
	LookedAt time.Time `json:"looked_at"`
	// RewoundFrom is the time from which the clock jumped back, until the clock gets there again.
	RewoundFrom time.Time `json:"rewound_from,omitzero"`
	// Racks is each broker's last known rack. Kafka forgets it while the broker is down.
	Racks map[int32]string `json:"racks,omitempty"`
	// Open lists the anomalies that have not ended.
	Open []Anomaly `json:"open,omitempty"`
	// Moves is the progress of the moves under way, by partition.
	Moves map[string]Progress `json:"moves,omitempty"`
}

// Progress is the least that a move has had left to copy, and since when.
type Progress struct {
	BytesLeft cluster.Optional[int64] `json:"bytes_left,omitzero"`
	Since     time.Time               `json:"since"`
}

// at returns the memory as of now. A clock that jumps back restarts every
// wait. So does passing the time that it jumped from, since that may be the
// same clock put right, which would otherwise cut the waits short.
func (m Memory) at(now time.Time) Memory {
	now = now.UTC()
	jumpedBack := m.LookedAt.Sub(now) > clockSkew
	caughtUp := !m.RewoundFrom.IsZero() && !now.Before(m.RewoundFrom)
	switch {
	case jumpedBack && m.RewoundFrom.IsZero():
		m.RewoundFrom = m.LookedAt
	case caughtUp:
		m.RewoundFrom = time.Time{}
	}
	if jumpedBack || now.After(m.LookedAt) {
		m.LookedAt = now
	}
	m.Open = slices.Clone(m.Open)
	for i := range m.Open {
		if a := &m.Open[i]; jumpedBack || caughtUp || a.Since.IsZero() || a.Since.After(m.LookedAt) {
			a.Since = m.LookedAt
		}
	}
	if jumpedBack || caughtUp {
		m.Moves = nil
	}
	return m
}

// date gives each anomaly the time when it was first seen, and makes them the
// open ones. What a silent source found earlier stays open. Where there are
// too many to remember, warnings that are new wait for room.
func (m *Memory) date(found []Anomaly, silent []string) {
	since := make(map[string]time.Time, len(m.Open))
	for i := range m.Open {
		since[m.Open[i].ID()] = m.Open[i].Since
	}
	open := slices.DeleteFunc(m.Open, func(a Anomaly) bool {
		return !slices.Contains(silent, a.Source) && !slices.Contains(silent, a.ID())
	})
	var critical, fresh []Anomaly
	for i := range found {
		a := &found[i]
		first, known := since[a.ID()]
		if a.Since = m.LookedAt; known {
			a.Since = first
		}
		switch {
		case a.Severity == Critical:
			critical = append(critical, *a)
		case known:
			open = append(open, *a)
		default:
			fresh = append(fresh, *a)
		}
	}
	open = slices.Concat(critical, open, fresh)
	m.Open = open[:min(len(open), mostRemembered)]
}

func (m *Memory) withRacks(s *cluster.Snapshot) *cluster.Snapshot {
	filled := *s
	filled.Brokers = slices.Clone(s.Brokers)
	for i := range filled.Brokers {
		if b := &filled.Brokers[i]; b.Down && b.Rack == "" {
			b.Rack = m.Racks[b.ID]
		}
	}
	return &filled
}

func racksOf(s *cluster.Snapshot) map[int32]string {
	racks := map[int32]string{}
	for _, b := range s.Brokers {
		if b.Rack != "" {
			racks[b.ID] = b.Rack
		}
	}
	return racks
}
