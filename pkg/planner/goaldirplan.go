package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/search"
	"github.com/kbal/kbal/pkg/reassignment"
)

// planLogDirs chooses directories within the brokers that have several, once the plan between brokers is written.
func (pl *planning) planLogDirs() error {
	pl.surveyLogDirs()
	for _, d := range pl.goals.dirs {
		if !d.mapped && len(pl.options.DrainLogDirs[d.id]) > 0 {
			return fault.Refuse("cannot drain a log directory of broker %d: it is unknown which replicas are there", d.id).
				WithHint("plan from a live cluster, or add the output of kafka-log-dirs with --from")
		}
		if !d.mapped && !d.sized {
			continue
		}
		d.place()
		if d.mapped && pl.layout.Sized {
			pl.searchLogDirs(d)
		}
		if err := pl.checkDrained(d); err != nil {
			return err
		}
	}
	pl.capDirMoves()
	pl.writeLogDirs()
	return nil
}

// layout returns the broker as a cluster of its own, whose brokers are its
// directories and whose partitions are its replicas, along with their sizes.
func (d *brokerDirs) layout() (*layout.Layout, *search.Load) {
	l := &layout.Layout{Candidates: int32(d.open), Racks: []layout.Rack{{End: int32(d.open)}}, Topics: []layout.Topic{{}}, Sized: true}
	// One more broker stands for wherever new replicas come from.
	l.Brokers = make([]layout.Broker, len(d.dirs)+1)
	for i := d.open; i < len(l.Brokers); i++ {
		l.Brokers[i].Rack = -1
	}
	sizes := make([]search.Carried, len(d.replicas))
	for i, r := range d.replicas {
		origin := r.from
		if origin < 0 {
			origin = int32(len(d.dirs))
		}
		l.Add(layout.Partition{Size: r.size, RF: 1, Frozen: r.fixed || (r.heavy && r.to == r.from) || int(r.to) >= d.open}, []int32{origin})
		l.Slots[i], sizes[i] = r.to, alike(float64(r.size))
	}
	return l, search.NewLoad(l, sizes, nil)
}

// limits returns the gauge that keeps the open directories from filling up.
func (d *brokerDirs) limits(load *search.Load) *search.Gauge {
	gauge := &search.Gauge{Load: load}
	loads, room := d.loads(), 0.0
	for i, dir := range d.dirs {
		room += dir.limit - loads[i]
	}
	for i, dir := range d.dirs[:d.open] {
		most := dir.limit
		if d.oneVolume {
			// Only the sum counts, so each directory has the same room left.
			most = loads[i] + room/float64(d.open)
		}
		gauge.Limits = append(gauge.Limits, search.Band{Lo: math.Inf(-1), Hi: most})
	}
	return gauge
}

// shares returns each open directory's fair share of what they hold, by capacity.
func (d *brokerDirs) shares() []float64 {
	shares := slices.Repeat([]float64{1}, d.open)
	for i := 0; d.sized && i < d.open; i++ {
		shares[i] = d.dirs[i].capacity
	}
	scale := sumOf(d.loads()[:d.open]) / sumOf(shares)
	for i := range shares {
		shares[i] *= scale
	}
	return shares
}

func (pl *planning) evenDirs(d *brokerDirs, load *search.Load) *search.Gauge {
	return evenGauge(load, d.shares(), pl.options.Tolerance, float64(pl.options.ToleranceBytes))
}

// searchLogDirs moves replicas between one broker's directories, for the goals that ask for it.
func (pl *planning) searchLogDirs(d *brokerDirs) {
	l, load := d.layout()
	var targets []*search.Target
	if !d.oneVolume {
		held := make([]float64, d.open)
		for i := range held {
			held[i] = d.dirs[i].held
		}
		targets = append(targets, &search.Target{Term: atLeast(d.limits(load), held)})
	}
	pursued := false
	for _, g := range pl.goals.list {
		switch {
		case pl.options.Strategy != Balance && pl.options.Strategy != RoundRobin:
		case g.Name() == goalLogDirCapacity && !d.oneVolume:
			targets, pursued = append(targets, &search.Target{Term: d.limits(load)}), true
		case g.Name() == goalLogDirs:
			targets, pursued = append(targets, &search.Target{Term: pl.evenDirs(d, load)}), true
		}
	}
	before := search.Excesses(l, targets)
	if slices.Max(append(before, 0)) == 0 {
		return
	}
	for i, r := range d.replicas {
		l.Partitions[i].Frozen = l.Partitions[i].Frozen || (!pursued && r.to == r.from)
	}
	(&search.Problem{Layout: l, Targets: targets, Move: true, Effort: 0.5 / float64(len(pl.goals.dirs))}).Solve()
	if search.Pays(before, search.Excesses(l, targets)) {
		for i := range d.replicas {
			d.replicas[i].to = l.Slots[i]
		}
	}
}

