package load

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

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
