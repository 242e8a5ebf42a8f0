package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/pkg/cluster"
)

// Brokers prints a row for each broker, and then the log directories if any broker has several or a failed one.
func Brokers(p *Printer, report *ops.BrokerReport) {
	type state = ops.BrokerState
	rows := report.Brokers
	table := []measure{
		column(Left("BROKER"), rows, func(b state) Cell { return Number(b.Broker) }),
		column(Left("RACK"), rows, func(b state) Cell { return OrUnknown(b.Rack) }),
		column(Left("STATE"), rows, brokerState),
		withBars(column(Right("REPLICAS"), rows, func(b state) Cell { return Number(b.Replicas) }),
			rows, func(b state) float64 { return float64(b.Replicas) }),
		withBars(column(Right("LEADERS"), rows, func(b state) Cell { return Number(b.Leaders) }),
			rows, func(b state) float64 { return float64(b.Leaders) }),
	}
	if slices.ContainsFunc(rows, func(b state) bool { return b.Bytes.Known }) {
		table = append(table, withBars(column(Right("DATA"), rows, func(b state) Cell { return Size(b.Bytes) }),
			rows, func(b state) float64 { return float64(b.Bytes.Value) }))
	}
	if slices.ContainsFunc(rows, func(b state) bool { return b.DiskUsed.Known }) {
		table = append(table, column(Right("DISK"), rows, func(b state) Cell { return percent(b.DiskUsed) }))
	}
	if slices.ContainsFunc(rows, func(b state) bool { return b.BytesInPerSec.Known }) {
		table = append(table,
			withBars(column(Right("LEADER-IN"), rows, func(b state) Cell { return Speed(b.LeaderBytesInPerSec) }),
				rows, func(b state) float64 { return b.LeaderBytesInPerSec.Value }),
			column(Right("IN"), rows, func(b state) Cell { return Speed(b.BytesInPerSec) }),
			column(Right("OUT"), rows, func(b state) Cell { return Speed(b.BytesOutPerSec) }))
	}
	if slices.ContainsFunc(rows, func(b state) bool { return b.CPU.Known }) {
		table = append(table, column(Right("CPU"), rows, func(b state) Cell { return percent(b.CPU) }))
	}
	p.measures(table)
	if slices.ContainsFunc(rows, func(b state) bool { return len(b.LogDirs) > 1 || hasFailedDisk(b) }) {
		p.Line("")
		logDirs(p, rows)
	}
}

func hasFailedDisk(b ops.BrokerState) bool {
	return slices.ContainsFunc(b.LogDirs, func(d ops.LogDirState) bool { return d.Offline })
}

func brokerState(b ops.BrokerState) Cell {
	if !b.Alive {
		return Bad("down")
	}
	states := []string{"up"}
	for _, flag := range []struct {
		set  bool
		name string
	}{{hasFailedDisk(b), "failed-disk"}, {b.Cordoned, "cordoned"}, {b.KeptEmpty, "kept-empty"}, {b.Demoted, "demoted"}} {
		if flag.set {
			states = append(states, flag.name)
		}
	}
	if len(states) > 1 {
		return Caution(strings.Join(states, ","))
	}
	return Good("up")
}

func logDirs(p *Printer, brokers []ops.BrokerState) {
	type dir struct {
		broker int32
		ops.LogDirState
	}
	var rows []dir
	for _, b := range brokers {
		for _, d := range b.LogDirs {
			rows = append(rows, dir{b.Broker, d})
		}
	}
	p.measures([]measure{
		column(Left("BROKER"), rows, func(d dir) Cell { return Number(d.broker) }),
		column(Left("DIRECTORY"), rows, func(d dir) Cell { return Text(d.Path) }),
		column(Left("STATE"), rows, func(d dir) Cell {
			switch {
			case d.Offline:
				return Bad("offline")
			case d.Cordoned:
				return Caution("cordoned")
			default:
				return Good("ok")
			}
		}),
		column(Right("REPLICAS"), rows, func(d dir) Cell { return Number(d.Replicas) }),
		withBars(column(Right("DATA"), rows, func(d dir) Cell { return Size(d.Bytes) }), rows, func(d dir) float64 { return float64(d.Bytes.Value) }),
		column(Right("DISK"), rows, func(d dir) Cell { return percent(d.Used()) }),
	})
}

func percent(fraction cluster.Optional[float64]) Cell {
	if !fraction.Known {
		return Dim(unknown)
	}
	return Text(fmt.Sprintf("%.0f%%", fraction.Value*100))
}

// Coverage says how much of the cluster the load figures cover, if there are any.
func Coverage(p *Printer, c ops.Coverage) {
	if c.Measured > 0 {
		p.Note(c.String())
	}
}
