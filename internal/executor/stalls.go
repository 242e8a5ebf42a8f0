package executor

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// mostStalls is how many stalls the journal keeps.
const mostStalls = 100

// gauge tells whether a move gains. A throttled broker sends in bursts, so it compares readings that are far apart.
type gauge struct {
	mark reading
	// stall has a cause while the move is stalled.
	stall Stall
	// outrun says that the partition grows as fast as it is copied.
	outrun bool
	// written and copied are then its rates in bytes per second, and followers counts those that fetch it.
	written, copied float64
	followers       int
	// reported is the kind of cause that was last told.
	reported string
}

type reading struct {
	at        time.Time
	size, got int64
}

func (g *gauge) stalled() bool { return g.stall.Cause != "" }

// gaugeFlight reads how much of a move has arrived, and whether it has stalled.
func (m *machine) gaugeFlight(f *flight, p *cluster.Partition) {
	now, measured := m.read(f, p)
	blockage := m.blockage(f, p)
	f.blocked = blockage != ""
	g := &f.gauge
	if g.mark.at.IsZero() {
		g.mark = now
	}
	grown, copied := now.size-g.mark.size, now.got-g.mark.got
	gained := copied > grown*int64(len(f.copies)) || (!measured && f.accepted && !f.blocked)
	elapsed := m.now.Sub(g.mark.at)
	switch {
	case gained && (!g.outrun || elapsed >= m.settings.StallAfter):
		*g = gauge{mark: now}
		m.change.LastGain = m.now.UTC()
	case elapsed >= m.settings.StallAfter:
		g.outrun = !f.blocked && f.accepted && grown > 0
		g.written, g.copied = float64(grown)/elapsed.Seconds(), float64(copied)/elapsed.Seconds()/float64(max(1, len(f.copies)))
		g.followers = max(1, len(p.Replicas)-1)
		g.stall = Stall{PartitionID: f.PartitionID, Since: cmp.Or(g.stall.Since, g.mark.at.UTC()), Cause: cmp.Or(blockage, m.idleText(f))}
		g.mark = now
	}
}

// read updates the bytes that each copy has got, and reports whether the brokers tell them.
func (m *machine) read(f *flight, p *cluster.Partition) (reading, bool) {
	now, measured := reading{at: m.now, size: f.size}, p.SizeBytes.Known
	for i := range f.copies {
		c := &f.copies[i]
		got := c.got
		if d, ok := m.seen.dirMoves[f.replicaOn(c.broker)]; ok && c.local {
			got = d.Bytes
		} else if at := slices.Index(p.Replicas, c.broker); at >= 0 && at < len(p.ReplicaBytes) && (!c.local || p.LogDirOn(c.broker) == c.dir) {
			got = p.ReplicaBytes[at].Or(got)
		}
		if !f.gauge.mark.at.IsZero() {
			m.meter.copied += max(0, got-c.got)
		}
		c.got = got
		now.got += got
	}
	return now, measured
}

// blockage returns what keeps a move from ending at any rate, or "".
func (m *machine) blockage(f *flight, p *cluster.Partition) string {
	if p.Leaderless() {
		return "its leader is gone, so there is nothing to copy from"
	}
	if down := downAmong(m.seen.Snapshot, p.Adding); down != nil {
		return "its target " + downText(down)
	}
	copying := slices.ContainsFunc(p.Adding, func(id int32) bool { return !p.InSync(id) })
	if down := downAmong(m.seen.Snapshot, f.needs()); down != nil && !copying {
		return "its target " + downText(down)
	}
	if failed := minus(filter(p.Offline, m.seen.Alive), minus(p.Offline, f.Replicas)); failed != nil {
		return "its replica is on a failed disk of " + words.Brokers(failed)
	}
	return ""
}

const outrunOpening = "it cannot finish"

