package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/admin"
)

// settings are a broker's or a topic's configs. Snapshots share the maps, so they are replaced and never edited.
type settings struct {
	// values are as stored. shown are as Kafka returns them, without spaces.
	values, shown map[string]string
	// prior is what was shown before changedAt, which a stale read shows.
	prior     map[string]string
	changedAt time.Time
}

func (s *settings) replace(values map[string]string, now time.Time) {
	if !s.changedAt.Equal(now) {
		s.prior, s.changedAt = s.shown, now
	}
	s.values, s.shown = map[string]string{}, map[string]string{}
	for key, value := range values {
		s.values[key], s.shown[key] = value, strings.ReplaceAll(value, " ", "")
	}
}

// edit applies all of the edits or none.
func (s *settings) edit(edits []admin.ConfigEdit, version Version, now time.Time) error {
	values := maps.Clone(s.values)
	for i, edit := range edits {
		if slices.ContainsFunc(edits[:i], func(e admin.ConfigEdit) bool { return e.Key == edit.Key }) {
			return fmt.Errorf("%w: %s is named twice", admin.ErrInvalidConfig, edit.Key)
		}
		switch edit.Op {
		case admin.Delete:
			delete(values, edit.Key)
			continue
		case admin.Set:
			values[edit.Key] = edit.Value
		case admin.Append, admin.Subtract:
			values[edit.Key] = editList(values[edit.Key], edit, version == Kafka28)
		}
		if !valid(edit.Key, values[edit.Key]) {
			return fmt.Errorf("%w: bad value for %s", admin.ErrInvalidConfig, edit.Key)
		}
	}
	s.replace(values, now)
	return nil
}

// editList appends or subtracts. With ZooKeeper, an empty list has one empty entry and duplicates are kept.
func editList(old string, edit admin.ConfigEdit, zooKeeper bool) string {
	var entries []string
	if old != "" || zooKeeper {
		entries = strings.Split(old, ",")
	}
	for entry := range strings.SplitSeq(edit.Value, ",") {
		switch i := slices.Index(entries, entry); {
		case edit.Op == admin.Append && (i < 0 || zooKeeper):
			entries = append(entries, entry)
		case edit.Op == admin.Subtract && i >= 0:
			entries = slices.Delete(entries, i, i+1)
		}
	}
	return strings.Join(entries, ",")
}

func valid(key, value string) bool {
	switch key {
	case admin.LeaderRate, admin.FollowerRate, admin.LogDirRate:
		rate, err := strconv.ParseInt(value, 10, 64)
		return err == nil && rate >= 0
	case admin.LeaderReplicas, admin.FollowerReplicas:
		_, ok := parseList(value)
		return ok && len(value) <= admin.MaxValueBytes
	}
	return true
}

// throttleList is the replicas of a topic that a quota applies to.
type throttleList struct {
	all     bool
	entries map[listEntry]bool
}

type listEntry struct{ partition, broker int32 }

func (l *throttleList) has(partition, broker int32) bool {
	return l.all || l.entries[listEntry{partition, broker}]
}

// parseList reads a list as a broker does. One with an empty entry before its last is accepted, and throttles nothing.
func parseList(value string) (list throttleList, ok bool) {
	if strings.TrimSpace(value) == "*" {
		return throttleList{all: true}, true
	}
	list.entries = map[listEntry]bool{}
	hasEmptyEntry := false
	for entry := range strings.SplitSeq(strings.TrimRight(value, ","), ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			hasEmptyEntry = true
			continue
		}
		left, right, _ := strings.Cut(entry, ":")
		partition, badPartition := strconv.ParseUint(left, 10, 31)
		broker, badBroker := strconv.ParseUint(right, 10, 31)
		if badPartition != nil || badBroker != nil {
			return throttleList{}, false
		}
		list.entries[listEntry{int32(partition), int32(broker)}] = true
	}
	if hasEmptyEntry {
		return throttleList{}, true
	}
	return list, true
}

// each calls visit for the replicas that the list names. For "*" it visits the in-sync ones only.
func (l *throttleList) each(t *topic, visit func(*partition, int32)) {
	for entry := range l.entries {
		if p := t.partition(entry.partition); p != nil {
			visit(p, entry.broker)
		}
	}
	if l.all {
		for _, p := range t.partitions {
			for _, id := range p.isr {
				visit(p, id)
			}
		}
	}
}
