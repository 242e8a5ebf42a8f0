package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/pkg/cluster"
)

func flat(value float64, steps int) Series { return slices.Repeat(Series{value}, steps) }

// history returns 30 one-minute steps that end now, with the same traffic in both directions.
func (r *rig) history(past map[string]map[int32]Series) *History {
	traffic := Traffic{Past: past, Latest: map[string]map[int32]float64{}}
	for topic, brokers := range past {
		traffic.Latest[topic] = map[int32]float64{}
		for id, series := range brokers {
			traffic.Latest[topic][id], _ = series.at(29)
		}
	}
	return &History{End: r.now, Step: time.Minute, Steps: 30, In: traffic, Out: traffic}
}

func (r *rig) backfill(h *History) (*cluster.Snapshot, Coverage) {
	s := r.snapshot()
	e, err := r.monitor.FromWindows(r.t.Context(), s)
	check(r.t, err)
	e.Backfill(h)
	return e.Apply()
}

func TestHistoryIsSplitByLeaderAndThenBySize(t *testing.T) {
	r, other := newRig(t), steady()
	r.create("orders", "delete", steady(), &fakeLog{perSecond: 30, recordBytes: 100}, other)
	other.leader = 2
	r.pass(time.Hour)
	s, coverage := r.backfill(r.history(map[string]map[int32]Series{"orders": {1: flat(8000, 30), 2: flat(500, 30)}}))
	for i, want := range []float64{2000, 6000, 500} {
		wantRate(t, "bytes in", s.Partitions[i].BytesInPerSec, want, 0.001)
	}
	if got, want := coverage.String(), "load covers 100% of 3 partitions, from 30m of Prometheus history"; got != want {
		t.Errorf("coverage reads %q, want %q", got, want)
	}
}

func TestHistoryFollowsALeaderThatMoved(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	left, joined := slices.Concat(flat(900, 20), NewSeries(10)), slices.Concat(NewSeries(20), flat(900, 10))
	s, _ := r.backfill(r.history(map[string]map[int32]Series{"orders": {2: left, 1: joined}}))
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, 900, 0.001)
}

func TestHistoryFillsOnlyTheTimeWithoutSamples(t *testing.T) {
	r := newRig(t)
	r.create("orders", "delete", steady())
	r.sample(7)
	s, _ := r.backfill(r.history(map[string]map[int32]Series{"orders": {1: flat(6000, 30)}}))
	wantRate(t, "bytes in", s.Partitions[0].BytesInPerSec, (6*1000+24*6000)/30, 0.001)
}

func TestHolesInHistoryAreNotZero(t *testing.T) {
	r, other := newRig(t), steady()
	r.create("orders", "delete", steady(), other)
	r.create("dropped", "delete", steady())
	r.create("empty", "delete", &fakeLog{})
	other.leader = 2
	r.pass(time.Minute)

	unscraped := slices.Concat(flat(500, 5), NewSeries(20), flat(500, 5))
	s, coverage := r.backfill(r.history(map[string]map[int32]Series{"orders": {1: flat(1000, 30), 2: unscraped}}))
	wantUnknown(t, "a topic with records and no series", s.Partitions[0].BytesInPerSec)
	wantWarning(t, coverage.Warnings, "Prometheus has no bytes in for 1 topic (dropped)")
	wantRate(t, "a topic with neither", s.Partitions[1].BytesInPerSec, 0, 0)
	wantRate(t, "a leader that was not always scraped", s.Partitions[3].BytesInPerSec, 500, 0.001)

	s, _ = r.backfill(r.history(map[string]map[int32]Series{"orders": {1: flat(1000, 30)}}))
	wantUnknown(t, "a leader that was never scraped", s.Partitions[3].BytesInPerSec)
}

func observe(n int, point func(random *rand.Rand) observation) []observation {
	random, points := rand.New(rand.NewPCG(3, 4)), make([]observation, n)
	for i := range points {
		points[i] = point(random)
	}
	return points
}

func anyTraffic(random *rand.Rand) [inputs]float64 {
	return [inputs]float64{1, 50 * random.Float64(), 100 * random.Float64(), 150 * random.Float64()}
}

