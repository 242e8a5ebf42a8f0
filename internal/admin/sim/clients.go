package sim

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// recordBytes turns a partition's write rate into offsets.
const recordBytes = 100

// WaitFunc returns how long a write waits for a broker that has just copied so many bytes per second, in or out.
type WaitFunc func(broker int32, bytesPerSec float64) time.Duration

// SetWaits says how copies delay writes. A write waits for the slowest broker in its ISR. By default none waits.
func (c *Cluster) SetWaits(wait WaitFunc) { c.locked(func() { c.wait = wait }) }

// Watermarks shows the writes of SetWriteRate, and the waits of SetWaits.
func (c *Cluster) Watermarks(
	ctx context.Context, byLeader map[int32][]cluster.PartitionID,
) (map[cluster.PartitionID]admin.Watermarks, admin.Failures[int32]) {
	marks, failures := map[cluster.PartitionID]admin.Watermarks{}, admin.Failures[int32]{}
	err := c.call(ctx, OpWatermarks, func() error {
		// The order is fixed, so that a WaitFunc with seeded noise repeats.
		for _, leader := range slices.Sorted(maps.Keys(byLeader)) {
			if b := c.model.brokers[leader]; b == nil || !b.answers() {
				failures[leader] = admin.ErrBrokerDown
				continue
			}
			for _, id := range slices.SortedFunc(slices.Values(byLeader[leader]), cluster.PartitionID.Compare) {
				if p := c.model.partition(id); p != nil && p.leader == leader {
					marks[id] = c.watermarks(p)
				}
			}
		}
		return nil
	})
	for leader := range byLeader {
		if err != nil {
			failures[leader] = err
		}
	}
	return marks, failures
}

func (c *Cluster) watermarks(p *partition) admin.Watermarks {
	perSecond, wait := p.load.in.Value/recordBytes, time.Duration(0)
	for _, id := range p.isr {
		if b := c.model.brokers[id]; c.wait != nil {
			wait = max(wait, c.wait(id, max(b.sending, b.taking)))
		}
	}
	p.countRecords(c.model.now)
	end := int64(p.records)
	return admin.Watermarks{End: end, High: end - int64(math.Round(perSecond*wait.Seconds()))}
}

// countRecords adds what has been written since it was last called.
func (p *partition) countRecords(now time.Time) {
	if !p.countedAt.IsZero() {
		p.records += p.load.in.Value / recordBytes * now.Sub(p.countedAt).Seconds()
	}
	p.countedAt = now
}

// Lag takes a follower out of the ISR, with so many bytes to fetch before it is back.
func (c *Cluster) Lag(id cluster.PartitionID, broker int32, bytes float64) {
	c.locked(func() {
		p := c.model.partition(id)
		if p.leader == broker || !slices.Contains(p.isr, broker) {
			panic("only an in-sync follower can lag")
		}
		p.beginChange(c.model.now)
		p.isr, p.replicaOn(broker).behind = without(p.isr, broker), bytes
		c.model.settle(p)
	})
}
