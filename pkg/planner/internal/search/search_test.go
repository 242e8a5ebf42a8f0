package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// scatter returns one rack of brokers with topics of these sizes, placed and sized at random.
func scatter(random *rand.Rand, brokers, rf int32, topics ...int) *layout.Layout {
	l := &layout.Layout{Candidates: brokers, Brokers: make([]layout.Broker, brokers), Sized: true}
	l.Racks = []layout.Rack{{End: brokers}}
	for _, partitions := range topics {
		l.Topics = append(l.Topics, layout.Topic{First: int32(len(l.Partitions))})
		for range partitions {
			var origin []int32
			for _, b := range random.Perm(int(brokers))[:rf] {
				origin = append(origin, int32(b))
			}
			l.Add(layout.Partition{RF: rf, Size: 10 + random.Int64N(90)}, origin)
		}
	}
	return l
}

// around returns a term for the sizes, of which followers have a part, within a tolerance of the mean.
func around(l *layout.Layout, followerPart, tolerance float64) *LoadTerm {
	var loads []PartitionLoad
	for _, p := range l.Partitions {
		loads = append(loads, PartitionLoad{Leader: float64(p.Size), Follower: followerPart * float64(p.Size)})
	}
	term, mean := &LoadTerm{Load: NewLoad(l, loads, nil)}, 0.0
	for _, value := range term.Values(l) {
		mean += value / float64(l.Candidates)
	}
	term.Limits = slices.Repeat([]Band{{Lo: mean * (1 - tolerance), Hi: mean * (1 + tolerance)}}, int(l.Candidates))
	return term
}

func copied(l *layout.Layout) (bytes int64) {
	for p, part := range l.Partitions {
		bytes += int64(l.Moves(int32(p))) * part.Size
	}
	return bytes
}

// fewestBytes tries every placement of the single replicas from p on.
func fewestBytes(l *layout.Layout, term *LoadTerm, p int) int64 {
	fewest := int64(math.MaxInt64)
	if p == len(l.Slots) {
		if term.Excess(l) == 0 {
			return copied(l)
		}
		return fewest
	}
	for b := range l.Candidates {
		l.Slots[p] = b
		fewest = min(fewest, fewestBytes(l, term, p+1))
	}
	return fewest
}

func TestSolveMatchesBruteForce(t *testing.T) {
	for seed := range uint64(30) {
		l := scatter(rand.New(rand.NewPCG(seed, 1)), 3, 1, 8)
		term := around(l, 1, 0.08)
		fewest := fewestBytes(l, term, 0)
		l.Slots = l.OriginSlots()
		(&Problem{Layout: l, Targets: []*Target{{Term: term}}, Move: true}).Solve()
		if met := term.Excess(l) == 0; met != (fewest < math.MaxInt64) || (met && float64(copied(l)) > 1.1*float64(fewest)) {
			t.Errorf("seed %d: the excess is %v after %d bytes, and the fewest that meet the term are %d",
				seed, term.Excess(l), copied(l), fewest)
		}
	}
}

func TestTrackersFollowTheLayout(t *testing.T) {
	// The first topic is small enough to be counted without a row.
	l := scatter(rand.New(rand.NewPCG(1, 2)), 7, 3, 4, 30)
	l.Partitions[5].Frozen = true
	row := slices.Repeat([]layout.Range{{Lo: 2, Hi: 3}}, 7)
	terms := []Term{
		around(l, 0.25, 0.01), AsEvenAs(Replicas, l), AsEvenAs(TopicLeaders, l),
		Within(TopicReplicas, &layout.Cells{Rows: [][]layout.Range{row}, RowOf: []int32{0, 0}}),
		Within(Positions, &layout.Cells{Rows: [][]layout.Range{row}, RowOf: []int32{0, 0, 0}}),
		&RuleTerm{Violations: func(p int32) int { return int(l.Replicas(p)[1] % 2) }},
	}
	var targets []*Target
	for _, term := range terms {
		targets = append(targets, &Target{Term: term})
	}
	s := newAnnealer(&Problem{Layout: l, Move: true, CanLead: func(_, _ int32) bool { return true }}, targets)
	for step := range 3000 {
		if s.propose() {
			s.acceptWithin(1)
		} else {
			s.reject()
		}
		if step%500 == 499 {
			s.restoreBest()
		}
		tracked := []float64{
			s.loads[0].excess, s.counts[0].excess, s.counts[1].excess, s.counts[2].excess, s.counts[3].excess, s.rules[0].excess,
		}
		near := func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
		if want := Excesses(l, targets); !slices.EqualFunc(tracked, want, near) || want[1]+want[2] > 0 {
			t.Fatalf("after step %d the trackers say %v, and the layout %v", step, tracked, want)
		}
	}
	if len(s.changed.members) == 0 || l.Changed(5) {
		t.Errorf("%d partitions changed, the frozen one: %v", len(s.changed.members), l.Changed(5))
	}
}

func TestALargeLayoutDescendsToItsTargets(t *testing.T) {
	l := scatter(rand.New(rand.NewPCG(1, 2)), 100, 3, slices.Repeat([]int{50}, 220)...)
	disks, leaders, totals := around(l, 1, 0.02), around(l, 0, 0.02), AsEvenAs(Replicas, l)
	targets := []*Target{{Term: totals}, {Term: disks}, {Term: leaders}}
	(&Problem{Layout: l, Targets: targets, Move: true, CanLead: func(_, _ int32) bool { return true }}).Solve()
	if excesses := Excesses(l, targets); slices.Max(excesses) > 0 {
		t.Errorf("the excesses are %v", excesses)
	}
}

func TestAStoppedSearchLeavesAValidLayout(t *testing.T) {
	for polls := range 40 {
		l := scatter(rand.New(rand.NewPCG(1, 2)), 7, 3, 30)
		totals, left := AsEvenAs(Replicas, l), polls
		stop := func() bool { left--; return left < 0 }
		(&Problem{Layout: l, Targets: []*Target{{Term: totals}, {Term: around(l, 1, 0)}}, Move: true, Stop: stop}).Solve()
		if left >= 0 || left < -10 || totals.Excess(l) > 0 {
			t.Errorf("stop after %d polls: %d more polls, and an excess of %v in the totals", polls, -left, totals.Excess(l))
		}
	}
}
