package option

import (
	"errors"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/restart"
	"github.com/kbal/kbal/internal/text/units"
)

// Span returns an option that takes a duration. Its default is the value that it is bound to.
func Span(into *time.Duration, name, usage string) Option {
	o := Value(into, name, "duration", usage, units.ParseSpan)
	if *into > 0 {
		o.Default = units.Span(*into)
	}
	return o
}

// Length is [Span] for a duration that cannot be 0.
func Length(into *time.Duration, name, usage string) Option {
	o := Span(into, name, usage)
	parse := o.Parse
	o.Parse = func(text string) error {
		if err := parse(text); err != nil || *into > 0 {
			return err
		}
		return errors.New("it must be more than 0")
	}
	return o
}

// AllowDowntime returns the option that accepts the downtime of topics.
func AllowDowntime(into *[]string) Option {
	return patterns(into, "allow-downtime", "accept the downtime of these topics, if they can survive no restart")
}

// Question returns the options that ask whether brokers may stop.
func Question(q *restart.Question) []Option {
	// A rack's name may hold spaces.
	racks := list(&q.Racks, "without-rack", "racks", "the same for all brokers of these racks",
		func(text string) ([]string, error) {
			if text == "" {
				return nil, errors.New("the list is empty")
			}
			return strings.Split(text, ","), nil
		})
	return []Option{
		Brokers(&q.Brokers, "without", "ask only whether these brokers may stop now"), racks,
		AllowDowntime(&q.AllowDowntime),
	}
}

// Wait returns the option that polls for a safe answer.
func Wait(q *restart.Question) Option {
	return Span(&q.Wait, "wait", "poll for up to this long, until the stop is safe")
}

// StartMaintenance returns the options of the start of a maintenance.
func StartMaintenance(r *restart.StartRequest) []Option {
	r.For = restart.DefaultLength
	return []Option{
		Length(&r.For, "for", "let alerts and repairs return after this long"), Wait(&r.Question),
		AllowDowntime(&r.AllowDowntime),
	}
}

// EndMaintenance returns the options of the end of a maintenance.
func EndMaintenance(r *restart.EndRequest) []Option {
	return []Option{
		Span(&r.Wait, "wait", "wait for up to this long, until the brokers are in sync"),
		Bool(&r.Force, "force", "end it although the brokers are not in sync"),
	}
}
