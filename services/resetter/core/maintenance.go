package core

import (
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maintained is the guard for a chip that is in maintenance, or whose reset would take such a chip down.
// It names the maintenance that lasts longest. A reset that a person orders does not ask it.
func (m *Machine) maintained(h *pb.ChipHealth) *pb.ResetBlocked {
	longest := h
	for _, member := range h.GetChip().GetResetGroup() {
		if other := m.health(member); other.GetMaintenance().GetUntilMs() > longest.GetMaintenance().GetUntilMs() {
			longest = other
		}
	}
	order := longest.GetMaintenance()
	if order == nil {
		return nil
	}
	what := words.Save("it is in maintenance by %s", order.GetWho())
	if longest != h {
		what = words.Save("%s, which would go down with it, is in maintenance by %s", longest.GetChip().GetName(), order.GetWho())
	}
	b := blockFor(pb.BlockCause_BLOCK_CAUSE_MAINTENANCE, words.Because(what, order.GetWhy()))
	b.UntilMs = order.GetUntilMs()
	return b
}
