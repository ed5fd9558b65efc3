package answer

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// soundStep is for a chip against which the verdict has nothing that keeps it out.
func (n Node) soundStep(h *pb.ChipHealth) Next {
	if npu.OutWithCard(h) { // and the verdict does not show why
		return n.patiently(n.troubleSince(h), n.ours(StepWait, "it returns with the other chip of its card"), blameless(n.inspect("find out why its card is out")))
	}
	why, withheld := n.Withheld[npu.ChipID(h.GetChip().GetId())]
	var lapsed time.Time
	if d := pick.First(n.Doubts, func(d *pb.Doubt) bool { return d.GetChip() == h.GetChip().GetId() }); d.GetLapses() != nil {
		lapsed = wall(stamp.From(d.GetLapses()))
	}
	// A step that calls for a person does not depend on what a reader withholds, so that all readers agree on it.
	var own Next
	if own = n.linkStep(h); h.GetBlind() != "" && !own.CallsPerson {
		own = n.blindStep(h, lapsed)
	}
	if own.CallsPerson || !withheld {
		return own
	}
	x := n.patiently(lapsed, n.ours(StepWait, "it is offered again once its health is confirmed"), blameless(n.inspect("find out why %s", n.Lang.Saved(why.Detail))))
	switch why.Cause {
	case pb.WithholdCause_WITHHOLD_CAUSE_HELD:
		x = n.heldStep(h)
	case pb.WithholdCause_WITHHOLD_CAUSE_CONFIGMAP:
		x = blameless(n.theirs(StepInspect, "edit ManuallySeparateNPU in this node's ConfigMap: replace each item that is not understood with its chip's name, or delete it"))
	case pb.WithholdCause_WITHHOLD_CAUSE_VNPU:
		x = blameless(n.theirs(StepInspect, splitStep(h.GetChip())))
	case pb.WithholdCause_WITHHOLD_CAUSE_FLAGS:
		x = Next{Step: StepInspect, By: ByPerson, Text: n.Lang.Saved(why.Detail)}
	case pb.WithholdCause_WITHHOLD_CAUSE_DRIVER:
		if h.GetBlind() != "" {
			x = own
		}
	case pb.WithholdCause_WITHHOLD_CAUSE_DETECTOR, pb.WithholdCause_WITHHOLD_CAUSE_UPGRADER, pb.WithholdCause_WITHHOLD_CAUSE_BUS,
		pb.WithholdCause_WITHHOLD_CAUSE_DISK, pb.WithholdCause_WITHHOLD_CAUSE_MAINTENANCE, pb.WithholdCause_WITHHOLD_CAUSE_CHECK,
		pb.WithholdCause_WITHHOLD_CAUSE_UNSPECIFIED:
	}
	x.Changes = sooner(x.Changes, own.Changes)
	return x
}

func splitStep(chip *pb.Chip) words.Msg {
	switch {
	case chip.GetVnpusUnknown():
		return "see whether npu-smi can list its vNPUs"
	case chip.GetVnpus() == 0:
		return "make its vNPUs again with npu-smi, or dismiss them to have it offered whole"
	}
	return "destroy its vNPUs with npu-smi, and make any that you need from a known template"
}

// heldStep goes by the drain, and not by the step of the chip that it is for, which may be another by now.
func (n Node) heldStep(h *pb.ChipHealth) Next {
	d := pick.First(n.Resetter.GetDrains(), func(d *pb.Drain) bool {
		return d.GetHoldLapses() != nil && slices.Contains(d.GetGroup(), h.GetChip().GetId())
	})
	if d.GetCheck() {
		return n.heldForCheckStep(h, d)
	}
	x, other := n.drainStep(d), npu.FindChip(n.Health, d.GetChip())
	if b := n.blocked(other); b.GetCause() == pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT || b.GetCause() == pb.BlockCause_BLOCK_CAUSE_DEFERRED {
		x = n.orDeferred(other, n.blockedStep(other, nil, b))
	}
	if d.GetChip() == h.GetChip().GetId() { // a person ordered its reset
		return blameless(x)
	}
	return n.share(other, x)
}

// blindStep counts from the fallback if the upgrader does not say since when the chip cannot be read.
func (n Node) blindStep(h *pb.ChipHealth, fallback time.Time) Next {
	// The driver answers for neither chip of a card while one is off the bus.
	if other := pick.First(n.Health.GetChips(), func(o *pb.ChipHealth) bool {
		return o.GetChip().GetCardId() == h.GetChip().GetCardId() && npu.Dropped(o) && ill(o) && !npu.Dropped(h)
	}); other != nil {
		return n.share(other, n.ownStep(other))
	}
	return n.patiently(cmp.Or(stamp.Millis(h.GetUnseenSinceMs()), fallback), n.ours(StepWait, "the driver may yet answer for it"),
		n.inspect("find out why it cannot be read: %s", n.Lang.Saved(h.GetBlind())))
}

// linkStep is for a chip that still takes jobs. Its link is a person's at once, but may come back by itself for a while.
func (n Node) linkStep(h *pb.ChipHealth) Next {
	if f := pick.First(h.GetFaults(), func(f *pb.Fault) bool { return npu.Code(f.GetCode()).Network() && h.GetNetworkUnhealthy() }); f != nil {
		return n.patiently(stamp.Millis(f.GetSinceMs()), blameless(n.checkLink(f.GetSpelling())), n.checkLink(f.GetSpelling()))
	}
	return Next{}
}

func (n Node) checkLink(code string) Next { return n.inspect(CheckLink, code) }

// CheckLink is the step for a fault of a chip's link, whose code is its argument.
const CheckLink words.Msg = "check its cable, its optical module and the switch port: %s is a fault of its link"
