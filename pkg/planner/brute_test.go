package planner_test

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// subsets returns every way to pick n of the brokers.
func subsets(brokers []int32, n int) [][]int32 {
	if n == 0 {
		return [][]int32{nil}
	}
	var all [][]int32
	for i, b := range brokers {
		for _, rest := range subsets(brokers[i+1:], n-1) {
			all = append(all, append([]int32{b}, rest...))
		}
	}
	return all
}

// everyLayout yields the cluster with each combination of the lists that its partitions may have.
func everyLayout(s *cluster.Snapshot, listsFor func(p *cluster.Partition) [][]int32) iter.Seq[*cluster.Snapshot] {
	lists := make([][][]int32, len(s.Partitions))
	for i := range lists {
		lists[i] = listsFor(&s.Partitions[i])
	}
	return func(yield func(*cluster.Snapshot) bool) {
		tried := s.Clone()
		var try func(i int) bool
		try = func(i int) bool {
			if i == len(lists) {
				return yield(tried)
			}
			return !slices.ContainsFunc(lists[i], func(list []int32) bool {
				tried.Partitions[i].Replicas = list
				return !try(i + 1)
			})
		}
		try(0)
	}
}

// wantBest checks that no layout has a lower score than the planned one, and that some layout has the same.
func wantBest(
	t tester, planned *cluster.Snapshot, layouts iter.Seq[*cluster.Snapshot], score func(*cluster.Snapshot) []int,
) {
	t.Helper()
	best := []int{math.MaxInt}
	for s := range layouts {
		if got := score(s); slices.Compare(got, best) < 0 {
			best = got
		}
	}
	equal(t, "score", score(planned), best)
}

// exactShare returns a broker's fair share of a partition: one level for all, with each rack clamped to its limits.
func exactShare(sizes map[string]int, rack string, rf int) *big.Rat {
	// Every level that can occur among six brokers is a multiple of 1/60.
	const steps = 60
	held := func(rack string, level int) int {
		least, most := rackLimits(sizes, rack, rf)
		return min(max(level*sizes[rack], least*steps), most*steps)
	}
	for level := 0; ; level++ {
		sum := 0
		for r := range sizes {
			sum += held(r, level)
		}
		if sum == rf*steps {
			return big.NewRat(int64(held(rack, level)), int64(steps*sizes[rack]))
		}
	}
}

// topicLimits returns the fewest and the most replicas of a topic that each broker may hold.
func topicLimits(s *cluster.Snapshot, topic string, brokers []int32, slack cluster.Optional[int32]) (limits [][2]int) {
	partitions := s.PartitionsOf(topic)
	allowed := int(slack.Value)
	if !slack.Known && len(partitions) < len(brokers) {
		allowed = 1
	}
	for _, id := range brokers {
		share := new(big.Rat)
		for _, p := range partitions {
			share.Add(share, exactShare(perRack(s, brokers), s.Broker(id).Rack, len(p.Replicas)))
		}
		n, d := int(share.Num().Int64()), int(share.Denom().Int64())
		limits = append(limits, [2]int{n/d - allowed, (n+d-1)/d + allowed})
	}
	return limits
}

func movesBetween(before, after *cluster.Snapshot) (moves int) {
	for i := range before.Partitions {
		moves += newIn(after.Partitions[i].Replicas, before.Partitions[i].Replicas)
	}
	return moves
}

// drawRacks returns a cluster of brokers on no racks, or on up to four.
func drawRacks(t *rapid.T, least, most int) *cluster.Snapshot {
	letters := rapid.SampledFrom([]string{"-", "ab", "abc", "aabc", "abcd"}).Draw(t, "letters")
	return onRacks(rapid.StringOfN(rapid.RuneFrom([]rune(letters)), least, most, -1).Draw(t, "racks"))
}

// drawTiny returns a cluster that is small enough to try every layout.
// It has one broker more than any list needs, so that a test can remove one.
func drawTiny(t *rapid.T, partitions int) *cluster.Snapshot {
	s := drawRacks(t, 3, 6)
	for topic := 0; len(s.Partitions) < partitions; topic++ {
		lists := make([][]int32, rapid.IntRange(1, partitions-len(s.Partitions)).Draw(t, "partitions"))
		for i := range lists {
			rf := rapid.IntRange(1, min(4, len(s.Brokers)-1)).Draw(t, "rf")
			lists[i] = rapid.Permutation(everyBroker(s)).Draw(t, "replicas")[:rf]
		}
		addLists(s, fmt.Sprint("t", topic), lists...)
	}
	return s
}

