package healer

import (
	"fmt"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/auto/detector"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// untimely says why no move that can wait is to start now, or returns "".
func (d *decider) untimely() string {
	if detector.Outage(d.s) {
		return "a broker or a disk is down"
	}
	return d.closed(d.now)
}

// unsettled says why no new plan but a repair is to be made now, or returns "".
func (d *decider) unsettled() string {
	if why := d.untimely(); why != "" {
		return why
	}
	for p := range detector.Partitions(d.s) {
		if p.UnderReplicated() {
			return fmt.Sprintf("%s is catching up", p.PartitionID)
		}
	}
	return ""
}

// QueuedRF is a declared change of replication factor that auto has yet to make.
type QueuedRF struct {
	Topic string `json:"topic"`
	From  []int  `json:"from"`
	To    int    `json:"to"`
	// Due is when its linger time ends.
	Due time.Time `json:"due"`
}

func (q QueuedRF) String() string {
	return fmt.Sprintf("%s from RF %s to %d", q.Topic, words.List(q.From), q.To)
}

// RFQueue returns the declared changes that the policy lets auto make, the oldest first.
func (p *Policy) RFQueue(s *cluster.Snapshot, open []detector.Anomaly, now time.Time) []QueuedRF {
	since := map[string]time.Time{}
	for _, a := range open {
		if a.Kind == detector.RFMismatch {
			since[a.Topic] = a.Since
		}
	}
	var queue []QueuedRF
	for _, t := range s.Topics {
		q := QueuedRF{Topic: t.Name, From: detector.Factors(s, t.Name), To: p.DeclaredFor(t.Name), Due: now.Add(p.RFLinger)}
		if !p.may(RF) || q.To == 0 || t.Deleting || len(q.From) == 0 || slices.Equal(q.From, []int{q.To}) ||
			p.Manual(t.Name) || p.Ignore.Ignore(&detector.Anomaly{Kind: detector.RFMismatch, Topic: t.Name}) {
			continue
		}
		if first, seen := since[t.Name]; seen {
			q.Due = first.Add(p.RFLinger)
		}
		queue = append(queue, q)
	}
	slices.SortStableFunc(queue, func(a, b QueuedRF) int { return a.Due.Compare(b.Due) })
	return queue
}

// changeRF takes the topics whose linger time has ended, as far as the batch
// has room. One plan sets one replication factor, so a batch may take several steps.
func (d *decider) changeRF() Step {
	mismatches := d.healable(RF)
	if len(mismatches) == 0 {
		return Step{}
	}
	if why := d.unsettled(); why != "" {
		d.postpone(mismatches, "left alone: "+why)
		return Step{}
	}
	byTopic, room := map[string]detector.Anomaly{}, d.RFBatch
	for _, a := range mismatches {
		byTopic[a.Topic] = a
	}
	for _, step := range d.Done {
		if step.Action == ChangeRF {
			room -= len(step.Because)
		}
	}
	var batch []detector.Anomaly
	var rf int
	for _, q := range d.RFQueue(d.s, mismatches, d.now) {
		a := byTopic[q.Topic]
		switch {
		case d.now.Before(q.Due):
			d.outlook[a.ID()] = "queued until " + d.clockTime(q.Due, d.now)
		case (d.RFBatch > 0 && len(batch) >= room) || (rf != 0 && q.To != rf):
			d.outlook[a.ID()] = "queued for a later batch"
		default:
			if d.outlook[a.ID()] = d.rfObstacle(q); d.outlook[a.ID()] == "" {
				batch, rf = append(batch, a), q.To
			}
		}
	}
	return d.planRF(batch, rf)
}

// rfObstacle says why the planner would refuse a topic, so that it does not hold up its batch.
func (d *decider) rfObstacle(q QueuedRF) string {
	candidates := 0
	for _, b := range d.s.Brokers {
		if !b.Down && !b.Cordoned() && !slices.Contains(d.Planning.KeepEmpty, b.ID) {
			candidates++
		}
	}
	switch least := int(d.s.Topic(q.Topic).MinISR.Or(1)); {
	case q.To > candidates:
		return fmt.Sprintf("left alone: only %s can take replicas", words.Count(candidates, "broker"))
	case q.To < least && q.To < slices.Max(q.From):
		return fmt.Sprintf("left alone: that is under its min.insync.replicas of %d", least)
	case slices.ContainsFunc(d.s.PartitionsOf(q.Topic), func(p cluster.Partition) bool { return p.Moving() }):
		return "left alone: it is moving"
	}
	return ""
}

func (d *decider) planRF(batch []detector.Anomaly, rf int) Step {
	if len(batch) == 0 {
		return Step{}
	}
	options := d.options(ChangeRF)
	options.ReplicationFactor = rf
	for _, a := range batch {
		options.Topics = append(options.Topics, a.Topic)
	}
	result, err := planner.Plan(d.s, options)
	if err != nil {
		d.postpone(batch, "left alone: "+err.Error())
		return Step{}
	}
	step := d.planStep(ChangeRF, fmt.Sprintf("%s of %s to RF %d", ChangeRF, words.List(options.Topics), rf), result, batch)
	if step.Action == Rest && len(result.Unfixed) > 0 {
		d.postpone(batch, "left alone: "+result.Unfixed[0].Reason)
	}
	return step
}

// rebalance starts past the threshold, and then goes on over as many runs as
// the budget needs until no plan is left, so that it ends well inside the threshold.
func (d *decider) rebalance() Step {
	violations := d.healable(Balance)
	if !d.may(Balance) || (len(violations) == 0 && !d.memory.Unfinished) {
		return Step{}
	}
	if why := d.noRebalance(); why != "" {
		d.postpone(violations, "left alone: "+why)
		return Step{}
	}
	options := d.options(Rebalance)
	if len(d.Goals) > 0 {
		options.Goals = d.Goals
	}
	result, err := d.planOnwards(options)
	if err != nil {
		d.postpone(violations, "left alone: "+err.Error())
		return Step{}
	}
	if len(result.Plan.Partitions) == 0 {
		d.memory.Unfinished = false
	}
	step := d.planStep(Rebalance, string(Rebalance), result, violations)
	if step.Action == Rest {
		d.postpone(violations, "no plan for the healing goals improves it")
	}
	return step
}

func (d *decider) noRebalance() string {
	if rested := d.memory.RebalancedAt.Add(d.CoolDown); d.now.Before(rested) {
		return "cooling down until " + d.clockTime(rested, d.now)
	}
	if d.Done.took(Rebalance) {
		return "the next run goes on with it"
	}
	for p := range detector.Partitions(d.s) {
		if p.Moving() {
			return fmt.Sprintf("someone else is moving %s", p.PartitionID)
		}
	}
	return d.unsettled()
}

func (d *decider) elect() Step {
	because := d.healable(Leaders)
	if len(because) == 0 || d.Done.took(Elect) {
		return Step{}
	}
	ids := detector.Electable(d.s, d.Settings)
	return Step{
		Action: Elect, Reason: "election of the preferred leader in " + words.Count(len(ids), "partition"),
		Because: idsOf(because), Partitions: len(ids), Elections: ids,
	}
}
