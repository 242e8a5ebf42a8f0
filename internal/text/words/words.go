// Package words builds the small phrases that kbal's messages share.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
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

// List returns "a, b and c". Past ten items it ends in "and 12 more".
func List[T any](items []T) string {
	var named []string
	for _, item := range items[:min(len(items), mostNamed)] {
		named = append(named, fmt.Sprint(item))
	}
	if rest := len(items) - len(named); rest > 0 {
		named = append(named, humanize.Comma(int64(rest))+" more")
	}
	return english.WordSeries(named, "and")
}

// Printable escapes control characters, line breaks included, so that text cannot send commands to a terminal.
func Printable(text string) string {
	text = strings.ToValidUTF8(text, string(unicode.ReplacementChar))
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
