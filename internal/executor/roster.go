package executor

import (
	"context"
	"slices"

	"github.com/kbal/kbal/internal/state/roster"
	"github.com/kbal/kbal/internal/text/words"
)

// updateRoster remembers the brokers that a finished plan emptied or demoted, and releases those that it put back to work.
func (l *loop) updateRoster(ctx context.Context, plan *storedPlan) error {
	known, err := roster.Load(ctx, l.lock)
	if err != nil {
		return err
	}
	emptied := filter(plan.Intent.Removed, func(id int32) bool { return !holds(l.m.seen.Partitions, id) })
	more := roster.Roster{Drained: minus(emptied, known.Drained), Demoted: minus(plan.Intent.Demoted, known.Demoted)}
	freed := roster.Roster{
		Drained: filter(known.Drained, func(id int32) bool {
			return slices.ContainsFunc(plan.Moves, func(mv move) bool { return slices.Contains(minus(mv.Replicas, mv.From), id) })
		}),
		Demoted: filter(minus(known.Demoted, plan.Intent.Demoted), func(id int32) bool {
			return slices.ContainsFunc(plan.Moves, func(mv move) bool {
				return mv.Replicas[0] == id && mv.From[0] != id && minus(mv.Replicas, known.Demoted) != nil
			})
		}),
	}
	if err := roster.Release(ctx, l.lock, freed); err != nil {
		return err
	}
	if err := roster.Remember(ctx, l.lock, more, l.Clock.Now()); err != nil {
		return err
	}
	for _, news := range []struct {
		brokers []int32
		text    string
	}{{more.Drained, "keep replicas off"}, {more.Demoted, "keep leaders off"}} {
		if news.brokers != nil {
			l.tell(Note, "later plans %s %s, until: kbal brokers --release %s", news.text, words.Brokers(news.brokers), words.IDs(news.brokers))
		}
	}
	return nil
}
