package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/explain"
	"github.com/kbal/kbal/pkg/planner/internal/goals"
	"github.com/kbal/kbal/pkg/planner/internal/logdirs"
	"github.com/kbal/kbal/pkg/planner/internal/model"
	"github.com/kbal/kbal/pkg/reassignment"
)

// Result is a plan, with what it costs and what it leaves undone.
type Result struct {
	Strategy Strategy
	// Plan lists the changed partitions only, each with the replicas that it has now.
	Plan *reassignment.Plan
	// Reasons says why each partition of the plan changes, in the plan's order.
	Reasons []string
	// Moves counts the replicas placed on a broker that did not hold them, and
	// DirMoves those that change log directory within a broker.
	Moves, DirMoves int
	// Bytes is what the moves copy, where sizes are known.
	Bytes cluster.Optional[int64]
	// LeaderChanges counts the partitions that get another preferred leader.
	LeaderChanges int
	// Capped says that MaxMoves or MaxBytes cut the plan short, so that planning again finds more to do.
	Capped bool
	// Goals is the standing on each goal that the plan pursued, in order.
	Goals []Standing
	// Notes explain the plan, and Warnings name its risks. Each is a sentence without a full stop.
	Notes, Warnings []string
	// Unfixed lists what needs a change and could not get one. A plan with any is partial.
	Unfixed []Unfixed
}

// Unfixed is a group of one topic's partitions that were left out for one reason.
type Unfixed struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
	Reason     string  `json:"reason"`
}

// Status is how a goal fares.
type Status string

// A goal is Improved if the plan brings it closer without meeting it, and Skipped if the snapshot lacks its figures.
const (
	Met      Status = "met"
	Improved Status = "improved"
	Unmet    Status = "unmet"
	Skipped  Status = "skipped"
)

// Standing is how a cluster or a plan fares on one goal.
type Standing struct {
	Goal   string `json:"goal"`
	Hard   bool   `json:"hard"`
	Status Status `json:"status"`
	// Reason says what is short, unless the goal is met.
	Reason string `json:"reason,omitzero"`
}

// writePlan returns the plan for the layout, and the layout's index of each of its partitions.
func writePlan(m *model.Model, report *model.Report, dirs *logdirs.Result) (listed []int32, plan *reassignment.Plan) {
	listed = m.Where(func(p int32) bool { return m.Changed(p) || report.Listed[p] != "" })
	plan = &reassignment.Plan{Partitions: make([]reassignment.Target, len(listed)), Intent: reassignment.Intent{
		ClusterID: m.Snapshot.ClusterID, Removed: m.Options.RemoveBrokers, ReplicationFactor: m.Options.ReplicationFactor,
	}}
	for i, p := range listed {
		plan.Partitions[i] = reassignment.Target{
			PartitionID: m.Source(p).PartitionID, TopicID: m.TopicOf(p).ID,
			Replicas: m.IDs(m.Replicas(p)), From: m.IDs(m.Origin(p)),
		}
	}
	for _, placed := range dirs.Placed {
		i, _ := slices.BinarySearch(listed, placed.Partition)
		plan.Partitions[i].SetLogDirOn(placed.Broker, placed.Path)
	}
	return listed, plan
}

func (j *job) result(dirs *logdirs.Result, standings []goals.Standing) *Result {
	m, report := j.model, j.report
	reasons := explain.NewReasons(m, j.goals.Counts(), j.topicBounds, j.goals.OnlyDefaults())
	listed, plan := writePlan(m, report, dirs)
	r := &Result{
		Strategy: Strategy(m.Options.Strategy), Plan: plan, Reasons: make([]string, len(listed)),
		DirMoves: int(dirs.Cost.Moves), Bytes: cluster.Optional[int64]{Value: dirs.Cost.Bytes, Known: m.SizesKnown},
		Capped: report.Capped, Goals: publicStandings(standings), Notes: report.Notes, Warnings: report.Warnings,
		Unfixed: listUnfixed(m, report.Unfixed, dirs.Stranded),
	}
	for i, p := range listed {
		if r.Reasons[i] = report.Listed[p]; m.Changed(p) {
			r.Reasons[i] = reasons.Of(p)
		}
		moves := m.Moves(p)
		r.Moves += moves
		r.Bytes.Value += int64(moves) * m.Partitions[p].Size
		if m.Replicas(p)[0] != m.Origin(p)[0] {
			r.LeaderChanges++
		}
	}
	return r
}

// listUnfixed groups by topic and reason the partitions that have a reason, those that a demoted broker still leads,
// and those that stay in a drained directory.
func listUnfixed(m *model.Model, reasons map[int32]string, stranded []logdirs.Location) (groups []Unfixed) {
	add := func(p int32, reason string) {
		id := m.Source(p).PartitionID
		if n := len(groups); n == 0 || groups[n-1].Topic != id.Topic || groups[n-1].Reason != reason {
			groups = append(groups, Unfixed{Topic: id.Topic, Reason: reason})
		}
		last := &groups[len(groups)-1]
		last.Partitions = append(last.Partitions, id.Number)
	}
	for p := range int32(len(m.Partitions)) {
		if !m.Partitions[p].Frozen && m.MustResign(p) && m.Brokers[m.Replicas(p)[0]].Demoted && reasons[p] == "" {
			reasons[p] = "no other replica can lead; raise the replication factor, or empty the broker with --remove-brokers"
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(reasons), func(a, b int32) int {
		return cmp.Or(int(m.Partitions[a].Topic-m.Partitions[b].Topic), cmp.Compare(reasons[a], reasons[b]), int(a-b))
	}) {
		add(p, reasons[p])
	}
	for _, s := range stranded {
		cause := "it may not move now"
		if m.LacksRoom(s.Partition, m.Index[s.Broker]) {
			cause = "it has no room for a second copy within max-disk-usage"
		}
		add(s.Partition, fmt.Sprintf("%s, and stays in %s on broker %d", cause, s.Path, s.Broker))
	}
	return groups
}

func publicStandings(standings []goals.Standing) (public []Standing) {
	for _, s := range standings {
		public = append(public, Standing{Goal: s.Goal, Hard: s.Hard, Status: Status(s.Status), Reason: s.Reason})
	}
	return public
}
