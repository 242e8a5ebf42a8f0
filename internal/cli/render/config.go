package render

import "github.com/kbal/kbal/internal/ops"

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
