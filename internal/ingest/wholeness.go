package ingest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// uncounted says, for each form, why its partitions may not be all that their topics have.
var uncounted = map[form]string{
	describeForm:   "lists partitions without their topics' header lines, as a filter such as --under-replicated-partitions does",
	assignmentForm: "is reassignment JSON, which holds only the topics or partitions that it was made for",
	movesForm:      "lists only the partitions that are moving",
	snapshotForm:   markedPartial,
	kcatForm:       "is cut short",
}

// checkWholeness marks the snapshot as partial unless a reading is complete and every topic has all of its partitions.
func (m *merger) checkWholeness() error {
	counts, err := m.mergeCounts()
	if err != nil {
		return err
	}
	reasons, err := m.shortTopics(counts)
	if err != nil {
		return err
	}
	reasons = append(reasons, m.otherReasons(counts, len(reasons) > 0)...)
	for _, reason := range reasons {
		m.snapshot.Partial = true
		m.warn("this is not a whole cluster: %s", reason)
	}
	m.compareTopicLists(counts)
	return nil
}

// complete reports whether the reading gives itself out as a whole cluster.
func (r *reading) complete() bool {
	return r.lacks == "" && (len(r.counts) > 0 || r.form == snapshotForm || r.listsTopics)
}

func (m *merger) mergeCounts() (map[string]claim[int], error) {
	counts := map[string]claim[int]{}
	for _, r := range m.readings {
		for _, c := range r.counts {
			count := counts[c.topic]
			if err := count.settle(c.partitions, r, func() string { return "the number of partitions of topic " + c.topic }); err != nil {
				return nil, err
			}
			if count.from != nil {
				counts[c.topic] = count
			}
		}
	}
	return counts, nil
}

// shortTopics returns a reason if some topics have fewer partitions than they are said to, and refuses one that has more.
func (m *merger) shortTopics(counts map[string]claim[int]) ([]string, error) {
	var short []string
	for _, topic := range slices.Sorted(maps.Keys(counts)) {
		count, partitions := counts[topic], m.snapshot.PartitionsOf(topic)
		if len(partitions) > count.value {
			last := partitions[len(partitions)-1].PartitionID
			return nil, contradiction("the number of partitions of topic %s is %d in %s, and %s lists partition %s",
				topic, count.value, count.from.source, m.firstWith(last).source, last)
		}
		if len(partitions) < count.value {
			short = append(short, topic)
		}
	}
	if len(short) == 0 {
		return nil, nil
	}
	first := counts[short[0]]
	reason := fmt.Sprintf("%s shows %d of the %s of topic %s", first.from.source, len(m.snapshot.PartitionsOf(short[0])), words.Count(first.value, "partition"), short[0])
	if len(short) > 1 {
		reason += ", and not all of " + some("topic", short[1:])
	}
	return []string{reason + ", so it is cut short or filtered"}, nil
}

// otherReasons says what the readings lack, where no other makes up for it.
func (m *merger) otherReasons(counts map[string]claim[int], explained bool) (reasons []string) {
	complete := slices.ContainsFunc(m.readings, (*reading).complete)
	for _, r := range m.readings {
		switch {
		case r.lacks != "" && !complete && !explained:
			reasons = append(reasons, r.source+" "+r.lacks)
		case hasUncounted(r.partitions, counts):
			reasons = append(reasons, r.source+" "+uncounted[r.form])
		}
	}
	switch {
	case len(reasons) > 0 || complete || explained:
		return reasons
	case len(m.snapshot.Partitions) > 0:
		return []string{"kafka-log-dirs gives sizes, but neither the order of replicas nor those on brokers that are down"}
	default:
		return []string{"there are no partitions in " + m.sources()}
	}
}

func hasUncounted(partitions []cluster.Partition, counts map[string]claim[int]) bool {
	for topic := range byTopic(partitions) {
		if counts[topic[0].Topic].from == nil {
			return true
		}
	}
	return false
}

// compareTopicLists names the topics that are missing from a reading which should have them all.
func (m *merger) compareTopicLists(counts map[string]claim[int]) {
	for _, r := range m.readings {
		if !r.listsTopics || !r.complete() {
			continue
		}
		missing := maps.Clone(counts)
		for _, c := range r.counts {
			delete(missing, c.topic)
		}
		if topics := slices.Sorted(maps.Keys(missing)); len(topics) > 0 {
			m.warn("%s has %s, which %s lacks although it lists all topics", missing[topics[0]].from.source, some("topic", topics), r.source)
		}
	}
}
