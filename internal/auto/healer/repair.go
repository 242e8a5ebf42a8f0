package healer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// healAt is when a lost broker's or disk's grace period ends. It starts again
// when the brake comes off, since the brokers of a rack seldom return at one instant.
func (d *decider) healAt(a *detector.Anomaly) time.Time {
	if d.memory.BrakedAt.After(a.Since) {
		return d.memory.BrakedAt.Add(d.HealAfter)
	}
	return a.Since.Add(d.HealAfter)
}

// damage sorts the lost brokers and failed disks by whether their grace period has ended.
type damage struct {
	due []detector.Anomaly
	// lost are the brokers that are due, failed those with a disk that is, and awaited those still within their time.
	lost, failed, awaited []int32
}

func (d *decider) damage() damage {
	var found damage
	for _, a := range slices.Concat(d.healable(Brokers), d.healable(Disks)) {
		switch at := d.healAt(&a); {
		case d.now.Before(at):
			found.awaited = append(found.awaited, a.Brokers...)
			if d.Bar == "" {
				d.outlook[a.ID()] = fmt.Sprintf("repair at %s, or now with --heal-after 0", d.clockTime(at, d.now))
			}
		case a.Kind == detector.BrokerDown:
			found.due, found.lost = append(found.due, a), append(found.lost, a.Brokers...)
		default:
			found.due, found.failed = append(found.due, a), append(found.failed, a.Brokers...)
		}
	}
	return found
}

// isDue reports whether the broker's replica of p is to be replaced.
func (h *damage) isDue(s *cluster.Snapshot, p *cluster.Partition, broker int32) bool {
	return slices.Contains(h.lost, broker) || (slices.Contains(h.failed, broker) && detector.OnFailedDisk(s, p, broker))
}

func (h *damage) reason() string {
	var parts []string
	if len(h.lost) > 0 {
		parts = append(parts, words.Brokers(h.lost))
	}
	if len(h.failed) > 0 {
		parts = append(parts, "a failed disk of "+words.Brokers(h.failed))
	}
	return fmt.Sprintf("%s of %s", Repair, strings.Join(parts, " and "))
}

// repair returns the step that replaces the replicas that are due. Its Lost is set even where nothing can be planned.
func (d *decider) repair() Step {
	damage := d.damage()
	if len(damage.due) == 0 {
		return Step{}
	}
	options, stuck := d.repairOptions(&damage)
	result, err := planner.Plan(d.s, options)
	if err == nil && result.Capped && len(result.Plan.Partitions) == 0 && !d.Done.took(Repair) {
		result, err = firstOfRepair(d.s, options)
	}
	if err != nil {
		d.unfixable(damage.due, "no repair is possible: "+err.Error(), fault.HintOf(err))
		return Step{Lost: damage.lost}
	}
	if unfixed := slices.Concat(result.Unfixed, stuck); len(unfixed) > 0 {
		d.unfixable(damage.due, describeUnfixed(unfixed), "kbal plan --strategy repair names them all")
	}
	step := d.planStep(Repair, damage.reason(), result, damage.due)
	step.Lost = damage.lost
	if step.Action == Repair && d.Planning.NeedsLoad() {
		step.Warnings = append(step.Warnings, "the repair goes by racks, counts and sizes, and does not wait for load samples")
	}
	return step
}

// repairOptions leaves only those partitions free to move that have a replica
// that is due. One that is moving waits, and so does one with a replica that may
// yet return, since all of its dead replicas go in one move. It also returns
// the manual topics that need repair.
func (d *decider) repairOptions(damage *damage) (options planner.Options, manual []planner.Unfixed) {
	options = d.options(Repair)
	for _, b := range d.s.Brokers {
		if b.Down && !slices.Contains(damage.lost, b.ID) {
			options.AwaitBrokers = append(options.AwaitBrokers, b.ID)
		}
	}
	for p := range detector.Partitions(d.s) {
		due := slices.ContainsFunc(p.Target(), func(id int32) bool { return damage.isDue(d.s, p, id) })
		awaited := func(id int32) bool {
			return slices.Contains(damage.awaited, id) && (!d.s.Alive(id) || detector.OnFailedDisk(d.s, p, id))
		}
		switch {
		case !due:
		case d.Manual(p.Topic):
			manual = append(manual, planner.Unfixed{Topic: p.Topic, Partitions: []int32{p.Number}, Reason: "the config marks it as manual"})
		case p.Moving() && d.Pending != nil:
		case p.Moving():
			d.postpone(damage.due, fmt.Sprintf("the repair of %s waits for its move to end", p.PartitionID))
		case slices.ContainsFunc(p.Replicas, awaited):
			d.postpone(damage.due, fmt.Sprintf("the repair of %s waits to see if another of its brokers returns", p.PartitionID))
		default:
			continue
		}
		options.Skip = append(options.Skip, p.PartitionID)
	}
	return options, manual
}

// firstOfRepair plans the least that makes headway, where even one partition is over the budget.
func firstOfRepair(s *cluster.Snapshot, options planner.Options) (*planner.Result, error) {
	options.MaxBytes = cluster.Optional[int64]{}
	for moves := int64(1); ; moves++ {
		options.MaxMoves = cluster.Known(moves)
		if result, err := planner.Plan(s, options); err != nil || !result.Capped || len(result.Plan.Partitions) > 0 {
			return result, err
		}
	}
}

func describeUnfixed(unfixed []planner.Unfixed) string {
	const mostTold = 3
	count, causes := 0, []string{}
	for _, u := range unfixed {
		count += len(u.Partitions)
		if cause := fmt.Sprintf("topic %q: %s", u.Topic, u.Reason); !slices.Contains(causes, cause) && len(causes) <= mostTold {
			causes = append(causes, cause)
		}
	}
	if len(causes) > mostTold {
		causes[mostTold] = "and more"
	}
	return fmt.Sprintf("%s cannot be repaired; %s", words.Count(count, "partition"), strings.Join(causes, "; "))
}

// unfixable adds the anomaly that says what a repair leaves undone.
func (d *decider) unfixable(due []detector.Anomaly, message, hint string) {
	a := detector.Anomaly{Kind: detector.Unfixable, Severity: detector.Critical, Message: message, Hint: hint, Since: d.healAt(&due[0])}
	if !d.Ignore.Ignore(&a) {
		d.anomalies, d.memory.Open = append(d.anomalies, a), append(d.memory.Open, a)
	}
}
