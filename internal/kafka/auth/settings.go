package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// settings holds every spelling side by side: kbal's keys, Java's and librdkafka's
// properties, and JAAS options under the prefix jaasOption.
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

// refuse returns a refusal that starts with where the setting stands.
func (s setting) refuse(format string, args ...any) *fault.Error {
	where := s.name
	if s.file != "" {
		where = s.file + ": " + s.name
	}
	return fault.Refuse("%s: %w", where, fmt.Errorf(format, args...))
}

// path returns the setting as a path. Kafka's tools start a relative one from the working folder.
// Cron has another, so a file that is not there is looked for beside the one that names it.
func (s setting) path() string {
	if beside := filepath.Join(filepath.Dir(s.file), s.text()); !filepath.IsAbs(s.text()) && !exists(s.text()) && exists(beside) {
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

// gather returns the file's settings, with kbal's own over them.
func gather(security config.Security) (settings, error) {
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

func ownSettings(security config.Security) map[string]string {
	t, l := security.TLS, security.SASL
	return map[string]string{
		"security-protocol": security.Protocol,

		"tls.ca": t.CA, "tls.ca-pem": t.CAPEM.Reveal(), "tls.ca-password": t.CAPassword.Reveal(), "tls.ca-password-file": t.CAPasswordFile,
		"tls.cert": t.Cert, "tls.cert-pem": t.CertPEM.Reveal(), "tls.key": t.Key, "tls.key-pem": t.KeyPEM.Reveal(),
		"tls.key-password": t.KeyPassword.Reveal(), "tls.key-password-file": t.KeyPasswordFile, "tls.verify": t.Verify,
		"tls.keystore": t.Keystore, "tls.keystore-password": t.KeystorePassword.Reveal(), "tls.keystore-password-file": t.KeystorePasswordFile,

		"sasl.mechanism": l.Mechanism, "sasl.jaas-file": l.JAASFile,
		"sasl.username": l.Username, "sasl.password": l.Password.Reveal(), "sasl.password-file": l.PasswordFile,
		"sasl.token-url": l.TokenURL.Reveal(), "sasl.scope": l.Scope, "sasl.client-id": l.ClientID,
		"sasl.client-secret": l.ClientSecret.Reveal(), "sasl.client-secret-file": l.ClientSecretFile,
		"sasl.principal": l.Principal, "sasl.keytab": l.Keytab, "sasl.service-name": l.ServiceName, "sasl.krb5-config": l.Krb5Config,
		"sasl.aws-profile": l.AWSProfile, "sasl.aws-role-arn": l.AWSRoleARN,
	}
}

// readSecretFiles gives each secret the content of its file, less the line end that an editor adds.
func (s settings) readSecretFiles() error {
	for _, name := range []string{"tls.ca-password", "tls.key-password", "tls.keystore-password", "sasl.password", "sasl.client-secret"} {
		file := s[name+"-file"]
		if !file.isSet() {
			continue
		}
		if s[name].isSet() && s[name].file == "" {
			return fault.Refuse("both %s and %s are set", name, file.name).WithHint("keep one; kbal config shows where each comes from")
		}
		content, err := file.read()
		if err != nil {
			return err
		}
		if s[name] = (setting{name: file.name, value: secret.Text(strings.TrimRight(string(content), "\r\n"))}); !s[name].isSet() {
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
