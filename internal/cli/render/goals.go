package render

import (
	"cmp"

	"github.com/kbal/kbal/internal/ops"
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