// checkDrained refuses a drain for which there is no room, and names what has to stay behind.
func (pl *planning) checkDrained(d *brokerDirs) error {
	if len(pl.options.DrainLogDirs[d.id]) == 0 {
		return nil
	}
	var short float64
	for i, load := range d.loads()[:d.open] {
		short += max(0, load-max(d.dirs[i].limit, d.dirs[i].held))
	}
	if short > 0 && !d.oneVolume {
		return fault.Refuse("cannot drain within broker %d: its other log directories are short by %s", d.id, units.Size(int64(short))).
			WithHint("raise --max-disk-usage, or move replicas to other brokers first")
	}
	for _, r := range d.replicas {
		if dir := d.dirs[r.to]; dir.drained {
			source, reason := pl.source(r.p), fmt.Sprintf("it may not move now, and stays in %s on broker %d", dir.path, d.id)
			unfixed := &pl.result.Unfixed
			if n := len(*unfixed); n == 0 || (*unfixed)[n-1].Topic != source.Topic || (*unfixed)[n-1].Reason != reason {
				*unfixed = append(*unfixed, Unfixed{Topic: source.Topic, Reason: reason})
			}
			last := &(*unfixed)[len(*unfixed)-1]
			last.Partitions = append(last.Partitions, source.Number)
		}
	}
	return nil
}

func (r *dirReplica) changesDir() bool { return r.from >= 0 && r.to != r.from }

// capDirMoves keeps the moves between directories within what the caps leave:
// drains first, then the moves out of the directories that are to shrink, largest first.
func (pl *planning) capDirMoves() {
	type move struct {
		*dirReplica
		rank int
	}
	var moves []move
	for _, d := range pl.goals.dirs {
		loads := d.loads()
		for i := range d.replicas {
			switch r := &d.replicas[i]; {
			case !r.changesDir():
			case d.dirs[r.from].drained:
				moves = append(moves, move{r, 0})
			case loads[r.from] < d.dirs[r.from].held:
				moves = append(moves, move{r, 1})
			default:
				moves = append(moves, move{r, 2})
			}
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.size, a.size)) })
	r, o := pl.result, &pl.options
	cut := false
	for _, m := range moves {
		fits := int64(r.Moves+r.DirMoves) < o.MaxMoves.Or(math.MaxInt64) && r.Bytes.Value+m.size <= o.MaxBytes.Or(math.MaxInt64)
		if !fits || (cut && m.rank == 2) {
			m.to, cut, r.Capped = m.from, true, true
			continue
		}
		r.DirMoves++
		r.Bytes.Value += m.size
	}
}

// writeLogDirs puts the chosen directories into the plan.
func (pl *planning) writeLogDirs() {
	var draining, evening []int32
	for _, d := range pl.goals.dirs {
		for _, r := range d.replicas {
			if r.changesDir() && d.dirs[r.from].drained {
				draining = append(draining, r.p)
			} else if r.changesDir() {
				evening = append(evening, r.p)
			}
		}
	}
	pl.list(draining, "empties a log directory")
	pl.list(evening, "evens out a broker's log directories")
	for _, d := range pl.goals.dirs {
		for _, r := range d.replicas {
			if r.to < 0 || r.to == r.from {
				continue
			}
			target := pl.planned(pl.source(r.p).PartitionID)
			if target.LogDirs == nil {
				target.LogDirs = slices.Repeat([]string{reassignment.AnyLogDir}, len(target.Replicas))
			}
			target.LogDirs[slices.Index(target.Replicas, d.id)] = d.dirs[r.to].path
		}
	}
}

// pursueDirs judges each broker's directories by a gauge. describe gives the reason for the worst.
func (pl *planning) pursueDirs(gauge func(*brokerDirs, *search.Load) *search.Gauge, describe func(d *brokerDirs, dir int) string) pursuit {
	switch {
	case len(pl.goals.dirs) == 0:
		return pursuit{skip: "no broker is known to have several log directories"}
	case !pl.layout.Sized:
		return pursuit{skip: cmp.Or(pl.measure(diskSpace).skip, "sizes are unknown")}
	case !slices.ContainsFunc(pl.goals.dirs, func(d *brokerDirs) bool { return d.mapped }):
		return pursuit{skip: "the replicas' log directories are unknown"}
	}
	return pursuit{judge: func() (v verdict) {
		most := 0.0
		for _, d := range pl.goals.dirs {
			loads, bands := d.loads(), gauge(d, nil).Limits
			if pl.goals.lookingBack {
				for i, dir := range d.dirs {
					loads[i] = dir.held
				}
			}
			worst, _ := worstOf(loads, bands)
			if distance := bands[worst].Distance(loads[worst]); d.mapped && distance >= 1 {
				if v.excess += distance; distance > most {
					most, v.reason = distance, fmt.Sprintf("%s on broker %d holds %s %s", d.dirs[worst].path, d.id, units.Size(int64(loads[worst])), describe(d, worst))
				}
			}
		}
		return v
	}}
}

func pursueLogDirCapacity(pl *planning) pursuit {
	p := pl.pursueDirs((*brokerDirs).limits, func(d *brokerDirs, dir int) string {
		return "against a limit of " + units.Size(int64(d.dirs[dir].limit))
	})
	if p.skip == "" && !slices.ContainsFunc(pl.goals.dirs, func(d *brokerDirs) bool { return d.sized }) {
		return pursuit{skip: "the sizes of the log directories are unknown"}
	}
	p.hint = "raise max-disk-usage, or add the goal disk-capacity to move replicas to other brokers"
	return p
}

func pursueLogDirBalance(pl *planning) pursuit {
	p := pl.pursueDirs(pl.evenDirs, func(d *brokerDirs, dir int) string {
		return "against a fair share of " + units.Size(int64(d.shares()[dir]))
	})
	p.evens = true
	return p
}
