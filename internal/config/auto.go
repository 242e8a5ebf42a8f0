package config

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/units"
)

// Auto holds the settings for check and auto. See healer.Policy and detector.Settings.
type Auto struct {
	Heal       []Scope       `key:"heal"`
	AlertAfter time.Duration `key:"alert-after"`
	HealAfter  time.Duration `key:"heal-after"`
	Goals      []Goal        `key:"goals"`

	MaxRuntime    time.Duration `key:"max-runtime"`
	MaxMoves      *int64        `key:"max-moves"`
	MaxBytes      *units.Bytes  `key:"max-bytes"`
	CoolDown      time.Duration `key:"cool-down"`
	Windows       []Window      `key:"windows"`
	TimeZone      string        `key:"time-zone"`
	WatchInterval time.Duration `key:"watch-interval"`
	RFLinger      time.Duration `key:"rf-linger"`
	RFBatch       int           `key:"rf-batch"`

	Imbalance        units.Share `key:"imbalance"`
	MaxPartitionSize units.Bytes `key:"max-partition-size"`
	Ignore           []Ignore    `key:"ignore"`
	Detectors        []Detector  `key:"detectors"`

	Notify   []Receiver `key:"notify"`
	Textfile string     `key:"textfile"`
}

// Scope names something that auto may heal. See healer.Scope.
type Scope string

// UnmarshalText ignores case.
func (s *Scope) UnmarshalText(text []byte) error {
	*s = Scope(bytes.ToLower(text))
	return nil
}

// Window is the text of a maintenance window. See healer.Window.
type Window string

// Command is a program and its arguments.
type Command []string

// UnmarshalText splits a line into words as a shell would, and expands nothing.
func (c *Command) UnmarshalText(text []byte) error {
	parser := shellwords.NewParser()
	parts, err := parser.Parse(string(text))
	switch {
	case err != nil || parser.Position >= 0:
		return fault.Refuse("it has an open quote, or needs a shell").
			WithHint("for pipes and redirections, write it as: sh -c '…'")
	case len(parts) == 0:
		return errors.New("it is empty")
	}
	*c = parts
	return nil
}

// String leaves out the arguments, which may hold a secret.
func (c Command) String() string {
	if len(c) > 1 {
		return c[0] + " …"
	}
	return strings.Join(c, "")
}

// Ignore is a rule for anomalies that are neither shown nor healed. See detector.Rule.
type Ignore struct {
	Kind   string `key:"kind"`
	Topic  string `key:"topic"`
	Broker *int32 `key:"broker"`
}

// Detector is a command that reads a snapshot and prints anomalies.
type Detector struct {
	Name    string        `key:"name" required:"true"`
	Command Command       `key:"command" required:"true"`
	Timeout time.Duration `key:"timeout"`
}

// Receiver is one place where notifications go.
type Receiver struct {
	Webhook secret.Text `key:"webhook"`
	Slack   secret.Text `key:"slack"`
	Command Command     `key:"command"`
}

// Zone returns the time zone of the maintenance windows.
func (a *Auto) Zone() (*time.Location, error) {
	if a.TimeZone == "" {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(a.TimeZone)
	if err != nil {
		return nil, fault.Refuse("auto.time-zone: %q is not a time zone that this machine knows", a.TimeZone).
			WithHint("write it like UTC or Europe/Paris")
	}
	return zone, nil
}

// Validate checks the interval and the time zone.
func (a *Auto) Validate() error {
	if a.WatchInterval == 0 {
		return errors.New("auto.watch-interval must be more than 0")
	}
	_, err := a.Zone()
	return err
}

// Validate refuses an empty rule, which would ignore everything, and an invalid pattern.
func (i *Ignore) Validate() error {
	if *i == (Ignore{}) {
		return errors.New("it needs a kind, a topic or a broker")
	}
	if err := glob.Check(i.Topic); err != nil {
		return fmt.Errorf("topic: %w", err)
	}
	return nil
}

var detectorName = regexp.MustCompile(`^[^:/]{1,50}$`)

// Validate checks the name, which starts the kind of each anomaly.
func (d *Detector) Validate() error {
	if !detectorName.MatchString(d.Name) {
		return fmt.Errorf("name: %q must be 1 to 50 characters, with no colon or slash", d.Name)
	}
	return nil
}

// Validate checks that there is exactly one address.
func (r *Receiver) Validate() error {
	if hasURL := r.Webhook != "" || r.Slack != ""; hasURL == (r.Command != nil) || (r.Webhook != "" && r.Slack != "") {
		return errors.New("it takes exactly one of webhook, slack and command")
	}
	return nil
}

// Serve holds the settings of the HTTP server.
type Serve struct {
	Listen    string      `key:"listen"`
	Token     secret.Text `key:"token"`
	TokenFile string      `key:"token-file"`
	TLSCert   string      `key:"tls-cert"`
	TLSKey    string      `key:"tls-key"`
	// Interval is the time between passes of auto, and SampleInterval between load samples, or 0 for no sampling.
	Interval       time.Duration `key:"interval"`
	SampleInterval time.Duration `key:"sample-interval"`
	MaxBody        units.Bytes   `key:"max-body"`
}

// Validate checks the address, and the settings that go in pairs.
func (s *Serve) Validate() error {
	if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		return fmt.Errorf("serve.listen: %q is not HOST:PORT", s.Listen)
	}
	switch {
	case s.Token != "" && s.TokenFile != "":
		return errors.New("set serve.token or serve.token-file, not both")
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("serve.tls-cert and serve.tls-key go together")
	case s.Interval < time.Second:
		return errors.New("serve.interval must be 1s or more")
	}
	return nil
}
