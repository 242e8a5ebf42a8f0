package units_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
)

// check holds parse to the values in good, and to refusals that contain the words in bad.
func check[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); err != nil || got != want {
			t.Errorf("%q gives %v and %v, want %v", text, got, err, want)
		}
	}
	for text, want := range bad {
		got, err := parse(text)
		if fault.KindOf(err) != fault.Refused || !strings.Contains(err.Error(), want) || fault.HintOf(err) == "" {
			t.Errorf("%q gives %v and %v, want a refusal with %q and a hint", text, got, err, want)
		}
	}
}

func TestParseBytes(t *testing.T) {
	check(t, units.ParseBytes, map[string]units.Bytes{
		"0": 0, "1B": 1, "1000": 1000, "1,048,576": 1 << 20, "50MB": 50e6, "50 MB": 50e6,
		"50MiB": 50 << 20, "1.5GB": 15e8, "4TB": 4e12, "50M": 50e6,
	}, map[string]string{
		"": "not a size", "MB": "not a size", "-1MB": "not a size", "1,5GB": "not a size", "5 apples": "not a size",
		"10EB": "not a size",
		"50":   "no unit", "999": "no unit", "50Mb": "bits", "50mb": "bits", "50Mbit": "bits", "1Gbps": "bits",
	})
}

func TestParseRate(t *testing.T) {
	check(t, units.ParseRate, map[string]units.Rate{
		"none": units.NoLimit, "None": units.NoLimit, "50MB": 50e6, "50MiB/s": 50 << 20, "1B": 1, "50000000": 50e6,
	}, map[string]string{
		"0": "zero", "0MB": "zero", "0.1B": "zero", "80": "no unit", "100Mbit/s": "bits", "50MB/min": "not a size",
	})
}

func TestParseShare(t *testing.T) {
	check(t, units.ParseShare, map[string]units.Share{"5%": 0.05, "0.5 %": 0.005, "100%": 1}, map[string]string{
		"0.5": "not a percentage", "0%": "not a percentage", "101%": "not a percentage",
		"NaN%": "not a percentage", "%": "not a percentage",
	})
}

func TestParseSpan(t *testing.T) {
	check(t, units.ParseSpan, map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute,
	}, map[string]string{
		"15": "not a duration", "-1m": "not a duration", "": "not a duration",
	})
}

func TestWriting(t *testing.T) {
	for _, c := range [][2]string{
		{units.Size(0), "0 B"},
		{units.Size(1_200_000_000), "1.2 GB"},
		{units.Size(-50e6), "-50 MB"},
		{units.Speed(0.4), "0 B/s"},
		{units.Rate(50e6).String(), "50 MB/s"},
		{units.NoLimit.String(), "none"},
		{units.Share(0.85).String(), "85%"},
		{units.Share(0.1234).String(), "12.3%"},
		{units.Span(0), "0s"},
		{units.Span(10 * time.Second), "10s"},
		{units.Span(10 * time.Minute), "10m"},
		{units.Span(70 * time.Second), "1m10s"},
		{units.Span(time.Hour - time.Millisecond), "1h"},
		{units.Span(3*time.Hour + 10*time.Minute + 20*time.Second), "3h10m"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzParseRate(f *testing.F) {
	for _, text := range []string{"50MB/s", "1,000", "8EiB", "0.0001kB"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Only the word lifts the limit: no slip in a number may.
		rate, err := units.ParseRate(text)
		if err == nil && rate <= 0 && !strings.EqualFold(strings.TrimSpace(text), "none") {
			t.Errorf("%q gives the rate %d", text, rate)
		}
	})
}

func TestTheLeastSizeIsWritten(t *testing.T) {
	if got := units.Size(math.MinInt64); got != "-9.2 EB" {
		t.Error(got)
	}
}
