// Package excuse is the one rule for which faults a reset or a maintenance explains. The upgrader decides by it, and all that
// counts faults follows it. It reads only facts that every version publishes, so it holds for old journals too.
package excuse

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

// LongestReset ends the excuse of a reset whose end never reaches the journal.
const LongestReset = 2 * time.Hour

// Window is the time in which the last reset explains faults on its group.
type Window struct {
	ID          string
	From, Until stamp.Moment
}

// Begin returns the window of a reset that has just started.
func Begin(id string, at stamp.Moment) Window { return Window{id, at, at.Add(LongestReset)} }

// End closes the window, and reports whether it was that reset's and still open.
func (w *Window) End(id string, at stamp.Moment) bool {
	if id != w.ID || at.Elapsed > w.Until.Elapsed {
		return false
	}
	w.Until = at
	return true
}

// Explains reports whether an occurrence on a chip of the group is the reset's own doing: a drop, a link fault,
// or one of the codes that the chip had before, announced again. If those counted, one reset could isolate a
// chip for good. It goes by the event's stamp, as the event may be journalled after the reset's end.
func (w *Window) Explains(code npu.Code, at stamp.Moment, before []uint64) bool {
	return w.From.Elapsed <= at.Elapsed && at.Elapsed <= w.Until.Elapsed && (code.Outage() || slices.Contains(before, uint64(code)))
}
