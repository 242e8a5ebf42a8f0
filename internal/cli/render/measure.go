package render

import "slices"

const (
	widestBar    = 12
	narrowestBar = 4
	columnGap    = 2
)

// measure is one column of a table of brokers, with the figures for its bars, if it has any.
type measure struct {
	column Column
	cells  []Cell
	// bars holds one or more bars for each row, all on one scale.
	bars [][]float64
}

func column[T any](c Column, rows []T, cell func(T) Cell) measure {
	m := measure{column: c}
	for _, row := range rows {
		m.cells = append(m.cells, cell(row))
	}
	return m
}

func withBars[T any](m measure, rows []T, figures ...func(T) float64) measure {
	for _, figure := range figures {
		bar := make([]float64, len(rows))
		for i, row := range rows {
			bar[i] = figure(row)
		}
		m.bars = append(m.bars, bar)
	}
	return m
}

// measures prints the columns as a table. A terminal gets the bars too: as many, from the left, as fit.
func (p *Printer) measures(all []measure) {
	var columns []Column
	rows := make([][]Cell, len(all[0].cells))
	count, width := p.fitBars(all)
	for _, m := range all {
		columns = append(columns, m.column)
		for i := range rows {
			rows[i] = append(rows[i], m.cells[i])
		}
		if len(m.bars) == 0 || len(m.bars) > count || len(rows) == 0 {
			continue
		}
		count -= len(m.bars)
		most := slices.Max(slices.Concat(m.bars...))
		for b, bar := range m.bars {
			title, tone := "", Accent
			if len(m.bars) > 1 {
				title, tone = []string{"before", "after"}[b], []func(string) Cell{Dim, Accent}[b]
			}
			columns = append(columns, Left(title))
			for i := range rows {
				rows[i] = append(rows[i], tone(Bar(bar[i]/most, width)))
			}
		}
	}
	p.Table(columns, rows)
}

// fitBars returns how many bars the terminal has room for, and how wide each may be.
func (p *Printer) fitBars(all []measure) (count, width int) {
	if !p.Terminal {
		return 0, 0
	}
	room, least := p.Width+columnGap-1, narrowestBar
	for _, m := range all {
		widest := len(m.column.title)
		for _, cell := range m.cells {
			widest = max(widest, len([]rune(cell.text)))
		}
		room -= widest + columnGap
		count += len(m.bars)
		if len(m.bars) > 1 {
			least = len("before")
		}
	}
	if count = min(count, room/(least+columnGap)); count <= 0 {
		return 0, 0
	}
	return count, min(room/count-columnGap, widestBar)
}
