package ingest

import (
	"bytes"
	"math"
	"regexp"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
)

// cursor moves through text in which tabs, spaces and line ends all separate words.
type cursor struct {
	text []byte
	at   int
	// spare is a buffer for lists of broker ids, which saves an allocation for each.
	spare []int32
}

func isSpace(c byte) bool { return c <= ' ' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// next returns the offset of the next word, or of the text's end.
func (c *cursor) next() int {
	at := c.at
	for at < len(c.text) && isSpace(c.text[at]) {
		at++
	}
	return at
}

// done reports whether only blanks are left.
func (c *cursor) done() bool { return c.next() == len(c.text) }

// atLineEnd reports whether the current line has no more words.
func (c *cursor) atLineEnd() bool {
	return c.done() || bytes.ContainsAny(c.text[c.at:c.next()], "\r\n")
}

// unterminated reports whether the text ends on the current line, with no line end.
func (c *cursor) unterminated() bool { return c.done() && !bytes.ContainsAny(c.text[c.at:], "\r\n") }

// atLineStart reports whether only blanks precede the cursor on its line.
func (c *cursor) atLineStart() bool {
	before := bytes.TrimRight(c.text[:c.at], " \t")
	return len(before) == 0 || isSpace(before[len(before)-1])
}

// peek returns the next word, which is empty at the text's end.
func (c *cursor) peek() []byte {
	start := c.next()
	end := start
	for end < len(c.text) && !isSpace(c.text[end]) {
		end++
	}
	return c.text[start:end]
}

// word moves past the next word and returns it.
func (c *cursor) word() []byte {
	word := c.peek()
	c.at = c.next() + len(word)
	return word
}

// accept moves past phrase if the text continues with it, in any case and with any blanks between its words.
func (c *cursor) accept(phrase string) bool {
	const caseBit = 0x20
	start := c.at
	c.at = c.next()
	for i := range len(phrase) {
		switch {
		case phrase[i] == ' ':
			c.at = c.next()
		case c.at < len(c.text) && c.text[c.at]|caseBit == phrase[i]|caseBit:
			c.at++
		default:
			c.at = start
			return false
		}
	}
	return true
}

// lookingAt reports whether accept would take phrase.
func (c *cursor) lookingAt(phrase string) bool {
	ahead := *c
	return ahead.accept(phrase)
}

// endsWithin reports whether the rest of the text is the beginning of one of the phrases.
func (c *cursor) endsWithin(phrases ...string) bool {
	rest := bytes.TrimSpace(c.text[c.at:])
	return len(rest) > 0 && slices.ContainsFunc(phrases, func(phrase string) bool {
		return len(rest) <= len(phrase) && string(rest) == phrase[:len(rest)]
	})
}

// match moves past what the anchored pattern matches at the next word, and returns the groups, or nil.
func (c *cursor) match(pattern *regexp.Regexp) [][]byte {
	const longestMatch = 1024
	start := c.next()
	groups := pattern.FindSubmatch(c.text[start:min(start+longestMatch, len(c.text))])
	if groups != nil {
		c.at = start + len(groups[0])
	}
	return groups
}

// number moves past a whole number that is not negative and ends a word or a list item.
func (c *cursor) number() (int32, bool) {
	start := c.next()
	end, value := start, int64(0)
	for ; end < len(c.text) && isDigit(c.text[end]) && value <= math.MaxInt32; end++ {
		value = value*10 + int64(c.text[end]-'0')
	}
	delimited := end == len(c.text) || isSpace(c.text[end]) || c.text[end] == ',' || c.text[end] == '.'
	if end == start || value > math.MaxInt32 || !delimited {
		return 0, false
	}
	c.at = end
	return int32(value), true
}

// ids moves past a list such as "1,2,3", and returns it. The list may be empty, and is never nil.
func (c *cursor) ids() []int32 {
	if cap(c.spare) < 16 {
		c.spare = make([]int32, 0, 1024)
	}
	list := c.spare
	for end := c.at; ; {
		id, ok := c.number()
		if !ok || len(list) > cluster.MaxBrokers {
			c.at = end
			break
		}
		list, end = append(list, id), c.at
		if !c.atByte(',') {
			break
		}
		c.at++
	}
	c.spare = list[len(list):]
	return list[:len(list):len(list)]
}

// idsAmong is ids, but takes numbers from a later line only if they are all in known: the list may be empty.
func (c *cursor) idsAmong(known []int32) []int32 {
	start, wrapped := c.at, c.atLineEnd()
	list := c.ids()
	if wrapped && !subset(list, known) {
		c.at = start
		return list[:0:0]
	}
	return list
}

// atByte reports whether mark comes next, with no blank before it.
func (c *cursor) atByte(mark byte) bool { return c.at < len(c.text) && c.text[c.at] == mark }

// line returns the number of the line that holds offset.
func (c *cursor) line(offset int) int { return bytes.Count(c.text[:offset], []byte{'\n'}) + 1 }

// leader moves past a leader's id. Kafka's tools write no leader as "none" or -1.
func (c *cursor) leader() (cluster.Optional[int32], bool) {
	if c.accept("none") || c.accept("-1") {
		return cluster.Known(cluster.NoLeader), true
	}
	id, ok := c.number()
	return cluster.Known(id), ok
}
