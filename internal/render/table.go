package render

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/kbal/kbal/internal/units"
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

// Table prints rows under their headings, without borders.
func (p *Printer) Table(columns []Column, rows [][]Cell) {
	var alignment tw.Alignment
	headings := make([]Cell, len(columns))
	for i, column := range columns {
		alignment = append(alignment, column.align)
		headings[i] = Bold(column.title)
	}
	var text bytes.Buffer
	table := tablewriter.NewTable(&text,
		tablewriter.WithRendition(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		}),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: alignment}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
	)
	// Neither step can fail: the cells are strings, and the writer is a buffer.
	for _, row := range append([][]Cell{headings}, rows...) {
		painted := make([]string, len(row))
		for i, cell := range row {
			painted[i] = p.paint(cell)
		}
		_ = table.Append(painted)
	}
	_ = table.Render()
	var trimmed []byte
	for line := range bytes.Lines(text.Bytes()) {
		trimmed = append(append(trimmed, bytes.TrimRight(line, " \n")...), '\n')
	}
	_, _ = p.Write(trimmed)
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
