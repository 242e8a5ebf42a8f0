package detector

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// LayoutSource is the source of the anomalies that a balance plan mends.
const LayoutSource = "layout"

const balanceCommand = "kbal plan"

// Outage reports whether a replica is on a broker that is down or on a failed disk.
func Outage(s *cluster.Snapshot) bool {
	for p := range Partitions(s) {
		if slices.ContainsFunc(p.Replicas, func(id int32) bool { return !s.Alive(id) || OnFailedDisk(s, p, id) }) {
			return true
		}
	}
	return false
}

// layout judges the cluster by its goals. The yardstick is what a balance plan
// would reach, so a skew that the racks or one huge partition force is no anomaly.
func (d *detection) layout(changing bool) {
	switch {
	case d.s.Partial:
		d.notes = append(d.notes, "balance is not judged, since the input is only a part of the cluster")
	case Outage(d.s):
		d.notes = append(d.notes, "balance is not judged while a broker or a disk is down")
	case !changing:
		if err := d.judgeGoals(); err != nil {
			d.violation(Anomaly{Kind: GoalViolation, Message: "no balance plan is possible: " + err.Error(), Hint: fault.HintOf(err)})
		}
		return
	}
	d.silent = append(d.silent, LayoutSource)
}

func (d *detection) violation(a Anomaly) {
	a.Severity, a.Source, a.Hint = Warning, LayoutSource, cmp.Or(a.Hint, balanceCommand)
	d.add(a)
}

func (d *detection) judgeGoals() error {
	if len(d.s.Partitions) == 0 {
		return nil
	}
	options := d.Planning
	options.Strategy, options.MaxMoves, options.MaxBytes = planner.Balance, cluster.Optional[int64]{}, cluster.Optional[int64]{}
	standings, err := planner.Standings(d.s, options)
	if err != nil {
		return err
	}
	var unmet []planner.Standing
	for _, goal := range standings {
		switch {
		case goal.Status == planner.Skipped:
			d.notes = append(d.notes, fmt.Sprintf("goal %s is not judged: %s", goal.Goal, goal.Reason))
			d.silent = append(d.silent, new(goalViolation(goal)).ID())
		case goal.Status == planner.Met:
		case goal.Goal == "rack":
			d.violation(Anomaly{Kind: RackViolation, Message: "the rack rule is broken: " + goal.Reason})
		case goal.Hard:
			d.violation(goalViolation(goal))
		default:
			unmet = append(unmet, goal)
		}
	}
	before := d.s.Usage()
	if len(unmet) == 0 && !slices.ContainsFunc(before, func(u cluster.Usage) bool { return u.Replicas == 0 }) {
		return nil
	}
	proposal, err := planner.Plan(d.s, options)
	if err != nil {
		return err
	}
	planned, err := proposal.Plan.Apply(d.s)
	if err != nil {
		return err
	}
	c := comparison{detection: d, planned: planned, before: before, after: planned.Usage(), reached: proposal.Goals}
	if c.emptyBrokers() {
		// An empty broker upsets every balance goal, and is one piece of news.
		d.silent = append(d.silent, string(ReplicaImbalance), string(LeaderImbalance), string(DiskImbalance))
		for _, goal := range unmet {
			d.silent = append(d.silent, new(goalViolation(goal)).ID())
		}
		return nil
	}
	for _, goal := range unmet {
		c.judge(goal)
	}
	return nil
}

func goalViolation(goal planner.Standing) Anomaly {
	return Anomaly{Kind: GoalViolation, Subject: goal.Goal, Message: fmt.Sprintf("goal %s is not met: %s", goal.Goal, goal.Reason)}
}

// comparison sets the cluster beside what a balance plan would make of it.
type comparison struct {
	*detection
	planned       *cluster.Snapshot
	before, after []cluster.Usage
	reached       []planner.Standing
}