// explainOutrun words the stalls that producers cause. What in-sync followers fetch counts
// against a source's throttle too, so the rate that it suggests is twice what all that comes to.
func (m *machine) explainOutrun() {
	outrun := filter(m.window, func(f *flight) bool { return f.gauge.outrun && f.gauge.written > 0 })
	load := map[laneID]float64{}
	for _, f := range outrun {
		load[laneID{f.source, outbound}] += f.gauge.written * float64(f.gauge.followers)
		for _, c := range f.copies {
			load[laneID{c.broker, inbound}] += f.gauge.written
		}
	}
	enough := float64(m.change.Rate)
	for _, bytesPerSec := range load {
		enough = max(enough, bytesPerSec)
	}
	const megabyte = 1e6
	for _, f := range outrun {
		g := &f.gauge
		if g.copied == 0 && load[laneID{f.source, outbound}] < float64(m.change.Rate)/2 {
			// So few writes are not what holds the move back.
			continue
		}
		g.stall.Cause = fmt.Sprintf("%s: producers write %s and it is copied at %s", outrunOpening, units.Speed(g.written), units.Speed(g.copied))
		if m.change.Rate != units.NoLimit {
			g.stall.Cause += fmt.Sprintf(" under a throttle of %s; raise it with: kbal throttle %.0fMB", m.change.Rate, math.Ceil(2*enough/megabyte))
		}
	}
}

func (m *machine) idleText(f *flight) string {
	switch {
	case f.lastErr != nil:
		return fmt.Sprintf("its requests fail (%v)", f.lastErr)
	case !f.accepted && !m.throttled(f):
		return "its throttle cannot be set, and it does not start without one"
	case m.rateFor(f.source, admin.LeaderRate) == units.NoLimit:
		return "nothing is copied, although its brokers are up"
	}
	return fmt.Sprintf("nothing is copied under a throttle of %s", m.change.Rate)
}

// recallStalls carries stalls over from the last run, so that they keep their age.
func (m *machine) recallStalls() {
	for _, stall := range m.change.Stalls {
		if f := m.flying[stall.PartitionID]; f != nil {
			f.gauge.stall, f.gauge.outrun = stall, strings.HasPrefix(stall.Cause, outrunOpening)
			f.gauge.reported = recalled
		}
	}
}

// recalled marks a stall that this run has not confirmed yet.
const recalled = "recalled"

// reportStalls tells of each stall once for each cause, and lists them in the journal.
func (m *machine) reportStalls() {
	m.explainOutrun()
	var stalls []Stall
	news := map[string][]cluster.PartitionID{}
	note := func(stall Stall, reported *string) {
		stalls = append(stalls, stall)
		kind, _, _ := strings.Cut(stall.Cause, ":")
		if *reported != kind && (*reported != recalled || m.now.Sub(m.meter.began) > m.settings.StallAfter) {
			*reported = kind
			news[stall.Cause] = append(news[stall.Cause], stall.PartitionID)
		}
	}
	for _, f := range m.window {
		if f.gauge.stalled() {
			note(f.gauge.stall, &f.gauge.reported)
		}
	}
	for _, w := range m.waits {
		if m.now.Sub(w.Since) >= m.settings.StallAfter {
			note(w.Stall, &w.reported)
		}
	}
	for _, text := range byCause(news) {
		m.tell(Warning, "stalled: %s", text)
	}
	slices.SortFunc(stalls, func(a, b Stall) int { return a.Compare(b.PartitionID) })
	m.next.save = m.next.save || len(news) > 0 || len(stalls) != m.change.Progress.Stalled
	m.change.Progress.Stalled, m.change.Stalls = len(stalls), stalls[:min(len(stalls), mostStalls)]
}

// byCause returns a line such as "t-0 and t-1: broker 4 is down" for each cause.
func byCause(partitions map[string][]cluster.PartitionID) []string {
	var lines []string
	for _, cause := range slices.Sorted(maps.Keys(partitions)) {
		slices.SortFunc(partitions[cause], cluster.PartitionID.Compare)
		lines = append(lines, words.List(partitions[cause])+": "+cause)
	}
	return lines
}

// hopeless reports whether every move that could run has stalled for too long.
func (m *machine) hopeless() bool {
	if m.paused && len(m.window) == 0 {
		m.change.LastGain = m.now.UTC()
	}
	return m.change.Progress.Stalled > 0 &&
		m.now.Sub(m.change.LastGain) >= m.settings.GiveUpAfter &&
		m.now.Sub(m.meter.began) > m.settings.StallAfter+m.settings.Poll &&
		!slices.ContainsFunc(m.window, func(f *flight) bool { return f.sent && !f.gauge.stalled() })
}