func TestTheFitRecoversWeightsFromNoisyPoints(t *testing.T) {
	m := fitModel(observe(100, func(random *rand.Rand) observation {
		x := anyTraffic(random)
		return observation{x, 0.4 + 0.03*x[1] + 0.01*x[2] + 0.005*x[3] + 0.03*random.NormFloat64()}
	}))
	if m.PoorFit != "" || !near(m.Base, 0.4, 0.1) || !near(m.Leader, 0.03, 0.1) || !near(m.Follower, 0.01, 0.1) ||
		!near(m.Consumer, 0.005, 0.1) {
		t.Error(m)
	}
}

func TestNoWeightIsNegativeOrInvented(t *testing.T) {
	m := fitModel(observe(100, func(random *rand.Rand) observation {
		x := anyTraffic(random)
		x[followerInput] = 0
		return observation{x, 1 + 0.05*x[1] - 0.0005*x[3]}
	}))
	if m.PoorFit != "" || m.Follower != 0 || m.Consumer != 0 || !near(m.Leader, 0.05, 0.05) {
		t.Error(m)
	}
}

func TestAPoorFitFallsBackToFixedWeights(t *testing.T) {
	for cause, points := range map[string][]observation{
		"traffic explains little": observe(100, func(r *rand.Rand) observation {
			return observation{anyTraffic(r), r.Float64()}
		}),
		"R² 0.00":      observe(100, func(r *rand.Rand) observation { return observation{anyTraffic(r), 0.5} }),
		"has 5 points": observe(5, func(r *rand.Rand) observation { return observation{anyTraffic(r), r.Float64()} }),
		"cannot be told apart": observe(100, func(r *rand.Rand) observation {
			in := 50 * r.Float64()
			return observation{[inputs]float64{1, in, 2 * in, 3 * in}, 0.1 * in}
		}),
	} {
		m, missed := fitModel(points), 0.0
		for _, p := range points {
			missed += p.cores - m.Base - m.Leader*p.inputs[1] - m.Follower*p.inputs[2] - m.Consumer*p.inputs[3]
		}
		if !strings.Contains(m.String(), cause) || !near(m.Leader/m.Follower, 0.7/0.15, 1e-9) || m.Follower != m.Consumer ||
			math.Abs(missed) > 1e-6 {
			t.Errorf("%s: got %v, which misses the total by %g", cause, m, missed)
		}
	}
}

func TestWithoutTrafficThereIsNoModel(t *testing.T) {
	if m := fitModel(observe(20, func(*rand.Rand) observation { return observation{[inputs]float64{1}, 0.2} })); m != nil {
		t.Error(m)
	}
}

func TestAnomalies(t *testing.T) {
	jump := func(from, to float64, lasting int) Series {
		return slices.Concat(flat(from, 100-lasting), flat(to, lasting))
	}
	spiky := jump(5, 80, 1)
	for i := 0; i < 90; i += 10 {
		spiky[i] = 80
	}
	for name, c := range map[string]struct {
		suspect, peers Series
		want           bool
	}{
		"one broker jumps":                   {jump(5, 200, 1), flat(5, 100), true},
		"it stays slow for most of the day":  {jump(5, 200, 70), flat(5, 100), true},
		"it jumps far more than the others":  {jump(5, 400, 2), jump(5, 20, 2), true},
		"its peers have no history":          {jump(5, 200, 1), slices.Concat(NewSeries(99), flat(5, 1)), true},
		"all are busier":                     {jump(5, 200, 3), jump(5, 180, 3), false},
		"all are busier and it was slowest":  {jump(20, 200, 3), jump(5, 50, 3), false},
		"it was always slow":                 {flat(200, 100), flat(5, 100), false},
		"it has caught up with slower peers": {jump(5, 200, 1), flat(200, 100), false},
		"it often has such spikes":           {spiky, flat(5, 100), false},
		"the jump is too small to matter":    {jump(0.1, 4, 1), flat(0.1, 100), false},
		"it has recovered":                   {slices.Concat(jump(5, 200, 9)[1:], flat(5, 1)), flat(5, 100), false},
		"it has no value now":                {slices.Concat(jump(5, 200, 9)[1:], NewSeries(1)), flat(5, 100), false},
		"it has no history":                  {slices.Concat(NewSeries(97), Series{5, 5, 200}), flat(5, 100), false},
		"its peers are silent, and not zero": {jump(5, 200, 1), NewSeries(100), false},
	} {
		found := Anomalies(FlushTime, map[int32]Series{1: c.peers, 2: c.suspect, 3: c.peers})
		if got := len(found) == 1 && found[0].Broker == 2; got != c.want || len(found) > 1 {
			t.Errorf("%s: found %v", name, found)
		}
	}
}
