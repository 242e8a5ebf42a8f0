package config

import (
	"slices"
	"strings"
	"time"

	"github.com/kbal/kbal/internal/fault"
)

const (
	minutesPerDay = 24 * 60
	daysPerWeek   = 7
)

// Window is a weekly maintenance window, written "22:00-06:00", "Mon-Fri 22:00-06:00" or "Sat-Sun". A window that
// passes midnight belongs to the day on which it opens.
type Window struct {
	text string
	days [daysPerWeek]bool
	// opens is the minute of the day, and length is in minutes.
	opens, length int
}

// UnmarshalText reads days, hours, or days followed by hours.
func (w *Window) UnmarshalText(text []byte) error {
	*w = Window{text: string(text)}
	parts := strings.Fields(w.text)
	if !slices.Contains(text, ':') {
		parts = append(parts, "00:00-24:00")
	} else if len(parts) == 1 {
		parts = slices.Insert(parts, 0, "Mon-Sun")
	}
	if len(parts) != 2 || !w.readDays(parts[0]) || !w.readHours(parts[1]) {
		return fault.Refuse("%q is not a maintenance window", text).
			WithHint(`write it like "22:00-06:00", "Mon-Fri 22:00-06:00" or "Sat-Sun"`)
	}
	return nil
}

func (w Window) String() string { return w.text }

func (w *Window) readDays(text string) bool {
	for span := range strings.SplitSeq(text, ",") {
		ends := strings.SplitN(span, "-", 2)
		first, last := weekday(ends[0]), weekday(ends[len(ends)-1])
		if first < 0 || last < 0 {
			return false
		}
		for i := range (last-first+daysPerWeek)%daysPerWeek + 1 {
			w.days[(first+i)%daysPerWeek] = true
		}
	}
	return true
}

func weekday(name string) int {
	for day := range daysPerWeek {
		if full := time.Weekday(day).String(); strings.EqualFold(name, full) || strings.EqualFold(name, full[:3]) {
			return day
		}
	}
	return -1
}

func (w *Window) readHours(text string) bool {
	from, to, _ := strings.Cut(text, "-")
	opens, closes := minuteOfDay(from), minuteOfDay(to)
	if w.opens, w.length = opens, closes-opens; w.length < 0 {
		w.length += minutesPerDay
	}
	return opens >= 0 && opens < minutesPerDay && closes >= 0 && w.length > 0
}

func minuteOfDay(text string) int {
	if text == "24:00" {
		return minutesPerDay
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return -1
	}
	return t.Hour()*60 + t.Minute()
}

// Contains reports whether the window is open at t, by the wall clock of t's zone.
func (w Window) Contains(t time.Time) bool {
	since, today := t.Hour()*60+t.Minute()-w.opens, int(t.Weekday())
	if since < 0 {
		since, today = since+minutesPerDay, (today+daysPerWeek-1)%daysPerWeek
	}
	return w.days[today] && since < w.length
}

// NextChange returns when the window next opens or closes, or zero if it is always open. That can be at a jump of the
// clock, which may skip or repeat the minute at which it would.
func (w Window) NextChange(t time.Time) time.Time {
	open, limit := w.Contains(t), t.Add((2*daysPerWeek+1)*24*time.Hour)
	for t = t.Truncate(time.Minute); t.Before(limit); {
		until := func(minute int) int { return (minute-t.Hour()*60-t.Minute()+2*minutesPerDay-1)%minutesPerDay + 1 }
		_, jump := t.ZoneBounds()
		t = t.Add(time.Duration(min(until(w.opens), until(w.opens+w.length))) * time.Minute)
		if !jump.IsZero() && jump.Before(t) {
			t = jump
		}
		if w.Contains(t) != open {
			return t
		}
	}
	return time.Time{}
}
