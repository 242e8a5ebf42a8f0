// Package healer decides what an unattended run does about a cluster's
// anomalies: tell, wait or plan. [Decide] does no I/O and reads no clock. Its
// caller stores the memory, sends the events, takes the one step, and asks again.
package healer

import (
	"fmt"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/auto/notify"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Action is a kind of step.
type Action string

// The steps. The reason that a change is recorded with starts with its action.
const (
	Rest      Action = ""
	Repair    Action = "repair"
	ChangeRF  Action = "change"
	Rebalance Action = "rebalance"
	Elect     Action = "elect"
	// Resume carries the pending change on.
	Resume Action = "resume"
	// Trim drops the pending change's queued moves, and cancels those that name a lost broker.
	Trim Action = "trim"
)

// Situation is everything that a decision rests on.
type Situation struct {
	detector.Look
	// Pending is kbal's unfinished change, or nil.
	Pending *Pending
	// Bar says why the operator wants nothing done for now, if that is so.
	Bar string
	// Done is what this run has done so far.
	Done Done
}

// Step is the one thing to do next.
type Step struct {
	Action Action `json:"action"`
	// Reason names the step, as in "repair of broker 3".
	Reason string `json:"reason"`
	// Because lists the anomalies that it mends.
	Because []string `json:"because,omitempty"`
	// Lost are the brokers that it gives up, and Change is the id of the pending change that it acts on.
	Lost   []int32 `json:"lost,omitempty"`
	Change int     `json:"change,omitzero"`
	// Partitions, Moves and Bytes are its size.
	Partitions int                     `json:"partitions,omitzero"`
	Moves      int                     `json:"moves,omitzero"`
	Bytes      cluster.Optional[int64] `json:"bytes,omitzero"`
	// Capped says that it leaves some of a plan's work to a later run.
	Capped   bool     `json:"capped,omitzero"`
	Warnings []string `json:"warnings,omitempty"`

	Plan      *reassignment.Plan    `json:"-"`
	Elections []cluster.PartitionID `json:"-"`
}

// Urgent reports whether the step is a repair, or makes way for one.
func (s *Step) Urgent() bool { return s.Action == Repair || (s.Action == Trim && len(s.Lost) > 0) }

// String returns the reason, with the cost of a plan.
func (s *Step) String() string {
	if s.Plan == nil {
		return s.Reason
	}
	text := fmt.Sprintf("%s: %s in %s", s.Reason, words.Count(s.Moves, "move"), words.Count(s.Partitions, "partition"))
	if s.Bytes.Known {
		text += ", " + units.Size(s.Bytes.Value)
	}
	if s.Capped {
		text += ", as far as the budget goes"
	}
	return text
}

// Done is what a run has done. It draws on the budget, and keeps a step that did not help from being taken again.
type Done []Step

func (d Done) took(action Action) bool {
	return slices.ContainsFunc(d, func(s Step) bool { return s.Action == action })
}

// Memory is what one decision hands to the next.
type Memory struct {
	detector.Memory
	// Heal is what the last run was allowed to mend.
	Heal []Scope `json:"heal,omitempty"`
	// Told is the last stage told of each open anomaly.
	Told map[string]notify.Stage `json:"told,omitempty"`
	// BrakedAt is when the brake was last seen on for a lasting outage.
	BrakedAt time.Time `json:"braked_at,omitzero"`
	// RebalancedAt is when a rebalance last ran. Unfinished says that it left more to do.
	RebalancedAt time.Time `json:"rebalanced_at,omitzero"`
	Unfinished   bool      `json:"unfinished,omitzero"`
	// Departures are the recent rebalances' moves, newest first.
	Departures []Departures `json:"departures,omitempty"`
}

// Decision is what to tell and what to do.
type Decision struct {
	Anomalies []detector.Anomaly
	Notes     []string
	// Verdicts says of each anomaly, in their order, what becomes of it.
	Verdicts []string
	Events   []notify.Event
	Step     Step
	// Overdue lists the critical anomalies that are past their grace period.
	Overdue []detector.Anomaly
	Memory  Memory
}

// decider holds one decision while it is made.
type decider struct {
	*Policy
	Situation
	s         *cluster.Snapshot
	now       time.Time
	anomalies []detector.Anomaly
	memory    Memory
	// outlook says, by id, what an anomaly waits for.
	outlook map[string]string
}

// Decide detects anomalies and chooses the next step. It leaves its arguments as they are.
func Decide(situation Situation, memory Memory, policy Policy) Decision {
	if p := situation.Pending; p != nil {
		situation.Changing, situation.Awaited = !p.Held, p.destinations()
	}
	findings := detector.Detect(situation.Look, memory.Memory, policy.Settings)
	d := decider{
		Policy: &policy, Situation: situation, s: findings.Snapshot, now: findings.Memory.LookedAt,
		anomalies: findings.Anomalies, memory: memory, outlook: map[string]string{},
	}
	d.memory.Memory, d.memory.Heal = findings.Memory, policy.Heal
	d.keepTimes()
	step := d.choose()
	detector.Sort(d.anomalies)
	events := d.tell(memory.Open)
	return Decision{
		Anomalies: d.anomalies, Notes: findings.Notes, Verdicts: d.verdicts(), Events: events,
		Step: step, Overdue: d.overdue(), Memory: d.memory,
	}
}

// keepTimes notes the brake and a running rebalance, and pulls back the times that a clock's jump left in the future.
func (d *decider) keepTimes() {
	lasting := 0
	for _, a := range d.anomalies {
		if a.Kind == detector.BrokerDown && d.now.Sub(a.Since) >= min(d.AlertAfter, d.HealAfter) {
			lasting++
		}
	}
	if d.memory.BrakedAt.After(d.now) || (d.braked() && lasting > 1) {
		d.memory.BrakedAt = d.now
	}
	if d.memory.RebalancedAt.After(d.now) || d.Done.took(Rebalance) || (d.Pending != nil && d.Pending.began(Rebalance)) {
		d.memory.RebalancedAt = d.now
	}
}

func (d *decider) braked() bool {
	return slices.ContainsFunc(d.anomalies, func(a detector.Anomaly) bool { return a.Kind == detector.Brake })
}

// choose returns the most pressing step: repair, then the pending change, then the rest.
func (d *decider) choose() Step {
	if d.braked() {
		d.postponeAll("the brake is on")
		return Step{}
	}
	repair := d.repair()
	switch {
	case d.Bar != "":
		d.postponeAll(d.Bar)
		return Step{}
	case d.Pending != nil:
		return d.carryOn(repair)
	case repair.Action != Rest:
		return repair
	}
	for _, next := range []func() Step{d.changeRF, d.rebalance, d.elect} {
		if step := next(); step.Action != Rest {
			return step
		}
	}
	return Step{}
}

// healable returns the anomalies that a scope mends, if the policy allows it.
func (d *decider) healable(scope Scope) []detector.Anomaly {
	if !d.may(scope) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.anomalies), func(a detector.Anomaly) bool { return scopeOf(&a) != scope })
}

