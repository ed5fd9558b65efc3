package words

import (
	"fmt"
	"time"
)

// Span writes a length of time in its two largest units, such as "3h 12m".
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, largeUnit, smallUnit string) string {
		text := fmt.Sprint(int64(d/large), largeUnit)
		if rest := d % large / small; rest > 0 {
			text += fmt.Sprint(" ", int64(rest), smallUnit)
		}
		return text
	}
	// Rounded, so that a wait of two hours that has just begun reads "2h".
	if d = d.Abs(); d.Round(time.Second) < time.Hour {
		if d = d.Round(time.Second); d < time.Minute {
			return fmt.Sprint(int64(d/time.Second), "s")
		}
		return two(time.Minute, time.Second, "m", "s")
	}
	if d = d.Round(time.Minute); d < 2*day {
		return two(time.Hour, time.Minute, "h", "m")
	}
	d = d.Round(time.Hour)
	return two(day, time.Hour, "d", "h")
}

// Relative writes t as seen from now, such as "in 3h 12m" or "45s ago".
func Relative(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d.Abs() < time.Second:
		return "just now"
	case d > 0:
		return "in " + Span(d)
	default:
		return Span(d) + " ago"
	}
}
