package throttle

import (
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/executor/poll"
	"github.com/kbal/kbal/internal/executor/sets"
	"github.com/kbal/kbal/pkg/cluster"
)

// Adopt claims the throttles that another tool, or a run whose journal is lost, set for these partitions: their list
// entries, and the rates of the brokers that those entries name. It reports whether it found any.
func Adopt(j *journal.Journal, s *cluster.Snapshot, partitions map[cluster.PartitionID]bool) bool {
	found, rates := false, map[journal.RateID]bool{}
	for id, entries := range listsIn(s) {
		var own []string
		for _, entry := range entries {
			number, broker, ok := parseEntry(entry)
			if ok && partitions[cluster.PartitionID{Topic: id.Topic, Number: number}] {
				own = append(own, entry)
				addReplicationRates(rates, broker)
			}
		}
		found = (own != nil && adoptEntries(j, id, s.Topic(id.Topic).ID, own)) || found
	}
	for _, d := range s.DirMoves {
		if partitions[d.PartitionID] {
			rates[logDirRate(d.Broker)] = true
		}
	}
	return adoptRates(j, s, func(id journal.RateID, _ string) bool { return rates[id] }) || found
}

func adoptEntries(j *journal.Journal, id journal.ListID, topicID string, entries []string) bool {
	i := slices.IndexFunc(j.Lists, func(c *journal.ListClaim) bool { return c.ListID == id })
	if i < 0 {
		i, j.Lists = len(j.Lists), append(j.Lists, &journal.ListClaim{ListID: id, TopicID: topicID})
	}
	entries = without(sets.Sorted(entries), j.Lists[i].Entries)
	j.Lists[i].Entries = append(j.Lists[i].Entries, entries...)
	return entries != nil
}

func adoptRates(j *journal.Journal, s *cluster.Snapshot, matches func(id journal.RateID, value string) bool) bool {
	claimed := map[journal.RateID]bool{}
	for _, c := range j.Rates {
		claimed[c.RateID] = true
	}
	before := len(j.Rates)
	for id, value := range ratesIn(s) {
		if value != "" && !claimed[id] && matches(id, value) {
			j.Rates = append(j.Rates, &journal.RateClaim{RateID: id, Wrote: []string{value}, Adopted: true})
		}
	}
	return len(j.Rates) > before
}

// AdoptEarlierRun claims the throttles of an unrecorded run of the same moves, if the cluster shows that there was one.
func AdoptEarlierRun(j *journal.Journal, s *cluster.Snapshot, moves []journal.Move) bool {
	listed := map[journal.ListID]map[string]bool{}
	for id, entries := range listsIn(s) {
		listed[id] = sets.Of(entries)
	}
	lists := func(mv *journal.Move, key string, brokers []int32) bool {
		have := listed[journal.ListID{Topic: mv.Topic, Key: key}]
		return have != nil && brokers != nil &&
			!slices.ContainsFunc(entriesFor(mv.Number, brokers), func(entry string) bool { return !have[entry] })
	}
	ran, touched, brokers := false, map[cluster.PartitionID]bool{}, map[int32]bool{}
	for i := range moves {
		mv := &moves[i]
		p := s.Partition(mv.PartitionID)
		// The lists hold all the entries of a move just before it starts.
		prepared := lists(mv, admin.LeaderReplicas, mv.From) &&
			lists(mv, admin.FollowerReplicas, sets.Minus(mv.Replicas, mv.From))
		begun := prepared || poll.MovingTo(p, mv.Replicas) || (poll.RestsAt(p, mv.Replicas) && !mv.Unchanged())
		ran, touched[mv.PartitionID] = ran || begun, begun || poll.RestsAt(p, mv.Replicas)
		for _, broker := range slices.Concat(mv.From, mv.Replicas) {
			brokers[broker] = true
		}
	}
	if !ran || !Adopt(j, s, touched) {
		return false
	}
	// That run left the same rate on the brokers whose moves it had finished.
	values := map[string]bool{}
	for _, c := range j.Rates {
		if c.Adopted {
			values[c.Wrote[0]] = true
		}
	}
	adoptRates(j, s, func(id journal.RateID, value string) bool { return brokers[id.Broker] && values[value] })
	return true
}
