package hook_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/hook"
)

func TestOutputIsBoundedAndInputMayGoUnread(t *testing.T) {
	input := strings.NewReader(strings.Repeat("x", 1<<20))
	output, err := hook.Command{"head", "-c", "3000000", "/dev/zero"}.Run(t.Context(), input, time.Minute)
	if err != nil || len(output) != 1<<20 {
		t.Errorf("%d bytes and %v", len(output), err)
	}
}
