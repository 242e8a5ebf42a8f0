package executor

import (
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/executor/queue"
	"github.com/kbal/kbal/internal/state/roster"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/pkg/cluster"
)

// Estimate returns how long a new change for the request would take, as its own progress would say at the start.
// The snapshot has all topics, and known is what the cluster's state remembers.
func Estimate(settings Settings, s *cluster.Snapshot, r Request, known roster.Roster) queue.Estimate {
	change, seen := &journal.Record{}, poll.Observe(s, nil)
	r.configure(change, settings)
	asks := newDemands(settings, change, r.Plan.Intent, known)
	q := queue.New(settings.limits(), func(id journal.RateID) units.Rate { return settings.rateFor(change, id) })
	d := &draft{seen: s}
	for i, target := range r.Plan.Partitions {
		if p := poll.Find(s, &target); p != nil && !poll.Arrived(&target, p) {
			mv := d.moveFor(target, p)
			if demand, class := asks.of(seen, &mv, p), classOf(s, &mv, false); isRunning(seen, &mv, p) {
				f := newFlight(&mv, i, demand)
				f.readCopies(seen, p)
				q.Occupy(&f.Active, true)
			} else {
				q.Add(i, demand, class)
			}
		}
	}
	q.Arrange()
	return q.Estimate()
}
