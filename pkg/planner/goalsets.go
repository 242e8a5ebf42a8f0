package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// Under the goal broker-sets each set is planned as a cluster of its own, with
// the topics that it holds most of. Racks, shares and counts then all hold within the set.

// part is one broker set, or the whole cluster where there are none.
type part struct {
	// name is how messages speak of the set. It is empty for the whole cluster.
	name     string
	snapshot *cluster.Snapshot
	options  Options
}

// setsOf returns the set of each broker of the layout, and what each set is
// called. The brokers that no set names form the last.
func (pl *planning) setsOf() (setOf []int, names []string, err error) {
	sets := slices.Sorted(maps.Keys(pl.options.BrokerSets))
	setOf = slices.Repeat([]int{len(sets)}, len(pl.layout.Brokers))
	for i, set := range sets {
		names = append(names, fmt.Sprintf("broker set %q", set))
		for _, id := range pl.options.BrokerSets[set] {
			b, known := pl.index[id]
			if known && setOf[b] < i {
				return nil, nil, fault.Refuse("broker %d is in two broker sets, %q and %q", id, sets[setOf[b]], set).WithHint("keep it in one")
			} else if known {
				setOf[b] = i
			}
		}
	}
	return setOf, append(names, "the brokers in no set"), nil
}

// homeOf returns the set that holds most of a topic's planned replicas, and how many are elsewhere.
func (pl *planning) homeOf(topic layout.Topic, setOf []int) (home, strays int) {
	held, all := make([]int, len(pl.options.BrokerSets)+1), 0
	for p := topic.First; p < topic.End; p++ {
		for _, b := range pl.layout.Replicas(p) {
			// A broker that is gone and in no set says nothing of where the topic belongs.
			if b >= 0 && (b < pl.layout.Candidates || setOf[b] < len(held)-1) {
				held[setOf[b]]++
				all++
			}
		}
	}
	most := slices.Max(held)
	return slices.Index(held, most), all - most
}

func pursueBrokerSets(pl *planning) pursuit {
	setOf, _, err := pl.setsOf()
	if err != nil || len(pl.options.BrokerSets) == 0 {
		return pursuit{skip: "no broker sets are configured"}
	}
	return pursuit{judge: func() verdict {
		var split []string
		v := verdict{excused: true}
		for _, topic := range pl.layout.Topics {
			movable := slices.ContainsFunc(pl.layout.Partitions[topic.First:topic.End], func(p layout.Partition) bool { return !p.Frozen })
			if _, strays := pl.homeOf(topic, setOf); strays > 0 && movable {
				split, v.excess = append(split, topic.Name), v.excess+float64(strays)
			}
		}
		v.reason = fmt.Sprintf("%s %s %s in more than one set", words.Choose(len(split), "topic", "topics"), words.List(split), words.Choose(len(split), "is", "are"))
		return v
	}}
}

// splitBySets returns the parts of the cluster that are planned apart.
func splitBySets(s *cluster.Snapshot, options Options) ([]part, error) {
	named := func(g Goal) bool { return g != nil && g.Name() == goalBrokerSets }
	if len(options.BrokerSets) == 0 || !slices.ContainsFunc(slices.Concat(options.Goals, options.HardGoals), named) {
		return []part{{snapshot: s, options: options}}, nil
	}
	pl, err := newPlanning(s, options)
	if err != nil {
		return nil, err
	}
	setOf, names, err := pl.setsOf()
	if err != nil {
		return nil, err
	}
	topics := make([][]int, len(names))
	for t, topic := range pl.layout.Topics {
		home, _ := pl.homeOf(topic, setOf)
		topics[home] = append(topics[home], t)
	}
	var parts []part
	for set, name := range names {
		if len(topics[set]) == 0 {
			continue
		}
		p := pl.partOf(name, topics[set], func(b int32) bool { return setOf[b] == set })
		if len(p.options.Brokers) == 0 {
			return nil, fault.Refuse("%s has no broker left for topic %q", name, p.snapshot.Topics[0].Name).WithHint("add a broker to the set")
		}
		parts = append(parts, p)
	}
	if len(parts) == 0 {
		return []part{{snapshot: s, options: options}}, nil
	}
	return parts, nil
}

