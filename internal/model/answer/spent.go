package answer

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// spentStep is the step of a chip that has used its last release, at whatever level its rule holds it; nothing for any other.
func (n Node) spentStep(h *pb.ChipHealth) Next {
	r := pick.First(h.GetReasons(), (*pb.Reason).GetForGood)
	if r == nil {
		return Next{}
	}
	what := words.Msg("have it replaced: %s came back after %s in 30 days, and its rule allows no more")
	if npu.Code(r.GetCode()).Network() {
		what = "have it, or its cable or port, replaced: %s came back after %s in 30 days, and its rule allows no more"
	}
	x := n.theirs(StepReplace, what, r.GetSpelling(), Releases(n.Lang, r.GetPast().GetAutomaticReleases()))
	if npu.Code(r.GetCode()).KeepsOut(r.GetLevel()) && !h.GetUnhealthy() { // its job may finish
		return blameless(x)
	}
	return x
}
