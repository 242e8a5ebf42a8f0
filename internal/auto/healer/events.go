package healer

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/notify"
	"github.com/kbal/kbal/internal/text/units"
)

// passing lists the kinds that an ordinary restart or move causes for a while. They are kept quiet for AlertAfter.
var passing = []detector.Kind{
	detector.Brake, detector.BrokerDown, detector.PartitionOffline, detector.UnderMinISR, detector.UnderReplicated,
	detector.LeadersNotPreferred, detector.MoveStalled, detector.StrayThrottle,
}

// eldest returns the anomaly whose first sighting decides when a is told. For the brake it is the first of its brokers to go down.
func (d *decider) eldest(a *detector.Anomaly) *detector.Anomaly {
	eldest := a
	for i := range d.anomalies {
		if b := &d.anomalies[i]; a.Kind == detector.Brake && b.Kind == detector.BrokerDown && b.Since.Before(eldest.Since) {
			eldest = b
		}
	}
	return eldest
}

// ripe reports whether it is time to tell of an anomaly. While the brake is on it speaks for all the brokers that are down.
func (d *decider) ripe(a *detector.Anomaly) bool {
	switch age := d.now.Sub(d.eldest(a).Since); {
	case !slices.Contains(passing, a.Kind):
		return true
	case a.Kind == detector.BrokerDown:
		// What is left of an outage that is coming to its end is not news.
		return !d.braked() && min(age, d.now.Sub(d.memory.BrakedAt)) >= min(d.AlertAfter, d.HealAfter)
	case a.Kind == detector.Brake:
		return age >= min(d.AlertAfter, d.HealAfter)
	default:
		return age >= d.AlertAfter
	}
}

// tell returns the events that have not been told yet, and remembers them. It
// tells nothing more of an anomaly that passed before it was announced.
func (d *decider) tell(before []detector.Anomaly) []notify.Event {
	var events []notify.Event
	told := map[string]notify.Stage{}
	say := func(stage notify.Stage, a detector.Anomaly, text string) {
		events = append(events, notify.Event{Stage: stage, Time: d.now, Text: text, Anomaly: a})
	}
	for _, a := range d.memory.Open {
		id := a.ID()
		stage := d.memory.Told[id]
		if stage == "" && d.ripe(&a) {
			stage = notify.Started
			say(stage, a, fmt.Sprintf("%s: %s", a.Severity, d.verdict(&a, false)))
		}
		if stage != "" {
			told[id] = stage
		}
	}
	for _, a := range before {
		if id := a.ID(); d.memory.Told[id] != "" && told[id] == "" {
			say(notify.Ended, a, "resolved: "+d.ending(&a))
		}
	}
	d.memory.Told = told
	return events
}

// Begun notes in the decision's memory that its step has started, and returns the events that tell of it.
func (d *Decision) Begun() []notify.Event {
	if d.Step.Action == Rebalance {
		d.Memory.RebalancedAt, d.Memory.Unfinished = d.Memory.LookedAt, d.Step.Capped
		d.Memory.Departures = withDepartures(d.Memory.Departures, d.Step.Plan, d.Memory.LookedAt)
	}
	var events []notify.Event
	for _, a := range d.Anomalies {
		if id := a.ID(); d.Memory.Told[id] == notify.Started && slices.Contains(d.Step.Because, id) {
			d.Memory.Told[id] = notify.Healing
			events = append(events, notify.Event{Stage: notify.Healing, Time: d.Memory.LookedAt, Text: fmt.Sprintf("healing %s by %s", id, &d.Step), Anomaly: a})
		}
	}
	return events
}

func (d *decider) ending(a *detector.Anomaly) string {
	switch {
	case d.Ignore.Ignore(a):
		return "the config now ignores " + a.ID()
	case a.Kind == detector.Brake:
		return "the brake is off"
	case a.Kind == detector.BrokerDown && len(a.Brokers) == 1 && d.s.Alive(a.Brokers[0]):
		return fmt.Sprintf("broker %s is back", a.Subject)
	case a.Kind == detector.BrokerDown:
		return fmt.Sprintf("broker %s is still down, and no partition needs it now", a.Subject)
	case a.Kind == detector.DiskFailed:
		return fmt.Sprintf("broker %s has no replica on a failed disk now", a.Subject)
	}
	return fmt.Sprintf("%s (%s)", a.ID(), a.Message)
}

func (d *decider) verdicts() []string {
	var lines []string
	for i := range d.anomalies {
		lines = append(lines, d.verdict(&d.anomalies[i], true))
	}
	return lines
}

// verdict says what is wrong and what auto does about it.
func (d *decider) verdict(a *detector.Anomaly, brief bool) string {
	text, age := a.Message, d.now.Sub(a.Since)
	switch {
	case a.Kind == detector.BrokerDown && brief:
		text = fmt.Sprintf("broker %s down for %s", a.Subject, units.Span(age))
	case a.Kind == detector.BrokerDown && age > 0:
		text += fmt.Sprintf(" (missed for %s)", units.Span(age))
	}
	switch scope := scopeOf(a); {
	case d.outlook[a.ID()] != "":
		text += "; " + d.outlook[a.ID()]
	case scope != None && !d.may(scope):
		text += fmt.Sprintf("; left alone without --heal %s", scope)
	}
	return text
}

// overdue returns the critical anomalies that waiting will not cure.
func (d *decider) overdue() []detector.Anomaly {
	return slices.DeleteFunc(slices.Clone(d.anomalies), func(a detector.Anomaly) bool {
		switch {
		case a.Severity != detector.Critical:
			return true
		case a.Kind == detector.BrokerDown, a.Kind == detector.DiskFailed:
			return d.now.Before(d.healAt(&a))
		case a.Kind == detector.Brake:
			return d.now.Sub(d.eldest(&a).Since) < d.HealAfter
		}
		return !d.ripe(&a)
	})
}
