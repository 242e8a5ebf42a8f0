package render

import "github.com/kbal/kbal/internal/clock"

// TimedLog prints notes and warnings as events, for a process that runs for days.
type TimedLog struct {
	Printer *Printer
	Clock   clock.Clock
}

// Note prints a remark.
func (l TimedLog) Note(text string) { l.Printer.Event(l.Clock.Now(), Dim("note: "), Text(text)) }

// Warn prints a warning.
func (l TimedLog) Warn(text string) { l.Printer.Event(l.Clock.Now(), Caution("warning: "), Text(text)) }
