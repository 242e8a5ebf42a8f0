package search

import (
	"slices"

	"github.com/kbal/kbal/pkg/planner/internal/layout"
)

// Carried is what one partition puts on its brokers.
type Carried struct{ Leader, Follower float64 }

// Load is a figure that replicas carry, such as their size or their traffic.
type Load struct {
	partitions []Carried
	// extra is what each original replica carries beyond its partition's figure, by [layout.Layout.OriginIndex].
	extra []float64
	// unit is the mean over the replicas that can carry any.
	unit float64
	// bend is how fast a broker's excess weighs more as it grows.
	bend    float64
	ordered bool
}

// NewLoad returns the load with these figures, one for each partition of the
// layout. extra is nil, or corrects each original replica's figure while it stays.
func NewLoad(l *layout.Layout, partitions []Carried, extra []float64) *Load {
	load := &Load{partitions: partitions, extra: extra, unit: 1}
	followed := slices.ContainsFunc(partitions, func(c Carried) bool { return c.Follower != 0 })
	var sum, carriers float64
	for p, c := range partitions {
		if followed {
			followers := float64(l.Partitions[p].RF - 1)
			sum, carriers = sum+c.Follower*followers, carriers+followers
		}
		sum, carriers = sum+c.Leader, carriers+1
		load.ordered = load.ordered || c.Leader != c.Follower
	}
	if sum > 0 {
		load.unit, load.bend = sum/carriers, float64(l.Candidates)/sum/4
	}
	return load
}

// Of returns the partition's figures.
func (load *Load) Of(p int32) Carried { return load.partitions[p] }

// On returns what the partition puts on a broker that holds it at this position of its list.
func (load *Load) On(l *layout.Layout, p, position, broker int32) float64 {
	figure := load.partitions[p].Follower
	if position == 0 {
		figure = load.partitions[p].Leader
	}
	if load.extra != nil {
		if i := l.OriginIndex(p, broker); i >= 0 {
			figure += load.extra[i]
		}
	}
	return figure
}

// Values returns the load on each broker.
func (load *Load) Values(l *layout.Layout) []float64 {
	values := make([]float64, len(l.Brokers))
	for p := range int32(len(l.Partitions)) {
		for position, b := range l.Replicas(p) {
			values[b] += load.On(l, p, int32(position), b)
		}
	}
	return values
}

// Ordered reports whether a leader carries another figure than its followers.
func (load *Load) Ordered() bool { return load.ordered }

// strain returns a broker's excess in replicas of mean load. It grows a little
// faster than the distance, so that a best effort flattens the highest peaks.
func (load *Load) strain(band Band, value float64) float64 {
	distance := band.Distance(value)
	if distance == 0 {
		return 0
	}
	return distance * (1 + distance*load.bend) / load.unit
}

// Band is the values from Lo to Hi.
type Band struct{ Lo, Hi float64 }

// Distance returns how far the value lies outside the band.
func (b Band) Distance(value float64) float64 {
	switch {
	case value > b.Hi:
		return value - b.Hi
	case value < b.Lo:
		return b.Lo - value
	}
	return 0
}

// Gauge wants each candidate's load within a band.
type Gauge struct {
	*Load
	// Limits has a band for each candidate.
	Limits []Band
	// Aim, if not nil, has narrower bands that the search reaches for first.
	Aim []Band
}

// Excess returns the load outside the limits, in replicas of mean load.
func (g *Gauge) Excess(l *layout.Layout) float64 {
	if excess := g.outside(g.Values(l), g.Limits); excess > epsilon {
		return excess
	}
	return 0
}

func (g *Gauge) outside(values []float64, bands []Band) float64 {
	var sum float64
	for b, band := range bands {
		sum += g.strain(band, values[b])
	}
	return sum
}

// gaugeMeter follows a gauge through a search.
type gaugeMeter struct {
	meter
	*Gauge
	bands  []Band
	values []float64
	stress []stress
}

// stress is how much more than once a candidate's excess counts in the penalty, on each side of its band.
type stress struct{ under, over float64 }

func (s stress) on(band Band, value float64) float64 {
	if value > band.Hi {
		return s.over * (value - band.Hi)
	}
	return s.under * band.Distance(value)
}

// shift adds to a broker's load.
func (m *gaugeMeter) shift(b int32, by float64) {
	old := m.values[b]
	m.values[b] = old + by
	if int(b) < len(m.bands) {
		band := m.bands[b]
		m.excess += m.strain(band, old+by) - m.strain(band, old)
		if s := m.stress[b]; s != (stress{}) {
			m.stressed += (s.on(band, old+by) - s.on(band, old)) / m.unit
		}
	}
}

// apply carries out the edits, or takes them back where sign is -1.
func (m *gaugeMeter) apply(l *layout.Layout, edits []edit, sign float64) {
	for _, e := range edits {
		m.shift(e.from, -sign*m.On(l, e.p, e.position, e.from))
		m.shift(e.to, sign*m.On(l, e.p, e.position, e.to))
	}
}

// room returns how far a candidate is under the top of its band.
func (m *gaugeMeter) room(b int32) float64 { return m.bands[b].Hi - m.values[b] }

// restress leans harder on the brokers that stay outside their bands, and less
// on the others. That drives a large replica on to a broker that can shed small ones in return.
func (m *gaugeMeter) restress(on bool) {
	const most = 50
	next := func(stress float64, outside bool) float64 {
		if on && outside {
			return min(1.3*stress+0.3, most)
		}
		return 0.9 * stress
	}
	for b, band := range m.bands {
		m.stress[b] = stress{under: next(m.stress[b].under, m.values[b] < band.Lo), over: next(m.stress[b].over, m.values[b] > band.Hi)}
	}
}

// review clears the rounding errors of many shifts, and lists the brokers that are outside their bands.
func (m *gaugeMeter) review(faults []fault) []fault {
	m.excess, m.stressed = m.outside(m.values, m.bands), 0
	for b, band := range m.bands {
		m.stressed += m.stress[b].on(band, m.values[b]) / m.unit
	}
	if !m.missed() {
		return faults
	}
	for b, band := range m.bands {
		if band.Distance(m.values[b]) > 0 {
			faults = append(faults, fault{gauge: m, broker: int32(b), over: m.values[b] > band.Hi, topic: anyTopic, position: m.position()})
		}
	}
	return faults
}

func (m *gaugeMeter) position() int32 {
	if m.ordered {
		return 0
	}
	return anyPosition
}
