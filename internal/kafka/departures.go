package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/clock"
	"github.com/kbal/kbal/internal/lists"
)

const (
	// A broker that is started straight after a crash waits for its old session to end, and then registers at once.
	// It is fenced for as little as 50 ms, and out of the ISRs for about three times that.
	glanceEvery = 10 * time.Millisecond
	// glanceDeadline is how long the contact has before another broker is asked.
	glanceDeadline = time.Second
)

// departures collects the brokers that have been seen away.
type departures struct {
	mu   sync.Mutex
	away []int32
	// wasInSync holds the brokers that have been seen in the ISRs of the witnesses.
	wasInSync map[int32]bool
}

// WatchDepartures reads the metadata in the background, since a caller that stalls for a moment would miss a restart.
func (c *Client) WatchDepartures(ctx context.Context, brokers []int32, witnesses []string) (seenAway func() []int32) {
	d := &departures{wasInSync: map[int32]bool{}}
	go func() {
		var s *session
		for pause := time.Duration(0); len(d.seen()) < len(brokers) && (clock.Real{}).Sleep(ctx, pause) == nil; {
			began := time.Now()
			if s = d.glance(ctx, c.router, s, brokers, append([]string{}, witnesses...)); s == nil {
				pause = 10 * glanceEvery
			} else {
				// A large answer is not asked for so often that it would keep a broker busy.
				pause = min(max(glanceEvery, time.Since(began)), 10*glanceEvery)
			}
		}
	}()
	return d.seen
}

func (d *departures) seen() []int32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return lists.Distinct(d.away)
}

// glance reads the metadata once. It returns the session to use next time, or nil after a failure.
func (d *departures) glance(ctx context.Context, r *router, s *session, brokers []int32, witnesses []string) *session {
	if s == nil {
		if s, _ = r.newSession(ctx); s == nil {
			return nil
		}
		d.add(lists.Without(brokers, s.liveIDs()))
	}
	metadata, err := ask[*kmsg.MetadataResponse](ctx, s.contact, metadataRequest(witnesses), glanceDeadline)
	if err != nil || len(metadata.Brokers) == 0 {
		return nil
	}
	d.add(lists.Filter(brokers, func(id int32) bool { return d.showsAway(metadata, id) }))
	return s
}

func (d *departures) add(away []int32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.away = lists.Distinct(append(d.away, away...))
}

// showsAway reports whether the broker is fenced, or has left every ISR of the witnesses that it could leave.
func (d *departures) showsAway(metadata *kmsg.MetadataResponse, id int32) bool {
	in, out := 0, 0
	for _, t := range metadata.Topics {
		for _, p := range t.Partitions {
			switch {
			case !slices.Contains(p.Replicas, id):
			case !slices.Contains(p.ISR, id):
				out++
			case len(p.ISR) > 1:
				in++
			}
		}
	}
	d.wasInSync[id] = d.wasInSync[id] || in > 0
	return (d.wasInSync[id] && in == 0 && out > 0) ||
		!slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id })
}
