package planner

import (
	"runtime"
	"slices"
	"sync"

	"github.com/kbal/kbal/pkg/planner/internal/flow"
)

// followed is the partitions of one leader.
type followed struct {
	// fixed lists the second replicas that are settled. The others are posed.
	fixed []int32
	posed
}

// orderFollowers puts the fittest followers first in the lists that change anyway, and
// spreads each leader's second replicas, so that its leaderships scatter when it fails.
func (pl *planning) orderFollowers() {
	l := pl.layout
	led := make([]followed, len(l.Brokers))
	var c choice
	for p := range int32(len(l.Partitions)) {
		replicas := l.Replicas(p)
		changed := len(replicas) > 2 && l.Changed(p)
		if changed {
			slices.SortStableFunc(replicas[1:], func(a, b int32) int { return int(pl.fitnessOf(p, a)) - int(pl.fitnessOf(p, b)) })
		}
		switch of := &led[replicas[0]]; {
		case len(replicas) < 2 || replicas[1] >= l.Candidates:
		case changed && !pl.keepsSecond(p):
			if len(of.partitions) == 0 {
				of.AddGroup(flow.Unbounded, 0)
			}
			c.reset()
			pl.offerFittest(&c, p, replicas[1:], replicas[1])
			of.add(p, &c)
		default:
			of.fixed = append(of.fixed, replicas[1])
		}
	}
	// No two leaders share a partition, so the order in which they are solved changes nothing.
	var solvers sync.WaitGroup
	for first, step := 0, runtime.GOMAXPROCS(0); first < step; first++ {
		solvers.Go(func() {
			for i := first; i < len(led); i += step {
				if of := &led[i]; len(of.partitions) > 0 {
					pl.spreadSeconds(of)
				}
			}
		})
	}
	solvers.Wait()
}

// keepsSecond reports whether a repair, which reorders no more than it must, leaves the second replica as it was.
func (pl *planning) keepsSecond(p int32) bool {
	origin := pl.layout.Origin(p)
	return pl.options.Strategy == Repair && len(origin) > 1 && pl.layout.Replicas(p)[1] == origin[1]
}

func (pl *planning) spreadSeconds(of *followed) {
	l := pl.layout
	of.Brokers, of.Racks, of.Load = l.Candidates, l.Racks, make([]int32, l.Candidates)
	for _, b := range of.fixed {
		of.Load[b]++
	}
	solution := of.Balance(true)
	for i, p := range of.partitions {
		leader := l.Replicas(p)[0]
		l.Lead(p, solution.Replicas(int32(i))[0])
		l.Lead(p, leader)
	}
}
