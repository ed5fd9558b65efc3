package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// A reset that fails can leave its whole group off the bus, so that every member looks faulty.
// This file keeps the later resets, and the call for a person, with the chip that began it.

// blame notes how a reset has left its group.
func (m *Machine) blame(info *pb.Reset, outcome pb.Outcome) {
	for _, chip := range members(info) {
		if outcome == pb.Outcome_OUTCOME_SUCCEEDED {
			delete(m.mem.Uncured, chip)
		} else if outcome != pb.Outcome_OUTCOME_ABORTED {
			m.mem.Uncured[chip] = info.GetChip()
		}
	}
}

// culprit returns the other chip whose reset failed and left this one ill, as long as it is ill too.
func (m *Machine) culprit(chip uint32) (uint32, bool) {
	lead, ok := m.mem.Uncured[chip]
	return lead, ok && lead != chip && ill(m.health(lead))
}

// casualty reports whether all that is wrong with a chip is that another's reset took it off the bus.
func (m *Machine) casualty(h *pb.ChipHealth) bool {
	_, blamed := m.culprit(h.GetChip().GetId())
	return blamed && slices.Equal(ailmentOf(h).codes, []uint64{uint64(npu.CodeDropped)})
}

// yields reports whether a chip leaves the next reset of its group to the culprit, which is waiting for it too.
func (m *Machine) yields(chip uint32) bool {
	lead, blamed := m.culprit(chip)
	w := m.waits[lead]
	return blamed && w != nil && slices.Contains(w.group, chip) && w.refusal.GetCause() != pb.BlockCause_BLOCK_CAUSE_DRIVER_HEALTHY
}
