// Package secret holds text that must never be printed.
package secret

import (
	"fmt"
	"io"
)

const mask = "********"

// Text is a password, key, token or private URL. It prints and encodes as a
// mask, so only Reveal returns the real value.
type Text string

// Reveal returns the secret itself.
func (t Text) Reveal() string { return string(t) }

// String returns a mask, or "" where there is no secret.
func (t Text) String() string {
	if t == "" {
		return ""
	}
	return mask
}

// Format masks the secret under every verb of package fmt.
func (t Text) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, t.String()) }

// MarshalText masks the secret in JSON and YAML.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.String()), nil }
