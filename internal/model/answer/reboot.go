package answer

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// rebootRecord is what reboots have done for a chip.
type rebootRecord struct{ tried, outlived bool }

func (n Node) rebootsOf(h *pb.ChipHealth) rebootRecord {
	id, reboots := h.GetChip().GetId(), n.Resetter.GetReboots()
	return rebootRecord{slices.Contains(reboots.GetTried(), id), slices.Contains(reboots.GetOutlived(), id)}
}

// NextMissing is the step for the chips that the driver counts and cannot name; nothing if a boot may yet bring them.
func (n Node) NextMissing() Next {
	inventory, reboots := n.Health.GetInventory(), n.Resetter.GetReboots()
	if !inventory.GetMissingOverdue() {
		return Next{}
	}
	missing := int(inventory.GetMissingChips())
	why := n.Lang.N(missing, "the driver does not find %d chip", "the driver does not find %d chips", missing)
	return n.afterResets(rebootRecord{reboots.GetTriedMissing(), reboots.GetOutlivedMissing()}, why,
		n.theirs(StepReplace, "have what is missing replaced: %s, even after a reboot", why))
}

// reboot is the step of a chip that no reset brings back: a reboot, or what follows one.
func (n Node) reboot(h *pb.ChipHealth, why string) Next {
	record, after := n.rebootsOf(h), n.theirs(StepReplace, "have it replaced: its fault outlived a reboot")
	if h.GetBlind() != "" && !h.GetAbsent() && !record.outlived { // its verdict is that of the boot before
		after = n.inspect("find out why it cannot be read since the reboot: %s", n.Lang.Saved(h.GetBlind()))
	}
	return n.afterResets(record, why, after)
}

// rebootIfGone gives a chip that has left the bus the time to boot, as a reset by other means looks just the same.
func (n Node) rebootIfGone(h *pb.ChipHealth, since time.Time, meanwhile Next, why string) Next {
	if n.Resetter.GetReboots().GetStarting() {
		return n.reboot(h, why)
	}
	return n.turn(since, Grace, meanwhile, n.reboot(h, why))
}

// afterResets names a reboot whether or not the node may ask for one, as the resetter asks on this word.
func (n Node) afterResets(record rebootRecord, why string, after Next) Next {
	reboots := n.Resetter.GetReboots()
	switch {
	case record.outlived:
		return after
	case reboots.GetStarting():
		return n.until(stamp.Millis(reboots.GetStartedMs()), n.ours(StepWait, "the node has booted, and its chips may still be starting"),
			n.inspect("find out why the chips have not been judged since the node booted"))
	case record.tried:
		return after
	}
	x := n.theirs(StepReboot, "drain the node and reboot it: %s", why)
	if reboots.GetWithheld() != "" {
		x.Text = n.Lang.F("%s; the node does not ask for that, as %s", x.Text, n.Lang.Saved(reboots.GetWithheld()))
	}
	return x
}
