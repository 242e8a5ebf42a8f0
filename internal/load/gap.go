package load

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// gap is a reason why a partition's traffic is not known. Its values are stored, so new ones go at the end.
type gap uint8

const (
	noGap gap = iota
	firstSample
	noAnswer
	recreated
	offsetsReset
	sizeUnknown
	groupsUnread
	groupReset
	groupNew
	readSizeUnknown
	tooFewSamples
)

var gapCauses = map[gap]string{
	firstSample:     "sampled only once",
	noAnswer:        "no leader told size and offsets",
	recreated:       "the topic was deleted and created again",
	offsetsReset:    "the end offset was reset to an earlier one",
	sizeUnknown:     "compaction or deletion hid the size of new records",
	groupsUnread:    "consumer groups could not be read",
	groupReset:      "a consumer group's offset was reset to an earlier one",
	groupNew:        "a consumer group has only just begun to commit",
	readSizeUnknown: "the records that were read are gone, and their size with them",
	tooFewSamples:   "too few samples",
}

// onlyBytesOut reports whether bytes in are known despite the gap.
func (g gap) onlyBytesOut() bool { return g >= groupsUnread && g <= readSizeUnknown }

// gaps lists the partitions that lack a figure, by reason.
type gaps map[gap][]cluster.PartitionID

func (g gaps) add(why gap, id cluster.PartitionID) { g[why] = append(g[why], id) }

// warnings returns a sentence for each reason.
func (g gaps) warnings() (sentences []string) {
	for _, why := range slices.Sorted(maps.Keys(g)) {
		ids, figure := g[why], "load is"
		if why.onlyBytesOut() {
			figure = "bytes out are"
		}
		slices.SortFunc(ids, cluster.PartitionID.Compare)
		sentences = append(sentences, fmt.Sprintf("%s unknown for %s (%s): %s",
			figure, words.Count(len(ids), "partition"), examples(ids), gapCauses[why]))
	}
	return sentences
}

// examples names the first few items of a list whose length the sentence already gives.
func examples[T any](items []T) string {
	if len(items) <= 4 {
		return words.List(items)
	}
	return fmt.Sprintf("%v, %v, %v and others", items[0], items[1], items[2])
}
