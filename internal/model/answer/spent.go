package answer

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// spentStep is the step of a chip that has used its last release, at whatever level its rule holds it; nothing for any other.
func spentStep(h *pb.ChipHealth) Next {
	r := pick.First(h.GetReasons(), (*pb.Reason).GetForGood)
	if r == nil {
		return Next{}
	}
	what := "it"
	if npu.Code(r.GetCode()).Network() {
		what = "it, or its cable or port,"
	}
	x := theirs(StepReplace, "have "+what+" replaced: "+r.GetSpelling()+" came back after "+
		words.Count(r.GetPast().GetAutomaticReleases(), "automatic release")+" in 30 days, and its rule allows no more")
	if npu.Code(r.GetCode()).KeepsOut(r.GetLevel()) && !h.GetUnhealthy() { // its job may finish
		return blameless(x)
	}
	return x
}
