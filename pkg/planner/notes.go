package planner

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// explain adds the notes and warnings about the finished layout.
func (pl *planning) explain() {
	pl.noteBrokers()
	pl.noteLeftAlone()
	if pl.options.Strategy == Leaders {
		return
	}
	pl.noteUnevenRacks()
	pl.noteEstimates()
	pl.warnOfLeftovers()
	pl.warnOfBlockedWrites()
	pl.warnOfRackLoss()
	if pl.options.Strategy == Repair && len(pl.result.Plan.Partitions) > 0 {
		pl.warnOfCrowdedRacks()
		pl.suggestLeaders()
	}
}

func (pl *planning) noteBrokers() {
	o := &pl.options
	if ids := pl.idsIn(keptEmpty); len(ids) > 0 {
		pl.note("%s kept empty; to undo that, run kbal brokers --release %s, or take keep-empty out of the config", brokersAre(ids), words.IDs(ids))
	}
	stillDemoted := slices.DeleteFunc(pl.idsIn(candidate), func(id int32) bool { return !o.demotes(id) || slices.Contains(o.DemoteBrokers, id) })
	if slices.Sort(stillDemoted); len(stillDemoted) > 0 {
		pl.note("%s demoted; to undo that, run kbal brokers --release %s", brokersAre(stillDemoted), words.IDs(stillDemoted))
	}
	if ids := pl.idsIn(cordoned); len(ids) > 0 {
		pl.note("%s cordoned, which counts as removed: Kafka takes no replica list that names a cordoned broker", brokersAre(ids))
	}
	if ids := slices.DeleteFunc(pl.idsIn(down), func(id int32) bool { return !slices.Contains(o.Brokers, id) }); len(ids) > 0 {
		pl.note("%s named in --brokers but down, and left out", brokersAre(ids))
	}
}

func (pl *planning) noteLeftAlone() {
	left := &pl.left
	if len(left.deleting) > 0 {
		pl.note("left out because of a pending deletion: %s", quotedTopics(left.deleting))
	}
	var manual []string
	for t, is := range left.manual {
		if is {
			manual = append(manual, pl.layout.Topics[t].Name)
		}
	}
	if len(manual) > 0 {
		pl.note("left in place as manual: %s", quotedTopics(manual))
	}
	if len(left.moving) > 0 {
		pl.note("already moving, so left alone and counted at the target: %s", pl.namePartitions(left.moving))
	}
	if unreported := slices.DeleteFunc(left.unavailable, func(p int32) bool { return left.unfixed[p] != "" }); len(unreported) > 0 {
		pl.warn("left alone for want of a leader: %s", pl.namePartitions(unreported))
	}
	if len(left.underMinISR) > 0 {
		pl.note("left alone, because a partition with fewer replicas than min.insync.replicas takes no write with acks=all while it moves: %s",
			pl.nameTopics(left.underMinISR))
	}
	if len(left.large) > 0 {
		pl.note("larger than %s, so moved only if need be: %s", units.Size(pl.options.KeepLargerThan), pl.namePartitions(left.large))
	}
	if pl.options.Strategy != Leaders {
		return
	}
	l := pl.layout
	if stuck := pl.partitionsWhere(func(p int32) bool { return pl.chosen[l.Partitions[p].Topic] && pl.namesUnusable(p) }); len(stuck) > 0 {
		pl.note("not reordered while a replica is offline or on a cordoned broker: %s", pl.namePartitions(stuck))
	}
}

// noteUnevenRacks says why the rack rule keeps the brokers from holding equally many replicas.
func (pl *planning) noteUnevenRacks() {
	l := pl.layout
	if len(l.Racks) < 2 || (pl.options.Strategy == Repair && len(pl.result.Plan.Partitions) == 0) {
		return
	}
	fair := pl.fairCounts()
	fullest, emptiest := slices.Index(fair, slices.Max(fair)), slices.Index(fair, slices.Min(fair))
	if fair[fullest]-fair[emptiest] < 1+1e-6 {
		return
	}
	small, large := l.Racks[l.Brokers[fullest].Rack], l.Racks[l.Brokers[emptiest].Rack]
	pl.note("the racks rule out even brokers: every partition is spread over them, and rack %q has %s to the %d of rack %q, so a broker's fair share is about %s there and %s in %q; equal racks would cure it",
		small.Name, words.Count(int(small.Size()), "broker"), large.Size(), large.Name,
		words.Count(int(math.Round(fair[fullest])), "replica"), humanize.Comma(int64(math.Round(fair[emptiest]))), large.Name)
}

