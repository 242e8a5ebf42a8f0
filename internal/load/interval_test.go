package load

import "testing"

func TestAPurgedLogWhoseAverageIsSteadyByChanceIsNotOverestimated(t *testing.T) {
	// Records take 4,000 bytes. Nearly all are deleted on request and their bytes stay, so the average is 140,000 both
	// times.
	for _, earlierGrowth := range []float64{0, 4000} {
		before := logSample{Seen: true, Start: 952, End: 980, Size: 980 * 4000, Growth: earlierGrowth}
		after := logSample{Seen: true, Start: 1045, End: 1076, Size: 1076 * 4000}
		if got := written(&before, &after, false); got.Known {
			t.Errorf("%.0f bytes were written, by a guess; it was 384,000", got.Value)
		}
	}
}
