package core

import (
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A lull is a gap between a chip's faults that is too short to be a recovery. The idle wait runs on through it.

// course is what a wait knows of its chip's faults over time.
type course struct {
	ailment ailment
	seen    time.Duration // the last moment at which the chip is known to have been ailing
	current bool          // whether the last decision found it so, on a verdict that was up to date
	verdict uint64        // the journal entry that this verdict reflected

	fitful  bool          // whether there has been a lull since the last attempt
	retryAt time.Duration // no attempt begins before this
}

// inLull follows the chip's faults, and reports whether it is between two. If it has recovered, its wait is dropped.
func (m *Machine) inLull(h *pb.ChipHealth) bool {
	chip := h.GetChip().GetId()
	w := m.waits[chip]
	if w == nil {
		return false
	}
	if w.current {
		w.seen, w.current = m.now.Elapsed, false
	}
	switch {
	case ailing(h) && ailmentOf(h).continues(w.ailment):
		return false
	case h.GetAbsent() || faulty(h) && m.hopeless(h) != nil || m.reached(w.seen+leastRecovery):
		delete(m.waits, chip)
		return false
	}
	w.fitful = true
	return !ailing(h)
}

// noteAiling records a verdict that calls for a reset. One that stands still behind the journal says nothing of the present.
func (m *Machine) noteAiling(h *pb.ChipHealth, w *wait) {
	w.ailment, w.current = ailmentOf(h), !m.behind(h.GetChip().GetId())
	if w.current || w.verdict != m.verdictAt.GetSequence() {
		w.seen, w.verdict = m.now.Elapsed, m.verdictAt.GetSequence()
	}
}

// retrySoon reports whether the chip's faults come and go, so that a look which finds none proves no
// recovery. The next look then follows shortly, and is believed unless there has been another lull.
func (m *Machine) retrySoon(chip uint32) bool {
	w := m.waits[chip]
	if w == nil || !w.fitful {
		return false
	}
	w.fitful, w.retryAt = false, m.now.Elapsed+Poll
	return true
}