func TestBalanceMatchesBruteForce(t *testing.T) {
	checkSeeded(t, 400, func(t *rapid.T) {
		s := drawTiny(t, 4)
		var options planner.Options
		options.TopicSlack.Known = rapid.Bool().Draw(t, "exact topics")
		if rapid.Bool().Draw(t, "drain") {
			options.RemoveBrokers = []int32{1}
		}
		brokers, limits := candidatesOf(s, options), map[string][][2]int{}
		for _, topic := range s.Topics {
			limits[topic.Name] = topicLimits(s, topic.Name, brokers, options.TopicSlack)
		}
		_, after := run(t, s, options)
		equal(t, "rack violations", rackViolations(after, brokers), 0)
		layouts := everyLayout(s, func(p *cluster.Partition) [][]int32 {
			return slices.DeleteFunc(subsets(brokers, len(p.Replicas)),
				func(list []int32) bool { return !obeysRackRule(s, brokers, list) })
		})
		wantBest(t, after, layouts, func(tried *cluster.Snapshot) []int {
			for _, topic := range s.Topics {
				for b, held := range countOn(brokers, tried.PartitionsOf(topic.Name), allReplicas) {
					if limit := limits[topic.Name][b]; held < limit[0] || held > limit[1] {
						return []int{math.MaxInt, 1}
					}
				}
			}
			return []int{squares(countOn(brokers, tried.Partitions, allReplicas)), movesBetween(s, tried)}
		})
	})
}

func TestLeadersMatchBruteForce(t *testing.T) {
	checkSeeded(t, 400, func(t *rapid.T) {
		s := drawTiny(t, 7)
		options := planner.Options{Strategy: planner.Leaders}
		if rapid.Bool().Draw(t, "demote") {
			options.DemoteBrokers = []int32{1}
		}
		result, after := run(t, s, options)
		equal(t, "moves", result.Moves, 0)
		layouts := everyLayout(s, func(p *cluster.Partition) [][]int32 { return subsets(p.Replicas, 1) })
		brokers := everyBroker(s)
		wantBest(t, after, layouts, func(tried *cluster.Snapshot) []int {
			topics, changes := 0, 0
			for _, topic := range s.Topics {
				topics += squares(countOn(brokers, tried.PartitionsOf(topic.Name), atPosition(0)))
			}
			for i, p := range tried.Partitions {
				changes += newIn(p.Replicas[:1], s.Partitions[i].Replicas[:1])
			}
			onDemoted := squares(countOn(options.DemoteBrokers, tried.Partitions, atPosition(0)))
			return []int{onDemoted, topics, squares(countOn(brokers, tried.Partitions, atPosition(0))), changes}
		})
	})
}

func TestRepairMatchesBruteForce(t *testing.T) {
	checkSeeded(t, 400, func(t *rapid.T) {
		s := drawTiny(t, 3)
		s.Brokers[0].Down = rapid.Bool().Draw(t, "down")
		brokers := everyBroker(s)
		for i := range s.Partitions {
			p := &s.Partitions[i]
			alive := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return !s.Alive(id) })
			live := rapid.Permutation(alive).Draw(t, "isr")
			if len(live) == 0 {
				p.Replicas, live = []int32{2}, []int32{2}
			}
			p.ISR, p.Leader = live[:rapid.IntRange(1, len(live)).Draw(t, "in sync")], cluster.Known(live[0])
		}
		rf := rapid.IntRange(0, min(4, len(brokers))).Draw(t, "rf")
		result, after := run(t, s, planner.Options{Strategy: planner.Repair, ReplicationFactor: rf})
		equal(t, "unfixed", len(result.Unfixed), 0)
		layouts := everyLayout(s, func(p *cluster.Partition) [][]int32 {
			if rf == 0 {
				return subsets(brokers, len(p.Replicas))
			}
			return subsets(brokers, rf)
		})
		wantBest(t, after, layouts, func(tried *cluster.Snapshot) []int {
			var inSyncLost, preferredLost, crowding, leaderLost int
			for i, p := range s.Partitions {
				list := tried.Partitions[i].Replicas
				inSyncLost += newIn(p.ISR, list)
				preferredLost += newIn(p.Replicas[:1], list)
				leaderLost += newIn([]int32{p.Leader.Value}, list)
				for _, held := range perRack(s, list) {
					crowding += held * held
				}
			}
			unevenness := squares(countOn(brokers, tried.Partitions, allReplicas))
			return []int{movesBetween(s, tried), inSyncLost, preferredLost, crowding, leaderLost, unevenness}
		})
		for i, p := range s.Partitions {
			if slices.Index(after.Partitions[i].Replicas, p.Replicas[0]) > 0 {
				t.Fatalf("%v becomes %v, with another preferred leader", p.Replicas, after.Partitions[i].Replicas)
			}
		}
	})
}
