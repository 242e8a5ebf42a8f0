package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// cost is what copying takes.
type cost struct{ moves, bytes int64 }

func (c cost) covers(other cost) bool { return other.moves <= c.moves && other.bytes <= c.bytes }

func (pl *planning) costOf(p int32, moves int) cost {
	return cost{int64(moves), int64(moves) * pl.layout.Partitions[p].Size}
}

func (o *Options) budget() cost {
	return cost{o.MaxMoves.Or(math.MaxInt64), o.MaxBytes.Or(math.MaxInt64)}
}

// rationing takes the steps of a plan one by one, for as long as the caps and the disks allow.
type rationing struct {
	*planning
	routes []*route
	budget cost
	// bytes and replicas are what each broker holds after the steps taken.
	bytes    []int64
	replicas []int32
	// The surpluses are what a broker, or a topic on it, holds beyond what the whole plan gives it.
	surplusBytes    []int64
	surplusReplicas []int32
	surplusOfTopic  map[[2]int32]int32
	meanSize        float64
}

// keepWithinLimits cuts a plan that breaks a cap or overfills a disk down to
// one that does not: safety first, then the most balance per byte. It reports whether it had to.
func (pl *planning) keepWithinLimits() bool {
	if pl.withinLimits() {
		return false
	}
	ra := pl.newRationing()
	for level := range evening {
		ra.takeUrgent(level)
	}
	ra.takeMostUseful()
	ra.report()
	for _, r := range ra.routes {
		ra.settle(r)
	}
	return true
}

func (pl *planning) withinLimits() bool {
	l := pl.layout
	var total cost
	bytes, receives := make([]int64, len(l.Brokers)), make([]bool, len(l.Brokers))
	for p := range int32(len(l.Partitions)) {
		for _, b := range l.Replicas(p) {
			bytes[b] += l.Partitions[p].Size
			if l.IsNew(p, b) {
				receives[b], total = true, cost{total.moves + 1, total.bytes + l.Partitions[p].Size}
			}
		}
	}
	for b, broker := range l.Brokers {
		if receives[b] && bytes[b] > broker.ByteLimit {
			return false
		}
	}
	return pl.options.budget().covers(total)
}

func (pl *planning) newRationing() *rationing {
	l, brokers := pl.layout, len(pl.layout.Brokers)
	ra := &rationing{
		planning: pl, budget: pl.options.budget(), bytes: make([]int64, brokers), replicas: make([]int32, brokers),
		surplusBytes: make([]int64, brokers), surplusReplicas: make([]int32, brokers), surplusOfTopic: map[[2]int32]int32{},
	}
	for p := range int32(len(l.Partitions)) {
		ra.meanSize += float64(l.Partitions[p].Size) / float64(len(l.Partitions))
		for _, b := range l.Replicas(p) {
			ra.bytes[b] += l.Partitions[p].Size
			ra.replicas[b]++
		}
		if l.Moves(p) > 0 || len(l.Replicas(p)) != len(l.Origin(p)) {
			r := pl.newRoute(p)
			ra.routes = append(ra.routes, r)
			ra.shift(p, without(r.planned, r.now), without(r.now, r.planned))
		}
	}
	return ra
}

// shift counts a partition's replicas as gone from some brokers and come to others.
func (ra *rationing) shift(p int32, from, to []int32) {
	part := &ra.layout.Partitions[p]
	count := func(brokers []int32, change int32) {
		for _, b := range brokers {
			ra.bytes[b] += int64(change) * part.Size
			ra.surplusBytes[b] += int64(change) * part.Size
			ra.replicas[b] += change
			ra.surplusReplicas[b] += change
			ra.surplusOfTopic[[2]int32{part.Topic, b}] += change
		}
	}
	count(from, -1)
	count(to, 1)
}

func (ra *rationing) hasRoom(p, b int32) bool {
	return ra.bytes[b]+ra.layout.Partitions[p].Size <= ra.layout.Brokers[b].ByteLimit
}

func (ra *rationing) fits(r *route) bool {
	return !slices.ContainsFunc(r.add, func(b int32) bool { return !ra.hasRoom(r.partition, b) })
}

func (ra *rationing) affordable(r *route) bool {
	return ra.budget.covers(ra.costOf(r.partition, len(r.add)))
}

func (ra *rationing) take(r *route) {
	spent := ra.costOf(r.partition, len(r.add))
	ra.budget = cost{ra.budget.moves - spent.moves, ra.budget.bytes - spent.bytes}
	ra.shift(r.partition, r.drop, r.add)
	ra.advance(r)
}

// takeUrgent takes the steps up to one level of urgency, for the partitions with the fewest copies in sync first.
func (ra *rationing) takeUrgent(level urgency) {
	var due []*route
	inSync := map[*route]int{}
	for _, r := range ra.routes {
		if r.urgency <= level {
			due, inSync[r] = append(due, r), ra.copiesInSync(r.partition)
		}
	}
	slices.SortStableFunc(due, func(a, b *route) int {
		return cmp.Or(cmp.Compare(inSync[a], inSync[b]), cmp.Compare(ra.layout.Partitions[a.partition].Size, ra.layout.Partitions[b.partition].Size))
	})
	for _, r := range due {
		for r.urgency <= level && ra.affordable(r) && ra.divert(r) {
			ra.take(r)
		}
	}
}

