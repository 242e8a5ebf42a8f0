package render

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/kbal/kbal/internal/text/units"
	"github.com/kbal/kbal/internal/text/words"
	"github.com/kbal/kbal/pkg/cluster"
)

// unknown stands where a figure is not known, so that no column of a row is ever empty.
const unknown = "-"

// Column is a table's heading and alignment.
type Column struct {
	title string
	align tw.Align
}

// Left returns a column for text.
func Left(title string) Column { return Column{title, tw.AlignLeft} }

// Right returns a column for figures.
func Right(title string) Column { return Column{title, tw.AlignRight} }

// longTable is the number of rows past which tablewriter, at 40 µs a row, would keep a person waiting.
const longTable = 5000

// resetColour is what tablewriter writes after the padding of a coloured cell.
const resetColour = "\x1b[0m"

// Table prints rows under their headings, without borders.
func (p *Printer) Table(columns []Column, rows [][]Cell) {
	headings := make([]Cell, len(columns))
	for i, column := range columns {
		headings[i] = Bold(column.title)
	}
	layOut := p.layOut
	if len(rows) > longTable {
		layOut = p.layOutLong
	}
	var trimmed []byte
	for line := range bytes.Lines(layOut(columns, p.wrapLast(append([][]Cell{headings}, rows...)))) {
		if padded, ok := bytes.CutSuffix(line, []byte(" "+resetColour+"\n")); ok {
			line = padded
		}
		trimmed = append(append(trimmed, bytes.TrimRight(line, " \n")...), '\n')
	}
	_, _ = p.Write(trimmed)
}

// wrapLast breaks the sentences of a table's last column into further rows, where a terminal would break them anywhere.
func (p *Printer) wrapLast(rows [][]Cell) [][]Cell {
	if !p.Terminal {
		return rows
	}
	last, room := len(rows[0])-1, p.Width-1
	for _, width := range columnWidths(rows)[:last] {
		room -= width + columnGap
	}
	if room < narrowestProse {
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
			widths[i] = max(widths[i], utf8.RuneCountInString(cell.text))
		}
	}
	return widths
}

func (p *Printer) layOut(columns []Column, rows [][]Cell) []byte {
	var alignment tw.Alignment
	for _, column := range columns {
		alignment = append(alignment, column.align)
	}
	var text bytes.Buffer
	table := tablewriter.NewTable(&text,
		tablewriter.WithRendition(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		}),
		tablewriter.WithPadding(tw.Padding{Right: strings.Repeat(" ", columnGap), Overwrite: true}),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: alignment}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
	)
	// Neither step can fail: the cells are strings, and the writer is a buffer.
	for _, row := range rows {
		painted := make([]string, len(row))
		for i, cell := range row {
			painted[i] = p.paint(cell)
		}
		_ = table.Append(painted)
	}
	_ = table.Render()
	return text.Bytes()
}

// layOutLong gives the layout of layOut, but takes every character to be one column wide.
func (p *Printer) layOutLong(columns []Column, rows [][]Cell) []byte {
	widths := columnWidths(rows)
	var text bytes.Buffer
	for _, row := range rows {
		for i, cell := range row {
			before, after := 0, widths[i]-utf8.RuneCountInString(cell.text)
			if columns[i].align == tw.AlignRight {
				before, after = after, 0
			}
			text.WriteString(strings.Repeat(" ", before))
			text.WriteString(p.paint(cell))
			text.WriteString(strings.Repeat(" ", after+columnGap))
		}
		text.WriteByte('\n')
	}
	return text.Bytes()
}

// Bar draws a fraction from 0 to 1 in width columns. Show it on a terminal only.
func Bar(fraction float64, width int) string {
	if math.IsNaN(fraction) {
		fraction = 0
	}
	full := int(math.Round(min(max(fraction, 0), 1) * float64(width)))
	if fraction > 0 {
		full = max(full, 1)
	}
	return strings.Repeat("█", full) + strings.Repeat("░", width-full)
}

// Number returns a cell for a count.
func Number[T int | int32 | int64](n T) Cell { return Text(strconv.FormatInt(int64(n), 10)) }

// Size returns a cell for a size that may be unknown.
func Size(bytes cluster.Optional[int64]) Cell {
	if !bytes.Known {
		return Dim(unknown)
	}
	return Text(units.Size(bytes.Value))
}

// Speed returns a cell for a number of bytes per second that may be unknown.
func Speed(bytesPerSec cluster.Optional[float64]) Cell {
	if !bytesPerSec.Known {
		return Dim(unknown)
	}
	return Text(units.Speed(bytesPerSec.Value))
}

// OrUnknown returns a cell for text that may be empty.
func OrUnknown(text string) Cell {
	if text == "" {
		return Dim(unknown)
	}
	return Text(text)
}
