package ingest

import (
	"bytes"
	"regexp"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

var (
	// Log lines name brokers this way too, but not with an arrow, nor alone on a line.
	apiVersionsBroker = regexp.MustCompile(`^(?:\S+:\d+\s+)?\(id:\s+(\d+)\s+rack:\s+([^\r\n()]*?)(?:\s+isFenced:\s+(true|false))?\)(\s+->(\s+ERROR)?)?`)
	endpointsHeading  = regexp.MustCompile(`^ID\s+HOST\s+PORT\s+RACK\s+(?:STATE\s+)?ENDPOINT_TYPE`)
	endpointsRow      = regexp.MustCompile(`^(\d+)[ \t]+\S+[ \t]+\d+[ \t]+(\S[^\r\n]*?)(?:[ \t]+(fenced|unfenced))?[ \t]+(broker|controller)(?:\s|$)`)
	brokenRow         = regexp.MustCompile(`^\d+(?:[ \t]+\S+(?:[ \t]+\d+(?:[ \t]+\S+){0,3})?)?\s*$`)
)

type brokerListState struct {
	// inBlock says that a list of API versions has begun and its ")" has not come.
	inBlock    bool
	sawHeading bool
}

// apiVersionsRecord reads a broker's first line from kafka-broker-api-versions, and follows the block under it.
func (s *scanner) apiVersionsRecord() bool {
	alone, word := s.atLineStart(), s.peek()
	switch {
	case s.found(apiVersionsForm) != nil && s.sees("Produce("):
		s.brokers.inBlock = true
	case string(word) == ")":
		s.brokers.inBlock = false
	}
	ahead := s.cursor
	if ahead.word(); !s.sees("(id:") && (!alone || !ahead.sees("(id:")) {
		return false
	}
	groups := s.match(apiVersionsBroker)
	if groups == nil {
		if r := s.found(apiVersionsForm); r != nil && alone && !bytes.ContainsRune(s.text[s.at:], ')') {
			s.cutShort(r)
		}
		return false
	}
	if groups[4] == nil && (!alone || !s.atLineEnd()) {
		return false
	}
	r := s.reading(apiVersionsForm)
	id := s.addBroker(r, groups[1], groups[2], string(groups[3]) == "true")
	if groups[5] != nil {
		r.silent = append(r.silent, id)
	}
	return true
}

// endpointsRecord reads a line of kafka-cluster list-endpoints.
func (s *scanner) endpointsRecord() bool {
	if s.touches('I') && s.match(endpointsHeading) != nil {
		s.brokers.sawHeading = true
		return true
	}
	alone := s.atLineStart()
	if !isDigit(s.text[s.at]) || (!alone && !s.brokers.sawHeading) {
		return false
	}
	groups := s.match(endpointsRow)
	switch {
	case groups == nil && alone && s.brokers.sawHeading && s.match(brokenRow) != nil:
		s.cutShort(s.reading(endpointsForm))
	case groups == nil, groups[3] == nil && !s.brokers.sawHeading:
		return false
	case string(groups[4]) == "controller":
		s.nearMiss = fault.Refuse("the text lists controllers, not brokers").
			WithHint("run kafka-cluster list-endpoints with --bootstrap-server in place of --bootstrap-controller")
	default:
		s.addBroker(s.reading(endpointsForm), groups[1], groups[2], string(groups[3]) == "fenced")
	}
	return true
}

func (s *scanner) addBroker(r *reading, id, rack []byte, fenced bool) int32 {
	b := cluster.Broker{ID: int32(s.digits(id)), Down: fenced}
	if string(rack) != "null" {
		b.Rack = s.name(rack)
	}
	r.brokers = append(r.brokers, b)
	return b.ID
}

func (s *scanner) finishBrokerLists() {
	if s.brokers.inBlock {
		s.start = len(bytes.TrimRight(s.text, " \t\r\n"))
		s.cutShort(s.reading(apiVersionsForm))
	}
	for _, f := range []form{apiVersionsForm, endpointsForm} {
		if r := s.found(f); r != nil {
			r.listsBrokers = r.lacks == ""
		}
	}
}
