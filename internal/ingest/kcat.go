package ingest

import (
	"fmt"
	"regexp"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/jsondoc"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const askedForOneTopic = "was asked for one topic"

var (
	kcatHeading = regexp.MustCompile(`^Metadata\s+for\s+(all\s+topics|\S+)\s+\(from\s+broker`)
	kcatCount   = regexp.MustCompile(`^(\d+)\s+(brokers|topics):`)
	kcatBroker  = regexp.MustCompile(`^broker\s+(\d+)\s+at\s`)
	kcatTopic   = regexp.MustCompile(`^topic\s+(["“”„«])(\S+?)["“”»]\s+with\s+(\d+)\s+partitions:`)
)

type kcatState struct {
	// brokersDue and topicsDue are announced and not yet seen.
	brokersDue, topicsDue     int
	sawBrokers, sawTopicCount bool
	topic                     string
}

// kcatRecord reads a line of kcat -L.
func (s *scanner) kcatRecord() bool {
	switch {
	case s.touches('p') && s.accept("partition"):
		return s.kcatPartition()
	case s.touches('t'):
		return s.kcatTopic()
	case s.touches('M'):
		return s.kcatHeading()
	case s.touches('b') && s.kcat.brokersDue > 0:
		return s.kcatBroker()
	default:
		return isDigit(s.text[s.at]) && (s.atLineStart() || s.found(kcatForm) != nil) && s.kcatCount()
	}
}

func (s *scanner) kcatHeading() bool {
	groups := s.match(kcatHeading)
	if groups == nil {
		return false
	}
	r, scope := s.reading(kcatForm), cursor{text: groups[1]}
	if r.listsTopics = scope.accept("all topics"); !r.listsTopics {
		r.lacks = askedForOneTopic
	}
	return true
}

func (s *scanner) kcatCount() bool {
	groups := s.match(kcatCount)
	switch {
	case groups == nil:
		return false
	case string(groups[2]) == "brokers" && (s.sees("broker") || s.found(kcatForm) != nil):
		s.kcat.brokersDue, s.kcat.sawBrokers = s.kcat.brokersDue+s.digits(groups[1]), true
	case string(groups[2]) == "topics" && s.found(kcatForm) != nil:
		s.kcat.topicsDue, s.kcat.sawTopicCount = s.kcat.topicsDue+s.digits(groups[1]), true
	default:
		return false
	}
	s.reading(kcatForm)
	return true
}

func (s *scanner) kcatBroker() bool {
	groups := s.match(kcatBroker)
	if groups == nil {
		return false
	}
	r := s.reading(kcatForm)
	r.brokers = append(r.brokers, cluster.Broker{ID: int32(s.digits(groups[1]))})
	s.kcat.brokersDue--
	return true
}

func (s *scanner) kcatTopic() bool {
	groups := s.match(kcatTopic)
	if groups == nil {
		return false
	}
	if quote := string(groups[1]); quote != `"` {
		s.err = fault.Refuse("line %d: typographic quote %s, which kcat does not print", s.line(s.start), quote).WithHint(words.StraightenQuotes)
	}
	s.kcat.topic = s.name(groups[2])
	s.kcat.topicsDue--
	s.reading(kcatForm).addKcatTopic(s.kcat.topic, s.digits(groups[3]))
	return true
}

// addKcatTopic notes a topic. One without partitions is one that the broker answered with an error.
func (r *reading) addKcatTopic(name string, partitions int) {
	if partitions == 0 {
		r.lacks = fmt.Sprintf("shows no partitions of topic %q", name)
		return
	}
	r.counts = append(r.counts, topicCount{name, partitions})
}

// kcatPartition reads "0, leader 1, replicas: 1,2, isrs: 1".
func (s *scanner) kcatPartition() bool {
	number, ok := s.number()
	if !ok || !s.accept(", leader") {
		return false
	}
	p := cluster.Partition{PartitionID: cluster.PartitionID{Topic: s.kcat.topic, Number: number}}
	if p.Leader, ok = s.leader(); !ok || !s.accept(", replicas:") {
		return false // The topic's count shows the loss, and a log line may start this way too.
	}
	r := s.reading(kcatForm)
	if p.Replicas = s.ids(); len(p.Replicas) == 0 || !s.accept(", isrs:") {
		s.brokenPartition(r, "isrs:")
		return true
	}
	if p.ISR = s.idsAmong(p.Replicas); p.Topic == "" || s.endsWithin(",") {
		s.cutShort(r)
		return true
	}
	s.add(r, &p, "isrs:")
	if s.unterminated() && p.UnderReplicated() {
		s.mayBeCutShort(&p)
	}
	return true
}

func (s *scanner) finishKcat() {
	r := s.found(kcatForm)
	if r == nil {
		return
	}
	r.listsBrokers = s.kcat.sawBrokers && s.kcat.brokersDue == 0
	if !s.kcat.sawTopicCount {
		r.lacks = "is cut short"
	} else if s.kcat.topicsDue > 0 {
		r.lacks = "is cut short by " + words.Count(s.kcat.topicsDue, "topic")
	}
}

type kcatJSON struct {
	Query struct {
		Topic string `json:"topic"`
	} `json:"query"`
	Brokers []kcatID `json:"brokers"`
	Topics  []struct {
		Name       string `json:"topic"`
		Partitions []struct {
			Number   cluster.Optional[int32] `json:"partition"`
			Leader   cluster.Optional[int32] `json:"leader"`
			Replicas []kcatID                `json:"replicas"`
			ISR      []kcatID                `json:"isrs"`
		} `json:"partitions"`
	} `json:"topics"`
}

type kcatID struct {
	ID *int32 `json:"id"`
}

// parseKcatJSON reads the output of kcat -L -J.
func parseKcatJSON(data []byte) (*reading, error) {
	var doc kcatJSON
	if err := jsondoc.Decode(data, &doc); err != nil {
		return nil, err
	}
	r := &reading{form: kcatForm, listsBrokers: len(doc.Brokers) > 0, listsTopics: doc.Query.Topic == "*"}
	if doc.Query.Topic != "" && !r.listsTopics {
		r.lacks = askedForOneTopic
	}
	brokers, ok := kcatIDs(doc.Brokers)
	if !ok {
		return nil, fault.Refuse(`an entry of "brokers" lacks "id"`)
	}
	for _, id := range brokers {
		r.brokers = append(r.brokers, cluster.Broker{ID: id})
	}
	for _, topic := range doc.Topics {
		r.addKcatTopic(topic.Name, len(topic.Partitions))
		for _, p := range topic.Partitions {
			replicas, hasReplicas := kcatIDs(p.Replicas)
			isr, hasISR := kcatIDs(p.ISR)
			if !p.Number.Known || !hasReplicas || !hasISR {
				return nil, fault.Refuse(`a partition of topic %q lacks "partition" or a replica's "id"`, topic.Name)
			}
			id := cluster.PartitionID{Topic: topic.Name, Number: p.Number.Value}
			r.partitions = append(r.partitions, cluster.Partition{PartitionID: id, Leader: p.Leader, Replicas: replicas, ISR: isr})
		}
	}
	return r, nil
}

func kcatIDs(entries []kcatID) (ids []int32, ok bool) {
	if entries == nil {
		return nil, true
	}
	ids = make([]int32, len(entries))
	for i, entry := range entries {
		if entry.ID == nil {
			return nil, false
		}
		ids[i] = *entry.ID
	}
	return ids, true
}
