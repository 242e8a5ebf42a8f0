package fault_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/kbal/kbal/internal/fault"
)

func TestTheOutermostKindAndHintCount(t *testing.T) {
	inner := fault.Refuse("read: %w", io.EOF).WithHint("try %d", 1)
	for name, c := range map[string]struct {
		err  error
		kind fault.Kind
		hint string
	}{
		"plain":               {io.EOF, fault.Failed, ""},
		"a fault":             {inner, fault.Refused, "try 1"},
		"wrapped":             {fmt.Errorf("plan: %w", inner), fault.Refused, "try 1"},
		"joined":              {errors.Join(io.ErrClosedPipe, inner), fault.Refused, "try 1"},
		"another kind":        {fault.Suspend("plan: %w", inner), fault.Unfinished, "try 1"},
		"another hint":        {fault.Escalate("plan: %w", inner).WithHint("look"), fault.NeedsPerson, "look"},
		"a failure after all": {fault.Fail("plan: %w", inner), fault.Failed, "try 1"},
	} {
		kind, hint := fault.KindOf(c.err), fault.HintOf(c.err)
		if kind != c.kind || hint != c.hint || !errors.Is(c.err, io.EOF) {
			t.Errorf("%s: %v has kind %d and the hint %q", name, c.err, kind, hint)
		}
	}
}

func TestWithHintLeavesTheErrorAsItWas(t *testing.T) {
	shared := fault.Refuse("no")
	if hinted := shared.WithHint("ask again"); shared.Hint() != "" || hinted.Error() != "no" {
		t.Errorf("the original has the hint %q, and the copy the text %q", shared.Hint(), hinted)
	}
}

func TestOnlyACloseNameReplacesTheHint(t *testing.T) {
	unknown := fault.Refuse("no").WithHint("see the list")
	for given, want := range map[string]string{"trottle": `did you mean "throttle"?`, "zzz": "see the list"} {
		if got := unknown.OrNearest(given, []string{"state", "throttle"}).Hint(); got != want {
			t.Errorf("the hint for %q is %q, want %q", given, got, want)
		}
	}
}
