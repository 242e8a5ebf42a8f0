package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// Partitions prints a row for each partition.
func Partitions(p *Printer, d *ops.Description) {
	rows := lists.Map(d.Partitions, func(s ops.PartitionState) []Cell {
		isr := orUnknown(words.IDs(s.ISR))
		if s.ISR != nil && len(s.ISR) == 0 {
			isr = bad("none")
		}
		return []Cell{
			Text(s.Topic), number(s.Number), number(s.ReplicationFactor), leaderCell(s.Partition),
			Text(words.IDs(s.Replicas)), isr, optional(s.SizeBytes, units.Size), stateCell(s),
		}
	})
	p.Table([]Column{
		Left("TOPIC"), Right("PARTITION"), Right("RF"), Right("LEADER"), Left("REPLICAS"), Left("ISR"),
		Right("SIZE"), Left("STATE"),
	}, rows)
}

func leaderCell(p *cluster.Partition) Cell {
	switch {
	case !p.Leader.Known:
		return Dim(unknown)
	case p.Leaderless():
		return bad("none")
	}
	return number(p.Leader.Value)
}

func stateCell(s ops.PartitionState) Cell {
	var states []string
	tone := good
	if s.Reassigning {
		tone = accent
	}
	switch {
	case s.Unavailable:
		states, tone = append(states, "unavailable"), bad
	case s.UnderMinISR:
		states, tone = append(states, "under-min-isr"), bad
	case s.UnderReplicated:
		states, tone = append(states, "under-replicated"), caution
	}
	if s.Deleting {
		states = append(states, "deleting")
	}
	if s.Reassigning {
		states = append(states, "moving to "+words.IDs(s.Target()))
	}
	if len(states) == 0 && s.ISR == nil {
		return Dim(unknown)
	}
	return tone(cmp.Or(strings.Join(states, ", "), "ok"))
}

// Topology draws a column for each broker, with racks side by side, and a row for each partition.
func Topology(p *Printer, d *ops.Description) {
	brokers := slices.Clone(d.Brokers)
	slices.SortStableFunc(brokers, func(a, b cluster.Broker) int { return cmp.Compare(a.Rack, b.Rack) })
	columns, racks := []Column{Left("BROKER")}, []Cell{Dim("rack")}
	for _, b := range brokers {
		title := fmt.Sprint(b.ID)
		if b.Down {
			title += "(down)"
		}
		columns, racks = append(columns, Left(title)), append(racks, Dim(cmp.Or(b.Rack, unknown)))
	}
	var rows [][]Cell
	if slices.ContainsFunc(brokers, func(b cluster.Broker) bool { return b.Rack != "" }) {
		rows = append(rows, racks)
	}
	for _, s := range d.Partitions {
		marks := lists.Map(brokers, func(b cluster.Broker) Cell { return replicaMark(s.Partition, b) })
		rows = append(rows, append([]Cell{Text(s.String())}, marks...))
	}
	p.Table(columns, rows)
	p.Cells(Dim("L leader   F follower   ! out of sync   + being added   - being removed"))
}

func replicaMark(p *cluster.Partition, b cluster.Broker) Cell {
	if !slices.Contains(p.Replicas, b.ID) {
		return Dim(".")
	}
	mark := Text("F")
	if p.Leader.Or(p.Replicas[0]) == b.ID {
		mark = good("L")
	}
	switch {
	case slices.Contains(p.Adding, b.ID):
		return accent("+")
	case b.Down || !p.InSync(b.ID):
		return bad("!")
	case slices.Contains(p.Removing, b.ID):
		return caution(mark.text + "-")
	}
	return mark
}
