package planner

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// roundRobin deals the partitions out along a line of brokers. Each topic that
// may move starts where the last one ended.
func (pl *planning) roundRobin() {
	l := pl.layout
	line, boundsByRF := brokerLine(l), map[int32][]layout.Range{}
	position := 0
	for p := range int32(len(l.Partitions)) {
		part := &l.Partitions[p]
		if !pl.chosen[part.Topic] {
			continue
		}
		if !part.Frozen {
			if boundsByRF[part.RF] == nil {
				boundsByRF[part.RF] = l.RackBounds(part.RF)
			}
			pl.deal(p, line, position, newRackQuota(boundsByRF[part.RF], part.RF))
		}
		position++
	}
}

// brokerLine takes one broker from each rack in turn, until all racks run out.
func brokerLine(l *layout.Layout) []int32 {
	line := make([]int32, 0, l.Candidates)
	for turn := int32(0); len(line) < int(l.Candidates); turn++ {
		for _, rack := range l.Racks {
			if turn < rack.Size() {
				line = append(line, rack.First+turn)
			}
		}
	}
	return line
}

// deal walks the line from position, and skips a broker after which the rack rule could not be met.
func (pl *planning) deal(p int32, line []int32, position int, quota rackQuota) {
	l := pl.layout
	replicas := l.Replicas(p)[:0]
	for i, b := range l.Origin(p) {
		if l.Holds(p)[i] == layout.Pinned {
			quota.take(l.Brokers[b].Rack)
			replicas = append(replicas, b)
		}
	}
	for step := 0; len(replicas) < int(l.Partitions[p].RF); step++ {
		b := line[(position+step)%len(line)]
		// Only a failed disk can make a second lap necessary, and then any rack will do.
		if l.HoldOn(p, b) != layout.Lost && !slices.Contains(replicas, b) && (quota.take(l.Brokers[b].Rack) || step >= len(line)) {
			replicas = append(replicas, b)
		}
	}
	if first := slices.IndexFunc(replicas, func(b int32) bool { return !l.Brokers[b].Demoted }); first > 0 {
		l.Lead(p, replicas[first])
	}
}

// rackQuota hands out one partition's replicas to racks, so that the rack rule stays within reach.
type rackQuota struct {
	bounds []layout.Range
	held   []int32
	// spare counts the replicas that no rack is owed.
	spare int32
}

func newRackQuota(bounds []layout.Range, rf int32) rackQuota {
	for _, r := range bounds {
		rf -= r.Lo
	}
	return rackQuota{bounds: bounds, held: make([]int32, len(bounds)), spare: rf}
}

// take gives a rack one more replica, if it may have one.
func (q *rackQuota) take(rack int32) bool {
	if q.held[rack] >= q.bounds[rack].Lo {
		if q.spare == 0 || q.held[rack] >= q.bounds[rack].Hi {
			return false
		}
		q.spare--
	}
	q.held[rack]++
	return true
}
