package search

import "github.com/kbal/kbal/pkg/planner/internal/layout"

// Fit judges one partition at a time.
type Fit struct {
	// Faults counts what is wrong with a partition's planned replicas.
	Faults func(p int32) int
}

// Excess returns the faults of all partitions that may move.
func (f *Fit) Excess(l *layout.Layout) float64 {
	sum := 0
	for p := range l.Partitions {
		if !l.Partitions[p].Frozen {
			sum += f.Faults(int32(p))
		}
	}
	return float64(sum)
}

// Ordered is true, since a fit may look at anything.
func (f *Fit) Ordered() bool { return true }

// fitMeter follows a fit through a search.
type fitMeter struct {
	meter
	*Fit
	// counts has each partition's faults as of the last step taken.
	counts []int32
}

func (f *Fit) start(l *layout.Layout) *fitMeter {
	m := &fitMeter{Fit: f, counts: make([]int32, len(l.Partitions))}
	for p := range l.Partitions {
		if !l.Partitions[p].Frozen {
			m.counts[p] = int32(f.Faults(int32(p)))
			m.excess += float64(m.counts[p])
		}
	}
	return m
}

// apply brings the excess up to date with the edited partitions.
func (m *fitMeter) apply(edited []int32) {
	for _, p := range edited {
		m.excess += float64(int32(m.Faults(p)) - m.counts[p])
	}
}

func (m *fitMeter) commit(edited []int32) {
	for _, p := range edited {
		m.counts[p] = int32(m.Faults(p))
	}
}

// review lists the partitions that have faults.
func (m *fitMeter) review(misfits []int32) []int32 {
	if m.missed() {
		for p, n := range m.counts {
			if n > 0 {
				misfits = append(misfits, int32(p))
			}
		}
	}
	return misfits
}
