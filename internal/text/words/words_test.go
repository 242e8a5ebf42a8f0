package words_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/kbal/kbal/internal/text/words"
)

func TestPhrases(t *testing.T) {
	flags := []string{"throttle", "topics", "tolerance"}
	for _, c := range [][2]string{
		{words.Count(0, "move"), "0 moves"},
		{words.Count(1, "copy"), "1 copy"},
		{words.Count(1200, "copy"), "1,200 copies"},
		{words.Choose(1, "is", "are") + " " + words.Choose(0, "is", "are"), "is are"},
		{words.IDs(nil), ""},
		{words.IDs([]int32{3, 0, 1001}), "3,0,1001"},
		{words.Brokers([]int32{4}), "broker 4"},
		{words.Brokers([]int32{4, 5, 6}), "brokers 4, 5 and 6"},
		{words.List(strings.Split("abcdefghijkl", "")), "a, b, c, d, e, f, g, h, i, j and 2 more"},
		{words.Printable("zone é 東"), "zone é 東"},
		{words.Printable("a\x1b[2J\n\u202eb"), `a\x1b[2J\n\u202eb`},
		{words.ShellWord("k1:9092,k2:9092"), "k1:9092,k2:9092"},
		{words.ShellWord("my plan.json"), "'my plan.json'"},
		{words.Nearest("Throtle", flags), "throttle"},
		{words.Nearest("brokers", flags), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAShellReadsAQuotedWordAsItWas(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no POSIX shell")
	}
	for _, text := range []string{"", "plain", "it's", `a "b" \c`, "$HOME", "*", "~", "#x", "a;b|c&d", "two\nlines", "é"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+words.ShellWord(text)).Output()
		if err != nil || string(got) != "["+text+"]" {
			t.Errorf("%q comes back as %q: %v", text, got, err)
		}
	}
}

func TestParseIDs(t *testing.T) {
	if got, err := words.ParseIDs("3, 0 2147483647,"); err != nil || !slices.Equal(got, []int32{3, 0, 2147483647}) {
		t.Errorf("got %v and %v", got, err)
	}
	for text, want := range map[string]string{
		"": "empty", ", ,": "empty", "1,x": `"x" is not`, "-1": `"-1" is not`, "1-3": `"1-3" is not`,
		"2147483648": "is not", "1,2,1": "broker 1 is listed twice",
	} {
		if _, err := words.ParseIDs(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("a\x1b]0;title\a\r\n")
	f.Add("\x9b2J")
	f.Fuzz(func(t *testing.T, text string) {
		got := words.Printable(text)
		if strings.ContainsFunc(got, unicode.IsControl) || strings.ToValidUTF8(got, "") != got {
			t.Errorf("%q gives %q", text, got)
		}
	})
}
