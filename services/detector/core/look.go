package core

import (
	"cmp"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Look is the driver's answer about one chip.
type Look struct {
	OffBus   bool        // nothing else is then known
	Health   pb.Severity // of the worst alarm, read before the code list; a lost heartbeat makes it critical
	Codes    []npu.Code  // the code list
	LinkDown bool        // the port or the network probe was asked, and says so
	// PortUnknown says that the port was asked about in vain.
	PortUnknown bool
	// Ports is nil unless those of an A5 chip were asked about, with success.
	Ports *Ports
	// PortsUnknown says that they were asked about in vain.
	PortsUnknown bool
}

// BeginLook is called just before the driver is asked about a chip, and is followed by
// [Tracker.Looked] or [Tracker.LookFailed]. With reading set, the
// answer goes into the journal. It returns false if the chip is not to be asked: the
// driver does not list it, a look at it is under way, or it hung and its wait is not over.
func (t *Tracker) BeginLook(id npu.ChipID, reading bool, now stamp.Stamp) bool {
	c := t.chip(id)
	if c == nil || !c.listed || c.looking || c.hung && now.Until(c.due) > 0 {
		return false
	}
	c.looking, c.began, c.source = true, now, polled
	if c.behind {
		c.source = caughtUp
	}
	c.behind, c.owesReading, c.requested = false, c.owesReading || reading, reading
	if c.askPort = t.hasRoCE() && (c.source == caughtUp || now.Until(c.portDue) == 0); c.askPort {
		c.portDue = now.Add(portInterval)
	}
	c.glance = t.pollingOnly == "" && !c.askPort && c.source == polled && !c.owesReading && len(c.faults) == 0 && now.Until(c.listDue) > 0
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

// Hasten has the chip looked at next. It returns false if no answer is to be expected soon.
func (t *Tracker) Hasten(id npu.ChipID, now stamp.Stamp) bool {
	c := t.chip(id)
	if c == nil || !c.listed || c.hung {
		return false
	}
	c.lookBy(now)
	return true
}

// Hangs reports whether the chip's last look never returned.
func (t *Tracker) Hangs(id npu.ChipID) bool {
	c := t.chip(id)
	return c != nil && c.hung
}

// Glance reports whether the look that has begun may stop at good health, and leave the
// code list unread. That halves the driver calls of an idle node.
func (t *Tracker) Glance(id npu.ChipID) bool { return t.chip(id).glance }

// Looked takes the answer to [Tracker.BeginLook].
func (t *Tracker) Looked(id npu.ChipID, look Look, now stamp.Stamp) {
	c := t.endLook(id)
	if c == nil {
		return
	}
	if look.PortUnknown {
		c.portDue = now.Add(quietListInterval)
	}
	if c.blind != "" && !t.watching {
		t.watchDue = now // what kept the chip from answering may have kept the subscription too
	}
	c.blind, c.hung, c.retry = "", false, 0
	c.reconcile(look, now)
	t.endHangIfGone(c, now)
	if look.Ports != nil {
		c.allUBoEDown = look.Ports.AllUBoEDown
	}
	if look.Ports != nil || look.PortsUnknown {
		c.portsUntold = look.PortsUnknown
	}
	t.derivePorts(c.source, now)
	if c.owesReading {
		c.owesReading, c.out.reading, c.out.requested = false, new(c.began), c.out.requested || c.requested
	}
}

// LookFailed notes that the driver did not answer for the chip. Its faults stay as they were.
func (t *Tracker) LookFailed(id npu.ChipID, cause error, hung bool, now stamp.Stamp) {
	if c := t.endLook(id); c != nil {
		t.loseSight(c, describe(cause), hung)
		c.backOff(now)
		c.forget(now)
	}
}

// LookOverdue notes that a look has gone on for too long. The chip is blind, whatever holds the look up.
func (t *Tracker) LookOverdue(id npu.ChipID, cause error) {
	if c := t.chip(id); c != nil && c.looking && c.listed {
		t.loseSight(c, cmp.Or(c.blind, describe(cause)), true)
	}
}

// endLook returns nil for a chip that has left the inventory during its look.
func (t *Tracker) endLook(id npu.ChipID) *chip {
	c := t.chip(id)
	if c == nil || !c.looking {
		return nil
	}
	if c.looking, c.asked = false, true; !c.listed {
		return nil
	}
	return c
}

func (t *Tracker) loseSight(c *chip, cause string, hung bool) {
	wasSighted := c.blind == ""
	c.blind, c.hung, c.asked, c.behind, c.owesReading = cause, hung, true, true, true
	c.doubt()
	if wasSighted && !t.sighted() {
		t.listSoon() // which tells whether the driver as a whole has gone
	}
}

// Active reports whether the code is active on a chip that is being looked at.
func (t *Tracker) Active(id npu.ChipID, code npu.Code) bool { return t.chip(id).has(code) }
