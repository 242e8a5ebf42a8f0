package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/textfile"
)

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const want = "é\r\n"
	for name, saved := range map[string]string{
		"UTF-8":                "\xc3\xa9\r\n",
		"UTF-8 with a mark":    "\xef\xbb\xbf\xc3\xa9\r\n",
		"UTF-16 little-endian": "\xff\xfe\xe9\x00\r\x00\n\x00",
		"UTF-16 big-endian":    "\xfe\xff\x00\xe9\x00\r\x00\n",
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, arg := range []string{path, textfile.Stdin} {
			if got, err := textfile.ReadArg(arg, strings.NewReader(saved)); err != nil || string(got) != want {
				t.Errorf("%s from %s: got %q and %v", name, textfile.Name(arg), got, err)
			}
		}
	}
}

func TestFilesShorterThanAMarkStayAsTheyAre(t *testing.T) {
	for _, text := range []string{"", "a", "{}"} {
		if got, err := textfile.Decode([]byte(text)); err != nil || string(got) != text {
			t.Errorf("%q gives %q and %v", text, got, err)
		}
	}
}

func TestAnUnreadableFileIsNamedOnce(t *testing.T) {
	folder := t.TempDir()
	for _, path := range []string{folder, filepath.Join(folder, "absent")} {
		if _, err := textfile.Read(path); fault.KindOf(err) != fault.Refused || strings.Count(err.Error(), path) != 1 {
			t.Errorf("%s gives %v", path, err)
		}
	}
}
