package ingest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// form is a kind of text, under the name that messages give it.
type form string

const (
	snapshotForm    form = "kbal snapshot"
	describeForm    form = "kafka-topics"
	kcatForm        form = "kcat"
	assignmentForm  form = "reassignment JSON"
	movesForm       form = "--list"
	logDirsForm     form = "kafka-log-dirs"
	apiVersionsForm form = "kafka-broker-api-versions"
	endpointsForm   form = "list-endpoints"
)

// report is what one tool's output says about a cluster.
type report struct {
	form        form
	source      string
	clusterID   string
	controllers *cluster.Controllers

	brokers []cluster.Broker
	// listsBrokers says that every live broker is among brokers.
	listsBrokers bool
	// unreachable lists the brokers that the tool knew of and got no answer from.
	unreachable []int32

	topics []cluster.Topic
	// counts are the numbers of partitions that the tool states for its topics.
	counts     []topicCount
	partitions []cluster.Partition
	// marksMoves says that the tool marks every running move.
	marksMoves bool
	// listsTopics says that every topic is among counts.
	listsTopics bool

	copies   []replicaCopy
	dirMoves []cluster.DirMove

	// whyIncomplete says why partitions may be missing. It is empty if there is no sign of that.
	whyIncomplete string
}

type topicCount struct {
	topic      string
	partitions int
}

// replicaCopy is a replica as its broker's disk holds it. It has the same fields as the copy that a disk move makes.
type replicaCopy = cluster.DirMove

func byReplica(a, b replicaCopy) int {
	return cmp.Or(a.Compare(b.PartitionID), cmp.Compare(a.Broker, b.Broker))
}

type reports []*report

func (all reports) has(forms ...form) bool {
	return slices.ContainsFunc(all, func(r *report) bool { return slices.Contains(forms, r.form) })
}

func (all reports) sources() string {
	return words.List(slices.Compact(lists.Map(all, func(r *report) string { return r.source })))
}

// firstWith returns the first report that lists a partition. One of them must.
func (all reports) firstWith(id cluster.PartitionID) *report {
	return all[slices.IndexFunc(all, func(r *report) bool { return r.partition(id) != nil })]
}

// partition returns the partition with this id, or nil. The partitions must be sorted.
func (r *report) partition(id cluster.PartitionID) *cluster.Partition {
	return (&cluster.Snapshot{Partitions: r.partitions}).Partition(id)
}

// sortPartitions sorts by id and keeps the order of equals. A partition is
// large, so it sorts positions and then moves each partition once.
func sortPartitions(partitions []cluster.Partition) {
	from := positionsByTopic(partitions)
	slices.SortFunc(from, func(a, b int32) int {
		return cmp.Or(partitions[a].Compare(partitions[b].PartitionID), cmp.Compare(a, b))
	})
	for start := range int32(len(from)) {
		if from[start] == start {
			continue
		}
		first, at := partitions[start], start
		for from[at] != start {
			next := from[at]
			partitions[at], from[at], at = partitions[next], at, next
		}
		partitions[at], from[at] = first, at
	}
}

// positionsByTopic orders whole runs of one topic. Tools print a topic's partitions
// together and in order, so this leaves next to nothing for the full sort.
func positionsByTopic(partitions []cluster.Partition) []int32 {
	positions := make([]int32, len(partitions))
	for i := range positions {
		positions[i] = int32(i)
	}
	var runs [][]int32
	for topic := range byTopic(partitions) {
		runs, positions = append(runs, positions[:len(topic)]), positions[len(topic):]
	}
	slices.SortFunc(runs, func(a, b []int32) int { return cmp.Compare(partitions[a[0]].Topic, partitions[b[0]].Topic) })
	return slices.Concat(runs...)
}

// splitPartitionName reads a name such as "pay-eu-0".
func splitPartitionName(name string) (cluster.PartitionID, bool) {
	hyphen := strings.LastIndexByte(name, '-')
	number, err := strconv.ParseUint(name[hyphen+1:], 10, 31)
	if hyphen < 1 || err != nil {
		return cluster.PartitionID{}, false
	}
	return cluster.PartitionID{Topic: name[:hyphen], Number: int32(number)}, true
}

func subset(part, whole []int32) bool { return lists.Without(part, whole) == nil }

func sameMembers(a, b []int32) bool { return subset(a, b) && subset(b, a) }
