package render

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/mitchellh/go-wordwrap"

	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

const (
	// unknown stands where a figure is not known, so that no column of a row is ever empty.
	unknown   = "-"
	columnGap = 2
)

// Column is a table's heading and alignment.
type Column struct {
	title string
	right bool
}

// Left returns a column for text.
func Left(title string) Column { return Column{title: title} }

// Right returns a column for figures.
func Right(title string) Column { return Column{title: title, right: true} }

// Table prints rows under their headings, without borders.
func (p *Printer) Table(columns []Column, rows [][]Cell) {
	headings := lists.Map(columns, func(column Column) Cell { return Bold(column.title) })
	rows = p.wrapLast(append([][]Cell{headings}, rows...))
	widths := columnWidths(rows)
	var text []byte
	for _, row := range rows {
		for i, column := range columns {
			before, after := 0, widths[i]-row[i].width()
			if column.right {
				before, after = after, 0
			}
			text = append(text, strings.Repeat(" ", before)...)
			text = append(text, p.paint(row[i])...)
			text = append(text, strings.Repeat(" ", after+columnGap)...)
		}
		text = append(bytes.TrimRight(text, " "), '\n')
	}
	_, _ = p.Write(text)
}

// wrapLast breaks the sentences of a table's last column between words, since a terminal would break them mid-word.
func (p *Printer) wrapLast(rows [][]Cell) [][]Cell {
	if !p.Terminal {
		return rows
	}
	last, room := len(rows[0])-1, p.Width-1
	for _, width := range columnWidths(rows)[:last] {
		room -= width + columnGap
	}
	if room < minProseWidth {
		return rows
	}
	var wrapped [][]Cell
	for _, row := range rows {
		cell := row[last]
		for line := range strings.SplitSeq(wordwrap.WrapString(words.Printable(cell.text), uint(room)), "\n") {
			wrapped = append(wrapped, append(row[:last:last], Cell{line, cell.tone}))
			row = make([]Cell, len(row))
		}
	}
	return wrapped
}

func columnWidths(rows [][]Cell) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.width())
		}
	}
	return widths
}

// width returns the number of terminal columns that the cell takes once it is escaped.
func (c Cell) width() int {
	if isPlainASCII(c.text) {
		return len(c.text)
	}
	return displaywidth.String(words.Printable(c.text))
}

// isPlainASCII spares the millions of cells of a large cluster's table the slower handling of Unicode.
func isPlainASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

func number[T int | int32 | int64](n T) Cell { return Text(strconv.FormatInt(int64(n), 10)) }

// optional returns a cell for a figure that may be unknown.
func optional[T int64 | float64](figure cluster.Optional[T], format func(T) string) Cell {
	if !figure.Known {
		return Dim(unknown)
	}
	return Text(format(figure.Value))
}

func orUnknown(text string) Cell {
	if text == "" {
		return Dim(unknown)
	}
	return Text(text)
}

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
	c.columns = append(c.columns, chartColumn[T]{column, lists.Map(c.rows, cell), bars})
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
			title, tone := "", accent
			if len(column.bars) > 1 {
				title, tone = []string{"before", "after"}[b], []func(string) Cell{Dim, accent}[b]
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
