// Package auth turns a client.properties file and kbal's own security settings
// into what a connection needs. It reads files and opens no connection to a
// broker. No error of this package holds a secret.
package auth

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
)

// Profile says how to secure a connection. The zero value is plaintext without a login.
type Profile struct {
	// TLS is nil for plaintext.
	TLS *TLS
	// Login is nil without SASL.
	Login *Login
}

// Source holds the security settings, including those read from the properties file and from secret files.
type Source struct {
	own      config.Security
	settings settings
}

// Read reads what the settings name, except keys and certificates. Every error is a refusal.
func Read(security config.Security) (*Source, error) {
	s, err := readSettings(security)
	return &Source{own: security, settings: s}, err
}

// Profile opens the keys and certificates, and returns what the settings describe. Every error is a refusal.
func (src *Source) Profile() (Profile, error) {
	var profile Profile
	s := maps.Clone(src.settings)
	protocol, err := chooseProtocol(s, src.own)
	if err == nil && strings.HasSuffix(protocol, "SSL") {
		profile.TLS, err = loadTLS(s)
	}
	if err == nil && strings.HasPrefix(protocol, "SASL_") {
		profile.Login, err = loadLogin(s, profile.TLS)
	}
	return profile, err
}

// Bootstrap returns the addresses that the properties file has, if any.
func (src *Source) Bootstrap() []string {
	addresses := src.settings.first("bootstrap.servers", "metadata.broker.list").list()
	for i, address := range addresses {
		// Kafka's clients ignore a listener's name before the host.
		if _, rest, named := strings.Cut(address, "://"); named {
			addresses[i] = rest
		}
	}
	return addresses
}

var (
	securityProperty = regexp.MustCompile(`^(security|ssl|sasl|enable\.ssl|https)\.`)
	// publicProperty matches the properties that are known to hold no secret.
	publicProperty = regexp.MustCompile(`\.(protocol|mechanisms?|location|type|algorithm|verification|` +
		`username|principal|keytab|name|id|scope|method|class)$`)
)

// Entries lists the security properties that the file gives, with all that may be secret masked.
func (src *Source) Entries() []config.Entry {
	var entries []config.Entry
	for _, name := range slices.Sorted(maps.Keys(src.settings)) {
		s := src.settings[name]
		if s.file == "" || !securityProperty.MatchString(name) {
			continue
		}
		entry := config.Entry{Key: name, Value: s.value.String(), Origin: s.file}
		// A value that contains = may be several settings on one line, and one of them may be secret.
		if publicProperty.MatchString(name) && !strings.Contains(s.text(), "=") && !strings.Contains(s.text(), pemStart) {
			entry.Value = s.text()
		}
		entries = append(entries, entry)
	}
	return entries
}

// chooseProtocol follows Kafka, where the default is plaintext. Only kbal's own
// tls keys imply TLS, and a login goes unencrypted only if the protocol says so.
func chooseProtocol(s settings, security config.Security) (string, error) {
	given := s.first("security-protocol", "security.protocol")
	hasTLS, hasSASL := security.TLS != config.TLS{}, security.SASL != config.SASL{}
	switch protocol := strings.ToUpper(given.text()); {
	case protocol == "PLAINTEXT", protocol == "SSL", protocol == "SASL_PLAINTEXT", protocol == "SASL_SSL":
		return protocol, nil
	case given.isSet():
		return "", given.refuse("%.20q is not a protocol", firstWord(given.text())).
			WithHint("it is PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	case hasTLS && hasSASL:
		return "SASL_SSL", nil
	case hasTLS:
		return "SSL", nil
	case hasSASL:
		return "", fault.Refuse("a SASL login is set, but no security-protocol").
			WithHint("set security-protocol to SASL_SSL, or to SASL_PLAINTEXT to log in without encryption")
	default:
		return "PLAINTEXT", nil
	}
}

// firstWord returns the part of a value that is safe to quote. The rest may be other settings on the same line.
func firstWord(text string) string {
	word, _, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
	return word
}
