package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/healer"
	"github.com/kbal/kbal/internal/auto/notify"
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/hook"
	"github.com/kbal/kbal/internal/kafka/auth"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// ReadSettings is config.Read with the checks that need an engine's knowledge.
func ReadSettings(file string, flags []config.Override) (*config.Settings, error) {
	return config.Read(file, flags, checkSetting)
}

func checkSetting(value any) (err error) {
	switch v := value.(type) {
	case config.Goal:
		_, err = planner.ParseGoals(string(v))
	case config.Scope:
		err = new(healer.Scope).UnmarshalText([]byte(v))
	case config.Window:
		err = new(healer.Window).UnmarshalText([]byte(v))
	case config.Ignore:
		if detector.Kind(v.Kind) == detector.Brake {
			err = errors.New("the brake cannot be ignored")
		}
	case config.Receiver:
		if v.Command == nil {
			err = notify.CheckURL(cmp.Or(v.Webhook, v.Slack).Reveal())
		}
	case config.Auto:
		if len(v.Heal) > 1 && slices.Contains(v.Heal, config.Scope(healer.None)) {
			return errors.New("auto.heal: none cannot be listed with anything else")
		}
		err = checkKinds(v)
	}
	return err
}

// checkKinds refuses a custom detector whose name is taken, and an ignore rule for an unknown kind of anomaly.
func checkKinds(auto config.Auto) error {
	kinds := convert[string](detector.Kinds)
	for _, d := range auto.Detectors {
		if slices.Contains(kinds, d.Name) {
			return fmt.Errorf("auto.detectors: the name %q is taken", d.Name)
		}
		kinds = append(kinds, d.Name)
	}
	for _, rule := range auto.Ignore {
		if kind, _, _ := strings.Cut(rule.Kind, ":"); kind != "" && !slices.Contains(kinds, kind) {
			unknown := fault.Refuse("auto.ignore: there is no kind of anomaly %q", kind)
			if nearest := words.Nearest(kind, kinds); nearest != "" {
				return unknown.WithHint("did you mean %q?", nearest)
			}
			return unknown.WithHint("the kinds are %s", strings.Join(kinds, ", "))
		}
	}
	return nil
}

// convert changes the type of a list of names.
func convert[To, From ~string](names []From) []To {
	converted := make([]To, len(names))
	for i, name := range names {
		converted[i] = To(name)
	}
	return converted
}

func setIfGiven[To int32 | int64, From ~int32 | ~int64](into *cluster.Optional[To], setting *From) {
	if setting != nil {
		*into = cluster.Known(To(*setting))
	}
}

// parseGoals returns the goals that the names stand for, or nil for no names.
func parseGoals(names []config.Goal) ([]planner.Goal, error) {
	return planner.ParseGoals(convert[string](names)...)
}

// autoPolicy returns the policy of the detectors and the healer, from the settings and the roster.
func autoPolicy(ctx context.Context, s *Session, snapshot *cluster.Snapshot) (p healer.Policy, err error) {
	auto := &s.Settings.Auto
	p = healer.Policy{
		Settings: detector.Settings{
			Imbalance: float64(auto.Imbalance), MaxPartitionBytes: int64(auto.MaxPartitionSize),
			StallAfter: s.Settings.Execution.GiveUpAfter,
		},
		Heal: convert[healer.Scope](auto.Heal), AlertAfter: auto.AlertAfter, HealAfter: auto.HealAfter,
		CoolDown: auto.CoolDown, RFLinger: auto.RFLinger, RFBatch: auto.RFBatch,
		Windows: make([]healer.Window, len(auto.Windows)),
	}
	// With the repair strategy, a fault in the capacity or broker-set files is only a warning.
	if detector.Outage(snapshot) {
		p.Planning.Strategy = planner.Repair
	}
	if p.Planning, err = s.PlanOptions(ctx, snapshot, p.Planning); err != nil {
		return p, err
	}
	p.Budget = healer.Budget{Moves: p.Planning.MaxMoves, Bytes: p.Planning.MaxBytes}
	setIfGiven(&p.Budget.Moves, auto.MaxMoves)
	setIfGiven(&p.Budget.Bytes, auto.MaxBytes)
	for _, t := range s.Settings.Topics {
		if t.ReplicationFactor > 0 {
			p.Declared = append(p.Declared, detector.DeclaredRF{Match: t.Match, RF: t.ReplicationFactor})
		}
	}
	for _, rule := range auto.Ignore {
		p.Ignore = append(p.Ignore, detector.Rule{Kind: detector.Kind(rule.Kind), Topic: rule.Topic, Broker: rule.Broker})
	}
	for i, text := range auto.Windows {
		if err := p.Windows[i].UnmarshalText([]byte(text)); err != nil {
			return p, err
		}
	}
	p.ConfiguredEmpty = s.configuredEmpty()
	if p.Goals, err = parseGoals(auto.Goals); err != nil {
		return p, err
	}
	p.Zone, err = auto.Zone()
	return p, err
}

func notifyTargets(receivers []config.Receiver) []notify.Target {
	targets := make([]notify.Target, len(receivers))
	for i, r := range receivers {
		switch {
		case r.Webhook != "":
			targets[i] = notify.Webhook(r.Webhook.Reveal())
		case r.Slack != "":
			targets[i] = notify.Slack(r.Slack.Reveal())
		default:
			targets[i] = notify.Command(hook.Command(r.Command))
		}
	}
	return targets
}

// ConfigResult is the settings in force, with secrets masked.
type ConfigResult struct {
	// File is the config file that was read, if any.
	File     string         `json:"file,omitzero"`
	Settings []config.Entry `json:"settings"`
}

// Config returns the settings in force, followed by the security properties of the command-config file.
func Config(settings *config.Settings, log Log) *ConfigResult {
	result := &ConfigResult{File: settings.File, Settings: settings.Entries()}
	// An unreadable file is only a warning, since the list of settings helps to find the mistake.
	if source, err := auth.Read(settings.Security); err != nil {
		log.Warn(err.Error())
	} else {
		result.Settings = append(result.Settings, source.Entries()...)
	}
	return result
}
