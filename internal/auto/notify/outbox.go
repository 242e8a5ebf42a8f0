package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	outboxPrefix  = "auto/outbox/"
	outboxVersion = 1
	// mostWaiting and longestWait bound what is kept for a target that stays away.
	mostWaiting = 250
	longestWait = 24 * time.Hour
)

// Limits bounds the time that a target can take.
type Limits struct {
	// Timeout is for one attempt, and Backoff the pause before the second, which then doubles.
	Timeout, Backoff time.Duration
	Attempts         int
	// Linger is how long Close waits for what is still on its way.
	Linger time.Duration
}

// DefaultLimits suit a run from cron.
var DefaultLimits = Limits{Timeout: 5 * time.Second, Backoff: 500 * time.Millisecond, Attempts: 3, Linger: 10 * time.Second}

// Outbox delivers events to each target in order, and at least once.
type Outbox struct {
	limits  Limits
	queues  []*queue
	senders sync.WaitGroup
	stop    context.CancelCauseFunc
}

// queue is one target's share of the outbox.
type queue struct {
	Target
	records state.Records
	warn    func(string)
	wake    chan struct{}

	mu      sync.Mutex
	waiting []Event
}

// Open starts to deliver what earlier runs left behind. Trouble with a target
// or with its record goes to warn and stops nothing. The caller must call Close.
func Open(ctx context.Context, records state.Records, targets []Target, limits Limits, now time.Time, warn func(string)) *Outbox {
	o := &Outbox{limits: limits}
	ctx, o.stop = context.WithCancelCause(ctx)
	for _, target := range targets {
		if slices.ContainsFunc(o.queues, func(q *queue) bool { return q.key == target.key }) {
			continue
		}
		q := &queue{Target: target, records: records, warn: warn, wake: make(chan struct{}, 1)}
		q.load(ctx, now)
		o.queues = append(o.queues, q)
		o.senders.Go(func() {
			for range q.wake {
				o.drain(ctx, q)
			}
		})
	}
	return o
}

// Post stores the events and returns without waiting for any target. It also
// gives events that could not be delivered another try.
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

// Close waits a bounded time for deliveries. What remains is left to the next run.
func (o *Outbox) Close() {
	timer := time.AfterFunc(o.limits.Linger, func() { o.stop(fmt.Errorf("no answer within %s", o.limits.Linger)) })
	defer timer.Stop()
	for _, q := range o.queues {
		close(q.wake)
	}
	o.senders.Wait()
	o.stop(nil)
}

func (o *Outbox) drain(ctx context.Context, q *queue) {
	for ctx.Err() == nil {
		event, count := q.first()
		if count == 0 {
			return
		}
		err := o.deliver(ctx, q.Target, event)
		if err != nil && !errors.Is(err, errRejected) {
			q.warn(fmt.Sprintf("cannot notify %s: %v; keeping %s to send later", q.name, err, words.Count(count, "event")))
			// A wake-up that came during the attempts is no reason to repeat them at once.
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

func (o *Outbox) deliver(ctx context.Context, target Target, event Event) error {
	for attempt := 1; ; attempt++ {
		err := target.send(ctx, event, o.limits.Timeout)
		if err == nil || errors.Is(err, errRejected) || attempt >= o.limits.Attempts {
			return err
		}
		select {
		case <-time.After(o.limits.Backoff << (attempt - 1)):
		case <-ctx.Done():
			return err
		}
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
	if stale := func(e Event) bool { return now.Sub(e.Time) > longestWait }; slices.ContainsFunc(stored, stale) {
		q.warn(fmt.Sprintf("giving up the events that have waited over a day for %s", q.name))
		q.edit(ctx, func(waiting []Event) []Event { return slices.DeleteFunc(waiting, stale) })
	}
}

func (q *queue) first() (event Event, count int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return Event{}, 0
	}
	return q.waiting[0], len(q.waiting)
}

// edit changes the waiting events and stores them. They are sent even if that fails.
func (q *queue) edit(ctx context.Context, change func([]Event) []Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = change(q.waiting)
	if surplus := len(q.waiting) - mostWaiting; surplus > 0 {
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
