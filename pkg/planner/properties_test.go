package planner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/kbal/kbal/pkg/cluster"
	"github.com/kbal/kbal/pkg/planner"
)

// checkSeeded runs a property on the same cases every time, unless -rapid.seed or -rapid.checks asks for others.
func checkSeeded(t *testing.T, checks int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks)} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
		}
	}
	rapid.Check(t, property)
}

// drawLopsided returns a cluster whose topics each lie on some of the brokers, with no regard to racks.
func drawLopsided(t *rapid.T) (*cluster.Snapshot, *rand.Rand) {
	s := drawRacks(t, 6, rapid.SampledFrom([]int{8, 20, 150}).Draw(t, "most brokers"))
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	for topic := range rapid.IntRange(1, 8).Draw(t, "topics") {
		used, rf := 4+random.IntN(len(s.Brokers)-3), 1+random.IntN(4)
		lists := make([][]int32, 1+random.IntN(40))
		for i := range lists {
			for _, b := range random.Perm(used)[:rf] {
				lists[i] = append(lists[i], int32(b+1))
			}
		}
		addLists(s, fmt.Sprint("t", topic), lists...)
	}
	return s, random
}

func drawOptions(t *rapid.T, strategies ...planner.Strategy) planner.Options {
	o := planner.Options{Strategy: rapid.SampledFrom(strategies).Draw(t, "strategy")}
	o.DemoteBrokers = rapid.SampledFrom([][]int32{nil, nil, {3}}).Draw(t, "demoted")
	o.TopicSlack.Known = rapid.Bool().Draw(t, "exact topics")
	if o.Strategy != planner.Leaders {
		o.RemoveBrokers = rapid.SampledFrom([][]int32{nil, {1}, {2, 5}}).Draw(t, "removed")
		o.ReplicationFactor = rapid.SampledFrom([]int{0, 0, 0, 2, 3}).Draw(t, "rf")
	}
	return o
}

var allStrategies = []planner.Strategy{planner.Balance, planner.Repair, planner.Leaders, planner.RoundRobin}

func TestPlansKeepTheRackRuleAndSettleAtOnce(t *testing.T) {
	checkSeeded(t, 300, func(t *rapid.T) {
		s, _ := drawLopsided(t)
		options := drawOptions(t, allStrategies...)
		_, after := run(t, s, options)
		if options.Strategy == planner.Balance || options.Strategy == planner.RoundRobin {
			equal(t, "rack violations", rackViolations(after, candidatesOf(s, options)), 0)
		}
		equal(t, "replicas on removed brokers", squares(countOn(options.RemoveBrokers, after.Partitions, allReplicas)), 0)
		wantNothingLeft(t, after, options)
	})
}

func TestShuffledInputGivesTheSamePlan(t *testing.T) {
	checkSeeded(t, 100, func(t *rapid.T) {
		s, random := drawLopsided(t)
		options := drawOptions(t, allStrategies...)
		shuffled := s.Clone()
		shuffle(random, shuffled.Brokers)
		shuffle(random, shuffled.Topics)
		shuffle(random, shuffled.Partitions)
		if err := shuffled.Normalize(); err != nil {
			t.Fatal(err)
		}
		want, _ := run(t, s, options)
		slices.Reverse(options.RemoveBrokers)
		got, _ := run(t, shuffled, options)
		equal(t, "result", got, want)
	})
}

func shuffle[T any](random *rand.Rand, items []T) {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}

// addTrouble adds a dead broker, and gives some partitions a failed disk, a lagging replica, a move or no leader.
func addTrouble(s *cluster.Snapshot, random *rand.Rand) {
	s.Brokers[0].Down = true
	s.Topics[0].MinISR = cluster.Known[int32](2)
	for i := range s.Partitions {
		p := &s.Partitions[i]
		last := p.Replicas[len(p.Replicas)-1:]
		p.ISR = slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return id == 1 })
		switch trouble := random.IntN(20); {
		case trouble == 0:
			p.Offline = last
			fallthrough
		case trouble == 1:
			p.ISR = slices.DeleteFunc(p.ISR, func(id int32) bool { return id == last[0] })
		case trouble == 2 && len(p.Replicas) > 1:
			p.Removing = last
		}
		p.Leader = cluster.Known(append(slices.Clone(p.ISR), cluster.NoLeader)[0])
	}
}

func TestTroubledClustersGetSafePlansThatNameWhatIsLeft(t *testing.T) {
	checkSeeded(t, 300, func(t *rapid.T) {
		s, random := drawLopsided(t)
		addTrouble(s, random)
		options := drawOptions(t, planner.Balance, planner.Repair, planner.RoundRobin)
		options.RemoveBrokers, options.ManualTopics = []int32{1}, []string{"t2"}
		if rapid.Bool().Draw(t, "capped") {
			options.MaxMoves = cluster.Known(rapid.Int64Range(0, 30).Draw(t, "cap"))
		}
		result, after := run(t, s, options)
		equal(t, "manual topic", listsOf(after, "t2"), listsOf(s, "t2"))
		for _, p := range after.Partitions {
			broken := slices.Contains(p.Target(), 1) || (len(p.Offline) > 0 && !p.Moving())
			named := slices.ContainsFunc(result.Unfixed, func(u planner.Unfixed) bool {
				return u.Topic == p.Topic && slices.Contains(u.Partitions, p.Number)
			})
			if broken && !named && !result.Capped {
				t.Fatalf("%+v is neither mended nor named", p)
			}
		}
		if options.Strategy == planner.Repair && !result.Capped {
			wantNothingLeft(t, after, options)
		}
	})
}

func TestCappedPlansConvergeWithoutWaste(t *testing.T) {
	checkSeeded(t, 100, func(t *rapid.T) {
		s, _ := drawLopsided(t)
		options := drawOptions(t, planner.Balance, planner.Repair, planner.RoundRobin)
		whole, _ := run(t, s, options)
		limit := rapid.IntRange(1+whole.Moves/8, 1+whole.Moves).Draw(t, "cap")
		options.MaxMoves = cluster.Known(int64(limit))
		brokers, left := candidatesOf(s, options), whole.Moves
		for capped := true; capped; {
			result, after := run(t, s, options)
			equal(t, "moves", result.Moves, min(left, limit))
			equal(t, "capped", result.Capped, left > limit)
			for i, p := range after.Partitions {
				was := s.Partitions[i].Replicas
				if obeysRackRule(s, brokers, was) && len(was) == len(p.Replicas) && !obeysRackRule(s, brokers, p.Replicas) {
					t.Fatalf("%v becomes %v, against the rack rule", was, p.Replicas)
				}
			}
			s, left, capped = after, left-result.Moves, result.Capped
		}
		wantNothingLeft(t, s, options)
	})
}
