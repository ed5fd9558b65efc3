package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/npu"
	"github.com/npuguard/npuguard/internal/stamp"
)

// Look is the driver's answer about one chip.
type Look struct {
	OffBus   bool       // nothing else is then known
	Critical bool       // the chip's health, which a lost heartbeat makes critical
	Codes    []npu.Code // the code list
	LinkDown bool       // the network probe was asked, and fails
	// AllUBoEDown says whether every UBoE port is down. It is nil if that was not learnt.
	AllUBoEDown *bool
}

// BeginLook is called just before the driver is asked about a chip, and is followed by
// [Tracker.Looked] or [Tracker.LookFailed]. Looks must not overlap. With reading set, the
// answer goes into the journal. It returns false if the chip is not to be asked: the
// driver does not list it, or it hung and its wait is not over.
func (t *Tracker) BeginLook(id npu.ChipID, reading bool, now stamp.Stamp) bool {
	c := t.chip(id)
	if c == nil || !c.listed || c.hung && now.Until(c.due) > 0 {
		return false
	}
	c.began, c.source = now, polled
	if c.behind {
		c.source = caughtUp
	}
	c.behind, c.owesReading, c.requested = false, c.owesReading || reading, reading
	c.glance = t.pollingOnly == "" && c.source == polled && !c.owesReading && len(c.faults) == 0 && now.Until(c.listDue) > 0
	if !c.glance {
		c.listDue = now.Add(quietListInterval)
	}
	// All chips fall due together, so an idle process wakes once for the lot.
	c.due = now.Add(t.config.Poll - now.Uptime%t.config.Poll)
	for _, f := range c.faults {
		f.overtook = false
	}
	return true
}

// Glance reports whether the look that has begun may stop at good health, and leave the
// code list unread. That halves the driver calls of an idle node.
func (t *Tracker) Glance(id npu.ChipID) bool { return t.chip(id).glance }

// LinkInDoubt reports whether only the network probe can tell that the chip's link is
// back: an event said that it is down, and the code list has never shown it.
func (t *Tracker) LinkInDoubt(id npu.ChipID, codes []npu.Code) bool {
	c := t.chip(id)
	return c.has(npu.CodeLinkDown) && c.faults[npu.CodeLinkDown].unlisted && !slices.Contains(codes, npu.CodeLinkDown)
}

// Looked takes the answer to [Tracker.BeginLook].
func (t *Tracker) Looked(id npu.ChipID, look Look, now stamp.Stamp) {
	c := t.chip(id)
	if c.blind != "" && !t.watching {
		t.watchDue = now // what kept the chip from answering may have kept the subscription too
	}
	c.blind, c.hung, c.retry = "", false, 0
	c.reconcile(look, now)
	if look.AllUBoEDown != nil {
		c.allUBoEDown = *look.AllUBoEDown
	}
	t.derivePorts(c.source, now)
	if c.owesReading {
		c.owesReading, c.out.reading, c.out.requested = false, new(c.began), c.out.requested || c.requested
	}
}

// LookFailed notes that the driver did not answer for the chip. Its faults stay as they were.
func (t *Tracker) LookFailed(id npu.ChipID, cause error, hung bool, now stamp.Stamp) {
	c := t.chip(id)
	wasSighted := c.blind == ""
	c.fail(describe(cause), hung, now)
	c.forget(now)
	if wasSighted && !t.sighted() {
		t.listSoon() // which tells whether the driver as a whole has gone
	}
}

// Active reports whether the code is active on a chip that is being looked at.
func (t *Tracker) Active(id npu.ChipID, code npu.Code) bool { return t.chip(id).has(code) }
