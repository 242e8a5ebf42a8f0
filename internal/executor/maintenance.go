package executor

import (
	"fmt"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/safety"
	"github.com/kbal/kbal/internal/state/maintenance"
	"github.com/kbal/kbal/pkg/cluster"
)

// claimed is the brokers that are in maintenance, or are being asked for.
type claimed struct {
	all []int32
	// changing are those whose lists may be reordered at any moment. Kafka corrupts a move that gets a second target.
	changing []int32
}

func claimedAt(claims maintenance.Claims, now time.Time) claimed {
	changing := slices.Concat(claims.In(maintenance.Asking, now), claims.In(maintenance.Reordering, now))
	return claimed{all: slices.Concat(claims.Active(now), changing).Brokers(), changing: changing.Brokers()}
}

func (c claimed) has(id int32) bool { return slices.Contains(c.all, id) }

func (c claimed) equal(other claimed) bool {
	return slices.Equal(c.all, other.all) && slices.Equal(c.changing, other.changing)
}

// obstacle returns why a move has to wait for the end of a maintenance, or "". If the partition is nil because it has
// not been observed, it looks at the plan alone.
func (c claimed) obstacle(s *cluster.Snapshot, mv *journal.Move, p *cluster.Partition) string {
	for _, id := range c.all {
		has, keeps := slices.Contains(mv.From, id), slices.Contains(mv.Replicas, id)
		if (has && slices.Contains(c.changing, id)) || (keeps && (!has || c.endangers(s, mv, p, id))) {
			return fmt.Sprintf("broker %d is in maintenance", id)
		}
	}
	return ""
}

// endangers reports whether a move that keeps a replica on the broker needs that broker, or would have it lead.
func (c claimed) endangers(s *cluster.Snapshot, mv *journal.Move, p *cluster.Partition, id int32) bool {
	first := mv.Replicas[0] == id
	switch {
	case first && mv.From[0] != id, !s.Alive(id) && slices.Contains(requiredBrokers(mv), id):
		return true
	case p == nil || lists.SameItems(p.Replicas, mv.Replicas):
		return false
	case first && !slices.Contains(mv.Replicas, p.Leader.Or(id)):
		// Kafka gives the place of a leader that leaves to the first replica.
		return true
	}
	return !safety.InSync(s, p, id) && startObstacle(s, mv, p) != "" ||
		safety.Stop{Brokers: c.all}.HarmOn(s, p, mv.Replicas) != safety.Unharmed
}
