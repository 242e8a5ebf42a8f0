package executor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/state"
)

// deletionTime lets a command that is deleting the state folder come to its end.
const deletionTime = time.Second

// recordAgain takes the lock anew after the state was deleted, and stores what the run knows. Only the run knows the
// throttles to restore, so it stays for the moves in flight. It starts no more, because a pause may have been lost.
func (l *loop) recordAgain(ctx context.Context) error {
	m, deleted := l.m, fmt.Sprintf("the state in %s was deleted during the run", l.Store)
	err := cmp.Or(l.Clock.Sleep(ctx, deletionTime), l.lock.(state.Renewable).Renew(ctx))
	if err == nil {
		err = journal.Restore(ctx, l.lock, m.journal, m.plan)
	}
	if err != nil {
		return fault.Suspend("%s, and this run cannot clean up: %w", deleted, err).
			WithHint("run kbal execute with the plan's file; kbal throttle --clear then removes what is left")
	}
	l.tell(Warning, "%s; kbal has stored the change again, starts no more moves, and cleans up after those in flight",
		deleted)
	m.change.Remembered, l.writeErr, l.yieldedAt = false, nil, time.Time{}
	if m.backlog.len() > 0 && m.log.halt == nil {
		m.log.halt = fault.Suspend("%s, with the history, any pause and the brokers that earlier changes drained", deleted).
			WithHint("keep the state where nothing cleans it away; %s", resumeHint)
	}
	return l.rememberDrains(ctx, l.lock, m.journal, m.plan)
}
