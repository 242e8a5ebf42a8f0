package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/healer"
	"github.com/kbal/kbal/internal/auto/notify"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/hook"
	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// Auto holds the settings for check and auto. See healer.Policy and detector.Settings.
type Auto struct {
	Heal       []healer.Scope `key:"heal"`
	AlertAfter time.Duration  `key:"alert-after"`
	HealAfter  time.Duration  `key:"heal-after"`
	Goals      []Goal         `key:"goals"`

	MaxRuntime    time.Duration   `key:"max-runtime"`
	MaxMoves      *int64          `key:"max-moves"`
	MaxBytes      *units.Bytes    `key:"max-bytes"`
	CoolDown      time.Duration   `key:"cool-down"`
	Windows       []healer.Window `key:"windows"`
	TimeZone      string          `key:"time-zone"`
	WatchInterval time.Duration   `key:"watch-interval"`
	RFLinger      time.Duration   `key:"rf-linger"`
	RFBatch       int             `key:"rf-batch"`

	Imbalance        units.Share `key:"imbalance"`
	MaxPartitionSize units.Bytes `key:"max-partition-size"`
	Ignore           []Ignore    `key:"ignore"`
	Detectors        []Detector  `key:"detectors"`

	Notify   []Receiver `key:"notify"`
	Textfile string     `key:"textfile"`
}

// Ignore is a rule for anomalies that are neither shown nor healed. See detector.Rule.
type Ignore struct {
	Kind   detector.Kind `key:"kind"`
	Topic  string        `key:"topic"`
	Broker *int32        `key:"broker"`
}

// Detector is a command that reads a snapshot and prints anomalies.
type Detector struct {
	Name    string        `key:"name" required:"true"`
	Command hook.Command  `key:"command" required:"true"`
	Timeout time.Duration `key:"timeout"`
}

// Receiver is one place where notifications go.
type Receiver struct {
	Webhook secret.Text  `key:"webhook"`
	Slack   secret.Text  `key:"slack"`
	Command hook.Command `key:"command"`
}

func defaultAuto() Auto {
	return Auto{
		Heal:          []healer.Scope{healer.Brokers, healer.Disks, healer.Leaders},
		AlertAfter:    15 * time.Minute,
		HealAfter:     30 * time.Minute,
		WatchInterval: 30 * time.Second,
		Imbalance:     0.1,
	}
}

// Zone returns the time zone of the maintenance windows.
func (a *Auto) Zone() (*time.Location, error) {
	if a.TimeZone == "" {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(a.TimeZone)
	if err != nil {
		return nil, fault.Refuse("auto.time-zone: %q is not a time zone that this machine knows", a.TimeZone).WithHint("write it like UTC or Europe/Paris")
	}
	return zone, nil
}

// Validate checks what no single value shows.
func (a *Auto) Validate() error {
	switch {
	case len(a.Heal) > 1 && slices.Contains(a.Heal, healer.None):
		return errors.New("auto.heal: none cannot be listed with anything else")
	case a.WatchInterval == 0:
		return errors.New("auto.watch-interval must be more than 0")
	}
	var kinds []string
	for _, kind := range detector.Kinds {
		kinds = append(kinds, string(kind))
	}
	for _, d := range a.Detectors {
		if slices.Contains(kinds, d.Name) {
			return fmt.Errorf("auto.detectors: the name %q is taken", d.Name)
		}
		kinds = append(kinds, d.Name)
	}
	for _, rule := range a.Ignore {
		if kind, _, _ := strings.Cut(string(rule.Kind), ":"); kind != "" && !slices.Contains(kinds, kind) {
			return unknownKind(kind, kinds)
		}
	}
	_, err := a.Zone()
	return err
}

func unknownKind(kind string, known []string) error {
	unknown := fault.Refuse("auto.ignore: there is no kind of anomaly %q", kind)
	if nearest := words.Nearest(kind, known); nearest != "" {
		return unknown.WithHint("did you mean %q?", nearest)
	}
	return unknown.WithHint("the kinds are %s", strings.Join(known, ", "))
}

// Validate refuses a rule that would ignore everything, or nothing.
func (i *Ignore) Validate() error {
	switch err := glob.Check(i.Topic); {
	case *i == (Ignore{}):
		return errors.New("it needs a kind, a topic or a broker")
	case i.Kind == detector.Brake:
		return errors.New("the brake cannot be ignored")
	case err != nil:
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
	switch hasCommand := r.Command != nil; {
	case r.Webhook != "" && r.Slack == "" && !hasCommand:
		return notify.CheckURL(r.Webhook.Reveal())
	case r.Webhook == "" && r.Slack != "" && !hasCommand:
		return notify.CheckURL(r.Slack.Reveal())
	case r.Webhook == "" && r.Slack == "" && hasCommand:
		return nil
	}
	return errors.New("it takes exactly one of webhook, slack and command")
}

// Target returns the receiver as one that events can be sent to.
func (r *Receiver) Target() notify.Target {
	switch {
	case r.Webhook != "":
		return notify.Webhook(r.Webhook.Reveal())
	case r.Slack != "":
		return notify.Slack(r.Slack.Reveal())
	}
	return notify.Command(r.Command)
}