// emptyBrokers reports the brokers that a plan would begin to fill, and whether there are any.
func (c *comparison) emptyBrokers() bool {
	known := len(c.found)
	for i, u := range c.before {
		if share := c.after[i].Replicas; u.Replicas == 0 && share > 0 {
			c.violation(Anomaly{
				Kind: EmptyBroker, Subject: subjectOf(u.Broker), Brokers: []int32{u.Broker},
				Message: fmt.Sprintf("broker %d is empty, and its share is %s", u.Broker, words.Count(share, "replica")),
			})
		}
	}
	return len(c.found) > known
}

func (c *comparison) judge(goal planner.Standing) {
	counted := func(noun string) func(has, share int64) string {
		return func(has, share int64) string {
			return fmt.Sprintf("%s, and its share is %d", words.Count(int(has), noun), share)
		}
	}
	sized := func(has, share int64) string { return units.Size(has) + ", and its share is " + units.Size(share) }
	switch goal.Goal {
	case "replicas":
		c.imbalance(ReplicaImbalance, 0, counted("replica"), func(u cluster.Usage) int64 { return int64(u.Replicas) })
	case "leaders":
		c.imbalance(LeaderImbalance, 0, counted("preferred leader"), func(u cluster.Usage) int64 { return int64(u.PreferredLeaders) })
	case "disk":
		evenEnough := cmp.Or(c.Planning.ToleranceBytes, planner.DefaultToleranceBytes)
		c.imbalance(DiskImbalance, evenEnough, sized, func(u cluster.Usage) int64 { return u.Bytes.Value })
	case "topics":
		if slices.ContainsFunc(c.s.Topics, c.lopsided) {
			c.violation(goalViolation(goal))
		}
	case "preferred-leaders": // An election mends it, and it has a kind of its own.
	default:
		if c.improves(goal.Goal) {
			c.violation(goalViolation(goal))
		}
	}
}

func (c *comparison) improves(goal string) bool {
	return slices.ContainsFunc(c.reached, func(s planner.Standing) bool {
		return s.Goal == goal && (s.Status == planner.Met || s.Status == planner.Improved)
	})
}

// past reports whether a figure is further from its share than the threshold and the slack.
func (c *comparison) past(figure, share, slack int64) bool {
	return math.Abs(float64(figure-share)) > max(c.Imbalance*float64(share), float64(slack))
}

// imbalance names the broker that is furthest from its share, if any is past the threshold.
func (c *comparison) imbalance(kind Kind, slack int64, show func(has, share int64) string, of func(cluster.Usage) int64) {
	var off []int32
	var worst, gain float64
	var message string
	for i, u := range c.before {
		has, share := of(u), of(c.after[i])
		gain += float64(has-share) * float64(has+share)
		if !c.past(has, share, slack) || c.Ignore.Ignore(&Anomaly{Kind: kind, Brokers: []int32{u.Broker}}) {
			continue
		}
		off = append(off, u.Broker)
		if gap := math.Abs(float64(has - share)); gap > worst {
			worst, message = gap, fmt.Sprintf("broker %d has %s", u.Broker, show(has, share))
		}
	}
	// A plan that only swaps which brokers hold the odd one out shows no imbalance.
	if len(off) == 0 || (slack == 0 && gain == 0) {
		return
	}
	if len(off) > 1 {
		message += fmt.Sprintf("; %d brokers are off by more than %s", len(off), units.Share(c.Imbalance))
	}
	c.violation(Anomaly{Kind: kind, Brokers: off[:min(len(off), 100)], Message: message})
}

// lopsided reports whether a broker is past the threshold in the topic, and by more than one replica.
func (c *comparison) lopsided(topic cluster.Topic) bool {
	count := func(s *cluster.Snapshot) map[int32]int64 {
		held := map[int32]int64{}
		partitions := s.PartitionsOf(topic.Name)
		for i := range partitions {
			for _, id := range partitions[i].Target() {
				held[id]++
			}
		}
		return held
	}
	has, share := count(c.s), count(c.planned)
	for _, held := range []map[int32]int64{has, share} {
		for id := range held {
			if c.past(has[id], share[id], 1) {
				return !c.Ignore.Ignore(&Anomaly{Kind: GoalViolation, Topic: topic.Name})
			}
		}
	}
	return false
}
