package place

import (
	"cmp"
	"slices"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/pkg/planner/internal/layout"
	"github.com/kbal/kbal/pkg/planner/internal/model"
)

const (
	// maxChecks bounds the work of spreadBytes to about a second.
	maxChecks = 30_000_000
	// maxOffered is how many of a broker's copies are tried against those of another.
	maxOffered = 64
	// leastGain is the part of a receiver's bytes that an exchange must take off it.
	leastGain = 0.001
	// noCopy stands for the missing half of an exchange in which a copy goes one way only.
	noCopy int32 = -1
)

// receivers is what each broker is to copy in a repair.
type receivers struct {
	m *model.Model
	// copies lists each broker's new replicas by their partitions, the smallest first, and received is their size.
	copies   [][]int32
	received []int64
	// replicas and bytes are what each broker ends with, and ofTopic that of the topics that have been counted.
	replicas []int32
	bytes    []int64
	ofTopic  map[[2]int32]int32
	// spans has, for each topic that has been counted, the least and the most replicas on one broker of each rack.
	spans  [][]layout.Range
	checks int
}

// spreadBytes exchanges new replicas between their brokers, so that the busiest receiver, which decides how long a
// repair takes, has less to copy. No exchange makes the racks, the brokers' totals or any topic less even.
func spreadBytes(m *model.Model) {
	r := &receivers{
		m: m, copies: make([][]int32, m.Candidates), received: make([]int64, m.Candidates),
		replicas: m.Count(m.Replicas), bytes: m.Bytes(m.Replicas),
		ofTopic: map[[2]int32]int32{}, spans: make([][]layout.Range, len(m.Topics)),
	}
	for p := range int32(len(m.Partitions)) {
		for _, b := range m.Replicas(p) {
			if m.IsNew(p, b) {
				r.copies[b], r.received[b] = append(r.copies[b], p), r.received[b]+r.size(p)
			}
		}
	}
	brokers := make([]int32, m.Candidates)
	for b := range m.Candidates {
		brokers[b] = b
		slices.SortFunc(r.copies[b], r.bySize)
	}
	for improved := true; improved; {
		improved = false
		slices.SortStableFunc(brokers, func(a, b int32) int { return cmp.Compare(r.received[a], r.received[b]) })
		for _, busy := range slices.Backward(brokers) {
			for _, other := range brokers {
				if r.checks++; r.checks > maxChecks || (other == busy && m.Stop()) {
					return
				}
				improved = (r.received[other] < r.received[busy] && r.exchange(busy, other)) || improved
			}
		}
	}
}

func (r *receivers) size(p int32) int64 {
	if p == noCopy {
		return 0
	}
	return r.m.Partitions[p].Size
}

func (r *receivers) bySize(p, q int32) int {
	return cmp.Or(cmp.Compare(r.size(p), r.size(q)), cmp.Compare(p, q))
}

// offer is a copy that may go to the other broker. If that would make its topic less even, it may do so only for one
// of the same topic.
type offer struct {
	partition, topic int32
	size             int64
	forAny           bool
}

// exchange makes the exchange that brings two brokers closest together, and reports whether there was one.
func (r *receivers) exchange(busy, other int32) bool {
	gap, least := r.received[busy]-r.received[other], int64(leastGain*float64(r.received[busy]))
	if gap <= 2*least {
		return false
	}
	given := r.offers(busy, other)
	if given == nil {
		return false
	}
	taken := r.offers(other, busy)
	if r.replicas[busy] > r.replicas[other] {
		taken = append(taken, offer{partition: noCopy, topic: noCopy, forAny: true})
	}
	r.checks += len(given) * len(taken)
	room := r.m.Brokers[other].ByteLimit - max(0, r.bytes[other])
	p, q, most := noCopy, noCopy, least
	for _, out := range given {
		for _, in := range taken {
			passed := out.size - in.size
			if gain := min(passed, gap-passed); gain > most && passed <= room &&
				(out.topic == in.topic || (out.forAny && in.forAny)) {
				p, q, most = out.partition, in.partition, gain
			}
		}
	}
	if p != noCopy {
		r.move(p, busy, other)
	}
	if q != noCopy {
		r.move(q, other, busy)
	}
	return p != noCopy
}

// offers returns the copies that may go from one broker to another. Of many, it takes a range of sizes.
func (r *receivers) offers(from, to int32) (offers []offer) {
	m, copies := r.m, r.copies[from]
	for i, step := len(copies)-1, 1+len(copies)/maxOffered; i >= 0; i -= step {
		const costOfACheck = 16
		r.checks += costOfACheck
		if p := copies[i]; m.CanMove(p, from, to) && m.IsNew(p, to) && !m.LacksRoom(p, to) {
			topic := m.Partitions[p].Topic
			offers = append(offers, offer{p, topic, r.size(p), r.staysEven(topic, from, to)})
		}
	}
	return offers
}

// staysEven reports whether a replica can go from one broker to another and leave the topic's counts no further apart.
func (r *receivers) staysEven(topic, from, to int32) bool {
	if r.spans[topic] == nil {
		r.countTopic(topic)
	}
	spans, has, gets := r.spans[topic], r.ofTopic[[2]int32{topic, from}], r.ofTopic[[2]int32{topic, to}]
	return has > gets || (has > spans[r.m.Brokers[from].Rack].Lo && gets < spans[r.m.Brokers[to].Rack].Hi)
}

func (r *receivers) countTopic(topic int32) {
	m := r.m
	held := make([]int32, len(m.Brokers))
	for p := m.Topics[topic].First; p < m.Topics[topic].End; p++ {
		for _, b := range m.Replicas(p) {
			held[b]++
			r.ofTopic[[2]int32{topic, b}]++
		}
	}
	r.checks += len(held)
	r.spans[topic] = lists.Map(m.Racks, func(rack layout.Rack) layout.Range {
		return layout.Range{Lo: slices.Min(held[rack.First:rack.End]), Hi: slices.Max(held[rack.First:rack.End])}
	})
}

func (r *receivers) move(p, from, to int32) {
	replicas := r.m.Replicas(p)
	replicas[slices.Index(replicas, from)] = to
	at, _ := slices.BinarySearchFunc(r.copies[from], p, r.bySize)
	r.copies[from] = slices.Delete(r.copies[from], at, at+1)
	at, _ = slices.BinarySearchFunc(r.copies[to], p, r.bySize)
	r.copies[to] = slices.Insert(r.copies[to], at, p)
	r.count(p, from, -1)
	r.count(p, to, 1)
}

func (r *receivers) count(p, b, change int32) {
	r.received[b] += int64(change) * r.size(p)
	r.bytes[b] += int64(change) * r.size(p)
	r.replicas[b] += change
	r.ofTopic[[2]int32{r.m.Partitions[p].Topic, b}] += change
}
