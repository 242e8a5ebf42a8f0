package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/glob"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/search"
)

// goalState is what the goals keep during one planning.
type goalState struct {
	list []Goal
	// pursuits follows list. Its entries are built when first needed.
	pursuits []*pursuit
	// unplanned says that the cluster is only being judged, and flowed is then the slots as the replica flow would leave them.
	unplanned bool
	flowed    []int32
	// ledTopics says for each topic of the snapshot whether MinTopicLeadersOf names it.
	ledTopics []bool
	// lookingBack is set during onOrigin.
	lookingBack bool
	measured    map[*resource]measured
	// targets keeps what the search has learnt of each term.
	targets map[search.Term]*search.Target
	ceiling *search.Gauge
	// evenLeaders are the terms that hold leaders as even as the flow found that they can be.
	evenLeaders []search.Term
	// leaderSpread describes them, and leadersFor is the placement for which they hold.
	leaderSpread string
	leadersFor   uint64
	// refusal names a hard goal that the search could not meet, before any limit cut the plan.
	refusal error
	// dirs has the log directories of each broker with several. It is built last.
	dirs []*brokerDirs
}

// pursuit is a goal as it applies to one cluster.
type pursuit struct {
	// skip, if not empty, says why the goal cannot be judged.
	skip string
	// terms are what the search has to meet.
	terms []search.Term
	// judge looks at the layout as it is when called.
	judge func() verdict
	// evens marks a goal that goes by the tolerance.
	evens bool
	// hint is the way out where the goal is hard and unmet.
	hint string
}

// verdict is how far a layout is from a goal. The zero value says that the goal is met.
type verdict struct {
	excess float64
	reason string
	// excused says that only what may not move is at fault.
	excused bool
}

