package executor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	everyReplica = "*"
	// mostListBytes stays under the 32,767 bytes that Kafka allows a value.
	mostListBytes = 32_000
)

type listID struct {
	Topic string `json:"topic"`
	Key   string `json:"key"`
}

func (id listID) compare(other listID) int {
	return cmp.Or(cmp.Compare(id.Topic, other.Topic), cmp.Compare(id.Key, other.Key))
}

// listClaim is kbal's part of a list of throttled replicas.
type listClaim struct {
	listID
	TopicID string `json:"topic_id,omitzero"`
	// Entries are those that kbal added, or was about to. The list's others are not its to remove.
	Entries []string `json:"entries,omitempty"`
	// WasEmpty says that the topic had the setting before, with no entries.
	WasEmpty bool `json:"was_empty,omitzero"`
}

// listState is what this run has done to a list.
type listState struct {
	claim *listClaim
	// placed holds the wanted entries that are known to have been in the list.
	placed map[string]bool
	// missed holds the time at which a placed entry was first not seen.
	missed map[string]time.Time
	// removed holds the time at which Kafka confirmed the removal of a claimed entry.
	removed map[string]time.Time
	// adding and removing await Kafka's answer.
	adding, removing []string
	// emptied says that kbal's last write may have left the list empty.
	emptied   bool
	writtenAt time.Time
	gone      timer
	busy      bool
}

func (t *throttler) list(id listID) *listState {
	if t.lists[id] == nil {
		t.lists[id] = &listState{placed: map[string]bool{}, missed: map[string]time.Time{}, removed: map[string]time.Time{}}
	}
	return t.lists[id]
}

func entriesFor(partition int32, brokers []int32) []string {
	var entries []string
	for _, broker := range brokers {
		entries = append(entries, strconv.Itoa(int(partition))+":"+strconv.Itoa(int(broker)))
	}
	return entries
}

// parseEntry reads "partition:broker".
func parseEntry(entry string) (partition, broker int32, ok bool) {
	left, right, _ := strings.Cut(entry, ":")
	p, errP := strconv.ParseInt(left, 10, 32)
	b, errB := strconv.ParseInt(right, 10, 32)
	return int32(p), int32(b), errP == nil && errB == nil
}

// splitList returns a list's entries, and whether it has an empty one, which makes Kafka ignore them all.
func splitList(value string) (entries []string, broken bool) {
	if strings.TrimSpace(value) == "" {
		return nil, false
	}
	for entry := range strings.SplitSeq(value, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			broken = true
		} else {
			entries = append(entries, entry)
		}
	}
	return entries, broken
}

// reserveListRoom reports whether the topic's lists can take the move's entries.
func (m *machine) reserveListRoom(f *flight) bool {
	need, used := 0, 0
	for _, key := range listKeys {
		need = max(need, len(strings.Join(m.entriesOf(f, key), ","))+1)
		used = max(used, len(m.seen.Topic(f.Topic).Configs[key]))
	}
	if need > 1 && used+m.throttle.reserved[f.Topic]+need > mostListBytes {
		return false
	}
	m.throttle.reserved[f.Topic] += need
	return true
}

func (m *machine) keepLists() {
	wanted := map[listID][]string{}
	for _, f := range m.window {
		for _, key := range listKeys {
			if entries, id := m.entriesOf(f, key), (listID{f.Topic, key}); entries != nil {
				wanted[id] = append(wanted[id], entries...)
				m.throttle.list(id)
			}
		}
	}
	for id, l := range m.throttle.lists {
		if !m.seen.covers(id.Topic) {
			continue
		}
		switch topic := m.seen.Topic(id.Topic); {
		case topic == nil && !l.gone.outlasts(2*settleTime, m.now):
			l.busy = true
		case topic == nil || topic.Deleting || (l.claim != nil && recreated(topic, l.claim.TopicID)):
			m.next.save = true
			delete(m.throttle.lists, id)
		case topic.Configs == nil:
			l.busy = true
		default:
			l.gone.reset()
			m.keepList(id, l, topic, wanted[id])
		}
	}
}

// keepList brings kbal's part of one list to the wanted entries.
func (m *machine) keepList(id listID, l *listState, topic *cluster.Topic, wanted []string) {
	value, isSet := topic.Configs[id.Key]
	entries, broken := splitList(value)
	want, have := setOf(wanted), setOf(entries)
	maps.DeleteFunc(l.placed, func(entry string, _ bool) bool { return !want[entry] })
	maps.DeleteFunc(l.missed, func(entry string, _ time.Time) bool { return !want[entry] })
	if have[everyReplica] {
		m.next.save = m.next.save || l.claim != nil
		l.claim, l.placed, l.busy = nil, want, false
		if wanted == nil {
			delete(m.throttle.lists, id)
		}
		return
	}
	broken = broken && wanted != nil
	l.adding = m.missingEntries(l, wanted, have, broken)
	if l.adding != nil && l.claim == nil {
		l.claim = &listClaim{listID: id, TopicID: topic.ID, WasEmpty: isSet && entries == nil}
	}
	if l.claim == nil {
		if l.busy = false; wanted == nil {
			delete(m.throttle.lists, id)
		}
		return
	}
	claimed := setOf(l.claim.Entries)
	for _, entry := range l.adding {
		if delete(l.removed, entry); !claimed[entry] && !have[entry] {
			l.claim.Entries, claimed[entry], m.next.save = append(l.claim.Entries, entry), true, true
		}
	}
	stubborn := m.spareEntries(id, l, want, have)
	m.editList(id, l, listView{entries: entries, wanted: wanted, isSet: isSet, rewrite: broken || stubborn})
}

