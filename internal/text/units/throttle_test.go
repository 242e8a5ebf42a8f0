package units

import (
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/fault"
)

func TestParseThrottle(t *testing.T) {
	for text, want := range map[string]Throttle{
		"50MB":              {0, 50e6},
		"none":              {0, NoLimit},
		"10MB..200MB":       {10e6, 200e6},
		"1.5MB/s .. 1GiB/s": {1.5e6, 1 << 30},
		"500000..8MB":       {5e5, 8e6},
		"8MB..8000KB":       {0, 8e6},
	} {
		if got, err := ParseThrottle(text); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{
		"200MB..10MB", "0..10MB", "0MB..0MB", "..10MB", "10MB..", "1MB..none", "1MB..2MB..3MB", "10MB...200MB", "-1MB..2MB",
		"10..200MB",
	} {
		got, err := ParseThrottle(text)
		if fault.KindOf(err) != fault.Refused || !strings.Contains(fault.HintOf(err), "10MB..200MB") {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}
