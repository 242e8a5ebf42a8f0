package executor

import (
	"slices"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/pkg/cluster"
)

// NoRecord opens the warning of throttles that are taken over with no record of them.
const NoRecord = "kbal has no record of this plan's throttles"

const adoptedText = NoRecord + ", so their earlier values are unknown: " +
	"it removes the plan's list entries, and the rates that no other list needs"

// adopt claims the throttles that another tool, or a run whose journal is lost, set for these
// partitions: their list entries, and the rates of the brokers that those name. It reports whether it found any.
func (j *journal) adopt(s *cluster.Snapshot, partitions map[cluster.PartitionID]bool) bool {
	found := false
	rates := map[rateID]bool{}
	for _, topic := range s.Topics {
		for _, key := range listKeys {
			entries, _ := splitList(topic.Configs[key])
			entries = filter(entries, func(entry string) bool {
				number, broker, ok := parseEntry(entry)
				if ok = ok && partitions[cluster.PartitionID{Topic: topic.Name, Number: number}]; ok {
					rates[rateID{broker, admin.LeaderRate}], rates[rateID{broker, admin.FollowerRate}] = true, true
				}
				return ok
			})
			found = j.adoptEntries(listID{topic.Name, key}, topic.ID, entries) || found
		}
	}
	for _, d := range s.DirMoves {
		if partitions[d.PartitionID] {
			rates[rateID{d.Broker, admin.LogDirRate}] = true
		}
	}
	return j.adoptRates(s, func(id rateID, _ string) bool { return rates[id] }) || found
}

func (j *journal) adoptEntries(id listID, topicID string, entries []string) bool {
	if entries == nil {
		return false
	}
	i := slices.IndexFunc(j.Lists, func(c *listClaim) bool { return c.listID == id })
	if i < 0 {
		i, j.Lists = len(j.Lists), append(j.Lists, &listClaim{listID: id, TopicID: topicID})
	}
	entries = minusEntries(slices.Compact(slices.Sorted(slices.Values(entries))), j.Lists[i].Entries)
	j.Lists[i].Entries = append(j.Lists[i].Entries, entries...)
	return entries != nil
}

func (j *journal) adoptRates(s *cluster.Snapshot, matches func(id rateID, value string) bool) bool {
	claimed := map[rateID]bool{}
	for _, c := range j.Rates {
		claimed[c.rateID] = true
	}
	before := len(j.Rates)
	for _, b := range s.Brokers {
		for _, key := range rateKeys {
			if id, value := (rateID{b.ID, key}), b.Configs[key]; value != "" && !claimed[id] && matches(id, value) {
				j.Rates = append(j.Rates, &rateClaim{rateID: id, Wrote: []string{value}, Adopted: true})
			}
		}
	}
	return len(j.Rates) > before
}

// adoptEarlierRun claims the throttles of an unrecorded run of the same moves, if the cluster shows that there was one.
func (j *journal) adoptEarlierRun(s *cluster.Snapshot, moves []move) bool {
	touched, brokers := map[cluster.PartitionID]bool{}, map[int32]bool{}
	lists := listIndex{snapshot: s, entries: map[listID]map[string]bool{}}
	ran := false
	for i := range moves {
		mv := &moves[i]
		p := s.Partition(mv.PartitionID)
		begun := movingTo(p, mv.Replicas) || (restsAt(p, mv.Replicas) && !mv.unchanged()) || lists.preparedFor(mv)
		ran = ran || begun
		touched[mv.PartitionID] = begun || restsAt(p, mv.Replicas)
		for _, broker := range slices.Concat(mv.From, mv.Replicas) {
			brokers[broker] = true
		}
	}
	if !ran || !j.adopt(s, touched) {
		return false
	}
	// That run left the same rate on the brokers whose moves it had finished.
	values := map[string]bool{}
	for _, c := range j.Rates {
		if c.Adopted {
			values[c.Wrote[0]] = true
		}
	}
	j.adoptRates(s, func(id rateID, value string) bool { return brokers[id.Broker] && values[value] })
	return true
}

// listIndex reads each list of a snapshot once.
type listIndex struct {
	snapshot *cluster.Snapshot
	entries  map[listID]map[string]bool
}

// preparedFor reports whether the lists hold all the entries of a move, as they do just before it starts.
func (x listIndex) preparedFor(mv *move) bool {
	adding := minus(mv.Replicas, mv.From)
	return adding != nil && x.has(listID{mv.Topic, admin.FollowerReplicas}, mv.Number, adding) &&
		x.has(listID{mv.Topic, admin.LeaderReplicas}, mv.Number, mv.From)
}

func (x listIndex) has(id listID, partition int32, brokers []int32) bool {
	value := x.snapshot.Topic(id.Topic).Configs[id.Key]
	if value == "" {
		return false
	}
	if x.entries[id] == nil {
		entries, _ := splitList(value)
		x.entries[id] = setOf(entries)
	}
	return !slices.ContainsFunc(entriesFor(partition, brokers), func(entry string) bool { return !x.entries[id][entry] })
}
