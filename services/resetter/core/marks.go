package core

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A chip that no reset will bring back for now has a mark, which the Node's ResetInfo shows. Those in
// Repairs are evidence for the chip's next step, which alone says whether a person is called. Repair systems
// reboot or delete a node for that, so a chip that will come back by itself, or that a person took out, must not have one.

func (m *Machine) mark(chip uint32) *pb.RepairMark {
	return cmp.Or(find(m.state.Repairs, chip), find(m.state.Sidelined, chip))
}

// setMark replaces a chip's mark. With no cause it removes it. A chip in maintenance can only lose its mark.
func (m *Machine) setMark(chip uint32, why *pb.ResetBlocked, needsPerson bool) {
	if why != nil && m.health(chip).GetMaintenance() != nil {
		return
	}
	var repair, sidelined *pb.RepairMark
	if why != nil {
		sidelined = &pb.RepairMark{Chip: chip, Cause: why.GetDetail(), Kind: why.GetCause()}
	}
	if needsPerson {
		repair, sidelined = sidelined, nil
	}
	m.state.Repairs, m.state.Sidelined = put(m.state.Repairs, chip, repair), put(m.state.Sidelined, chip, sidelined)
}

func (m *Machine) clearMark(chip uint32) { m.setMark(chip, nil, false) }

func (m *Machine) dropMarks(unwanted func(*pb.RepairMark) bool) {
	m.state.Repairs, m.state.Sidelined = slices.DeleteFunc(m.state.Repairs, unwanted), slices.DeleteFunc(m.state.Sidelined, unwanted)
}

func causeOf(mark *pb.RepairMark) *pb.ResetBlocked {
	return &pb.ResetBlocked{Cause: mark.GetKind(), Detail: mark.GetCause()}
}

// markFaulty gives a faulty chip the mark that its verdict calls for.
func (m *Machine) markFaulty(h *pb.ChipHealth) {
	chip := h.GetChip().GetId()
	switch b, old := m.hopeless(h), m.mark(chip); {
	case b.GetCause() == pb.BlockCause_BLOCK_CAUSE_DISABLED:
		// Many faults are gone in a moment, and those need nobody.
		if _, timed := m.illSince[chip]; !timed || old.GetKind() != b.GetCause() {
			m.illSince[chip] = m.now.Elapsed
		}
		m.setMark(chip, b, find(m.state.Repairs, chip) != nil || m.reached(m.illSince[chip]+leastRecovery))
	case b != nil:
		m.setMark(chip, b, !npu.IsolatedByPerson(h))
	case old.GetKind() == pb.BlockCause_BLOCK_CAUSE_BUDGET && ailing(h):
		// It outlasts the tokens' return, and goes when a reset has worked.
		m.markSpent(h, causeOf(old))
	case h.GetLevel().AtLeast(pb.Level_LEVEL_SEPARATE_NPU) || !m.cfg.Enabled:
		m.setMark(chip, block(pb.BlockCause_BLOCK_CAUSE_LEVEL, "it stands at %s until it is released", h.GetLevel().Label()), false)
	default:
		m.clearMark(chip)
	}
}

// markSpent marks a chip that lacks a token. It needs a person if a reset has failed to cure it, or
// if it took all the resets itself. One that only waits for what others have spent is reset in its turn.
func (m *Machine) markSpent(h *pb.ChipHealth, why *pb.ResetBlocked) {
	chip := h.GetChip().GetId()
	_, tried := m.mem.Uncured[chip]
	old := find(m.state.Repairs, chip)
	known := old.GetKind() == pb.BlockCause_BLOCK_CAUSE_BUDGET
	m.setMark(chip, why, (known || tried || m.spentAll(chip)) && ill(h) && !m.casualty(h))
	if mark := find(m.state.Repairs, chip); mark != nil {
		// A state that has seen no reset end has inherited its spends, and cannot tell that they worked.
		mark.Relapsed = !tried && (old.GetRelapsed() || !known && m.state.Last != nil)
	}
}

// markSound is for a chip that is not faulty. While it is absent, nothing shows that it is any better.
func (m *Machine) markSound(h *pb.ChipHealth) {
	chip := h.GetChip().GetId()
	if old := m.mark(chip); old == nil || !h.GetAbsent() {
		m.clearMark(chip)
	} else if npu.IsolatedByPerson(h) {
		m.setMark(chip, causeOf(old), false)
	}
}

// heldMark is the kind of the marks that holds make.
const heldMark = pb.BlockCause_BLOCK_CAUSE_OTHER_RESET

// markHeld marks a chip that a hold keeps out of service, unless another reset may yet bring it back.
// It reports whether the chip's mark is the hold's to decide.
func (m *Machine) markHeld(h *pb.ChipHealth) bool {
	chip := h.GetChip().GetId()
	switch {
	case slices.Contains(m.held((*hold).GetStuck), chip):
		m.setMark(chip, block(heldMark, "a reset call on its group will not end"), true)
		return true
	case slices.Contains(m.unbooted(), chip) && (!faulty(h) || !ailing(h) && m.hopeless(h) == nil):
		// While a look at it is due, it may be about to be found booted.
		if m.holdsAt > m.now.Elapsed && !m.behind(chip) && slices.Contains(m.held(m.overdue), chip) {
			m.setMark(chip, block(heldMark, "it has not booted since its group was reset"), true)
		}
		return true
	case m.mark(chip).GetKind() == heldMark:
		m.clearMark(chip)
	}
	return false
}
