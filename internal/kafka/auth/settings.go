package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/internal/text/textfile"
)

// setting is a value and the name under which the user gave it.
type setting struct {
	name  string
	value secret.Text
	// file is the file that holds the setting, or "" for one of kbal's own.
	file string
}

// settings holds kbal's own keys, Java's and librdkafka's properties, and the JAAS options, all by name.
type settings map[string]setting

// first returns the first of the names that has a value. Callers name kbal's own keys first.
func (s settings) first(names ...string) setting {
	for _, name := range names {
		if s[name].isSet() {
			return s[name]
		}
	}
	return setting{}
}

func (s setting) isSet() bool { return s.value != "" }

func (s setting) text() string { return s.value.Reveal() }

func (s setting) list() []string { return strings.Fields(strings.ReplaceAll(s.text(), ",", " ")) }

func (s setting) is(word string) bool { return strings.EqualFold(s.text(), word) }

// refuse returns a refusal that starts with the setting's file and name.
func (s setting) refuse(format string, args ...any) *fault.Error {
	where := s.name
	if s.file != "" {
		where = s.file + ": " + s.name
	}
	return fault.Refuse("%s: %w", where, fmt.Errorf(format, args...))
}

// path returns the setting as a path. Kafka's tools resolve a relative path from the working folder. That folder
// differs under cron, so a file that is not there is also looked for beside the file that names it.
func (s setting) path() string {
	beside := filepath.Join(filepath.Dir(s.file), s.text())
	if !filepath.IsAbs(s.text()) && !exists(s.text()) && exists(beside) {
		return beside
	}
	return s.text()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// read returns the content of the file that the setting names.
func (s setting) read() ([]byte, error) {
	if strings.Contains(s.text(), pemStart) {
		return nil, s.refuse("it must name a file, and holds PEM text")
	}
	content, err := textfile.Read(s.path())
	if err != nil {
		return nil, s.refuse("%w", err)
	}
	return content, nil
}

// readSettings returns the file's settings, overridden by kbal's own.
func readSettings(security config.Security) (settings, error) {
	s := settings{}
	if path := security.CommandConfig; path != "" {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		if s, err = parseProperties(path, string(text)); err != nil {
			return nil, err
		}
		if err := s.expandProviders(); err != nil {
			return nil, err
		}
	}
	for name, value := range ownSettings(security) {
		if value != "" {
			s[name] = setting{name: name, value: secret.Text(value)}
		}
	}
	return s, s.readSecretFiles()
}

// ownSettings returns kbal's own security settings by key. All of them are strings.
func ownSettings(security config.Security) map[string]string {
	own := map[string]string{"security-protocol": security.Protocol}
	groups := map[string]reflect.Value{"tls.": reflect.ValueOf(security.TLS), "sasl.": reflect.ValueOf(security.SASL)}
	for prefix, group := range groups {
		for field, value := range group.Fields() {
			own[prefix+field.Tag.Get("key")] = value.String()
		}
	}
	return own
}

// readSecretFiles sets each secret from its file, without the trailing line end.
func (s settings) readSecretFiles() error {
	for _, name := range []string{
		"tls.ca-password", "tls.key-password", "tls.keystore-password", "sasl.password", "sasl.client-secret",
	} {
		file := s[name+"-file"]
		if !file.isSet() {
			continue
		}
		if s[name].isSet() && s[name].file == "" {
			return fault.Refuse("both %s and %s are set", name, file.name).
				WithHint("keep one; kbal config shows where each comes from")
		}
		content, err := file.read()
		if err != nil {
			return err
		}
		s[name] = setting{name: file.name, value: secret.Text(strings.TrimRight(string(content), "\r\n"))}
		if !s[name].isSet() {
			return file.refuse("%s is empty", file.text())
		}
	}
	return nil
}

// javaOption returns a system property that KAFKA_OPTS gives Kafka's own tools.
func javaOption(name string) setting {
	var found setting
	for _, option := range strings.Fields(os.Getenv("KAFKA_OPTS")) {
		if value, ok := strings.CutPrefix(option, "-D"+name+"="); ok {
			found = setting{name: "KAFKA_OPTS: " + name, value: secret.Text(strings.TrimPrefix(value, "="))}
		}
	}
	return found
}

// variable returns an environment variable, or the zero setting.
func variable(name string) setting {
	if value := os.Getenv(name); value != "" {
		return setting{name: name, value: secret.Text(value)}
	}
	return setting{}
}
