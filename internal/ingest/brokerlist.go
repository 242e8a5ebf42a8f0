package ingest

import (
	"bytes"
	"regexp"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/pkg/cluster"
)

var (
	// Log lines have "(id: 1 rack: a)" too, but never before "->" or alone on a line.
	apiVersionsBroker = regexp.MustCompile(`^(?:\S+:\d+\s+)?\(id:\s+(\d+)\s+rack:\s+([^\r\n()]*?)` +
		`(?:\s+isFenced:\s+(true|false))?\)(\s+->(\s+ERROR)?)?`)
	endpointsHeading = regexp.MustCompile(`^ID\s+HOST\s+PORT\s+RACK\s+(?:STATE\s+)?ENDPOINT_TYPE`)
	endpointsRow     = regexp.MustCompile(`^(\d+)[ \t]+\S+[ \t]+\d+[ \t]+(\S[^\r\n]*?)` +
		`(?:[ \t]+(fenced|unfenced))?[ \t]+(broker|controller)(?:\s|$)`)
	brokenRow = regexp.MustCompile(`^\d+(?:[ \t]+\S+(?:[ \t]+\d+(?:[ \t]+\S+){0,3})?)?\s*$`)
)

// brokerListScanner reads the output of kafka-broker-api-versions and of kafka-cluster list-endpoints.
type brokerListScanner struct {
	*scanner
	// inBlock says that a list of API versions has begun and its ")" has not come.
	inBlock    bool
	sawHeading bool
}

// apiVersions reads a broker's first line from kafka-broker-api-versions, and follows the block under it.
func (s *brokerListScanner) apiVersions() bool {
	alone, word := s.atLineStart(), s.peek()
	switch {
	case s.found(apiVersionsForm) != nil && s.lookingAt("Produce("):
		s.inBlock = true
	case string(word) == ")":
		s.inBlock = false
	}
	ahead := s.cursor
	if ahead.word(); !s.lookingAt("(id:") && (!alone || !ahead.lookingAt("(id:")) {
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
	r := s.report(apiVersionsForm)
	id := s.addBroker(r, groups[1], groups[2], string(groups[3]) == "true")
	if groups[5] != nil {
		r.unreachable = append(r.unreachable, id)
	}
	return true
}

// endpoints reads a line of kafka-cluster list-endpoints.
func (s *brokerListScanner) endpoints() bool {
	if s.atByte('I') && s.match(endpointsHeading) != nil {
		s.sawHeading = true
		return true
	}
	alone := s.atLineStart()
	if !isDigit(s.text[s.at]) || (!alone && !s.sawHeading) {
		return false
	}
	groups := s.match(endpointsRow)
	switch {
	case groups == nil && alone && s.sawHeading && s.match(brokenRow) != nil:
		s.cutShort(s.report(endpointsForm))
	case groups == nil, groups[3] == nil && !s.sawHeading:
		return false
	case string(groups[4]) == "controller":
		s.fallbackErr = fault.Refuse("the text lists controllers, not brokers").
			WithHint("run kafka-cluster list-endpoints with --bootstrap-server in place of --bootstrap-controller")
	default:
		s.addBroker(s.report(endpointsForm), groups[1], groups[2], string(groups[3]) == "fenced")
	}
	return true
}

func (s *brokerListScanner) addBroker(r *report, id, rack []byte, fenced bool) int32 {
	b := cluster.Broker{ID: int32(s.digits(id)), Down: fenced}
	if string(rack) != "null" {
		b.Rack = s.name(rack)
	}
	r.brokers = append(r.brokers, b)
	return b.ID
}

func (s *brokerListScanner) finish() {
	if s.inBlock {
		s.start = len(bytes.TrimRight(s.text, " \t\r\n"))
		s.cutShort(s.report(apiVersionsForm))
	}
	for _, f := range []form{apiVersionsForm, endpointsForm} {
		if r := s.found(f); r != nil {
			r.listsBrokers = r.whyIncomplete == ""
		}
	}
}
