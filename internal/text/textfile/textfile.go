// Package textfile is the one place where the bytes of a user's file become text.
package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kbal/kbal/internal/fault"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Decode returns raw as UTF-8, without a byte-order mark. Line ends stay as they are.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// Read returns the text of the file at path. An error is a refusal that names the file.
func Read(path string) ([]byte, error) {
	raw, err := os.ReadFile(path) //nolint:gosec // Reading the file that the user names is the job.
	return decodeNamed(path, raw, err)
}

// ReadArg is Read for a command-line argument, where "-" means stdin.
func ReadArg(path string, stdin io.Reader) ([]byte, error) {
	if path != Stdin {
		return Read(path)
	}
	raw, err := io.ReadAll(stdin)
	return decodeNamed(Name(path), raw, err)
}

// Name returns what messages call the input at path.
func Name(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

func decodeNamed(name string, raw []byte, err error) ([]byte, error) {
	if err == nil {
		raw, err = Decode(raw)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fault.Refuse("cannot read %s: %w", name, err)
	}
	return raw, nil
}
