package throttle

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/cluster"
)

// wildcard is the list that throttles every replica. Kafka refuses to append to it.
const wildcard = "*"

func entriesFor(partition int32, brokers []int32) []string {
	return lists.Map(brokers, func(b int32) string { return strconv.Itoa(int(partition)) + ":" + strconv.Itoa(int(b)) })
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
	for entry := range strings.SplitSeq(value, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	commas := strings.Count(value, ",")
	return entries, commas > 0 && len(entries) <= commas
}

func without(entries, others []string) []string {
	skip := lists.Set(others)
	return lists.Filter(entries, func(entry string) bool { return !skip[entry] })
}

// listState is what this run has done to a list.
type listState struct {
	// claim is nil unless kbal has something to restore.
	claim *journal.ListClaim
	busy  bool
	// placed holds the wanted entries that are known to have been in the list.
	placed map[string]bool
	// missed holds the time at which a placed entry was first found missing.
	missed map[string]time.Time
	// sightings holds what the polls have shown of each wanted entry.
	sightings map[string]*sighting
	// removed holds the time at which Kafka confirmed the removal of a claimed entry.
	removed map[string]time.Time
	// adding and removing await Kafka's answer.
	adding, removing []string
	// emptied says that kbal's last write may have left the list empty.
	emptied      bool
	writtenAt    time.Time
	topicMissing poll.Timer
}

func (l *listState) reconcile(p *pass, id journal.ListID, wanted []string) {
	switch topic := p.Topic(id.Topic); {
	case !p.Covers(id.Topic):
	case topic == nil && !l.topicMissing.Exceeds(poll.NewTopicDelay, p.At):
		l.busy = true
	case topic == nil || topic.Deleting || (l.claim != nil && poll.Recreated(topic, l.claim.TopicID)):
		*l, p.journal.Dirty = listState{}, true
		delete(p.lists, id)
	case topic.Configs == nil:
		l.busy = true
	default:
		l.topicMissing.Reset()
		l.update(p, id, topic, wanted)
	}
}

// update brings kbal's part of the list to the wanted entries.
func (l *listState) update(p *pass, id journal.ListID, topic *cluster.Topic, wanted []string) {
	if l.placed == nil {
		l.placed, l.missed, l.removed = map[string]bool{}, map[string]time.Time{}, map[string]time.Time{}
		l.sightings = map[string]*sighting{}
	}
	value, isSet := topic.Configs[id.Key]
	entries, broken := splitList(value)
	want, have := lists.Set(wanted), lists.Set(entries)
	maps.DeleteFunc(l.placed, func(entry string, _ bool) bool { return !want[entry] })
	maps.DeleteFunc(l.missed, func(entry string, _ time.Time) bool { return !want[entry] })
	maps.DeleteFunc(l.sightings, func(entry string, _ *sighting) bool { return !want[entry] })
	l.busy = false
	if have[wildcard] {
		p.journal.Dirty = p.journal.Dirty || l.claim != nil
		l.claim, l.placed = nil, want
		return
	}
	broken, empty := broken && wanted != nil, isSet && entries == nil
	l.findMissing(p, wanted, have, broken)
	if l.claim == nil {
		if l.adding == nil {
			return
		}
		l.claim = &journal.ListClaim{ListID: id, TopicID: topic.ID, WasEmpty: empty}
	}
	claimed := lists.Set(l.claim.Entries)
	for _, entry := range l.adding {
		if !claimed[entry] && !have[entry] {
			l.claim.Entries, claimed[entry], p.journal.Dirty = append(l.claim.Entries, entry), true, true
		}
	}
	survived := l.findUnneeded(p, want, have)
	l.edit(p, entries, wanted, empty, broken || survived)
}

// findMissing sets l.adding to the wanted entries that must be written. One observation may be stale, so an entry that
// Kafka has confirmed is written again only when two successive polls lack it.
func (l *listState) findMissing(p *pass, wanted []string, have map[string]bool, broken bool) {
	l.adding = nil
	for _, entry := range wanted {
		_, justRemoved := l.removed[entry]
		switch missedAt, missed := l.missed[entry]; {
		case broken || justRemoved || (!have[entry] && !l.placed[entry]):
			l.adding = append(l.adding, entry)
		case have[entry]:
			l.placed[entry], track(l.sightings, entry).seen = true, true
			delete(l.missed, entry)
		case !missed && !p.Extra:
			l.missed[entry] = p.At
		case missed && p.At.Sub(missedAt) >= poll.MinGap:
			l.adding, p.Removed = append(l.adding, entry), track(l.sightings, entry).wasRemoved(p.At) || p.Removed
		}
	}
	for _, entry := range l.adding {
		delete(l.placed, entry)
		delete(l.missed, entry)
		delete(l.removed, entry)
	}
}

// findUnneeded sets l.removing to the claimed entries that no move needs, and drops the claim on those that are gone.
// It reports whether an entry has survived its removal, as happens in a list stored with spaces or duplicates.
func (l *listState) findUnneeded(p *pass, want, have map[string]bool) (survived bool) {
	l.removing = nil
	l.claim.Entries = slices.DeleteFunc(l.claim.Entries, func(entry string) bool {
		switch at, sent := l.removed[entry]; {
		case want[entry], !sent && servesOthersMove(p, l.claim.Topic, entry):
		case !sent:
			l.removing = append(l.removing, entry)
		case p.At.Sub(at) < poll.SettleTime:
		case have[entry]:
			l.removing, survived = append(l.removing, entry), true
		default:
			delete(l.removed, entry)
			p.journal.Dirty = true
			return true
		}
		return false
	})
	return survived
}

func servesOthersMove(p *pass, topic, entry string) bool {
	number, broker, _ := parseEntry(entry)
	part := p.Partition(cluster.PartitionID{Topic: topic, Number: number})
	return part != nil && part.Moving() && !p.isOwn(part.PartitionID) && slices.Contains(part.Replicas, broker)
}

// edit asks for the edits that add l.adding and take away l.removing. Empty says that the setting exists with no
// entries, and rewrite that only setting the whole value repairs it. Otherwise edit prefers to append and subtract,
// which cannot undo someone else's write. It never appends to an empty list, which Kafka 2.8 would then ignore.
func (l *listState) edit(p *pass, entries, wanted []string, empty, rewrite bool) {
	c := l.claim
	staying := without(entries, slices.AppendSeq(slices.Clip(l.removing), maps.Keys(l.removed)))
	whole := slices.Concat(staying, without(wanted, staying))
	settled := p.At.Sub(l.writtenAt) >= poll.SettleTime
	edit := func(into map[string][]admin.ConfigEdit, op admin.ConfigOp, entries []string) {
		into[c.Topic] = append(into[c.Topic], admin.ConfigEdit{Op: op, Key: c.Key, Value: strings.Join(entries, ",")})
	}
	// Subtracting the last entry leaves an empty setting behind, which is then deleted.
	switch leftover := settled && len(whole) == 0 && empty && !c.WasEmpty; {
	case l.adding == nil && l.removing == nil && !leftover:
		l.busy = len(l.removed) > 0 || !settled
		if !l.busy && len(c.Entries) == 0 {
			l.claim, p.journal.Dirty = nil, true
		}
		return
	case len(whole) == 0 && !c.WasEmpty:
		edit(p.Lists, admin.Delete, nil)
	case len(whole) == 0 || rewrite || (l.adding != nil && (staying == nil || (l.emptied && !settled))):
		edit(p.Lists, admin.Set, whole)
	default:
		if l.removing != nil {
			edit(p.Subtractions, admin.Subtract, l.removing)
		}
		if l.adding != nil {
			edit(p.Lists, admin.Append, l.adding)
		}
	}
	l.busy, l.emptied, l.writtenAt = true, len(whole) == 0, p.At
}

func (l *listState) answered(err error, now time.Time) {
	for _, entry := range l.adding {
		l.placed[entry] = err == nil
	}
	if final(err) {
		for _, entry := range l.removing {
			l.removed[entry] = now
		}
	}
	if l.adding != nil || l.removing != nil {
		l.writtenAt = now
	}
	l.adding, l.removing = nil, nil
}
