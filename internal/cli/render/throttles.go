package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// Throttles prints a cluster's throttles, and which of them no move needs.
func Throttles(p *Printer, t *ops.Throttles) {
	if t.Cleared != nil {
		p.Line("Cleared %s that no move needed.", words.Count(len(t.Cleared), "setting"))
	}
	for _, cleared := range t.Cleared {
		value := cleared.Value
		if cleared.Idle != nil {
			value = strings.Join(cleared.Idle, ",")
		}
		p.Line("  %s: %s=%s", throttleOwner(cleared), cleared.Key, value)
	}
	if c := t.Pending; c != nil {
		p.Line("Change %d runs %s.", c.ID, throttleText(c.Rate))
	}
	if len(t.Throttles) == 0 {
		p.Line("No throttle is set.")
	} else {
		rows := make([][]Cell, len(t.Throttles))
		for i, set := range t.Throttles {
			rows[i] = []Cell{Text(throttleOwner(set)), Text(set.Key), Text(throttleValue(p, set)), throttleUse(set)}
		}
		p.Table([]Column{Left("ON"), Left("SETTING"), Left("VALUE"), Left("NEEDED")}, rows)
	}
	if len(t.Unread) > 0 {
		p.Line("The settings of %s could not be read.", words.Brokers(t.Unread))
	}
	idle := func(t executor.Throttle) bool { return !t.Needed || t.Idle != nil }
	if t.Pending == nil && slices.ContainsFunc(t.Throttles, idle) {
		p.Line("To remove what no move needs: kbal throttle --clear")
	}
}

func throttleOwner(t executor.Throttle) string {
	if t.Broker.Known {
		return fmt.Sprintf("broker %d", t.Broker.Value)
	}
	return "topic " + t.Topic
}

func throttleValue(p *Printer, t executor.Throttle) string {
	const widest = 24
	if rate, err := strconv.ParseInt(t.Value, 10, 64); err == nil && t.Broker.Known {
		return units.Speed(float64(rate))
	}
	if p.Terminal && len(t.Value) > widest {
		return words.Count(strings.Count(t.Value, ",")+1, "replica")
	}
	return t.Value
}

func throttleUse(t executor.Throttle) Cell {
	switch {
	case !t.Needed:
		return Caution("by no move")
	case t.Idle != nil:
		return Caution("but for " + words.List(t.Idle))
	}
	return Good("yes")
}
