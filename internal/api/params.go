package api

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/planner"
)

// call is one request, read.
type call struct {
	// session has the settings that the parameters override.
	session   *ops.Session
	overrides []config.Override

	plan     ops.PlanRequest
	execute  ops.ExecuteRequest
	describe ops.DescribeRequest
	dryRun   bool
	rate     units.Rate
	duration time.Duration
	// route is the method and path, id the path's {id}, and body the posted plan.
	route, id string
	body      []byte
}

// param is a query parameter. It has the name of the flag that does the same.
type param struct {
	name     string
	required bool
	// list says that the parameter may be repeated.
	list bool
	set  func(c *call, text string) error
}

func (p param) needed() param {
	p.required = true
	return p
}

func parsed[T any](name string, parse func(string) (T, error), into func(*call) *T) param {
	return param{name: name, set: func(c *call, text string) (err error) {
		*into(c), err = parse(text)
		return err
	}}
}

func ids(name string, into func(*call) *[]int32) param {
	p := parsed(name, words.ParseIDs, into)
	p.list = true
	return p
}

func patterns(name string, into func(*call) *[]string) param {
	p := parsed(name, words.ParseList, into)
	p.list = true
	return p
}

func toggle(name string, into func(*call) *bool) param {
	return parsed(name, func(text string) (bool, error) {
		if text != "true" && text != "false" {
			return false, fmt.Errorf("%q is neither true nor false", text)
		}
		return text == "true", nil
	}, into)
}

// setting is a parameter that overrides a config key for this request.
func setting(key string) param {
	kind, _ := config.Describe(key)
	return param{name: key, list: kind == "list", set: func(c *call, text string) error {
		c.overrides = append(c.overrides, config.Override{Key: key, Text: text, Origin: "parameter " + key})
		return nil
	}}
}

func parseFactor(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number from 1 up", text)
	}
	return n, nil
}

var (
	dryRunParam = toggle("dry-run", func(c *call) *bool { return &c.dryRun })
	forceParam  = toggle("force", func(c *call) *bool { return &c.plan.Force })
	topicsParam = patterns("topics", func(c *call) *[]string { return &c.plan.Topics })
	factorParam = parsed("replication-factor", parseFactor, func(c *call) *int { return &c.plan.ReplicationFactor })

	// shapeParams are those of every route that plans.
	shapeParams = []param{
		parsed("strategy", func(text string) (planner.Strategy, error) { return planner.Strategy(text), nil },
			func(c *call) *planner.Strategy { return &c.plan.Strategy }),
		patterns("exclude-topics", func(c *call) *[]string { return &c.plan.ExcludeTopics }),
		setting("goals"), setting("hard-goals"), setting("tolerance"), setting("topic-slack"), setting("ignore-sizes"),
		setting("disable-rack-aware"), setting("max-moves"), setting("max-bytes"), setting("max-disk-usage"),
		setting("keep-larger-than"), setting("throttle"),
	}
	// freeParams are those of a plan that may be of any kind.
	freeParams = slices.Concat(shapeParams, []param{
		topicsParam, factorParam, forceParam,
		parsed("drain-log-dirs", words.ParseLogDirs, func(c *call) *map[int32][]string { return &c.plan.DrainLogDirs }),
		ids("brokers", func(c *call) *[]int32 { return &c.plan.Brokers }),
		ids("remove-brokers", func(c *call) *[]int32 { return &c.plan.RemoveBrokers }),
		ids("demote-brokers", func(c *call) *[]int32 { return &c.plan.DemoteBrokers }),
	})
	// runParams are those of every route that can start a change.
	runParams = []param{
		dryRunParam, setting("concurrency"), setting("concurrency-per-broker"),
		toggle("additional", func(c *call) *bool { return &c.execute.Additional }),
	}
)

// readQuery refuses what it does not know, so that a misspelt parameter never widens a change.
func (c *call) readQuery(query url.Values, params []param) error {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(names, name) {
			return unknownParam(name, names)
		}
	}
	for _, p := range params {
		texts, given := query[p.name]
		switch {
		case !given && p.required:
			return fault.Refuse("parameter %s is missing", p.name)
		case !given:
			continue
		case len(texts) > 1 && !p.list:
			return fault.Refuse("parameter %s is given %d times", p.name, len(texts))
		}
		if err := p.set(c, strings.Join(texts, ",")); err != nil {
			return fault.Refuse("parameter %s: %w", p.name, err)
		}
	}
	var err error
	c.session.Settings, err = c.session.Settings.With(c.overrides...)
	return err
}

func unknownParam(name string, known []string) error {
	err := fault.Refuse("unknown parameter %q", name)
	if nearest := words.Nearest(name, known); nearest != "" {
		return err.WithHint("did you mean %q?", nearest)
	}
	if len(known) == 0 {
		return err.WithHint("this route takes none")
	}
	return err.WithHint("this route takes %s", strings.Join(known, ", "))
}
