package load

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const megabyte = 1e6

// CPUModel predicts the cores that a broker uses from its traffic.
type CPUModel struct {
	// Base is the cores that an idle broker uses. The weights are in cores for each MB/s.
	Base     float64 `json:"base_cores"`
	Leader   float64 `json:"leader_cores_per_mb_per_sec"`
	Follower float64 `json:"follower_cores_per_mb_per_sec"`
	Consumer float64 `json:"consumer_cores_per_mb_per_sec"`
	// Points counts the observations, and R2 is the part of their variance that the best fit explains.
	Points int     `json:"points"`
	R2     float64 `json:"r2"`
	// PoorFit says why the fixed weights are used. It is empty if the weights are fitted.
	PoorFit string `json:"poor_fit,omitzero"`
}

// String gives the weights and how well they fit.
func (m *CPUModel) String() string {
	weights := fmt.Sprintf("%.3g cores a broker, plus for each MB/s %.3g as leader, %.3g as follower "+
		"and %.3g to consumers", m.Base, m.Leader, m.Follower, m.Consumer)
	if m.PoorFit != "" {
		return fmt.Sprintf("CPU model: %s; fixed weights, since %s", weights, m.PoorFit)
	}
	return fmt.Sprintf("CPU model: %s; fitted to %s, R² %.2f", weights, words.Count(m.Points, "point"), m.R2)
}

// cpuEstimate holds the model, and the figures that turn cores into a share of a broker's CPU.
type cpuEstimate struct {
	model *CPUModel
	// used is each broker's mean over the history, and cores what it has.
	used, cores map[int32]float64
}

func estimateCPU(h *History, topics map[string]*topicEstimate, warn func(...string)) *cpuEstimate {
	c := &cpuEstimate{used: map[int32]float64{}, cores: map[int32]float64{}}
	peak := 0.0
	for id, series := range h.CPU {
		if values := series.values(); len(values) > 0 {
			c.used[id], peak = stat.Mean(values, nil), max(peak, slices.Max(values))
		}
	}
	// The guess is generous, so that it never makes a capacity goal fail.
	guess := max(1, math.Ceil(2*peak))
	var guessed []int32
	for _, id := range slices.Sorted(maps.Keys(c.used)) {
		if c.cores[id] = h.Cores[id]; c.cores[id] == 0 {
			c.cores[id], guessed = guess, append(guessed, id)
		}
	}
	if len(guessed) > 0 {
		warn(fmt.Sprintf("the cores of %s are unknown and taken to be %g, so CPU percentages only compare brokers; "+
			"set capacity.cores", words.Brokers(guessed), guess))
	}
	if c.model = fitModel(observations(h, topics)); c.model != nil && c.model.PoorFit != "" {
		warn(fmt.Sprintf("CPU is estimated with fixed weights (leader %g, follower %g, consumer %g), since %s",
			fixedWeights[leaderInput], fixedWeights[followerInput], fixedWeights[consumerInput], c.model.PoorFit))
	}
	return c
}

// observations pairs each broker's CPU at each step with its traffic.
func observations(h *History, topics map[string]*topicEstimate) (points []observation) {
	leader, consumer, follower := h.In.byBroker(h.Steps), h.Out.byBroker(h.Steps), h.Replication
	if len(follower) == 0 {
		follower = followerTraffic(h, topics)
	}
	if len(leader) == 0 || len(consumer) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(h.CPU)) {
		for step := range h.Steps {
			cores, hasCPU := h.CPU[id].at(step)
			in, hasIn := leader[id].at(step)
			// If a broker reports bytes in, its missing bytes out and follower bytes count as 0.
			out, _ := consumer[id].at(step)
			fetched, _ := follower[id].at(step)
			if hasCPU && hasIn {
				traffic := [inputs]float64{1, in / megabyte, fetched / megabyte, out / megabyte}
				points = append(points, observation{cores: cores, inputs: traffic})
			}
		}
	}
	return points
}

// followerTraffic estimates what each broker fetched as a follower, assuming that the layout has not changed.
func followerTraffic(h *History, topics map[string]*topicEstimate) map[int32]Series {
	fetched := map[int32]Series{}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t, led := topics[name], map[int32]float64{}
		shares := trafficShares(t.partitions, t.in, h.In.Latest[name])
		for i, share := range shares {
			led[leaderOf(&t.partitions[i])] += share
		}
		for i, share := range shares {
			leader := leaderOf(&t.partitions[i])
			for _, id := range t.partitions[i].Replicas {
				if id != leader && led[leader] > 0 {
					fetched[id] = fetched[id].add(h.In.Past[name][leader], share/led[leader], h.Steps)
				}
			}
		}
	}
	return fetched
}

// apply writes each broker's measured CPU, and each partition's modelled CPU as a share of an average broker.
func (c *cpuEstimate) apply(s *cluster.Snapshot) *CPUModel {
	for id, used := range c.used {
		if b := s.Broker(id); b != nil {
			b.CPU = cluster.Known(min(1, used/c.cores[id]))
		}
	}
	if c.model == nil {
		return nil
	}
	scale := 1 / megabyte / stat.Mean(slices.Sorted(maps.Values(c.cores)), nil)
	for i := range s.Partitions {
		if p := &s.Partitions[i]; p.BytesInPerSec.Known {
			p.CPU = cluster.Known(scale * (c.model.Leader*p.BytesInPerSec.Value + c.model.Consumer*p.BytesOutPerSec.Value))
			p.FollowerCPU = cluster.Known(scale * c.model.Follower * p.BytesInPerSec.Value)
		}
	}
	return c.model
}

