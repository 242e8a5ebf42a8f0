package planner

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// role is what a broker is to a plan.
type role uint8

const (
	candidate role = iota
	// removed and keptEmpty brokers work, but are to end with no replica.
	removed
	keptEmpty
	// No replica list that is sent to Kafka may name a broker in one of the remaining roles.
	cordoned
	diskless
	down
	// awaited brokers are down, and may yet return.
	awaited
)

// predicate returns what is the matter with a broker in this role, to follow its name.
func (r role) predicate() string {
	return [...]string{
		removed: "is being emptied", keptEmpty: "is kept empty", cordoned: "is cordoned",
		diskless: "has no working disk", down: "is down", awaited: "is down",
	}[r]
}

func (r role) unusable() bool { return r >= cordoned }

// leavesOut reports whether a flag says that the broker is to end with no replica.
func (o *Options) leavesOut(id int32) bool {
	return slices.Contains(o.RemoveBrokers, id) || (len(o.Brokers) > 0 && !slices.Contains(o.Brokers, id))
}

func (o *Options) roleOf(b *cluster.Broker) role {
	switch {
	case b.Down && o.Strategy == Repair && slices.Contains(o.AwaitBrokers, b.ID) && !slices.Contains(o.RemoveBrokers, b.ID):
		return awaited
	case b.Down:
		return down
	case len(b.LogDirs) > 0 && !slices.ContainsFunc(b.LogDirs, func(d cluster.LogDir) bool { return !d.Offline }):
		return diskless
	case b.Cordoned():
		return cordoned
	case o.leavesOut(b.ID):
		return removed
	case len(o.Brokers) == 0 && slices.Contains(o.KeepEmpty, b.ID):
		return keptEmpty
	}
	return candidate
}

func (o *Options) demotes(id int32) bool {
	return slices.Contains(o.DemoteBrokers, id) || (slices.Contains(o.KeepDemoted, id) && !slices.Contains(o.Brokers, id))
}

// addBrokers fills in the layout's brokers and racks.
func (pl *planning) addBrokers() error {
	o, l := &pl.options, pl.layout
	var candidates, others []cluster.Broker
	for _, b := range pl.snapshot.Brokers {
		if o.roleOf(&b) == candidate {
			candidates = append(candidates, b)
		} else {
			others = append(others, b)
		}
	}
	if err := pl.settleRacks(candidates); err != nil {
		return err
	}
	slices.SortStableFunc(candidates, func(a, b cluster.Broker) int { return cmp.Compare(a.Rack, b.Rack) })
	l.Candidates = int32(len(candidates))
	pl.index = make(map[int32]int32, len(pl.snapshot.Brokers))
	for i, b := range slices.Concat(candidates, others) {
		rack := int32(-1)
		if i < len(candidates) {
			if i == 0 || candidates[i-1].Rack != b.Rack {
				l.Racks = append(l.Racks, layout.Rack{Name: b.Rack, First: int32(i)})
			}
			rack = int32(len(l.Racks) - 1)
			l.Racks[rack].End = int32(i + 1)
		}
		pl.index[b.ID] = int32(i)
		pl.roles = append(pl.roles, o.roleOf(&b))
		l.Brokers = append(l.Brokers, layout.Broker{ID: b.ID, Rack: rack, Demoted: o.demotes(b.ID), ByteLimit: layout.Unlimited})
	}
	return pl.checkCandidates()
}

// settleRacks refuses racks on only some candidates, and clears those that are not to count.
func (pl *planning) settleRacks(candidates []cluster.Broker) error {
	var without []int32
	for _, b := range candidates {
		if b.Rack == "" {
			without = append(without, b.ID)
		}
	}
	if len(without) == 0 && !pl.options.IgnoreRacks {
		return nil
	}
	if len(without) < len(candidates) && !pl.options.IgnoreRacks && pl.options.Strategy != Leaders {
		return fault.Refuse("%s %s no rack, while other brokers have one", words.Brokers(without), words.Choose(len(without), "has", "have")).
			WithHint("set broker.rack on every broker, or plan without racks with --disable-rack-aware")
	}
	for i := range candidates {
		candidates[i].Rack = ""
	}
	return nil
}

