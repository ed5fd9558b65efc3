package answer

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// wornOut is the step of a chip that has no more pages to retire; nothing for any other. That alone keeps no job from
// it: a retired page is out of use, and the policy says what follows from the driver's own code for having no more.
func (n Node) wornOut(h *pb.ChipHealth) Next {
	pages := h.GetWear().GetRetiredPages()
	if pages < npu.ReplacePages || npu.IsolatedByPerson(h) {
		return Next{}
	}
	x := n.theirs(StepReplace, "have it replaced: it has retired %d memory pages", pages)
	if !h.GetUnhealthy() {
		x.Text = n.Lang.F("%s, though that alone keeps no job from it", x.Text)
	}
	return x
}

// awaitsHub is the answer for a part that has just turned up, and is out for no other cause.
func (n Node) awaitsHub() Answer {
	return n.out(Withheld, "", n.Lang.T("it is a new part, and the hub is asked whether it has a record"), "it is offered once the hub has answered, or has had 30s to")
}
