package words

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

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
