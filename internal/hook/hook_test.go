package hook_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/hook"
)

func TestLineIsSplitAndNothingExpanded(t *testing.T) {
	for line, want := range map[string][]string{
		`page --team "a b" 'c,d'`: {"page", "--team", "a b", "c,d"},
		`sh -c 'cat | mail $TO'`:  {"sh", "-c", "cat | mail $TO"},
		`jq '"\(.) is wide"'`:     {"jq", `"\(.) is wide"`},
		`echo $HOME *`:            {"echo", "$HOME", "*"},
		`cat | mail`:              nil,
		`cat > file`:              nil,
		`page "open`:              nil,
		` `:                       nil,
	} {
		var got hook.Command
		if err := got.UnmarshalText([]byte(line)); (err != nil) != (want == nil) || !slices.Equal(got, want) {
			t.Errorf("%s gives %q and %v, want %q", line, []string(got), err, want)
		}
	}
}

func TestOutputIsBoundedAndInputMayGoUnread(t *testing.T) {
	output, err := hook.Command{"head", "-c", "3000000", "/dev/zero"}.Run(t.Context(), strings.NewReader(strings.Repeat("x", 1<<20)), time.Minute)
	if err != nil || len(output) != 1<<20 {
		t.Errorf("%d bytes and %v", len(output), err)
	}
}
