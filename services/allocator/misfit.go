package allocator

import (
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// misfit says how the allocator's flags differ from the detector's, which made the inventory. It is empty if they agree.
func (c Config) misfit(inventory *pb.Inventory) string {
	const mixed = "the detector has --mixed-insert (-use310PMixedInsert), which does not work with the allocator's "
	switch {
	case inventory == nil:
		return ""
	case inventory.GetMixedInsert() && c.DRA:
		return mixed + "--allocation=dra: give both the same flags"
	case inventory.GetMixedInsert() && c.Volcano:
		return mixed + "--volcano (-volcanoType): drop one of them"
	}
	return c.Asked.Unmet(inventory)
}

// withMisfit withholds every chip while the flags differ. Pods keep what they have, and the books go on.
func (s *service) withMisfit(doubts []*pb.Doubt) []*pb.Doubt {
	why := s.cfg.misfit(s.ledger.Inventory())
	if why != s.misfit && why != "" {
		s.sh.Log.Error("no chip is offered, and faults are still handled", "cause", why)
	}
	if s.misfit = why; why == "" {
		return doubts
	}
	return pick.Each(s.ledger.Health().GetChips(), func(h *pb.ChipHealth) *pb.Doubt {
		return &pb.Doubt{Chip: h.GetChip().GetId(), Cause: pb.WithholdCause_WITHHOLD_CAUSE_FLAGS, Withheld: true, Detail: why}
	})
}