// These index the inputs of the CPU model. The first input is always 1, and the others are in MB/s.
const (
	baseInput = iota
	leaderInput
	followerInput
	consumerInput
	inputs
)

// A fit is used only if it meets all of these limits.
const (
	minPoints = 12
	minR2     = 0.7
	// maxWeightError limits a weight's standard error, as a share of the CPU that all traffic takes.
	maxWeightError = 0.15
	// maxCondition limits the condition number, which is large when the inputs are nearly proportional.
	maxCondition = 1e4
)

// fixedWeights are the relative costs of a byte where the fit is poor. They are Cruise Control's defaults.
var fixedWeights = [inputs]float64{leaderInput: 0.7, followerInput: 0.15, consumerInput: 0.15}

// observation is one broker at one time.
type observation struct {
	inputs [inputs]float64
	cores  float64
}

// fitModel returns the least-squares fit with no negative weight. If that fit is poor, it returns the fixed weights
// scaled to the observed CPU. If there was no traffic, it returns nil.
func fitModel(points []observation) *CPUModel {
	var mean observation
	for _, p := range points {
		floats.AddScaled(mean.inputs[:], 1/float64(len(points)), p.inputs[:])
		mean.cores += p.cores / float64(len(points))
	}
	fixedCores := floats.Dot(fixedWeights[:], mean.inputs[:])
	if fixedCores == 0 {
		return nil
	}
	m := &CPUModel{Points: len(points)}
	var weights [inputs]float64
	if len(points) < minPoints {
		m.PoorFit = fmt.Sprintf("the history has %s and a fit needs %d", words.Count(len(points), "point"), minPoints)
	} else {
		weights, m.R2, m.PoorFit = fit(points, mean)
	}
	if m.PoorFit != "" {
		floats.ScaleTo(weights[:], mean.cores/fixedCores, fixedWeights[:])
	}
	m.Base, m.Leader = weights[baseInput], weights[leaderInput]
	m.Follower, m.Consumer = weights[followerInput], weights[consumerInput]
	return m
}

func fit(points []observation, mean observation) (weights [inputs]float64, r2 float64, poor string) {
	// An input that is always zero, such as followers' bytes without replication, has no weight to find.
	all := []int{baseInput, leaderInput, followerInput, consumerInput}
	present := lists.Filter(all, func(input int) bool { return mean.inputs[input] > 0 })
	// There are at most four inputs, so fitting every subset is a cheap way to find the best fit with no negative weight.
	residual := math.Inf(1)
	for subset := 1; subset < 1<<len(present); subset++ {
		var chosen []int
		for bit, input := range present {
			if subset&(1<<bit) != 0 {
				chosen = append(chosen, input)
			}
		}
		if w, ok := solve(points, mean, chosen); ok && squaredError(points, w) < residual {
			weights, residual = w, squaredError(points, w)
		}
	}
	// A constant CPU has a variance of rounding errors only, for which R² stays 0.
	variance := squaredError(points, [inputs]float64{baseInput: mean.cores})
	if variance > 1e-12*mean.cores*mean.cores*float64(len(points)) {
		r2 = max(0, 1-residual/variance)
	}
	if r2 < minR2 {
		return weights, r2, fmt.Sprintf("traffic explains little of the CPU (R² %.2f, under %.2f)", r2, minR2)
	}
	noise := residual / float64(len(points)-len(present))
	if !separable(designMatrix(points, mean, present), noise, mean.cores-weights[baseInput]) {
		return weights, r2, "leader, follower and consumer bytes rise and fall together, so their costs cannot be told apart"
	}
	return weights, r2, ""
}

// designMatrix returns a row for each point and a column for each chosen input, scaled to a mean of 1.
func designMatrix(points []observation, mean observation, chosen []int) *mat.Dense {
	x := mat.NewDense(len(points), len(chosen), nil)
	for row, p := range points {
		for column, input := range chosen {
			x.Set(row, column, p.inputs[input]/mean.inputs[input])
		}
	}
	return x
}

// solve fits the chosen inputs, and reports whether no weight came out negative.
func solve(points []observation, mean observation, chosen []int) (weights [inputs]float64, ok bool) {
	y := mat.NewVecDense(len(points), lists.Map(points, func(p observation) float64 { return p.cores }))
	var scaled mat.VecDense
	if scaled.SolveVec(designMatrix(points, mean, chosen), y) != nil {
		return weights, false
	}
	for column, input := range chosen {
		weights[input] = scaled.AtVec(column) / mean.inputs[input]
	}
	return weights, slices.Min(weights[:]) >= 0
}

func squaredError(points []observation, weights [inputs]float64) (total float64) {
	for _, p := range points {
		miss := p.cores - floats.Dot(weights[:], p.inputs[:])
		total += miss * miss
	}
	return total
}

// separable reports whether the observations determine each traffic weight, given the variance of their noise.
func separable(x *mat.Dense, noise, trafficCores float64) bool {
	var covariance mat.Dense
	covariance.Mul(x.T(), x)
	if mat.Cond(x, 2) > maxCondition || covariance.Inverse(&covariance) != nil {
		return false
	}
	_, columns := x.Dims()
	for column := leaderInput; column < columns; column++ {
		if math.Sqrt(noise*covariance.At(column, column)) > maxWeightError*trafficCores {
			return false
		}
	}
	return true
}
