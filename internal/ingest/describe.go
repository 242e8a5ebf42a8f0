package ingest

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	minISRConfig = "min.insync.replicas"
	// noTopicID is what kafka-topics prints for a topic that has no id.
	noTopicID = "AAAAAAAAAAAAAAAAAAAAAA"
)

var (
	keptConfigs = []string{minISRConfig, "cleanup.policy", admin.LeaderReplicas, admin.FollowerReplicas}
	// otherField is the key of a field that kbal has no use for, such as one that a vendor adds.
	otherField = regexp.MustCompile(`^[A-Z][A-Za-z]*:\s`)
)

// field is a set of the fields of a partition's line.
type field uint8

const (
	isrField field = 1 << iota
	addingField
	removingField
	lastKnownELRField
	// brokenField stands for a list that ends in a comma.
	brokenField
)

type describeState struct {
	// previous are the fields of the partition before this one.
	previous     field
	sawObservers bool
}

// describeRecord reads a topic's header or a partition's line from kafka-topics --describe.
func (s *scanner) describeRecord() bool {
	if !s.touches('T') || !s.accept("Topic:") {
		return s.describeBreak()
	}
	name := s.word()
	switch {
	case s.accept("Partition:"):
		s.describePartition(s.name(name))
	case s.sees("TopicId:"), s.sees("PartitionCount:"):
		s.describeHeader(s.name(name))
	case s.found(describeForm) != nil && (s.done() || s.endsWithin("TopicId:", "PartitionCount:", "Partition:")):
		s.cutShort(s.reading(describeForm))
	default:
		return false
	}
	return true
}

// describeBreak notices output that stops within a line's first word, or with the tool's own error.
func (s *scanner) describeBreak() bool {
	r := s.found(describeForm)
	switch {
	case r == nil:
		return false
	case s.endsWithin("Topic:"):
		s.cutShort(r)
		s.word()
	case s.accept("Error while executing topic command"):
		r.lacks = "ends in an error of kafka-topics"
	default:
		return false
	}
	return true
}

func (s *scanner) describeHeader(name string) {
	r, topic := s.reading(describeForm), cluster.Topic{Name: name}
	if s.accept("TopicId:") && !s.sees("PartitionCount:") {
		if id := s.name(s.word()); id != noTopicID {
			topic.ID = id
		}
	}
	counted := s.accept("PartitionCount:")
	count, ok := s.number()
	if !counted || !ok || s.done() {
		s.cutShort(r)
		return
	}
	if s.accept("ReplicationFactor:") {
		s.number()
	}
	if s.accept("Configs:") {
		topic.Configs = s.configs()
	}
	if minISR, err := strconv.ParseInt(topic.Configs[minISRConfig], 10, 32); err == nil {
		topic.MinISR = cluster.Known(int32(minISR))
	}
	topic.Deleting = s.accept("MarkedForDeletion:") && s.accept("true")
	r.topics = append(r.topics, topic)
	r.counts = append(r.counts, topicCount{name, int(count)})
}

// configs reads "a=1,b=x,y", and keeps the settings that kbal acts on. Their values have no blanks, though others' may.
func (s *scanner) configs() map[string]string {
	configs := map[string]string{}
	for first := true; !s.sees("Topic:") && !s.sees("MarkedForDeletion:"); first = false {
		if wrapped := first && bytes.ContainsRune(s.peek(), '='); s.atLineEnd() && !wrapped {
			break
		}
		settings := strings.Split(s.name(s.word()), ",")
		for i, setting := range settings {
			key, value, ok := strings.Cut(setting, "=")
			if !ok || !slices.Contains(keptConfigs, key) {
				continue
			}
			end := i + 1
			for end < len(settings) && !strings.Contains(settings[end], "=") {
				end++
			}
			configs[key] = strings.Join(append([]string{value}, settings[i+1:end]...), ",")
		}
	}
	return configs
}

func (s *scanner) describePartition(topic string) {
	r, p := s.reading(describeForm), cluster.Partition{PartitionID: cluster.PartitionID{Topic: topic}}
	if !s.describeReplicas(&p) {
		s.brokenPartition(r, "Leader:", "none", "-1", "Replicas:")
		return
	}
	has, previous := s.describeFields(r, &p), s.describe.previous
	if s.breaksOff(&p, has, len(r.partitions) == 0) {
		s.cutShort(r)
		return
	}
	if has&isrField != 0 && previous&isrField == 0 && len(r.partitions) > 0 {
		s.refuse("this partition has in-sync replicas and the one before it has none, so that line is broken")
	}
	s.add(r, &p, "Partition:")
	s.describe.previous = has
	// Only a tool that asks the brokers prints these fields, and it marks every move.
	r.tellsMoves = r.tellsMoves || has&(addingField|lastKnownELRField) != 0
	if has&lastKnownELRField == 0 {
		s.checkLastLine(r, &p, previous&lastKnownELRField != 0)
	}
}

