package bench

import "testing"

// BenchmarkCheck measures what each unattended run costs before it moves anything.
func BenchmarkCheck(b *testing.B) {
	standard := grown(300, 200_000)
	standard.sized = true
	lost := standard.generate()
	lost.Brokers[6].Down = true
	b.Run("grown", func(b *testing.B) { measure(b, "check", "--from", save(b, standard.generate())) })
	b.Run("repair-due", func(b *testing.B) {
		measure(b, "auto", "--dry-run", "--heal-after", "0", "--from", save(b, lost))
	})
}