// missingEntries returns the wanted entries to write. One that was there before must be missed at two polls running.
func (m *machine) missingEntries(l *listState, wanted []string, have map[string]bool, broken bool) []string {
	var missing []string
	for _, entry := range wanted {
		_, justRemoved := l.removed[entry]
		missed, wasMissed := l.missed[entry]
		switch {
		case broken || justRemoved || (!have[entry] && !l.placed[entry]):
			missing = append(missing, entry)
		case have[entry]:
			l.placed[entry] = true
			delete(l.missed, entry)
		case !wasMissed && !m.seen.extra:
			l.missed[entry] = m.now
		case wasMissed && m.now.Sub(missed) >= pollGap:
			m.vanished()
			missing = append(missing, entry)
		}
	}
	for _, entry := range missing {
		delete(l.placed, entry)
		delete(l.missed, entry)
	}
	return missing
}

// spareEntries sets l.removing to the claimed entries that no move needs, and gives up the claim on those that are seen to be gone.
// It reports whether one has survived its removal, as happens in a list stored with spaces or duplicates.
func (m *machine) spareEntries(id listID, l *listState, want, have map[string]bool) (stubborn bool) {
	l.removing = nil
	l.claim.Entries = slices.DeleteFunc(l.claim.Entries, func(entry string) bool {
		at, sent := l.removed[entry]
		switch {
		case want[entry]:
		case !sent && m.servesAnother(id.Topic, entry):
		case !sent:
			l.removing = append(l.removing, entry)
		case m.now.Sub(at) < settleTime:
		case have[entry]:
			l.removing, stubborn = append(l.removing, entry), true
		default:
			delete(l.removed, entry)
			m.next.save = true
			return true
		}
		return false
	})
	return stubborn
}

// servesAnother reports whether an entry throttles a move that this run does not follow.
func (m *machine) servesAnother(topic, entry string) bool {
	number, broker, _ := parseEntry(entry)
	p := m.seen.Partition(cluster.PartitionID{Topic: topic, Number: number})
	return p != nil && p.Moving() && m.flying[p.PartitionID] == nil && slices.Contains(p.Replicas, broker)
}

// listView is a list as it was seen, and what is wanted of it.
type listView struct {
	entries, wanted []string
	isSet           bool
	// rewrite says that only setting the whole value mends it.
	rewrite bool
}

// editList asks for the edits that add l.adding and take away l.removing. Appending and subtracting
// leave others' writes alone, but Kafka 2.8 breaks an empty list that is appended to.
func (m *machine) editList(id listID, l *listState, v listView) {
	spare := setOf(l.removing)
	staying := filter(v.entries, func(entry string) bool {
		_, removed := l.removed[entry]
		return !spare[entry] && !removed
	})
	whole := slices.Concat(staying, minusEntries(v.wanted, staying))
	settled := m.now.Sub(l.writtenAt) >= settleTime
	edit := func(into map[string][]admin.ConfigEdit, op admin.ConfigOp, entries []string) {
		into[id.Topic] = append(into[id.Topic], admin.ConfigEdit{Op: op, Key: id.Key, Value: strings.Join(entries, ",")})
	}
	l.busy = true
	// Subtracting the last entry leaves an empty setting behind.
	switch litter := settled && len(whole) == 0 && v.isSet && v.entries == nil && !l.claim.WasEmpty; {
	case l.adding == nil && l.removing == nil && !litter:
		l.busy = len(l.removed) > 0 || !settled
		if !l.busy && len(l.claim.Entries) == 0 {
			l.claim, m.next.save = nil, true
		}
		return
	case len(whole) == 0 && !l.claim.WasEmpty:
		edit(m.next.lists, admin.Delete, nil)
	case len(whole) == 0 || v.rewrite || (l.adding != nil && (staying == nil || (l.emptied && !settled))):
		edit(m.next.lists, admin.Set, whole)
	default:
		if l.removing != nil {
			edit(m.next.subtractions, admin.Subtract, l.removing)
		}
		if l.adding != nil {
			edit(m.next.lists, admin.Append, l.adding)
		}
	}
	l.emptied, l.writtenAt = len(whole) == 0, m.now
}

func minusEntries(entries, others []string) []string {
	skip := setOf(others)
	return filter(entries, func(entry string) bool { return !skip[entry] })
}

// listsEdited takes Kafka's answer to the edits of a topic's lists.
func (m *machine) listsEdited(topic string, err error, now time.Time) {
	if err != nil {
		m.failed("edit the throttled replicas", fmt.Errorf("topic %q: %w", topic, err))
	}
	for _, key := range listKeys {
		l := m.throttle.lists[listID{topic, key}]
		if l == nil {
			continue
		}
		for _, entry := range l.adding {
			l.placed[entry] = err == nil
		}
		// After a refusal too, it is the read-back that tells whether an entry is there.
		if err == nil || errors.Is(err, admin.ErrDenied) {
			for _, entry := range l.removing {
				l.removed[entry] = now
			}
		}
		if l.adding != nil || l.removing != nil {
			l.writtenAt = now
		}
		l.adding, l.removing = nil, nil
	}
}