// allOf returns the pursuit that is met when all parts are.
func allOf(parts ...pursuit) pursuit {
	var all pursuit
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

// chooseGoals reads the goal options, and says which counts the flow evens out.
func (pl *planning) chooseGoals() error {
	o := &pl.options
	if slices.Contains(o.Goals, nil) || slices.Contains(o.HardGoals, nil) {
		return fault.Refuse("a goal is nil")
	}
	if o.MaxReplicasPerBroker < 0 || o.MinTopicLeaders < 0 || o.MaxNetworkUsage < 0 || o.MaxCPUUsage < 0 {
		return fault.Refuse("a goal's limit is negative")
	}
	o.MaxReplicasPerBroker = cmp.Or(o.MaxReplicasPerBroker, DefaultMaxReplicasPerBroker)
	o.MaxNetworkUsage = cmp.Or(o.MaxNetworkUsage, DefaultMaxNetworkUsage)
	o.MaxCPUUsage = cmp.Or(o.MaxCPUUsage, DefaultMaxCPUUsage)
	o.MinTopicLeaders = cmp.Or(o.MinTopicLeaders, DefaultMinTopicLeaders)
	pl.layout.Compact()
	list := o.ordered()
	if o.Strategy == Leaders && !slices.ContainsFunc(list, func(g Goal) bool { return traitsOf(g).byOrder && traitsOf(g).compares }) {
		list = append(list, builtIns([]string{goalLeaders})...)
	}
	pl.goals = goalState{
		list: list, pursuits: make([]*pursuit, len(list)),
		measured: map[*resource]measured{}, targets: map[search.Term]*search.Target{},
	}
	pl.counts = countGoals{
		topics:   hasGoal(list, goalTopics),
		replicas: hasGoal(list, goalReplicas) || hasGoal(list, goalPositions),
		leaders:  hasGoal(list, goalLeaders),
	}
	var err error
	if pl.goals.ledTopics, err = glob.Select(pl.snapshot.TopicNames(), o.MinTopicLeadersOf, ""); err != nil {
		return err
	}
	return pl.checkDrains()
}

// pursuit returns the pursuit of the i-th goal.
func (pl *planning) pursuit(i int) *pursuit {
	if pl.goals.pursuits[i] == nil {
		rule := pl.goals.list[i].Rule(pl.snapshot, &pl.options)
		if rule.build != nil {
			pl.goals.pursuits[i] = new(rule.build(pl))
		} else {
			pl.goals.pursuits[i] = new(pursueRule(pl, rule))
		}
	}
	return pl.goals.pursuits[i]
}

// onOrigin calls look with the layout as it was before anything moved.
func (pl *planning) onOrigin(look func()) {
	planned := pl.layout.Slots
	pl.layout.Slots, pl.goals.lookingBack = pl.layout.OriginSlots(), true
	look()
	pl.layout.Slots, pl.goals.lookingBack = planned, false
}

// finishGoals adds the last touches to the plan and the standing on each goal
// to the result, or refuses the plan for a hard goal.
func (pl *planning) finishGoals() error {
	if pl.goals.refusal != nil && pl.mayRefuse() {
		return pl.goals.refusal
	}
	pl.layout.Compact()
	if err := pl.planLogDirs(); err != nil {
		return err
	}
	if hasGoal(pl.goals.list, goalPreferred) && pl.options.Strategy != Repair {
		pl.electPreferredLeaders()
	}
	for i, g := range pl.goals.list {
		if !pl.reports(i) {
			continue
		}
		standing, v := pl.standing(i)
		if standing.Status == Unmet && standing.Hard && !v.excused && pl.mayRefuse() {
			return pl.refuseFor(i, v)
		}
		if standing.Status == Unmet {
			pl.onOrigin(func() {
				if pl.pursuit(i).judge().excess > v.excess {
					standing.Status = Improved
				}
			})
		}
		pl.result.Goals = append(pl.result.Goals, standing)
		pl.adviseOn(g, pl.pursuit(i), standing)
	}
	pl.adviseOnDisks()
	return nil
}

// reports says whether the strategy has a say in the i-th goal. One that moves replicas is held against the hard goals.
func (pl *planning) reports(i int) bool {
	g := pl.goals.list[i]
	switch own := traitsOf(g); {
	case pl.options.Strategy == Balance:
		return true
	case pl.options.Strategy == Leaders && own.build == nil:
		return slices.ContainsFunc(pl.pursuit(i).terms, search.Term.Ordered)
	case pl.options.Strategy == Leaders:
		return own.byOrder
	case pl.options.Strategy == RoundRobin && own.afterSearch:
		return true
	default:
		return pl.options.isHard(g) && !own.compares
	}
}

func (pl *planning) mayRefuse() bool {
	return (pl.options.Strategy == Balance || pl.options.Strategy == RoundRobin) && !pl.result.Capped
}

func (pl *planning) standing(i int) (Standing, verdict) {
	g, pursuit := pl.goals.list[i], pl.pursuit(i)
	standing := Standing{Goal: g.Name(), Hard: pl.options.isHard(g), Status: Met}
	if pursuit.skip != "" {
		standing.Status, standing.Reason = Skipped, pursuit.skip
		return standing, verdict{}
	}
	v := pursuit.judge()
	if v.excess > 0 {
		standing.Status, standing.Reason = Unmet, v.reason
	}
	return standing, v
}

// firstRefusal returns the refusal for the first hard goal that the search has left unmet, or nil.
func (pl *planning) firstRefusal() error {
	for i, g := range pl.goals.list {
		if pl.options.isHard(g) && !traitsOf(g).afterSearch && g.Name() != goalRack {
			if standing, v := pl.standing(i); standing.Status == Unmet && !v.excused {
				return pl.refuseFor(i, v)
			}
		}
	}
	return nil
}

func (pl *planning) refuseFor(i int, v verdict) error {
	name := pl.goals.list[i].Name()
	var others []string
	for _, g := range pl.goals.list {
		if pl.options.isHard(g) && g.Name() != name {
			others = append(others, g.Name())
		}
	}
	soften := "for the best effort, use --hard-goals " + cmp.Or(strings.Join(others, ","), "none")
	if hint := pl.pursuit(i).hint; hint != "" {
		soften = hint + "; " + soften
	}
	return fault.Refuse("the hard goal %s cannot be met: %s", name, v.reason).WithHint("%s", soften)
}

// adviseOn warns of a goal that the plan could not serve.
func (pl *planning) adviseOn(g Goal, pursuit *pursuit, standing Standing) {
	switch {
	case standing.Status == Skipped && traitsOf(g).needsLoad && pl.measure(networkIn).skip != "":
		pl.warnOnce("the goals that go by load are skipped: " + pl.measure(networkIn).skip)
	case pursuit.evens && standing.Status != Met && standing.Status != Skipped && pl.options.Strategy == Balance && !pl.result.Capped:
		pl.warnOnce(fmt.Sprintf("the tolerance of %s is out of reach for %s, so this is the best effort", units.Share(pl.options.Tolerance), g.Name()))
	}
}

// adviseOnDisks points out unequal disks that even counts cannot serve, and data that does not fit.
func (pl *planning) adviseOnDisks() {
	i := slices.IndexFunc(pl.result.Goals, func(s Standing) bool { return s.Goal == goalDisk })
	if i < 0 || pl.result.Goals[i].Status == Skipped {
		return
	}
	weights := pl.weights(diskSpace)
	unequal := slices.Max(weights) > slices.Min(weights)*(1+pl.options.Tolerance)
	if unequal && pl.result.Goals[i].Status != Met && (pl.counts.topics || pl.counts.replicas) {
		pl.result.Notes = append(pl.result.Notes,
			"the brokers' disks differ in size, and even counts cannot fill them evenly; --goals rack,disk evens the share used")
	}
	if pl.goals.ceiling != nil && !hasGoal(pl.goals.list, goalDiskCapacity) && !pl.result.Capped {
		if v := diskSpace.capped(pl).judge(); v.excess > 0 {
			pl.warnOnce(fmt.Sprintf("not every disk ends under %s full: %s", units.Share(pl.options.MaxDiskUsage), v.reason))
		}
	}
}

// judgePartitions finds the partitions that may move and are amiss. one and many say what is wrong with them.
func (pl *planning) judgePartitions(one, many string, amiss func(p int32) bool) verdict {
	var first cluster.PartitionID
	n := 0
	for p := range int32(len(pl.layout.Partitions)) {
		if !pl.layout.Partitions[p].Frozen && amiss(p) {
			if n++; n == 1 {
				first = pl.source(p).PartitionID
			}
		}
	}
	if n <= 1 {
		return verdict{excess: float64(n), reason: fmt.Sprintf("partition %s %s", first, one)}
	}
	return verdict{excess: float64(n), reason: fmt.Sprintf("%s %s, such as %s", words.Count(n, "partition"), many, first)}
}