// breaksOff reports whether a partition's line has lost something that a plan builds on.
// Lines without an ISR pass if they are all so, as when someone has trimmed the columns.
func (s *scanner) breaksOff(p *cluster.Partition, has field, first bool) bool {
	switch {
	case has&brokenField != 0:
		return true
	case has&isrField == 0:
		return s.describe.previous&isrField != 0 || s.unterminated() || s.endsWithin("Isr:") || (first && s.done())
	case has == isrField && s.done():
		return !subset(p.ISR, p.Replicas) || (p.Leader.Known && !p.Leaderless() && !p.InSync(p.Leader.Value))
	default:
		return has&addingField != 0 && has&removingField == 0 && s.done()
	}
}

// checkLastLine looks for signs that the text breaks off within a line that reads well.
func (s *scanner) checkLastLine(r *reading, p *cluster.Partition, lacksFields bool) {
	doubtful := p.UnderReplicated() || p.Moving()
	switch {
	case s.endsWithin("Adding Replicas:", "Elr:", "LastKnownElr:", "MarkedForDeletion:", "Offline:", "Observers:"),
		lacksFields && (s.unterminated() || (s.done() && doubtful)):
		s.cutShort(r)
	case doubtful && s.unterminated():
		s.mayBeCutShort(p)
	}
}

// describeReplicas reads a partition's number, leader and replicas.
func (s *scanner) describeReplicas(p *cluster.Partition) (ok bool) {
	if p.Number, ok = s.number(); !ok {
		return false
	}
	if s.accept("Leader:") {
		if p.Leader, ok = s.leader(); !ok {
			return false
		}
	}
	if !s.accept("Replicas:") {
		return false
	}
	p.Replicas = s.ids()
	return len(p.Replicas) > 0 && !s.touches(',') && !s.touches('.')
}

func (s *scanner) leader() (cluster.Optional[int32], bool) {
	if s.accept("none") || s.accept("-1") {
		return cluster.Known(cluster.NoLeader), true
	}
	id, ok := s.number()
	return cluster.Known(id), ok
}

// brokenPartition tells a line that stops early, perhaps within one of its keys, from one that holds something else.
func (s *scanner) brokenPartition(r *reading, keys ...string) {
	if s.touches(',') {
		s.at++
	}
	if s.atLineEnd() || s.endsWithin(keys...) {
		s.cutShort(r)
		return
	}
	s.refuse("a partition's line has %.40q where a number or the next field belongs", s.peek())
}

// describeFields reads what follows the replicas, in any order.
func (s *scanner) describeFields(r *reading, p *cluster.Partition) (has field) {
	for !s.sees("Topic:") {
		switch {
		case s.accept("Isr:"):
			p.ISR, has = s.isr(p), has|isrField
		case s.accept("Adding Replicas:"):
			p.Adding, has = s.filledList(p), has|addingField
		case s.accept("Removing Replicas:"):
			p.Removing, has = s.filledList(p), has|removingField
		case s.accept("Elr:"):
			p.ELR = s.filledList(p)
		case s.accept("LastKnownElr:"):
			s.filledList(p)
			has |= lastKnownELRField
		case s.accept("Offline:"):
			p.Offline = s.filledList(p)
		case s.accept("Observers:"):
			s.observers(p)
		case s.accept("MarkedForDeletion:"):
			r.topics = append(r.topics, cluster.Topic{Name: p.Topic, Deleting: s.accept("true")})
		case !s.atLineEnd() && s.match(otherField) != nil:
			s.filledList(p)
		default:
			return has
		}
		if s.touches(',') {
			return has | brokenField
		}
	}
	return has
}

// isr reads the in-sync replicas. Only a partition without a leader has none.
func (s *scanner) isr(p *cluster.Partition) []int32 {
	isr := s.idsAmong(p.Replicas)
	if len(isr) == 0 && !p.Leaderless() && !s.atLineEnd() && !bytes.HasSuffix(s.peek(), []byte{':'}) && !s.sees("Adding") {
		s.refuse("a partition's line has %.40q where its in-sync replicas belong", s.peek())
	}
	return isr
}

// filledList reads a list of a partition's replicas, and returns nil for one that is empty or "N/A".
func (s *scanner) filledList(p *cluster.Partition) []int32 {
	if s.accept("N/A") {
		return nil
	}
	if list := s.idsAmong(p.Replicas); len(list) > 0 {
		return list
	}
	return nil
}

func (s *scanner) observers(p *cluster.Partition) {
	if s.filledList(p) != nil && !s.describe.sawObservers {
		s.describe.sawObservers = true
		s.warnings = append(s.warnings, "some partitions have observers, which kbal counts as ordinary replicas that are out of sync")
	}
}
