package sim

import (
	"context"
	"slices"
	"sort"
	"time"
)

// stepsPerSleep keeps a long sleep cheap. No step is shorter than a second unless the sleep or an event asks for it.
const stepsPerSleep = 16

type event struct {
	due time.Time
	do  func()
}

// Now returns the model's time.
func (c *Cluster) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Sleep runs the model for d, or until an event ends the context.
func (c *Cluster) Sleep(ctx context.Context, d time.Duration) error {
	until, step := c.Now().Add(d), max(time.Second, d/stepsPerSleep)
	for ctx.Err() == nil {
		do := c.runUntil(until, step)
		if do == nil {
			return nil
		}
		do()
	}
	return ctx.Err()
}

// Advance runs the model for d.
func (c *Cluster) Advance(d time.Duration) { _ = c.Sleep(context.Background(), d) }

// After calls do once the model has run for d more, from within the sleep that gets there. It may use the model freely.
func (c *Cluster) After(d time.Duration, do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := c.now.Add(d)
	at := sort.Search(len(c.events), func(i int) bool { return c.events[i].due.After(due) })
	c.events = slices.Insert(c.events, at, event{due, do})
}

// runUntil stops early at an event, which it returns for the caller to run without the lock.
func (c *Cluster) runUntil(until time.Time, step time.Duration) (do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.events) > 0 && !c.events[0].due.After(until) {
		until, do = c.events[0].due, c.events[0].do
		c.events = c.events[1:]
	}
	for c.now.Before(until) {
		span := until.Sub(c.now)
		if c.findFlows(); len(c.flows) > 0 {
			span = min(span, step)
		} else if len(c.busy) > 0 {
			span = min(span, restartDelay)
		}
		c.now = c.now.Add(span)
		if len(c.flows) > 0 {
			c.copyFor(span.Seconds())
		}
		c.freeDeleted()
	}
	return do
}
