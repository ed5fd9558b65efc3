package answer

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

// Every step of npuguard's is made here, from a time that a service has saved. So none lasts for ever,
// and every reader hands it to a person at the same moment, whenever it was started.
const (
	// Patience is how long a wait with no known end lasts, or one with a known end may overrun it, until it is a person's.
	Patience = time.Hour
	// Grace is how long a chip that nothing works on gets to come back by itself. It covers a boot.
	Grace = 10 * time.Minute
	// Longest is how long one fault may keep a chip out, whatever npuguard waits for in turn, until it is a person's.
	Longest = 24 * time.Hour
)

// turn is one step until a time, and another from then on. An older service may not have saved the time.
func (n Node) turn(since time.Time, after time.Duration, first, then Next) Next {
	if since.IsZero() {
		return first
	}
	if due := since.Add(after); n.Now.Before(due) {
		first.Changes = sooner(first.Changes, due)
		return first
	}
	return then
}

// patiently is a step with no known end.
func (n Node) patiently(since time.Time, first, then Next) Next {
	return n.turn(since, Patience, first, then)
}

// until is a step with a known end, which is told for as long as it lies ahead.
func (n Node) until(end time.Time, first, then Next) Next {
	if n.Now.Before(end) {
		first.At, first.Changes = end, sooner(first.Changes, end)
	}
	return n.patiently(end, first, then)
}

func wall(s stamp.Stamp) time.Time { return s.Wall.UTC().Truncate(time.Millisecond) }

// sooner takes the zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
