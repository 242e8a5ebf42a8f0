package healer

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
	"github.com/kbal/kbal/pkg/reassignment"
)

const (
	// A rebalance avoids undoing the moves of the last departuresLast, and never undoes any within returnAfter.
	departuresLast = 30 * 24 * time.Hour
	returnAfter    = 24 * time.Hour
	// mostDepartures and mostRebalances keep the memory within one state record, and mostDetours bounds the planning.
	mostDepartures = 4000
	mostRebalances = 200
	mostDetours    = 8
)

// Departures lists the replicas that one rebalance took off their brokers, as checksums.
type Departures struct {
	At       time.Time `json:"at"`
	Replicas []uint32  `json:"replicas"`
}

func replicaSum(id cluster.PartitionID, broker int32) uint32 {
	return crc32.ChecksumIEEE(fmt.Append(nil, id, " ", broker))
}

// withDepartures returns the list, newest first, with the plan's added and the oldest forgotten.
func withDepartures(earlier []Departures, plan *reassignment.Plan, now time.Time) []Departures {
	latest := Departures{At: now}
	for _, t := range plan.Partitions {
		for _, id := range t.From {
			if !slices.Contains(t.Replicas, id) {
				latest.Replicas = append(latest.Replicas, replicaSum(t.PartitionID, id))
			}
		}
	}
	var kept []Departures
	room := mostDepartures
	for _, d := range slices.Concat([]Departures{latest}, earlier) {
		if d.Replicas = d.Replicas[:min(len(d.Replicas), room)]; len(d.Replicas) > 0 && len(kept) < mostRebalances && now.Sub(d.At) < departuresLast {
			kept, room = append(kept, d), room-len(d.Replicas)
		}
	}
	return kept
}

// returning lists the partitions that the plan sends back to a broker that they left within the given time.
func (d *decider) returning(plan *reassignment.Plan, within time.Duration) []cluster.PartitionID {
	left := map[uint32]bool{}
	for _, departures := range d.memory.Departures {
		for _, sum := range departures.Replicas {
			left[sum] = left[sum] || d.now.Sub(departures.At) < within
		}
	}
	var ids []cluster.PartitionID
	for _, t := range plan.Partitions {
		if slices.ContainsFunc(t.Replicas, func(id int32) bool { return !slices.Contains(t.From, id) && left[replicaSum(t.PartitionID, id)] }) {
			ids = append(ids, t.PartitionID)
		}
	}
	return ids
}

// planOnwards plans a rebalance that moves other replicas rather than send any
// back, so that shifting load cannot make auto swing to and fro. Only where
// nothing else helps does it allow a return, and then not a quick one.
func (d *decider) planOnwards(options planner.Options) (*planner.Result, error) {
	direct, err := planner.Plan(d.s, options)
	if err != nil {
		return nil, err
	}
	result := direct
	for detour := 0; err == nil && detour <= mostDetours; detour++ {
		back := d.returning(result.Plan, departuresLast)
		if len(back) == 0 && (detour == 0 || len(result.Plan.Partitions) > 0) {
			return result, nil
		}
		if len(back) == 0 {
			break
		}
		options.Skip = slices.Concat(options.Skip, back)
		result, err = planner.Plan(d.s, options)
	}
	if back := d.returning(direct.Plan, returnAfter); len(back) > 0 {
		return nil, fmt.Errorf("it would send %s back to a broker that it left less than a day ago", back[0])
	}
	return direct, nil
}
