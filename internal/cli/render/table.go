package render

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/mitchellh/go-wordwrap"

	"github.com/kbal/kbal/internal/text/units"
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
	headings := make([]Cell, len(columns))
	for i, column := range columns {
		headings[i] = Bold(column.title)
	}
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
