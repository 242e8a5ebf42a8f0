package render

import (
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
)

// Sampled prints one line on what a load sample found.
func Sampled(p *Printer, s load.Sampled) {
	if !s.Recorded {
		p.Event(s.At, Text("not recorded: another sample has just been taken"))
		return
	}
	line := fmt.Sprintf("sampled %s and %s", partitions(s.Partitions), words.Count(s.Groups, "consumer group"))
	if s.BytesInPerSec.Known {
		line += ": " + units.Speed(s.BytesInPerSec.Value) + " in"
		if s.BytesOutPerSec.Known {
			line += " and " + units.Speed(s.BytesOutPerSec.Value) + " out"
		}
		line += " over the last " + units.Span(time.Duration(s.Seconds*float64(time.Second)))
	}
	if s.SamplesNeeded > 0 {
		line += fmt.Sprintf("; this window counts after %s", words.Count(s.SamplesNeeded, "more sample"))
	}
	p.Event(s.At, Text(line))
}
