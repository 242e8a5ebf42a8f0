package executor

import (
	"maps"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

var (
	rateKeys = []string{admin.LeaderRate, admin.FollowerRate, admin.LogDirRate}
	listKeys = []string{admin.LeaderReplicas, admin.FollowerReplicas}
)

// throttler is what a run knows of the throttles, beyond the journal's claims on them.
type throttler struct {
	rates map[rateID]*rateState
	lists map[listID]*listState
	// others is what other people's moves needed at the last look at all topics.
	others *demand
	// needsWhole asks for such a look.
	needsWhole bool
	// reserved counts the bytes that this step is to add to each topic's lists.
	reserved map[string]int
	// vanishedAt is when throttles were last found removed by someone else.
	vanishedAt time.Time
}

func newThrottler(j *journal) throttler {
	t := throttler{rates: map[rateID]*rateState{}, lists: map[listID]*listState{}, reserved: map[string]int{}}
	for _, claim := range j.Rates {
		t.rate(claim.rateID).claim = claim
	}
	for _, claim := range j.Lists {
		t.list(claim.listID).claim = claim
	}
	return t
}

// rateFor returns the rate that the change wants for a setting of a broker.
func (m *machine) rateFor(broker int32, key string) units.Rate {
	var own units.Rate
	rate := m.change.Rate
	switch key {
	case admin.LeaderRate:
		own = m.settings.Brokers[broker].LeaderRate
	case admin.FollowerRate:
		own = m.settings.Brokers[broker].FollowerRate
	default:
		if m.change.LogDirRate == nil {
			return rate
		}
		if own = units.Rate(*m.change.LogDirRate); !m.change.Capped {
			return own
		}
	}
	switch {
	case rate == units.NoLimit || own == units.NoLimit:
		return rate
	case m.change.Capped:
		return min(rate, own)
	}
	return own
}

// ratesOf returns the rates that a move needs on live brokers.
func (m *machine) ratesOf(f *flight) []rateID {
	var ids []rateID
	for _, broker := range slices.Concat(f.leaders, f.followers) {
		ids = append(ids, rateID{broker, admin.LeaderRate}, rateID{broker, admin.FollowerRate})
	}
	for _, c := range f.copies {
		if f.LogDirOn(c.broker) != "" && !f.undo {
			ids = append(ids, rateID{c.broker, admin.LogDirRate})
		}
	}
	return slices.DeleteFunc(ids, func(id rateID) bool {
		return !m.seen.Alive(id.Broker) || m.rateFor(id.Broker, id.Key) == units.NoLimit
	})
}

// entriesOf returns the entries that a move needs in a list of its topic.
func (m *machine) entriesOf(f *flight, key string) []string {
	brokers := f.leaders
	if key == admin.FollowerReplicas {
		brokers = f.followers
	}
	if m.change.Rate == units.NoLimit {
		return nil
	}
	return entriesFor(f.Number, brokers)
}

func (m *machine) leavesThrottles() bool {
	return m.errand.preserve || (m.change.Foreign && !m.closing.begun())
}

// keepThrottles sets the throttles that the window needs, and takes back kbal's others.
func (m *machine) keepThrottles() {
	t := &m.throttle
	if m.seen.whole() {
		t.others = demandOf(m.seen.Snapshot, func(id cluster.PartitionID) bool { return m.flying[id] == nil })
		t.needsWhole = false
	}
	clear(t.reserved)
	if m.leavesThrottles() {
		return
	}
	m.keepLists()
	m.keepRates()
	m.journal.Lists, m.journal.Rates = nil, nil
	for _, id := range slices.SortedFunc(maps.Keys(t.lists), listID.compare) {
		if claim := t.lists[id].claim; claim != nil {
			m.journal.Lists = append(m.journal.Lists, claim)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(t.rates), rateID.compare) {
		if claim := t.rates[id].claim; claim != nil {
			m.journal.Rates = append(m.journal.Rates, claim)
		}
	}
}

// throttled reports whether Kafka has confirmed every throttle that the move needs.
func (m *machine) throttled(f *flight) bool {
	for _, id := range m.ratesOf(f) {
		if r := m.throttle.rates[id]; r == nil || r.confirmed != rateText(m.rateFor(id.Broker, id.Key)) {
			return false
		}
	}
	for _, key := range listKeys {
		l := m.throttle.lists[listID{f.Topic, key}]
		if slices.ContainsFunc(m.entriesOf(f, key), func(entry string) bool { return l == nil || !l.placed[entry] }) {
			return false
		}
	}
	return true
}

// withholdUnthrottled takes from a step's actions the starts whose throttles could not be written.
// A move starts copying once it is accepted, so it never goes ahead of them.
func (m *machine) withholdUnthrottled(a *actions) {
	maps.DeleteFunc(a.targets, func(id cluster.PartitionID, _ []int32) bool { return !m.flying[id].undo && !m.throttled(m.flying[id]) })
	maps.DeleteFunc(a.dirs, func(replica admin.Replica, _ string) bool {
		f := m.flying[replica.PartitionID]
		return !f.undo && !m.throttled(f)
	})
}

// vanished notes that someone removed a throttle that a running move needs. Twice is no accident, and kbal does not fight.
func (m *machine) vanished() {
	t := &m.throttle
	switch {
	case t.vanishedAt.IsZero():
		m.tell(Warning, "someone removed a throttle from the running moves; kbal puts it back")
	case m.now.Sub(t.vanishedAt) <= m.settings.Poll+settleTime/2:
		// The rest of the same removal, seen a poll later.
		return
	case m.halt == nil:
		m.tell(Warning, "a throttle was removed again, so no more moves start; those in flight finish")
		m.halt = fault.Escalate("something keeps removing kbal's throttles").
			WithHint("stop what resets topic or broker configs (such as Strimzi's topic operator, or kafka-reassign-partitions --verify), then run kbal execute again")
	}
	t.vanishedAt = m.now
}

// throttlesBusy reports whether a write to a throttle is still to be made or confirmed.
func (m *machine) throttlesBusy() bool {
	if m.leavesThrottles() {
		return false
	}
	for _, l := range m.throttle.lists {
		if l.busy {
			return true
		}
	}
	for _, r := range m.throttle.rates {
		if r.busy {
			return true
		}
	}
	return m.throttle.needsWhole
}