func (pl *planning) checkCandidates() error {
	o, l := &pl.options, pl.layout
	switch {
	case len(l.Brokers) == 0:
		return fault.Refuse("the cluster lists no brokers").WithHint("plan from a cluster, or from a file that kbal snapshot wrote")
	case l.Candidates == 0:
		return fault.Refuse("no broker is left to hold replicas: %s", pl.describeOthers()).
			WithHint("start a broker, or name live ones with --brokers")
	case o.ReplicationFactor > int(l.Candidates):
		refusal := fault.Refuse("a replication factor of %d needs as many brokers, and only %s can take replicas",
			o.ReplicationFactor, words.Brokers(slices.Sorted(slices.Values(pl.idsIn(candidate)))))
		if int(l.Candidates) < len(l.Brokers) {
			refusal = fault.Refuse("%w: %s", refusal, pl.describeOthers())
		}
		return refusal.WithHint("add brokers, or use --replication-factor %d", l.Candidates)
	case len(o.DemoteBrokers) > 0 && pl.possibleLeaders() == 0:
		return fault.Refuse("with %s demoted, no broker is left to lead", words.Brokers(o.DemoteBrokers)).
			WithHint("demote fewer brokers, or release one that is demoted with kbal brokers --release ID")
	}
	return nil
}

// possibleLeaders counts the candidates that are not demoted.
func (pl *planning) possibleLeaders() (n int32) {
	for _, b := range pl.layout.Brokers[:pl.layout.Candidates] {
		if !b.Demoted {
			n++
		}
	}
	return n
}

// idsIn returns the ids of the brokers in a role.
func (pl *planning) idsIn(r role) (ids []int32) {
	for b, has := range pl.roles {
		if has == r {
			ids = append(ids, pl.layout.Brokers[b].ID)
		}
	}
	return ids
}

// describeOthers says why each broker that is no candidate is not.
func (pl *planning) describeOthers() string {
	var reasons []string
	for b := pl.layout.Candidates; int(b) < len(pl.roles); b++ {
		reasons = append(reasons, pl.describeBroker(b))
	}
	return words.List(reasons)
}

func (pl *planning) describeBroker(b int32) string {
	return words.Brokers([]int32{pl.layout.Brokers[b].ID}) + " " + pl.roles[b].predicate()
}

// checkDownBrokers refuses to rebalance while a broker that may only be restarting holds replicas.
func (pl *planning) checkDownBrokers() error {
	o, l := &pl.options, pl.layout
	if o.Strategy != Balance && o.Strategy != RoundRobin {
		return nil
	}
	held := make([]int, len(l.Brokers))
	for p := range int32(len(l.Partitions)) {
		for _, b := range l.Origin(p) {
			held[b]++
		}
	}
	var ids []int32
	replicas := 0
	for b, broker := range l.Brokers {
		if pl.roles[b] == down && held[b] > 0 && !o.leavesOut(broker.ID) {
			ids, replicas = append(ids, broker.ID), replicas+held[b]
		}
	}
	if len(ids) == 0 {
		return nil
	}
	it, its := words.Choose(len(ids), "it", "them"), words.Choose(len(ids), "its", "their")
	return fault.Refuse("%s %s %s, and may only be restarting",
		words.Brokers(ids), words.Choose(len(ids), "is down with", "are down with"), words.Count(replicas, "replica")).
		WithHint("wait for %s, or restart %s under the same id; if gone for good, rebuild only %s replicas with --strategy repair, or rebalance without %s with --remove-brokers %s",
			it, it, its, it, words.IDs(slices.Concat(o.RemoveBrokers, ids)))
}
