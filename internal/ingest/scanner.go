package ingest

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const copyAgain = "copy the tool's output again, whole and unchanged"

// terminalCodes set colours and window titles. A recorded session has them in its prompts, and grep puts them within words.
var terminalCodes = regexp.MustCompile(`\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\a\n]*\a)`)

// scanner reads one input. It stops at the first error.
type scanner struct {
	cursor
	// start is the offset of the record that is being read.
	start int

	readings  []*reading
	documents []document
	warnings  []string
	err       error
	// nearMiss is the error to give if the input turns out to hold nothing else.
	nearMiss error

	// lastName saves a string for each partition of a topic.
	lastName string
	wasCut   bool

	describe describeState
	kcat     kcatState
	brokers  brokerListState
	headings headingState
}

// recognizers each move past a record and report true, if the next word starts one of theirs.
var recognizers = []func(*scanner) bool{
	(*scanner).describeRecord,
	(*scanner).kcatRecord,
	(*scanner).jsonRecord,
	(*scanner).movesRecord,
	(*scanner).apiVersionsRecord,
	(*scanner).endpointsRecord,
}

// scan reads the text forms in the input, and finds its JSON documents.
func scan(input Input) *scanner {
	s := &scanner{cursor: cursor{text: input.Text}}
	// Web pages and chat tools keep indents as spaces that do not break.
	if noBreak := []byte("\u00a0"); bytes.Contains(s.text, noBreak) {
		s.text = bytes.ReplaceAll(s.text, noBreak, []byte{' '})
	}
	if bytes.IndexByte(s.text, '\x1b') >= 0 {
		s.text = terminalCodes.ReplaceAll(s.text, nil)
	}
	for s.err == nil && !s.done() {
		s.record()
	}
	s.finishKcat()
	s.finishBrokerLists()
	return s
}

func (s *scanner) record() {
	s.start = s.next()
	for _, recognize := range recognizers {
		if s.at = s.start; recognize(s) {
			return
		}
	}
	s.at = s.start
	s.word()
}

// found returns the input's reading of a form, or nil.
func (s *scanner) found(f form) *reading {
	if i := slices.IndexFunc(s.readings, func(r *reading) bool { return r.form == f }); i >= 0 {
		return s.readings[i]
	}
	return nil
}

// reading returns the input's reading of a text form, which it starts if need be.
func (s *scanner) reading(f form) *reading {
	r := s.found(f)
	if r == nil {
		r = &reading{form: f}
		s.readings = append(s.readings, r)
	}
	return r
}

// add appends a partition. The first makes room for one at each marker, as growing a list of a million would copy it often.
func (s *scanner) add(r *reading, p *cluster.Partition, marker string) {
	count := len(r.partitions) + 1
	if r.partitions == nil {
		count = bytes.Count(s.text[s.start:], []byte(marker))
	}
	if count > cluster.MaxPartitions {
		s.err = fault.Refuse("the text has more than %s, which is kbal's limit", words.Count(cluster.MaxPartitions, "partition"))
		return
	}
	if r.partitions == nil {
		r.partitions = make([]cluster.Partition, 0, count)
	}
	r.partitions = append(r.partitions, *p)
}

// name returns a topic's or rack's name as a string.
func (s *scanner) name(text []byte) string {
	if string(text) != s.lastName {
		if !utf8.Valid(text) {
			s.refuse("%q is not UTF-8", text)
		}
		s.lastName = string(text)
	}
	return s.lastName
}

// digits returns the number that a pattern has matched.
func (s *scanner) digits(text []byte) int {
	number, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil {
		s.refuse("the number %.40s is too large", text)
	}
	return int(number)
}

// refuse ends the scan with an error about the present record.
func (s *scanner) refuse(format string, args ...any) {
	if s.err == nil {
		s.err = fault.Refuse("line %d: %s", s.line(s.start), fmt.Sprintf(format, args...)).WithHint(copyAgain)
	}
}

// cutShort notes that the present record is not all there. It warns once for an input.
func (s *scanner) cutShort(r *reading) {
	r.lacks = "is cut short"
	if !s.wasCut {
		s.warnings = append(s.warnings, fmt.Sprintf("line %d is cut short; %s", s.line(s.start), copyAgain))
	}
	s.wasCut = true
}

// mayBeCutShort warns of a last record that reads well and would do so too if it had lost its end.
func (s *scanner) mayBeCutShort(p *cluster.Partition) {
	s.warnings = append(s.warnings, fmt.Sprintf("the text stops without a line end, so it may be cut short; check partition %s", words.Printable(p.String())))
}
