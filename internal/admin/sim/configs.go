package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/admin"
)

// maxValueBytes is the longest value that a setting can hold.
const maxValueBytes = 32767

// settings are a broker's or a topic's configs. Snapshots share the maps, so they are replaced and never edited.
type settings struct {
	// values are as stored, and shown as they read back.
	values, shown map[string]string
	// prior is what was shown before changedAt, which a stale read shows.
	prior     map[string]string
	changedAt time.Time
}

func newSettings(from map[string]string) settings {
	var s settings
	values := map[string]string{}
	maps.Copy(values, from)
	s.replace(values, time.Time{})
	return s
}

func (s *settings) replace(values map[string]string, now time.Time) {
	if !s.changedAt.Equal(now) {
		s.prior, s.changedAt = s.shown, now
	}
	s.values, s.shown = values, make(map[string]string, len(values))
	for key, value := range values {
		s.shown[key] = strings.ReplaceAll(value, " ", "")
	}
}

// AlterBrokers edits the configs of live brokers.
func (c *Cluster) AlterBrokers(ctx context.Context, edits map[int32][]admin.ConfigEdit) (admin.Failures[int32], error) {
	return write(ctx, c, OpAlterBrokers, slices.Sorted(maps.Keys(edits)), func(id int32) error {
		b := c.brokers[id]
		if b == nil || b.down {
			return admin.ErrBrokerDown
		}
		if c.faults.denied[admin.AlterConfigs] {
			return admin.Denied(admin.AlterConfigs)
		}
		defer b.readRates()
		return c.edit(&b.settings, edits[id])
	})
}

// AlterTopics edits the configs of topics.
func (c *Cluster) AlterTopics(ctx context.Context, edits map[string][]admin.ConfigEdit) (admin.Failures[string], error) {
	return write(ctx, c, OpAlterTopics, slices.Sorted(maps.Keys(edits)), func(name string) error {
		t := c.topics[name]
		if t == nil {
			return admin.ErrUnknownPartition
		}
		if c.faults.denied[admin.AlterConfigs] {
			return admin.Denied(admin.AlterConfigs, name)
		}
		defer c.readLists(t)
		return c.edit(&t.settings, edits[name])
	})
}

// edit applies all of the edits or none.
func (c *Cluster) edit(s *settings, edits []admin.ConfigEdit) error {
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
			values[edit.Key] = c.editList(values[edit.Key], edit)
		}
		if !valid(edit.Key, values[edit.Key]) {
			return fmt.Errorf("%w: bad value for %s", admin.ErrInvalidConfig, edit.Key)
		}
	}
	s.replace(values, c.now)
	return nil
}

func (c *Cluster) editList(old string, edit admin.ConfigEdit) string {
	zooKeeper := c.options.Version == Kafka28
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
		return ok && len(value) <= maxValueBytes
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
	spoiled := false
	for entry := range strings.SplitSeq(strings.TrimRight(value, ","), ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			spoiled = true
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
	if spoiled {
		return throttleList{}, true
	}
	return list, true
}

func (c *Cluster) readLists(t *topic) {
	t.leaders, _ = parseList(t.settings.values[admin.LeaderReplicas])
	t.followers, _ = parseList(t.settings.values[admin.FollowerReplicas])
	delete(c.throttled, t)
	if t.leaders.all || t.followers.all || len(t.leaders.entries)+len(t.followers.entries) > 0 {
		c.throttled[t] = true
	}
}

func (b *broker) readRates() {
	for key, q := range map[string]*quota{admin.LeaderRate: &b.leaderQuota, admin.FollowerRate: &b.followerQuota, admin.LogDirRate: &b.logDirQuota} {
		rate, err := strconv.ParseInt(b.settings.values[key], 10, 64)
		q.bytesPerSec, q.set = float64(rate), err == nil
	}
}
