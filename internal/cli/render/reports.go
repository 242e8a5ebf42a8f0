package render

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kbal/kbal/internal/load"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/planner"
)

// Goals prints the cluster's standing on each goal: what is wrong, or else what the goal asks.
func Goals(p *Printer, report *ops.GoalsReport) {
	paint := map[planner.Status]func(string) Cell{planner.Met: Good, planner.Unmet: Caution, planner.Skipped: Dim}
	rows := make([][]Cell, len(report.Goals))
	for i, g := range report.Goals {
		order, kind := Dim(unknown), Text("soft")
		status, detail := paint[g.Status](string(g.Status)), Dim(cmp.Or(g.Reason, g.Asks))
		if g.Order > 0 {
			order = Number(g.Order)
		}
		if g.Hard {
			kind = Text("hard")
		}
		if g.Status == planner.Unmet {
			detail = Text(g.Reason)
			if g.Hard && g.Order > 0 {
				status = Bad(string(g.Status))
			}
		}
		rows[i] = []Cell{order, Text(g.Goal), kind, status, detail}
	}
	p.Table([]Column{Right("ORDER"), Left("GOAL"), Left("KIND"), Left("STANDING"), Left("DETAIL")}, rows)
}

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

// Config prints the settings in force. Values go last, since some are long.
func Config(p *Printer, result *ops.ConfigResult) {
	var rows [][]Cell
	for _, entry := range result.Settings {
		origin := Accent(entry.Origin)
		if entry.Origin == "default" {
			origin = Dim(entry.Origin)
		}
		rows = append(rows, []Cell{Text(entry.Key), origin, OrUnknown(entry.Value)})
	}
	p.Table([]Column{Left("KEY"), Left("FROM"), Left("VALUE")}, rows)
}

// CopiedState says what kbal state copy has done.
func CopiedState(p *Printer, r *ops.CopyStateResult) {
	p.Line("copied %s (%s) from %s to %s", words.Count(r.Records, "record"), units.Bytes(r.Bytes), r.From, r.To)
}
