package render

import (
	"fmt"

	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
)

// Rehearsal prints what running a plan would do.
func Rehearsal(p *Printer, r *ops.Rehearsal) {
	if r.Partitions == 0 {
		p.Line("Dry run: nothing to move.")
		return
	}
	BeforeAfter(p, r.Brokers, false)
	p.Line("")
	if len(r.Disks) > 0 {
		diskPeaks(p, r.Disks)
		p.Line("")
	}
	if b := r.Bottleneck; b != nil {
		p.Line("Bottleneck: broker %d, with %s %s.", b.Broker, units.Size(b.Bytes), b.Direction)
	}
	text := "Dry run: " + partitions(r.Partitions)
	switch {
	case r.Trouble != "":
		text += fmt.Sprintf(", of which %d would finish.", r.Done)
	case r.Seconds.Known:
		text += fmt.Sprintf(" and %s in about %s, %s.", units.Size(r.Bytes), span(r.Seconds.Value), throttleText(r.Throttle))
	default:
		text += ". Sizes are unknown, and so are the duration and the disks' peaks."
	}
	p.Cells(Bold(text), Text(" Nothing was changed."))
}

func diskPeaks(p *Printer, disks []ops.DiskPeak) {
	type disk = ops.DiskPeak
	fill := func(d disk, bytes int64) Cell {
		if d.TotalBytes.Value <= 0 {
			return Text(units.Size(bytes))
		}
		return Text(fmt.Sprintf("%s (%.0f%%)", units.Size(bytes), 100*float64(bytes)/float64(d.TotalBytes.Value)))
	}
	c := chart[disk]{rows: disks}
	c.add(Left("BROKER"), func(d disk) Cell { return Number(d.Broker) })
	c.addIfKnown(Left("DISK"), func(d disk) Cell { return OrUnknown(d.Path) })
	c.add(Right("BEFORE"), func(d disk) Cell { return fill(d, d.StartBytes) })
	c.add(Right("PEAK"), func(d disk) Cell { return fill(d, d.PeakBytes) })
	c.add(Right("AFTER"), func(d disk) Cell { return fill(d, d.EndBytes) })
	c.print(p)
}
