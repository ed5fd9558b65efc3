package words

import (
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// WouldBe says what a reason that is held back would do, such as "isolation for 80E18005".
func (l Lang) WouldBe(r *pb.Reason) string {
	if r.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
		return l.F("isolation for %s", r.GetSpelling())
	}
	return l.F("rise to %s for %s", r.GetLevel().Label(), r.GetSpelling())
}

// HeldBack says what the fleet's limit did to a chip's isolation.
func (l Lang) HeldBack(h *pb.HeldBack) string {
	if h.GetDropped() != "" {
		return l.F("held-back %s dropped: %s", l.WouldBe(h.GetReason()), l.Saved(h.GetDropped()))
	}
	return l.F("%s held back by the fleet's isolation limit", l.WouldBe(h.GetReason()))
}
