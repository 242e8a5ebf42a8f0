package glob_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/glob"
)

var names = []string{"!x", "[!", "__consumer_offsets", "_schemas", "orders", "orders-eu", "payments"}

func TestMatchAndSelectAgree(t *testing.T) {
	notInternal := []string{"!x", "[!", "orders", "orders-eu", "payments"}
	for pattern, want := range map[string][]string{
		"[!_]*":        notInternal,
		"[^_]*":        notInternal,
		"[!_!p[]*[!u]": {"orders"},
		"orders":       {"orders"},
		"orders*":      {"orders", "orders-eu"},
		"order?":       {"orders"},
		"*-[a-z]u":     {"orders-eu"},
		`\[!`:          {"[!"},
		"[[!]?":        {"!x", "[!"},
		`[\][!]x`:      {"!x"},
		"rders":        nil,
	} {
		selected, err := glob.Select(names, []string{pattern}, "")
		if err != nil {
			t.Fatalf("%s: %v", pattern, err)
		}
		for i, name := range names {
			if wanted := slices.Contains(want, name); selected[i] != wanted || glob.Match(pattern, name) != wanted {
				t.Errorf("%s on %s: Select says %v and Match %v, want %v",
					pattern, name, selected[i], glob.Match(pattern, name), wanted)
			}
		}
	}
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{"or[ders", "[!]", "[^]", "x*[", `orders\`} {
		_, err := glob.Select(names, []string{pattern}, "")
		if fault.KindOf(glob.Check(pattern)) != fault.Refused || fault.KindOf(err) != fault.Refused {
			t.Errorf("%s is not refused", pattern)
		}
	}
}

func TestPatternOfAFlagMustMatch(t *testing.T) {
	_, err := glob.Select(names, []string{"payments", "order"}, "--topics")
	if err == nil || err.Error() != `--topics "order" matches no topic` ||
		!strings.Contains(fault.HintOf(err), `"orders"`) {
		t.Errorf("got %v with the hint %q", err, fault.HintOf(err))
	}
}
