package sim

import (
	"context"
	"time"

	"github.com/kbal/kbal/internal/admin"
)

// Op names a method of [admin.Cluster].
type Op string

// The calls that the model counts and that hooks see.
const (
	OpSnapshot     Op = "snapshot"
	OpCheckRights  Op = "check rights"
	OpReassign     Op = "reassign"
	OpCancel       Op = "cancel"
	OpElect        Op = "elect"
	OpAlterBrokers Op = "alter brokers"
	OpAlterTopics  Op = "alter topics"
	OpMoveLogDirs  Op = "move log dirs"
)

// Writes reports whether the call changes the cluster.
func (op Op) Writes() bool { return op != OpSnapshot && op != OpCheckRights }

// Hook sees a call, and fails it by returning an error. It runs without the
// model's lock, so it may use the knobs, end the caller's context or panic.
type Hook func(op Op) error

// staleFor is how long after a change a stale read can miss it.
const staleFor = time.Second

type faults struct {
	before, after Hook
	stale         func() bool
	denied        map[admin.Operation]bool
}

// BeforeCall sets the hook that runs ahead of each call. A call that it fails is not applied. Nil removes it.
func (c *Cluster) BeforeCall(hook Hook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults.before = hook
}

// AfterCall sets the hook that runs once a call is applied. The caller of one that it fails cannot tell that it was.
func (c *Cluster) AfterCall(hook Hook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults.after = hook
}

// StaleReads makes a snapshot miss the last second's changes whenever stale, which must not use the
// model, returns true. The list of moves stays fresh, so a move that has just ended shows its union with no marker.
func (c *Cluster) StaleReads(stale func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults.stale = stale
}

// Deny takes these rights away, on the cluster and on all topics, and gives back any others.
func (c *Cluster) Deny(operations ...admin.Operation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults.denied = map[admin.Operation]bool{}
	for _, operation := range operations {
		c.faults.denied[operation] = true
	}
}

// CheckRights names the first right that the change lacks.
func (c *Cluster) CheckRights(ctx context.Context, needs admin.Needs) error {
	return c.call(ctx, OpCheckRights, func() error {
		if needs.Throttle {
			return c.require(admin.Describe, admin.Alter, admin.DescribeConfigs, admin.AlterConfigs)
		}
		return c.require(admin.Describe, admin.Alter)
	})
}

func (c *Cluster) require(operations ...admin.Operation) error {
	for _, operation := range operations {
		if c.faults.denied[operation] {
			return admin.Denied(operation)
		}
	}
	return nil
}

// call runs serve under the lock, between the hooks.
func (c *Cluster) call(ctx context.Context, op Op, serve func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	c.tally.calls[op]++
	before, after := c.faults.before, c.faults.after
	c.mu.Unlock()
	if err := before.run(ctx, op); err != nil {
		return err
	}
	c.mu.Lock()
	err := serve()
	c.mu.Unlock()
	if err != nil {
		return err
	}
	return after.run(ctx, op)
}

func (h Hook) run(ctx context.Context, op Op) error {
	if h != nil {
		if err := h(op); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// write serves a request whose items succeed or fail one by one.
func write[K comparable](ctx context.Context, c *Cluster, op Op, items []K, apply func(K) error) (admin.Failures[K], error) {
	failures := admin.Failures[K]{}
	if len(items) == 0 {
		return failures, nil
	}
	err := c.call(ctx, op, func() error {
		if op != OpAlterBrokers && op != OpAlterTopics && c.faults.denied[admin.Alter] {
			return admin.Denied(admin.Alter)
		}
		for _, item := range items {
			if err := apply(item); err != nil {
				failures[item] = err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return failures, nil
}
