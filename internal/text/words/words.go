// Package words builds the small phrases that kbal's messages share, and reads the lists that people type.
package words

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/kbal/kbal/internal/lists"
)

// mostNamed is how many items a sentence names before it counts the rest.
const mostNamed = 10

// Count returns "1 move" or "1,200 moves".
func Count(n int, singular string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, singular, "")
}

// Choose returns one if n is 1, and otherwise many.
func Choose(n int, one, many string) string { return english.PluralWord(n, one, many) }

// IDs returns "1,2,3", as flags and Kafka's tools write a list of brokers.
func IDs(ids []int32) string {
	var text []byte
	for i, id := range ids {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(id), 10)
	}
	return string(text)
}

// Brokers returns "broker 4" or "brokers 4, 5 and 6".
func Brokers(ids []int32) string { return Choose(len(ids), "broker ", "brokers ") + List(ids) }

// BrokersAre returns "broker 4 is" or "brokers 4 and 5 are".
func BrokersAre(ids []int32) string { return Brokers(ids) + Choose(len(ids), " is", " are") }

// Topics returns `topic "a"` or `topics "a" and "b"`.
func Topics(names []string) string {
	return Choose(len(names), "topic ", "topics ") + List(lists.Map(names, strconv.Quote))
}

// List returns "a, b and c". Past ten items it ends in "and 12 more".
func List[T any](items []T) string {
	named := lists.Map(items[:min(len(items), mostNamed)], func(item T) string { return fmt.Sprint(item) })
	if rest := len(items) - len(named); rest > 0 {
		named = append(named, humanize.Comma(int64(rest))+" more")
	}
	return english.WordSeries(named, "and")
}

// Valid replaces the bytes that are not UTF-8, which JSON and metrics cannot hold.
func Valid(text string) string { return strings.ToValidUTF8(text, string(unicode.ReplacementChar)) }

// Printable escapes control characters, line breaks included, so that text cannot send commands to a terminal.
func Printable(text string) string {
	text = Valid(text)
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unprintable(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

// ShellWord quotes text, if need be, so that a POSIX shell reads it as one word.
func ShellWord(text string) string {
	special := func(r rune) bool {
		return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.,:=/@%+", r))
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Nearest returns the candidate that is fewest edits away from text, or "" if none is close.
func Nearest(text string, candidates []string) string {
	best, fewest := "", len(text)/2+1
	for _, candidate := range candidates {
		if edits := editDistance(strings.ToLower(text), strings.ToLower(candidate)); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

const (
	// TypographicQuotes are what web pages and word processors turn plain quotes into.
	TypographicQuotes = "“”„‘’«»"
	// StraightenQuotes is the hint for text that has one of them.
	StraightenQuotes = `a web page or word processor changed the quotes; replace them with "`
)

// ParseList splits text at commas and spaces. An empty list is an error, since
// it is most often an unset shell variable, and "no selection" would mean "all".
func ParseList(text string) ([]string, error) {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(items) == 0 {
		return nil, errors.New("the list is empty")
	}
	return items, nil
}

// ParseIDs reads a list of broker ids, such as "1,2,3".
func ParseIDs(text string) ([]int32, error) {
	items, err := ParseList(text)
	var ids []int32
	for _, item := range items {
		id, err := strconv.ParseUint(item, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not a broker id; write a list like 1,2,3", item)
		}
		if slices.Contains(ids, int32(id)) {
			return nil, fmt.Errorf("broker %d is listed twice", id)
		}
		ids = append(ids, int32(id))
	}
	return ids, err
}

// ParseLogDirs reads a list of brokers' log directories, such as "3:/data/k2,4:/data/k2".
func ParseLogDirs(text string) (map[int32][]string, error) {
	dirs := map[int32][]string{}
	// Kafka's own log.dirs is split at commas, so no path has one.
	for item := range strings.SplitSeq(text, ",") {
		broker, path, _ := strings.Cut(strings.TrimSpace(item), ":")
		ids, err := ParseIDs(broker)
		if err != nil || len(ids) != 1 || path == "" {
			return nil, fmt.Errorf("%q is not a broker id and a path; write it like 3:/data/kafka-2", item)
		}
		if len(path) > 1 {
			path = strings.TrimSuffix(path, "/")
		}
		dirs[ids[0]] = append(dirs[ids[0]], path)
	}
	return dirs, nil
}
