package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/stamp"
)

// Due returns the chips on which a reading would decide something now, and how long it is
// until the next such moment on any other; 0 if there is none. It leaves out chips that
// cannot be read, as the detector reads those by itself when they return.
func (u *Upgrader) Due(now stamp.Stamp) (chips []npu.ChipID, next time.Duration) {
	at := u.timeline.Peek(now)
	for _, c := range u.sortedChips() {
		if !u.listed(c) || u.blind(c) != "" {
			continue
		}
		due := false
		for _, deadline := range u.deadlines(c) {
			// A deadline fires once it has been exceeded, not reached.
			if left := deadline.Sub(at) + time.Nanosecond; left <= 0 {
				due = true
			} else if next == 0 || left < next {
				next = left
			}
		}
		if due {
			chips = append(chips, npu.ChipID(c.info.GetId()))
		}
	}
	return chips, next
}

func (u *Upgrader) deadlines(c *chip) (deadlines []stamp.Moment) {
	for _, t := range c.tracks {
		if until, ending := c.mutedUntil(); t.muted && ending {
			deadlines = append(deadlines, until)
		}
		if deadline, ok := u.durationDeadline(c, t); ok && c.visible(t.code) {
			deadlines = append(deadlines, deadline)
		}
	}
	for _, r := range c.reasons {
		if deadline, ok := u.releaseDeadline(c, r); ok {
			deadlines = append(deadlines, deadline)
		} else if r.quietSince == nil && r.who == "" && c.quiet(r) {
			deadlines = append(deadlines, u.timeline.Latest()) // its wait begins with a reading
		}
	}
	if len(c.held) > 0 {
		deadlines = append(deadlines, u.heldAt(c.held[0]).Add(echoSpan))
	}
	return deadlines
}
