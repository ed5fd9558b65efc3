package words

import (
	"strings"
	"time"
)

// The units of a length of time.
const (
	inDays    Msg = "%dd"
	inHours   Msg = "%dh"
	inMinutes Msg = "%dm"
	inSeconds Msg = "%ds"
)

// Span writes a length of time in its two largest units, such as "3h 12m".
func (l Lang) Span(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, largeUnit, smallUnit Msg) string {
		text := l.F(largeUnit, int64(d/large))
		if rest := d % large / small; rest > 0 {
			text += " " + l.F(smallUnit, int64(rest))
		}
		return text
	}
	// Rounded, so that a wait of two hours that has just begun reads "2h".
	if d = d.Abs(); d.Round(time.Second) < time.Hour {
		if d = d.Round(time.Second); d < time.Minute {
			return l.F(inSeconds, int64(d/time.Second))
		}
		return two(time.Minute, time.Second, inMinutes, inSeconds)
	}
	if d = d.Round(time.Minute); d < 2*day {
		return two(time.Hour, time.Minute, inHours, inMinutes)
	}
	d = d.Round(time.Hour)
	return two(day, time.Hour, inDays, inHours)
}

// Relative writes t as seen from now, such as "in 3h 12m" or "45s ago".
func (l Lang) Relative(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d.Abs() < time.Second:
		return l.T("just now")
	case d > 0:
		return l.F("in %s", l.Span(d))
	default:
		return l.F("%s ago", l.Span(d))
	}
}

// Seconds writes a rule's window as briefly as is exact, such as "24h" or "1m 30s".
func (l Lang) Seconds(n uint32) string {
	var parts []string
	for _, part := range []struct {
		count uint32
		unit  Msg
	}{{n / 3600, inHours}, {n / 60 % 60, inMinutes}, {n % 60, inSeconds}} {
		if part.count > 0 || (n == 0 && part.unit == inSeconds) {
			parts = append(parts, l.F(part.unit, part.count))
		}
	}
	return strings.Join(parts, " ")
}

// Duration is [Lang.Seconds] for a setting, which may hold a fraction of a second.
func (l Lang) Duration(d time.Duration) string {
	if seconds := uint32(d / time.Second); time.Duration(seconds)*time.Second == d {
		return l.Seconds(seconds)
	}
	return d.String()
}
