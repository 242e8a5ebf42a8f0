package executor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/text/units"
)

type rateID struct {
	Broker int32  `json:"broker"`
	Key    string `json:"key"`
}

func (id rateID) compare(other rateID) int {
	return cmp.Or(cmp.Compare(id.Broker, other.Broker), cmp.Compare(id.Key, other.Key))
}

// rateClaim is a rate that kbal has set, or was about to.
type rateClaim struct {
	rateID
	// Earlier is the value to restore, or "" for none.
	Earlier string `json:"earlier,omitzero"`
	// Wrote are the values that are kbal's. Any other is someone else's, and stays.
	Wrote []string `json:"wrote"`
	// Borrowed is a value that was found serving someone else's move. It is handed back if that move outlasts kbal's.
	Borrowed string `json:"borrowed,omitzero"`
	// Shared says that the rate was left in place for someone else's move.
	Shared bool `json:"shared,omitzero"`
	// Adopted says that the rate was found with no record of it, so its earlier value is unknown.
	Adopted bool `json:"adopted,omitzero"`
}

// rateState is what this run has done to a rate.
type rateState struct {
	claim *rateClaim
	// confirmed is the value that is known to have been set for the window, and writing the one that awaits Kafka's answer.
	confirmed, writing string
	touched            bool
	// restoring says that the write under way restores the rate, and restoredAt is when Kafka answered it.
	restoring  bool
	restoredAt time.Time
	// deferred says that the rate cannot be restored for now.
	deferred bool
	missing  timer
	busy     bool
}

func (t *throttler) rate(id rateID) *rateState {
	if t.rates[id] == nil {
		t.rates[id] = &rateState{}
	}
	return t.rates[id]
}

func rateText(rate units.Rate) string { return strconv.FormatInt(int64(rate), 10) }

