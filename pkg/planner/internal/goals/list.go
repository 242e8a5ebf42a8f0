package goals

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/planner/internal/budget"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/logdirs"
	"github.com/kbal/kbal/pkg/planner/internal/model"
	"github.com/kbal/kbal/pkg/planner/internal/place"
	"github.com/kbal/kbal/pkg/planner/internal/search"
)

// objective is a goal as it applies to one cluster.
type objective struct {
	// skip, if not empty, says why the goal cannot be judged.
	skip string
	// terms are what the search has to meet.
	terms []search.Term
	// judge looks at the layout as it is when called.
	judge func() verdict
	// hasTolerance marks a goal that goes by the option Tolerance.
	hasTolerance bool
	// hint says what to do where the goal is hard and unmet.
	hint string
}

// verdict is how far a layout is from a goal. The goal is met if excess is 0.
type verdict struct {
	excess float64
	reason string
	// excused says that only what may not move is at fault.
	excused bool
}

// allOf returns the objective that is met when all parts are.
func allOf(parts ...objective) (all objective) {
	for _, part := range parts {
		all.skip, all.terms = cmp.Or(all.skip, part.skip), append(all.terms, part.terms...)
	}
	all.judge = func() (sum verdict) {
		for _, part := range parts {
			if v := part.judge(); v.excess > 0 {
				sum.excess, sum.reason = sum.excess+v.excess, cmp.Or(sum.reason, v.reason)
			}
		}
		return sum
	}
	return all
}

// facts is what earlier steps have found, and what goals share.
type facts struct {
	report *model.Report
	counts place.Counts
	// ledTopics says for each topic of the snapshot whether MinTopicLeadersOf names it.
	ledTopics []bool
	measured  map[*resource]measurement
	// topicBounds, replicas and leaders are how even the flow found that the counts can be.
	topicBounds       *layout.Cells
	replicas, leaders evenness
	dirs              []*logdirs.Broker
	// atOrigin is set while the layout is put back to how it was before anything moved.
	atOrigin bool
}

// Standing has the fields of the public planner.Standing.
type Standing struct {
	Goal           string
	Hard           bool
	Status, Reason string
}

// The values of the public planner.Status.
const met, improved, unmet, skipped = "met", "improved", "unmet", "skipped"

// List is the goals of one request, in order.
type List struct {
	m       *model.Model
	entries []*entry
	facts   facts
}

// entry is a goal with its objective, which is built when first needed.
type entry struct {
	Goal
	objective func() objective
}

// NewList applies goals to a model. Under the Leaders strategy, it adds the goal leaders unless another goal evens
// something out by reordering.
func NewList(m *model.Model, report *model.Report, goals []Goal) (*List, error) {
	evensByOrder := func(g Goal) bool { return g.has(byOrder | compares) }
	if m.Options.Strategy == model.Leaders && !slices.ContainsFunc(goals, evensByOrder) {
		goals = append(slices.Clip(goals), *Named(leaders))
	}
	l := &List{m: m, facts: facts{report: report, measured: map[*resource]measurement{}}}
	for _, g := range goals {
		l.entries = append(l.entries, &entry{g, sync.OnceValue(func() objective { return g.build(m, &l.facts) })})
	}
	l.facts.counts = place.Counts{
		Topics: l.has(topics), Replicas: l.has(replicas) || l.has(positions), Leaders: l.has(leaders),
	}
	var err error
	l.facts.ledTopics, err = glob.Select(m.Snapshot.TopicNames(), m.Options.MinTopicLeadersOf, "")
	return l, err
}

func (l *List) has(kind string) bool {
	return slices.ContainsFunc(l.entries, func(e *entry) bool { return cmp.Or(e.Kind, e.Name) == kind })
}

// Counts returns the counts that the goals want even.
func (l *List) Counts() place.Counts { return l.facts.counts }

// OnlyDefaults reports whether every goal is one of the [DefaultList].
func (l *List) OnlyDefaults() bool {
	return !slices.ContainsFunc(l.entries, func(e *entry) bool { return !slices.Contains(DefaultList, e.Kind) })
}

// OfLogDirs returns, in order, the goals for which replicas may change log directory.
func (l *List) OfLogDirs() (wanted []logdirs.Goal) {
	kinds := map[string]logdirs.Goal{logDirCapacity: logdirs.WithinLimits, logDirs: logdirs.Even}
	for _, e := range l.entries {
		if goal, ok := kinds[e.Kind]; ok && l.m.Options.Strategy.Rebalances() {
			wanted = append(wanted, goal)
		}
	}
	return wanted
}

// applies reports whether the strategy serves a goal. Repair and RoundRobin are also held against the hard goals.
func (l *List) applies(e *entry) bool {
	switch strategy := l.m.Options.Strategy; {
	case strategy == model.Balance, strategy == model.RoundRobin && e.has(afterSearch):
		return true
	case strategy == model.Leaders && e.Kind == "":
		return slices.ContainsFunc(e.objective().terms, search.Term.Ordered)
	case strategy == model.Leaders:
		return e.has(byOrder)
	}
	return e.Hard && !e.has(compares)
}

