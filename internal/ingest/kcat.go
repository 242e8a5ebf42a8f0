package ingest

import (
	"fmt"
	"regexp"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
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

// kcatScanner reads the output of kcat -L.
type kcatScanner struct {
	*scanner
	// brokersLeft and topicsLeft count those that kcat has announced and not yet listed.
	brokersLeft, topicsLeft   int
	sawBrokers, sawTopicCount bool
	topicName                 string
}

func (s *kcatScanner) record() bool {
	switch {
	case s.atByte('p') && s.accept("partition"):
		return s.partitionLine()
	case s.atByte('t'):
		return s.topicLine()
	case s.atByte('M'):
		return s.headingLine()
	case s.atByte('b') && s.brokersLeft > 0:
		return s.brokerLine()
	}
	return isDigit(s.text[s.at]) && (s.atLineStart() || s.found(kcatForm) != nil) && s.countLine()
}

func (s *kcatScanner) headingLine() bool {
	groups := s.match(kcatHeading)
	if groups == nil {
		return false
	}
	r, scope := s.report(kcatForm), cursor{text: groups[1]}
	if r.listsTopics = scope.accept("all topics"); !r.listsTopics {
		r.whyIncomplete = askedForOneTopic
	}
	return true
}

func (s *kcatScanner) countLine() bool {
	groups := s.match(kcatCount)
	switch {
	case groups == nil:
		return false
	case string(groups[2]) == "brokers" && (s.lookingAt("broker") || s.found(kcatForm) != nil):
		s.brokersLeft, s.sawBrokers = s.brokersLeft+s.digits(groups[1]), true
	case string(groups[2]) == "topics" && s.found(kcatForm) != nil:
		s.topicsLeft, s.sawTopicCount = s.topicsLeft+s.digits(groups[1]), true
	default:
		return false
	}
	s.report(kcatForm)
	return true
}

func (s *kcatScanner) brokerLine() bool {
	groups := s.match(kcatBroker)
	if groups == nil {
		return false
	}
	r := s.report(kcatForm)
	r.brokers = append(r.brokers, cluster.Broker{ID: int32(s.digits(groups[1]))})
	s.brokersLeft--
	return true
}

func (s *kcatScanner) topicLine() bool {
	groups := s.match(kcatTopic)
	if groups == nil {
		return false
	}
	if quote := string(groups[1]); quote != `"` {
		s.err = fault.Refuse("line %d: typographic quote %s, which kcat does not print", s.line(s.start), quote).
			WithHint(words.StraightenQuotes)
	}
	s.topicName = s.name(groups[2])
	s.topicsLeft--
	s.report(kcatForm).addKcatTopic(s.topicName, s.digits(groups[3]))
	return true
}

// addKcatTopic adds a topic. kcat shows no partitions where the broker answered with an error.
func (r *report) addKcatTopic(name string, partitions int) {
	if partitions == 0 {
		r.whyIncomplete = fmt.Sprintf("shows no partitions of topic %q", name)
		return
	}
	r.counts = append(r.counts, topicCount{name, partitions})
}

// partitionLine reads "0, leader 1, replicas: 1,2, isrs: 1".
func (s *kcatScanner) partitionLine() bool {
	number, ok := s.number()
	if !ok || !s.accept(", leader") {
		return false
	}
	p := cluster.Partition{PartitionID: cluster.PartitionID{Topic: s.topicName, Number: number}}
	if p.Leader, ok = s.leader(); !ok || !s.accept(", replicas:") {
		return false // A log line may start this way too. A lost partition shows in the topic's count.
	}
	r := s.report(kcatForm)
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

func (s *kcatScanner) finish() {
	r := s.found(kcatForm)
	if r == nil {
		return
	}
	r.listsBrokers = s.sawBrokers && s.brokersLeft == 0
	if !s.sawTopicCount {
		r.whyIncomplete = "is cut short"
	} else if s.topicsLeft > 0 {
		r.whyIncomplete = "is cut short by " + words.Count(s.topicsLeft, "topic")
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
func parseKcatJSON(data []byte) (*report, error) {
	var doc kcatJSON
	if err := jsondoc.Decode(data, &doc); err != nil {
		return nil, err
	}
	r := &report{form: kcatForm, listsBrokers: len(doc.Brokers) > 0, listsTopics: doc.Query.Topic == "*"}
	if doc.Query.Topic != "" && !r.listsTopics {
		r.whyIncomplete = askedForOneTopic
	}
	brokers, ok := kcatIDs(doc.Brokers)
	if !ok {
		return nil, fault.Refuse(`an entry of "brokers" lacks "id"`)
	}
	r.brokers = lists.Map(brokers, func(id int32) cluster.Broker { return cluster.Broker{ID: id} })
	for _, topic := range doc.Topics {
		r.addKcatTopic(topic.Name, len(topic.Partitions))
		for _, p := range topic.Partitions {
			replicas, hasReplicas := kcatIDs(p.Replicas)
			isr, hasISR := kcatIDs(p.ISR)
			if !p.Number.Known || !hasReplicas || !hasISR {
				return nil, fault.Refuse(`a partition of topic %q lacks "partition" or a replica's "id"`, topic.Name)
			}
			r.partitions = append(r.partitions, cluster.Partition{
				PartitionID: cluster.PartitionID{Topic: topic.Name, Number: p.Number.Value},
				Leader:      p.Leader, Replicas: replicas, ISR: isr,
			})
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
