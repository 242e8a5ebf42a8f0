package render

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/pkg/cluster"
)

func terminal(screen *bytes.Buffer, width int) *Printer {
	return &Printer{w: screen, Terminal: true, Width: width}
}

func TestColumnsLineUpByDisplayWidthAtAnyLength(t *testing.T) {
	columns := []Column{Left("NAME"), Right("N"), Left("STATE")}
	rows := [][]Cell{
		{Text("a-long-name"), number(7), good("ok")},
		{Text("b"), Text("1 → 200"), Text("")},
		{Text("東京\a"), number(1), Text("x")},
	}
	const want = `NAME               N  STATE
a-long-name        7  ok
b            1 → 200
東京\a             1  x
`
	for _, repeats := range []int{1, 5000} {
		var out bytes.Buffer
		New(&out).Table(columns, slices.Repeat(rows, repeats))
		if diff := cmp.Diff(want, out.String()[:len(want)]); diff != "" {
			t.Error(diff)
		}
	}
}

func TestNamesCannotSteerTheTerminal(t *testing.T) {
	const name = "evil\x1b]0;title\a\r\u202e"
	var screen bytes.Buffer
	p := terminal(&screen, 80)
	p.Table([]Column{Left(name)}, [][]Cell{{Text(name)}})
	p.Warn(name)
	p.Error(errors.New(name))
	p.Redraw(name)
	if strings.ContainsAny(screen.String(), "\x1b\a\r\u202e") {
		t.Errorf("printed %q", screen.String())
	}
}

func TestPipeGetsTimestampsAndNoRedrawing(t *testing.T) {
	var pipe bytes.Buffer
	p := New(&pipe)
	p.Redraw("50%")
	p.Event(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), good("done"))
	if got, want := pipe.String(), "2030-01-02T03:04:05Z done\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBarsAppearOnATerminalAndFitIt(t *testing.T) {
	usage := cluster.Usage{Broker: 1, Replicas: 1200, PreferredLeaders: 400, Bytes: cluster.Known[int64](5e12)}
	rows := []ops.BrokerChange{{ID: 1, Rack: "eu-west-1a", Alive: true, Before: usage, After: usage}}
	for _, width := range []int{80, 100, 200} {
		var screen bytes.Buffer
		beforeAfter(terminal(&screen, width), rows, false)
		for line := range strings.Lines(screen.String()) {
			if n := len([]rune(line)); n > width {
				t.Errorf("a line of %d columns on a terminal of %d", n, width)
			}
		}
		if !strings.Contains(screen.String(), "█") {
			t.Errorf("no bars in %d columns:\n%s", width, &screen)
		}
	}
	var pipe bytes.Buffer
	if beforeAfter(New(&pipe), rows, false); strings.Contains(pipe.String(), "█") {
		t.Errorf("bars in a pipe:\n%s", &pipe)
	}
}

func TestProseBreaksBetweenWordsOnATerminalOnly(t *testing.T) {
	const text = "the racks rule out even brokers, since every partition is spread over them"
	var screen, pipe bytes.Buffer
	terminal(&screen, 50).Note(text)
	New(&pipe).Note(text)
	want := []string{
		"note: the racks rule out even brokers, since\n      every partition is spread over them\n",
		"note: " + text + "\n",
	}
	if diff := cmp.Diff(want, []string{screen.String(), pipe.String()}); diff != "" {
		t.Error(diff)
	}
}

func TestALongLastColumnBreaksBetweenWords(t *testing.T) {
	var screen bytes.Buffer
	terminal(&screen, 45).Table([]Column{Left("GOAL"), Left("DETAIL")},
		[][]Cell{{Text("disk"), Text("broker 5 has 1.1 TB against a fair share of 911 GB")}})
	const want = "GOAL  DETAIL\ndisk  broker 5 has 1.1 TB against a fair\n      share of 911 GB\n"
	if diff := cmp.Diff(want, screen.String()); diff != "" {
		t.Error(diff)
	}
}
