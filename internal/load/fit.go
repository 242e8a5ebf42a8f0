package load

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/kbal/kbal/internal/text/words"
)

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
	var present []int
	for input, value := range mean.inputs {
		if value > 0 {
			present = append(present, input)
		}
	}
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
	y := mat.NewVecDense(len(points), nil)
	for row, p := range points {
		y.SetVec(row, p.cores)
	}
	var scaled mat.VecDense
	if scaled.SolveVec(designMatrix(points, mean, chosen), y) != nil {
		return weights, false
	}
	for column, input := range chosen {
		weights[input] = scaled.AtVec(column) / mean.inputs[input]
	}
	return weights, slices.Min(weights[:]) >= 0
}

func squaredError(points []observation, weights [inputs]float64) float64 {
	total := 0.0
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
