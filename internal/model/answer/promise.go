package answer

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A time of return is a promise. Each function here returns why it cannot be made, or "".

// Overdue is what stands in the way of a release whose time has passed: it fires on the next reading.
const Overdue words.Msg = "the chip has yet to be read again"

// doubt covers what is so already.
func (n Node) doubt(h *pb.ChipHealth, due time.Time) string {
	return cmp.Or(n.known(h, due), n.unproven(h))
}

// known covers all of that but a check.
func (n Node) known(h *pb.ChipHealth, due time.Time) string {
	switch barred := offer.Barred(n.Health, h); {
	case n.Stale != "":
		return n.Lang.F("its return is not known while %s", n.Stale) // a node that is only cut off from the hub goes on releasing
	case h.GetBlind() != "":
		return n.Lang.T("its return is not known while it cannot be read")
	case due.Before(n.Now):
		return n.notWhile(n.Lang.T(Overdue))
	case barred != offer.Why{}:
		return n.Lang.F("once released it is still withheld, as %s", n.Lang.Saved(barred.Detail))
	}
	return ""
}

// trouble covers what is on its way, and comes even if no new fault does.
func (n Node) trouble(h *pb.ChipHealth, due time.Time) string {
	for _, chip := range append(n.mates(h), h) {
		for _, f := range chip.GetFaults() {
			if n.escalates(chip, f.GetCode()) {
				return n.Lang.F("a rule is timing %s on %s, which may keep it out for longer", f.GetSpelling(), chip.GetChip().GetName())
			}
		}
	}
	group := h.GetChip().GetResetGroup()
	for _, b := range n.Resetter.GetBlocked() {
		ends := b.GetUntilMs() != 0 && b.GetUntilMs() <= due.UnixMilli()
		queued := b.GetCause() == pb.BlockCause_BLOCK_CAUSE_OTHER_RESET || b.GetCause() == pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT
		if slices.Contains(group, b.GetChip()) && (ends || queued) {
			return n.Lang.T("a reset of its group is expected before it is released")
		}
	}
	return ""
}

// escalates reports whether a code that stays active may yet be raised to a level that keeps the chip out.
func (n Node) escalates(h *pb.ChipHealth, code uint64) bool {
	rules := n.Policy.GetRules()
	timed := slices.IndexFunc(rules.GetDuration(), func(r *pb.DurationRule) bool { return slices.Contains(r.GetCodes(), code) })
	if timed < 0 || slices.ContainsFunc(h.GetReasons(), func(r *pb.Reason) bool {
		return r.GetCode() == code && r.GetKind() == pb.ReasonKind_REASON_KIND_DURATION
	}) {
		return false
	}
	// The code's frequency rule counts the escalations of its duration rule.
	return npu.Code(code).KeepsOut(rules.GetDuration()[timed].GetLevel()) || slices.ContainsFunc(rules.GetFrequency(), func(r *pb.FrequencyRule) bool {
		return slices.Contains(r.GetCodes(), code) && npu.Code(code).KeepsOut(r.GetLevel())
	})
}