func (pl *planning) noteEstimates() {
	if !pl.sizesKnown {
		return
	}
	if unknown := pl.partitionsWhere(func(p int32) bool { return !sizeOf(pl.source(p)).Known }); len(unknown) > 0 {
		pl.note("of unknown size, so taken for average: %s", pl.namePartitions(unknown))
	}
}

// warnOfLeftovers names the topics that the options keep on brokers that are to be emptied.
func (pl *planning) warnOfLeftovers() {
	l, held := pl.layout, map[int32]bool{}
	left := pl.partitionsWhere(func(p int32) (stays bool) {
		if t := l.Partitions[p].Topic; pl.chosen[t] || pl.left.manual[t] {
			return false
		}
		for _, b := range l.Replicas(p) {
			if pl.roles[b] != candidate && pl.roles[b] != awaited {
				held[b], stays = true, true
			}
		}
		return stays
	})
	if len(left) > 0 {
		pl.warn("%s will still hold replicas of %s, which --topics or --exclude-topics leaves out", pl.nameBrokers(held), pl.nameTopics(left))
	}
}

func (pl *planning) warnOfBlockedWrites() {
	if blocked := pl.partitionsWhere(func(p int32) bool { return pl.underMinISR(p) && pl.layout.Moves(p) > 0 }); len(blocked) > 0 {
		pl.warn("a partition with fewer replicas than min.insync.replicas takes no write with acks=all while it moves, so these go first and alone: %s",
			pl.namePartitions(blocked))
	}
}

// warnOfRackLoss names the topics whose writes would stop if one rack went down.
func (pl *planning) warnOfRackLoss() {
	l := pl.layout
	if len(l.Racks) < 2 {
		return
	}
	exposed := pl.partitionsWhere(func(p int32) bool {
		replicas := l.Replicas(p)
		spare := int32(len(replicas)) - pl.topicOf(p).MinISR.Or(math.MaxInt32)
		return spare >= 0 && pl.chosen[l.Partitions[p].Topic] &&
			slices.ContainsFunc(replicas, func(b int32) bool { return b < l.Candidates && pl.crowd(replicas, b) > spare })
	})
	if len(exposed) > 0 {
		pl.warn("if one rack were lost, %s would fall under min.insync.replicas", pl.nameTopics(exposed))
	}
}

func (pl *planning) warnOfCrowdedRacks() {
	l := pl.layout
	crowded := pl.partitionsWhere(func(p int32) bool {
		return l.Changed(p) && slices.Max(l.Replicas(p)) < l.Candidates && !l.KeepsRackRule(l.Replicas(p))
	})
	if len(crowded) > 0 {
		pl.warn("a repair moves only what it must, so the racks could be better spread for %s; follow it with kbal plan", pl.namePartitions(crowded))
	}
}

// suggestLeaders points to the leaders strategy where a repair leaves them uneven.
func (pl *planning) suggestLeaders() {
	l := pl.layout
	led := make([]int, len(l.Brokers))
	for p := range int32(len(l.Partitions)) {
		led[l.Replicas(p)[0]]++
	}
	least, most := math.MaxInt, 0
	for b, broker := range l.Brokers[:l.Candidates] {
		if !broker.Demoted {
			least, most = min(least, led[b]), max(most, led[b])
		}
	}
	if most-least > 1 {
		pl.note("brokers end with %s to %s; kbal plan --strategy leaders evens those out as far as reordering can, and moves no data",
			humanize.Comma(int64(least)), words.Count(most, "preferred leader"))
	}
}

// brokersAre returns "broker 4 is" or "brokers 4 and 5 are".
func brokersAre(ids []int32) string {
	return words.Brokers(ids) + words.Choose(len(ids), " is", " are")
}

func (pl *planning) nameBrokers(brokers map[int32]bool) string {
	return words.Brokers(slices.Sorted(slices.Values(pl.ids(slices.Collect(maps.Keys(brokers))))))
}

// namePartitions returns "partition orders-3" or "partitions orders-3 and orders-4".
func (pl *planning) namePartitions(partitions []int32) string {
	names := make([]fmt.Stringer, len(partitions))
	for i, p := range partitions {
		names[i] = &pl.source(p).PartitionID
	}
	return words.Choose(len(names), "partition ", "partitions ") + words.List(names)
}

// nameTopics names the topics of partitions that are in order.
func (pl *planning) nameTopics(partitions []int32) string {
	var names []string
	for _, p := range partitions {
		if name := pl.source(p).Topic; len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return quotedTopics(names)
}

func quotedTopics(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return words.Choose(len(names), "topic ", "topics ") + words.List(quoted)
}
