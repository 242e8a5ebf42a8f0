package render

import (
	"math"
	"slices"
	"strings"
)

const minBarWidth, maxBarWidth = 4, 12

// chart is a table that is built column by column. On a terminal, its columns of figures can have bars beside them.
type chart[T any] struct {
	rows    []T
	columns []chartColumn[T]
}

type chartColumn[T any] struct {
	Column
	cells []Cell
	// bars gives the figure of one bar, or those of two for before and after, which share a scale.
	bars []func(T) float64
}

func (c *chart[T]) add(column Column, cell func(T) Cell, bars ...func(T) float64) {
	cells := make([]Cell, len(c.rows))
	for i, row := range c.rows {
		cells[i] = cell(row)
	}
	c.columns = append(c.columns, chartColumn[T]{column, cells, bars})
}

// addIfKnown leaves out a column in which every cell is unknown.
func (c *chart[T]) addIfKnown(column Column, cell func(T) Cell, bars ...func(T) float64) {
	if slices.ContainsFunc(c.rows, func(row T) bool { return cell(row) != Dim(unknown) }) {
		c.add(column, cell, bars...)
	}
}

// print shows as many bars, from the left, as the terminal has room for.
func (c *chart[T]) print(p *Printer) {
	var columns []Column
	rows := make([][]Cell, len(c.rows))
	count, width := c.fitBars(p)
	for _, column := range c.columns {
		columns = append(columns, column.Column)
		longest := 0.0
		for i, row := range c.rows {
			rows[i] = append(rows[i], column.cells[i])
			for _, figure := range column.bars {
				longest = max(longest, figure(row))
			}
		}
		if len(column.bars) > count || len(rows) == 0 {
			continue
		}
		count -= len(column.bars)
		for b, figure := range column.bars {
			title, tone := "", Accent
			if len(column.bars) > 1 {
				title, tone = []string{"before", "after"}[b], []func(string) Cell{Dim, Accent}[b]
			}
			columns = append(columns, Left(title))
			for i, row := range c.rows {
				rows[i] = append(rows[i], tone(bar(figure(row), longest, width)))
			}
		}
	}
	p.Table(columns, rows)
}

// fitBars returns how many bars the terminal has room for, and how wide each may be.
func (c *chart[T]) fitBars(p *Printer) (count, width int) {
	room, least := p.Width+columnGap-1, minBarWidth
	for _, column := range c.columns {
		widest := len(column.title)
		for _, cell := range column.cells {
			widest = max(widest, cell.width())
		}
		room -= widest + columnGap
		count += len(column.bars)
		if len(column.bars) > 1 {
			least = len("before")
		}
	}
	if count = min(count, room/(least+columnGap)); count <= 0 || !p.Terminal {
		return 0, 0
	}
	return count, min(room/count-columnGap, maxBarWidth)
}

// bar draws a figure as a part of the longest. Any figure above 0 fills at least one column.
func bar(figure, longest float64, width int) string {
	filled := 0
	if figure > 0 {
		filled = max(1, int(math.Round(figure/longest*float64(width))))
	}
	return blocks(filled, width)
}

func blocks(filled, width int) string {
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}