func (e *entry) standing() (Standing, verdict) {
	if skip := e.objective().skip; skip != "" {
		return Standing{e.Name, e.Hard, skipped, skip}, verdict{}
	}
	if v := e.objective().judge(); v.excess > 0 {
		return Standing{e.Name, e.Hard, unmet, v.reason}, v
	}
	return Standing{e.Name, e.Hard, met, ""}, verdict{}
}

// JudgeCluster returns the standings of a layout in which nothing has moved. If there is an obstacle to balancing it,
// the goals that compare brokers are skipped with that as the reason.
func (l *List) JudgeCluster(obstacle error) (standings []Standing) {
	m, f := l.m, &l.facts
	if obstacle == nil && (f.counts.Topics || f.counts.Replicas) {
		present := slices.Clone(m.Slots)
		f.recordReplicas(m, place.Replicas(m, f.counts))
		m.Slots = present
	}
	f.dirs = logdirs.Survey(m)
	for _, e := range l.entries {
		standing := Standing{Goal: e.Name, Hard: e.Hard, Status: skipped}
		if obstacle != nil && e.has(compares) {
			standing.Reason = obstacle.Error()
		} else if !m.Stop() {
			standing, _ = e.standing()
		}
		standings = append(standings, standing)
	}
	return standings
}

// JudgePlan returns the standings of a finished plan and warns of what it misses, or refuses it for a hard goal.
// Under the goal preferred-leaders, it first lists the partitions that only need an election.
func (l *List) JudgePlan(dirs []*logdirs.Broker) (standings []Standing, err error) {
	m, f := l.m, &l.facts
	f.dirs = dirs
	if l.has(preferred) && m.Options.Strategy != model.Repair {
		listElections(m, f.report)
	}
	for _, e := range l.entries {
		if m.Stop() || !l.applies(e) {
			continue
		}
		standing, v := e.standing()
		if standing.Status == unmet {
			if e.Hard && !v.excused && l.MayRefuse() {
				return nil, l.refuse(e, v)
			}
			if atOrigin(m, f, e.objective().judge).excess > v.excess {
				standing.Status = improved
			}
		}
		standings = append(standings, standing)
		l.warnOfMiss(e, standing)
	}
	if i := slices.IndexFunc(standings, func(s Standing) bool { return s.Goal == disk }); i >= 0 {
		l.adviseOnDisks(standings[i])
	}
	return standings, nil
}

// atOrigin evaluates a function on the layout as it was before anything moved.
func atOrigin[T any](m *model.Model, f *facts, evaluate func() T) T {
	planned := m.Slots
	m.Slots, f.atOrigin = m.OriginSlots(), true
	defer func() { m.Slots, f.atOrigin = planned, false }()
	return evaluate()
}

// MayRefuse reports whether an unmet hard goal refuses the plan. It never refuses a repair, or a plan that is capped.
func (l *List) MayRefuse() bool { return l.m.Options.Strategy.Rebalances() && !l.facts.report.Capped }

// Refusal returns the refusal for the first hard goal that the search has left unmet, or nil.
func (l *List) Refusal() error {
	for _, e := range l.entries {
		if e.Hard && !e.has(afterSearch) && e.Kind != Rack && !l.m.Stop() {
			if standing, v := e.standing(); standing.Status == unmet && !v.excused {
				return l.refuse(e, v)
			}
		}
	}
	return nil
}

func (l *List) refuse(missed *entry, v verdict) error {
	hard := lists.Filter(l.entries, func(e *entry) bool { return e.Hard && e != missed })
	others := lists.Map(hard, func(e *entry) string { return e.Name })
	hint := "for the best effort, use --hard-goals " + cmp.Or(strings.Join(others, ","), "none")
	if own := missed.objective().hint; own != "" {
		hint = own + "; " + hint
	}
	return fault.Refuse("the hard goal %s cannot be met: %s", missed.Name, v.reason).WithHint("%s", hint)
}

func (l *List) warnOfMiss(e *entry, standing Standing) {
	o, report := &l.m.Options, l.facts.report
	switch {
	case standing.Status == skipped && e.NeedsLoad:
		if _, skip := networkIn.measure(l.m, &l.facts); skip != "" {
			report.Warn("the goals that go by load are skipped: %s", skip)
		}
	case standing.Status == skipped || standing.Status == met:
	case e.objective().hasTolerance && o.Strategy == model.Balance && !report.Capped:
		report.Warn("the tolerance of %s is out of reach for %s, so this is the best effort",
			units.Share(o.Tolerance), e.Name)
	}
}

// adviseOnDisks points out unequal disks that even counts cannot serve, and data that does not fit.
func (l *List) adviseOnDisks(standing Standing) {
	m, f := l.m, &l.facts
	if standing.Status == skipped {
		return
	}
	weights := diskSpace.weights(m, f.report)
	unequal := slices.Max(weights) > slices.Min(weights)*(1+m.Options.Tolerance)
	if unequal && standing.Status != met && (f.counts.Topics || f.counts.Replicas) {
		f.report.Note("the brokers' disks differ in size, and even counts cannot fill them evenly; " +
			"--goals rack,disk evens the share used")
	}
	if budget.HasByteLimits(m) && !l.has(diskCapacity) && !f.report.Capped {
		if v := diskSpace.capped(m, f).judge(); v.excess > 0 {
			f.report.Warn("not every disk ends under %s full: %s", units.Share(m.Options.MaxDiskUsage), v.reason)
		}
	}
}