// keepRates sets a broker's rates when a move first needs them, and restores them when the run closes or is no longer throttled.
func (m *machine) keepRates() {
	// running tells the rates that a move needs already from those that one is about to.
	running := map[rateID]bool{}
	starting := map[rateID]bool{}
	for _, f := range m.window {
		for _, id := range m.ratesOf(f) {
			m.throttle.rate(id)
			running[id], starting[id] = running[id] || f.accepted, starting[id] || !f.accepted
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(m.throttle.rates), rateID.compare) {
		r, b := m.throttle.rates[id], m.seen.Broker(id.Broker)
		rate := m.rateFor(id.Broker, id.Key)
		releasing := r.claim != nil && (m.closing.begun() || (rate == units.NoLimit && !r.deferred))
		wanted := running[id] || starting[id]
		r.busy = false
		switch {
		case b == nil || b.Down:
		case b.Configs == nil:
			r.busy = wanted || releasing
		case wanted:
			m.holdRate(id, r, b.Configs[id.Key], rateText(rate), running[id], starting[id])
		case releasing && !m.seen.whole():
			m.throttle.needsWhole = true
		case releasing:
			m.releaseRate(r, b.Configs[id.Key])
		}
	}
}

// holdRate keeps a rate set. A value that someone else has put in its place is left alone.
func (m *machine) holdRate(id rateID, r *rateState, seen, want string, running, starting bool) {
	if !r.touched && !m.claimRate(id, r, seen) {
		return
	}
	if seen != "" {
		r.missing.reset()
	}
	switch {
	case r.confirmed != want:
	case seen != "":
		return
	case !m.seen.extra && running && r.missing.outlasts(pollGap, m.now):
		m.vanished()
	case !starting:
		return
	}
	r.missing.reset()
	r.confirmed, r.restoredAt, r.deferred = "", time.Time{}, false
	m.writeRate(r, want)
}

// claimRate journals the value that a rate has before this run first writes it. It reports false if that takes another look.
func (m *machine) claimRate(id rateID, r *rateState, seen string) bool {
	foreign := seen != "" && (r.claim == nil || !slices.Contains(r.claim.Wrote, seen))
	if foreign && m.throttle.others.values[id] != seen {
		m.throttle.needsWhole, r.busy = true, true
		return false
	}
	if r.claim == nil {
		r.claim = &rateClaim{rateID: id}
	}
	switch {
	case foreign && m.throttle.others.lends(id) && seen != r.claim.Earlier:
		r.claim.Borrowed = seen
		m.tellOnce(Note, "someone else's moves run on the same brokers, and share this change's throttle while it lasts")
	case foreign:
		r.claim.Earlier, r.claim.Adopted = seen, false
	}
	r.claim.Shared, r.touched, m.next.save = false, true, true
	return true
}

func (m *machine) writeRate(r *rateState, value string) {
	if !slices.Contains(r.claim.Wrote, value) {
		r.claim.Wrote, m.next.save = append(r.claim.Wrote, value), true
	}
	r.writing, r.busy = value, true
	m.editRate(r.claim.rateID, value)
}

func (m *machine) editRate(id rateID, value string) {
	edit := admin.ConfigEdit{Op: admin.Set, Key: id.Key, Value: value}
	if value == "" {
		edit.Op = admin.Delete
	}
	m.next.rates[id.Broker] = append(m.next.rates[id.Broker], edit)
}

// releaseRate restores a rate if it is still kbal's and no other move needs it.
func (m *machine) releaseRate(r *rateState, seen string) {
	c, others := r.claim, m.throttle.others
	ours := slices.Contains(c.Wrote, seen)
	r.confirmed = ""
	switch restored := !r.restoredAt.IsZero(); {
	case restored && m.now.Sub(r.restoredAt) < settleTime:
		r.busy = true
	case restored && (seen == c.Earlier || !ours):
		m.forgetRate(r)
	case seen != "" && (others.rates[c.rateID] || (c.Borrowed != "" && others.throttled)):
		m.shareRate(r, seen, ours)
	case c.Adopted && m.listsName(c.rateID):
		m.tell(Note, "broker %d keeps its %s, which a list of throttled replicas needs", c.Broker, c.Key)
		m.forgetRate(r)
	case ours || seen == c.Earlier || (seen == "" && c.Shared):
		// A look that shows the earlier value may be from before kbal's write, so that is restored too.
		r.restoring, r.busy = true, true
		m.editRate(c.rateID, c.Earlier)
	default:
		m.forgetRate(r)
	}
}

// shareRate leaves a rate to someone else's move, with the value that its owner knows it by. Whoever finishes last removes it.
func (m *machine) shareRate(r *rateState, seen string, ours bool) {
	c := r.claim
	m.next.save = m.next.save || !c.Shared
	c.Shared = true
	switch {
	case ours && c.Borrowed != "" && seen != c.Borrowed:
		m.writeRate(r, c.Borrowed)
	case !ours && c.Earlier == "" && seen != c.Borrowed:
		m.forgetRate(r)
	default:
		r.deferred = true
	}
}

func (m *machine) forgetRate(r *rateState) {
	*r, m.next.save = rateState{}, true
}

// listsName reports whether a list, apart from kbal's entries, puts a broker under this rate.
func (m *machine) listsName(id rateID) bool {
	key, ok := map[string]string{admin.LeaderRate: admin.LeaderReplicas, admin.FollowerRate: admin.FollowerReplicas}[id.Key]
	if !ok {
		return false
	}
	for _, topic := range m.seen.Topics {
		entries, _ := splitList(topic.Configs[key])
		if l := m.throttle.lists[listID{topic.Name, key}]; l != nil && l.claim != nil {
			entries = minusEntries(entries, l.claim.Entries)
		}
		for _, entry := range entries {
			if _, broker, ok := parseEntry(entry); (ok && broker == id.Broker) || (entry == everyReplica && holds(m.seen.PartitionsOf(topic.Name), id.Broker)) {
				return true
			}
		}
	}
	return false
}

// ratesEdited takes Kafka's answer to the edits of a broker's rates.
func (m *machine) ratesEdited(broker int32, err error, now time.Time) {
	if err != nil {
		m.failed("set a throttle rate", fmt.Errorf("broker %d: %w", broker, err))
	}
	for _, key := range rateKeys {
		r := m.throttle.rates[rateID{broker, key}]
		if r == nil {
			continue
		}
		if r.writing != "" && err == nil {
			r.confirmed = r.writing
		}
		if r.restoring && (err == nil || errors.Is(err, admin.ErrDenied)) {
			r.restoredAt = now
		}
		r.writing, r.restoring = "", false
	}
}