// postpone says what the anomalies wait for, unless something has been said of them already.
func (d *decider) postpone(anomalies []detector.Anomaly, why string) {
	for i := range anomalies {
		if id := anomalies[i].ID(); d.outlook[id] == "" {
			d.outlook[id] = why
		}
	}
}

func (d *decider) postponeAll(why string) {
	for _, scope := range []Scope{Brokers, Disks, Leaders, Balance, RF} {
		d.postpone(d.healable(scope), "left alone: "+why)
	}
}

// options returns the planner's options, capped by what is left of the budget.
// A repair has first call on it: what the run took on for other ends does not count.
func (d *decider) options(action Action) planner.Options {
	options := d.Planning
	options.Strategy, options.MaxMoves, options.MaxBytes = planner.Repair, d.Budget.Moves, d.Budget.Bytes
	if action == Rebalance {
		options.Strategy = planner.Balance
	}
	for _, step := range d.Done {
		if action == Repair && step.Action != Repair {
			continue
		}
		if options.MaxMoves.Known {
			options.MaxMoves.Value = max(0, options.MaxMoves.Value-int64(step.Moves))
		}
		if options.MaxBytes.Known {
			options.MaxBytes.Value = max(0, options.MaxBytes.Value-step.Bytes.Value)
		}
	}
	return options
}

// planStep returns the step that runs a plan, or none if the plan is empty or this run has tried it.
func (d *decider) planStep(action Action, reason string, result *planner.Result, because []detector.Anomaly) Step {
	tried := func(s Step) bool { return s.Plan != nil && s.Plan.Fingerprint() == result.Plan.Fingerprint() }
	if len(result.Plan.Partitions) == 0 || slices.ContainsFunc(d.Done, tried) {
		if result.Capped {
			d.postpone(because, "this run's budget has no room for it")
		}
		return Step{}
	}
	return Step{
		Action: action, Reason: reason, Because: idsOf(because), Plan: result.Plan,
		Partitions: len(result.Plan.Partitions), Moves: result.Moves + result.DirMoves, Bytes: result.Bytes, Capped: result.Capped, Warnings: result.Warnings,
	}
}

func idsOf(anomalies []detector.Anomaly) []string {
	var ids []string
	for i := range anomalies {
		ids = append(ids, anomalies[i].ID())
	}
	return ids
}
