package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	outboxPrefix  = "auto/outbox/"
	outboxVersion = 1
	// These limit what is kept for a target that stays down.
	maxEvents   = 250
	maxEventAge = 24 * time.Hour
)

// Limits says how long a target may take.
type Limits struct {
	// Timeout limits one attempt. Backoff is the pause after the first attempt, and doubles after each further one.
	Timeout, Backoff time.Duration
	Attempts         int
	// CloseWait is how long Close waits for deliveries.
	CloseWait time.Duration
}

// DefaultLimits suit a run from cron.
var DefaultLimits = Limits{Timeout: 5 * time.Second, Backoff: time.Second / 2, Attempts: 3, CloseWait: 10 * time.Second}

// Outbox delivers events to each target in order, and at least once.
type Outbox struct {
	limits  Limits
	queues  []*queue
	senders sync.WaitGroup
	stop    context.CancelCauseFunc
}

// queue holds the events that wait for one target.
type queue struct {
	target
	records state.Records
	warn    func(string)
	wake    chan struct{}

	mu      sync.Mutex
	waiting []Event
}

// Open starts to deliver the events that earlier runs left. A failure of a target or of its record is passed to warn,
// and is not an error. The caller must call Close.
func Open(
	ctx context.Context, records state.Records, to []config.Receiver, limits Limits, now time.Time, warn func(string),
) *Outbox {
	o := &Outbox{limits: limits}
	ctx, o.stop = context.WithCancelCause(ctx)
	for _, target := range lists.Map(to, targetOf) {
		if slices.ContainsFunc(o.queues, func(q *queue) bool { return q.key == target.key }) {
			continue
		}
		q := &queue{target: target, records: records, warn: warn, wake: make(chan struct{}, 1)}
		q.load(ctx, now)
		o.queues = append(o.queues, q)
		o.senders.Go(func() {
			for range q.wake {
				q.drain(ctx, limits)
			}
		})
	}
	return o
}

// Post stores the events and returns without waiting for any target. It also retries events that were not delivered.
func (o *Outbox) Post(ctx context.Context, events []Event) {
	for _, q := range o.queues {
		if len(events) > 0 {
			q.edit(ctx, func(waiting []Event) []Event { return append(waiting, events...) })
		}
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

// Close waits up to CloseWait for deliveries, and leaves the remaining events to the next run.
func (o *Outbox) Close() {
	timer := time.AfterFunc(o.limits.CloseWait, func() { o.stop(noAnswer(o.limits.CloseWait)) })
	defer timer.Stop()
	for _, q := range o.queues {
		close(q.wake)
	}
	o.senders.Wait()
	o.stop(nil)
}

// drain sends the waiting events in order, and stops at the first that fails without being rejected.
func (q *queue) drain(ctx context.Context, limits Limits) {
	for ctx.Err() == nil {
		q.mu.Lock()
		waiting := slices.Clone(q.waiting)
		q.mu.Unlock()
		if len(waiting) == 0 {
			return
		}
		event, count := waiting[0], len(waiting)
		err := q.deliver(ctx, event, limits)
		if err != nil && !errors.Is(err, errRejected) {
			q.warn(fmt.Sprintf("cannot notify %s: %v; keeping %s to send later", q.name, err, words.Count(count, "event")))
			// A wake-up that arrived during the attempts is dropped, so that they are not repeated at once.
			select {
			case <-q.wake:
			default:
			}
			return
		}
		if err != nil {
			q.warn(fmt.Sprintf("cannot notify %s: %v", q.name, err))
		}
		q.edit(context.WithoutCancel(ctx), func(waiting []Event) []Event {
			return slices.DeleteFunc(waiting, func(e Event) bool { return e.ID == event.ID })
		})
	}
}

func (q *queue) load(ctx context.Context, now time.Time) {
	stored, err := state.LoadOrZero[[]Event](ctx, q.records, outboxPrefix+q.key, outboxVersion)
	if errors.Is(err, state.ErrDamaged) {
		if kept, failure := state.SetAside(ctx, q.records, outboxPrefix+q.key, now); failure == nil {
			err = fmt.Errorf("%w; it is kept as %s", err, kept)
		}
	}
	if err != nil {
		q.warn(fmt.Sprintf("cannot read the events waiting for %s: %v", q.name, err))
	}
	q.waiting = stored
	if stale := func(e Event) bool { return now.Sub(e.Time) > maxEventAge }; slices.ContainsFunc(stored, stale) {
		q.warn(fmt.Sprintf("giving up the events that have waited over a day for %s", q.name))
		q.edit(ctx, func(waiting []Event) []Event { return slices.DeleteFunc(waiting, stale) })
	}
}

// edit changes the waiting events and stores them. They are still sent if they cannot be stored.
func (q *queue) edit(ctx context.Context, change func([]Event) []Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = change(q.waiting)
	if surplus := len(q.waiting) - maxEvents; surplus > 0 {
		q.warn(fmt.Sprintf("giving up the oldest %s for %s", words.Count(surplus, "event"), q.name))
		q.waiting = q.waiting[surplus:]
	}
	var err error
	if len(q.waiting) == 0 {
		err = q.records.Delete(ctx, outboxPrefix+q.key)
	} else {
		err = state.Save(ctx, q.records, outboxPrefix+q.key, outboxVersion, q.waiting)
	}
	if err != nil {
		q.warn(fmt.Sprintf("cannot store the events waiting for %s: %v", q.name, err))
	}
}
