package render

import (
	"fmt"
	"slices"

	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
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
		p.diskPeaks(r.Disks)
		p.Line("")
	}
	if b := r.Bottleneck; b != nil {
		p.Line("Bottleneck: broker %d, with %s %s.", b.Broker, units.Size(b.Bytes), b.Direction)
	}
	text := "Dry run: " + words.Count(r.Partitions, "partition")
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

func (p *Printer) diskPeaks(disks []ops.DiskPeak) {
	type disk = ops.DiskPeak
	fill := func(title string, bytes func(disk) int64) measure {
		return column(Right(title), disks, func(d disk) Cell {
			if d.TotalBytes.Value <= 0 {
				return Text(units.Size(bytes(d)))
			}
			return Text(fmt.Sprintf("%s (%.0f%%)", units.Size(bytes(d)), 100*float64(bytes(d))/float64(d.TotalBytes.Value)))
		})
	}
	table := []measure{column(Left("BROKER"), disks, func(d disk) Cell { return Number(d.Broker) })}
	if slices.ContainsFunc(disks, func(d disk) bool { return d.Path != "" }) {
		table = append(table, column(Left("DISK"), disks, func(d disk) Cell { return OrUnknown(d.Path) }))
	}
	p.measures(append(table,
		fill("BEFORE", func(d disk) int64 { return d.StartBytes }),
		fill("PEAK", func(d disk) int64 { return d.PeakBytes }),
		fill("AFTER", func(d disk) int64 { return d.EndBytes })))
}