// divert sends the copies of an urgent step that do not fit elsewhere, and reports whether all fit then.
func (ra *rationing) divert(r *route) bool {
	for i, full := range r.add {
		if ra.hasRoom(r.partition, full) {
			continue
		}
		others := without(slices.Concat(r.now, r.add), append([]int32{full}, r.drop...))
		b, found := ra.refuge(r, others)
		// Only a missing copy is worse than a crowded rack.
		if !found || (r.urgency != restoring && ra.crowd(others, b) > ra.crowd(others, full)) {
			return false
		}
		r.planned[slices.Index(r.planned, full)], r.add[i] = b, b
	}
	return true
}

// refuge returns the broker with room that spreads the partition best, and among those the one with the fewest replicas.
func (ra *rationing) refuge(r *route, others []int32) (best int32, found bool) {
	for b := range ra.layout.Candidates {
		if !ra.hasRoom(r.partition, b) || slices.Contains(r.now, b) || slices.Contains(r.planned, b) || ra.layout.HoldOn(r.partition, b) == layout.Lost {
			continue
		}
		if !found || cmp.Or(cmp.Compare(ra.crowd(others, b), ra.crowd(others, best)), cmp.Compare(ra.replicas[b], ra.replicas[best])) < 0 {
			best, found = b, true
		}
	}
	return best, found
}

// takeMostUseful takes the remaining steps in rounds, each with a lower bar for what a step must be worth.
func (ra *rationing) takeMostUseful() {
	const lowering, rounds = 0.9, 300
	possible := func(r *route) bool { return r.urgency != finished && ra.affordable(r) && ra.fits(r) }
	pending, bar := slices.Clone(ra.routes), math.Inf(1)
	for round := 0; ; round++ {
		pending = slices.DeleteFunc(pending, func(r *route) bool { return r.urgency == finished || !ra.affordable(r) })
		best := math.Inf(-1)
		for _, r := range pending {
			if possible(r) {
				best = max(best, ra.worth(r))
			}
		}
		if math.IsInf(best, -1) {
			return
		}
		if bar = min(best, bar*lowering); best <= 0 || round >= rounds {
			bar = math.Inf(-1)
		}
		for _, r := range pending {
			for possible(r) && ra.worth(r) >= bar {
				ra.take(r)
			}
		}
	}
}

// worth returns how much closer a step brings the brokers to the whole plan, for each byte where sizes count.
func (ra *rationing) worth(r *route) float64 {
	if r.urgency != evening {
		return math.MaxFloat64
	}
	part, from, to := &ra.layout.Partitions[r.partition], r.drop[0], r.add[0]
	gain := float64(ra.surplusReplicas[from]-ra.surplusReplicas[to]-1) +
		float64(ra.surplusOfTopic[[2]int32{part.Topic, from}]-ra.surplusOfTopic[[2]int32{part.Topic, to}]-1)
	if !ra.layout.Sized || ra.meanSize == 0 {
		return gain
	}
	size := float64(max(part.Size, 1)) / ra.meanSize
	return gain/size + float64(ra.surplusBytes[from]-ra.surplusBytes[to]-part.Size)/ra.meanSize
}

// settle plans the partition as far as its route has come.
func (ra *rationing) settle(r *route) {
	l, p := ra.layout, r.partition
	switch {
	case r.urgency == finished:
		l.SetReplicas(p, r.planned)
	case slices.ContainsFunc(r.now, func(b int32) bool { return ra.unusable(p, b) }):
		ra.freeze(p)
	default:
		l.SetReplicas(p, r.now)
		l.Align(p)
	}
}

// report says what was left out, and why.
func (ra *rationing) report() {
	var later cost
	var tooLarge, noRoom []int32
	full := map[int32]bool{}
	usage := units.Share(ra.options.MaxDiskUsage)
	for _, r := range ra.routes {
		p, required := r.partition, r.urgency <= draining
		switch {
		case r.urgency == finished:
		case ra.affordable(r) && required:
			ra.left.unfixed[p] = fmt.Sprintf("no broker that may take a copy has room within max-disk-usage (%s); free some space, or add a broker", usage)
		case ra.affordable(r):
			noRoom, full[r.add[0]] = append(noRoom, p), true
		case ra.options.budget().covers(ra.costOf(p, len(r.add))):
			rest := ra.costOf(p, len(without(r.planned, r.now)))
			later = cost{later.moves + rest.moves, later.bytes + rest.bytes}
		case required && ra.options.budget().moves > 0:
			ra.result.Capped, ra.left.unfixed[p] = true, "its move alone is more than max-moves or max-bytes allows; raise the cap"
		default:
			tooLarge = append(tooLarge, p)
		}
	}
	if later.moves > 0 {
		ra.result.Capped = true
		ra.note("the cap leaves about %s for later; plan again once this plan has run", ra.describeCost(later))
	}
	if len(tooLarge) > 0 {
		ra.result.Capped = true
		ra.warn("%s cannot move until max-moves or max-bytes is raised", ra.namePartitions(tooLarge))
	}
	if len(noRoom) > 0 {
		ra.warn("the plan stops short of even: moving %s would fill %s past max-disk-usage (%s)",
			words.Count(len(noRoom), "more partition"), ra.nameBrokers(full), usage)
	}
}

func (pl *planning) describeCost(c cost) string {
	if pl.sizesKnown {
		return fmt.Sprintf("%s (%s)", words.Count(int(c.moves), "move"), units.Size(c.bytes))
	}
	return words.Count(int(c.moves), "move")
}