// partOf returns some topics of the layout as a cluster of their own, in which only a set's members are candidates.
func (pl *planning) partOf(name string, topics []int, member func(b int32) bool) part {
	l, s, o := pl.layout, *pl.snapshot, pl.options
	s.Topics, s.Partitions = nil, nil
	o.Topics, o.ExcludeTopics, o.Skip = nil, nil, slices.Clone(o.Skip)
	holds, widest := make([]bool, len(l.Brokers)), 0
	for _, t := range topics {
		s.Topics = append(s.Topics, pl.snapshot.Topics[l.Topics[t].Source])
		for p := l.Topics[t].First; p < l.Topics[t].End; p++ {
			s.Partitions, widest = append(s.Partitions, *pl.source(p)), max(widest, len(l.Replicas(p)))
			if !pl.chosen[t] && !pl.left.manual[t] {
				o.Skip = append(o.Skip, pl.source(p).PartitionID)
			}
			for _, b := range l.Origin(p) {
				holds[b] = true
			}
		}
	}
	// Only rebalancing moves a topic into its set, and a repair goes outside one that is too small.
	rebalances := o.Strategy == Balance || o.Strategy == RoundRobin
	var brokers, all []int32
	for b := range l.Candidates {
		if all = append(all, b); member(b) || (holds[b] && !rebalances) {
			brokers = append(brokers, b)
		}
	}
	if !rebalances && len(brokers) < widest {
		brokers = all
	}
	// Naming a broker lifts a standing demotion, which these options must not do.
	for _, b := range brokers {
		if l.Brokers[b].Demoted {
			o.DemoteBrokers = append(slices.Clip(o.DemoteBrokers), l.Brokers[b].ID)
		}
	}
	o.Brokers = pl.ids(brokers)
	return part{name: name, snapshot: &s, options: o}
}

// planBySets plans each part within what the earlier ones leave of the caps, and joins the results.
func planBySets(s *cluster.Snapshot, options Options) (*Result, error) {
	parts, err := splitBySets(s, options)
	if err != nil {
		return nil, err
	}
	if parts[0].name == "" {
		return plan(s, options)
	}
	var whole *Result
	for _, p := range parts {
		if whole != nil {
			p.options.MaxMoves.Value = max(0, p.options.MaxMoves.Value-int64(whole.Moves+whole.DirMoves))
			p.options.MaxBytes.Value = max(0, p.options.MaxBytes.Value-whole.Bytes.Value)
		}
		r, err := plan(p.snapshot, p.options)
		if err != nil {
			return nil, p.blame(err)
		}
		if r.Goals = p.label(r.Goals); whole == nil {
			whole = r
		} else {
			whole.join(r)
		}
	}
	whole.Plan.Intent.Demoted = slices.Compact(slices.Sorted(slices.Values(options.DemoteBrokers)))
	return whole, nil
}

func (r *Result) join(other *Result) {
	r.addEntries(other)
	r.Moves, r.DirMoves, r.LeaderChanges = r.Moves+other.Moves, r.DirMoves+other.DirMoves, r.LeaderChanges+other.LeaderChanges
	r.Bytes = cluster.Optional[int64]{Value: r.Bytes.Value + other.Bytes.Value, Known: r.Bytes.Known && other.Bytes.Known}
	r.Capped = r.Capped || other.Capped
	r.Goals = mergeStandings(r.Goals, other.Goals)
	r.Notes, r.Warnings = withNew(r.Notes, other.Notes), withNew(r.Warnings, other.Warnings)
	r.Unfixed = append(r.Unfixed, other.Unfixed...)
	slices.SortStableFunc(r.Unfixed, func(a, b Unfixed) int { return cmp.Compare(a.Topic, b.Topic) })
}

func withNew(lines, more []string) []string {
	for _, line := range more {
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// mergeStandings keeps the worse standing on each goal. A goal is skipped only where both skip it.
func mergeStandings(all, more []Standing) []Standing {
	order := []Status{Skipped, Met, Improved, Unmet}
	for _, standing := range more {
		i := slices.IndexFunc(all, func(s Standing) bool { return s.Goal == standing.Goal })
		if i < 0 {
			all = append(all, standing)
		} else if slices.Index(order, standing.Status) > slices.Index(order, all[i].Status) {
			all[i] = standing
		}
	}
	return all
}

// label names the set in the reasons for the goals that it misses.
func (p *part) label(standings []Standing) []Standing {
	for i, s := range standings {
		if p.name != "" && s.Goal != goalBrokerSets && (s.Status == Unmet || s.Status == Improved) {
			standings[i].Reason = "in " + p.name + ", " + s.Reason
		}
	}
	return standings
}

func (p *part) blame(err error) error {
	if p.name == "" {
		return err
	}
	return fault.Refuse("in %s: %w", p.name, err)
}
