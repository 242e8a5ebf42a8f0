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

// terminalCodes matches the escape sequences for colours and window titles.
// A recorded terminal has them in its prompts, and grep puts them within words.
var terminalCodes = regexp.MustCompile(`\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\a\n]*\a)`)

// scanner holds what the scanners of all forms share for one input. It stops at the first error.
type scanner struct {
	cursor
	// start is the offset of the current record.
	start int

	reports   reports
	documents []document
	// heading is the block whose heading has come, at headingAt, and whose document has not.
	heading   block
	headingAt int

	warnings []string
	wasCut   bool
	err      error
	// fallbackErr is the error to give if the input turns out to hold no report.
	fallbackErr error

	// lastName lets the partitions of a topic share one string.
	lastName string
}

// scan reads the text forms in the input, and finds its JSON documents.
func scan(input Input) *scanner {
	s := &scanner{cursor: cursor{text: input.Text}}
	// Web pages and chat tools turn indents into no-break spaces.
	if noBreak := []byte("\u00a0"); bytes.Contains(s.text, noBreak) {
		s.text = bytes.ReplaceAll(s.text, noBreak, []byte{' '})
	}
	if bytes.IndexByte(s.text, '\x1b') >= 0 {
		s.text = terminalCodes.ReplaceAll(s.text, nil)
	}
	describe, kcat, brokers := &describeScanner{scanner: s}, &kcatScanner{scanner: s}, &brokerListScanner{scanner: s}
	// Each recognizer moves past a record and reports true, if the next word starts one of its form.
	recognizers := []func() bool{
		describe.record, kcat.record, s.jsonRecord, movesScanner{s}.record, brokers.apiVersions, brokers.endpoints,
	}
	for s.err == nil && !s.done() {
		s.start = s.next()
		if !slices.ContainsFunc(recognizers, func(recognize func() bool) bool { s.at = s.start; return recognize() }) {
			s.at = s.start
			s.word()
		}
	}
	kcat.finish()
	brokers.finish()
	return s
}

// found returns the input's report of a form, or nil.
func (s *scanner) found(f form) *report {
	if i := slices.IndexFunc(s.reports, func(r *report) bool { return r.form == f }); i >= 0 {
		return s.reports[i]
	}
	return nil
}

// report returns the input's report of a text form, and creates it on first use.
func (s *scanner) report(f form) *report {
	r := s.found(f)
	if r == nil {
		r = &report{form: f}
		s.reports = append(s.reports, r)
	}
	return r
}

// add appends a partition. The first call reserves room for one partition at each
// occurrence of marker, because growing a list of a million would copy it often.
func (s *scanner) add(r *report, p *cluster.Partition, marker string) {
	room := 1
	if r.partitions == nil {
		room = bytes.Count(s.text[s.start:], []byte(marker))
	}
	if len(r.partitions)+room > cluster.MaxPartitions {
		s.err = fault.Refuse("the text has more than %s, which is kbal's limit",
			words.Count(cluster.MaxPartitions, "partition"))
		return
	}
	r.partitions = append(slices.Grow(r.partitions, room), *p)
}

// name returns the text as a string, and refuses it unless it is UTF-8.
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

// refuse ends the scan with an error about the current record.
func (s *scanner) refuse(format string, args ...any) {
	if s.err == nil {
		s.err = fault.Refuse("line %d: %s", s.line(s.start), fmt.Sprintf(format, args...)).WithHint(copyAgain)
	}
}

// cutShort notes that the current record is incomplete. It warns once for an input.
func (s *scanner) cutShort(r *report) {
	r.whyIncomplete = "is cut short"
	if !s.wasCut {
		s.warnings = append(s.warnings, fmt.Sprintf("line %d is cut short; %s", s.line(s.start), copyAgain))
	}
	s.wasCut = true
}

// mayBeCutShort warns of a last record that is valid, but would also be valid if it had lost its end.
func (s *scanner) mayBeCutShort(p *cluster.Partition) {
	const warning = "the text stops without a line end, so it may be cut short; check partition "
	s.warnings = append(s.warnings, warning+words.Printable(p.String()))
}

// brokenPartition warns if the line stops early, perhaps within one of the keys, and otherwise refuses it.
func (s *scanner) brokenPartition(r *report, keys ...string) {
	if s.atByte(',') {
		s.at++
	}
	if s.atLineEnd() || s.endsWithin(keys...) {
		s.cutShort(r)
		return
	}
	s.refuse("a partition's line has %.40q where a number or the next field belongs", s.peek())
}
