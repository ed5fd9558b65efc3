package answer

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// tryStep is for a chip whose check asks for a try. It goes by what the resetter says of that try.
func (n Node) tryStep(h *pb.ChipHealth) Next {
	c := h.GetCheck()
	try := pick.First(n.Resetter.GetChecks(), func(t *pb.CheckTry) bool { return t.GetTryId() == c.GetTryId() })
	if try != nil {
		return n.stepOfTry(try)
	}
	// The two services do not speak in the same moment, at either end of a try.
	since := stamp.Millis(max(c.GetSinceMs(), c.GetChangedMs()))
	if c.GetRunning() {
		return n.turn(since, Longest, n.ours(StepCheck, "its check is under way"), blameless(n.inspect("find out why its check does not end")))
	}
	return n.patiently(since, n.ours(StepCheck, "its check is about to start"), n.inspect("find out why the resetter does not start its check"))
}

func (n Node) stepOfTry(try *pb.CheckTry) Next {
	switch end := stamp.Millis(try.GetUntilMs()); {
	case try.GetEnded():
		return n.patiently(end, n.ours(StepCheck, "its check is over, and the plugin has yet to leave the chips"), n.inspect("find out why the chips are still locked for its check"))
	case try.GetStartedMs() != 0:
		return n.patiently(end, n.ours(StepCheck, "its check is under way"), n.inspect("find out why its check does not end"))
	}
	b := try.GetBlocked()
	since, end := stamp.Millis(b.GetSinceMs()), stamp.Millis(b.GetUntilMs())
	waiting, stuck := n.ours(StepCheck, "its check waits, as %s", n.Lang.Saved(b.GetDetail())), n.theirs(StepInspect, "clear the way for its check: %s", n.Lang.Saved(b.GetDetail()))
	switch cause := b.GetCause(); {
	case cause == pb.BlockCause_BLOCK_CAUSE_CHECK && end.IsZero(): // between two of a long queue
		return n.turn(since, Longest, waiting, stuck)
	case cause == pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED:
		return n.patiently(since, n.ours(StepCheck, "its check is about to start"), n.inspect("find out why the resetter does not start its check"))
	case cause == pb.BlockCause_BLOCK_CAUSE_DRY_RUN, cause == pb.BlockCause_BLOCK_CAUSE_UNKNOWN_GROUP:
		return n.turn(since, Grace, waiting, n.theirs(StepRelease, "check it by other means, and release it: %s", n.Lang.Saved(b.GetDetail())))
	case cause == pb.BlockCause_BLOCK_CAUSE_IN_USE:
		x := n.ours(StepDrain, "its check waits for the chips to be free: %s", n.Lang.Saved(b.GetDetail()))
		x.At = end
		return n.turn(end, 0, x, n.theirs(StepDrain, "end or move the jobs that its check waits for, as nobody is evicted for one: %s", n.Lang.Saved(b.GetDetail())))
	case cause == pb.BlockCause_BLOCK_CAUSE_OTHER_RESET: // which may first have to wait for its group
		return n.turn(since, Longest, waiting, stuck)
	case cause == pb.BlockCause_BLOCK_CAUSE_MAINTENANCE:
		waiting.Step = StepWait
		return n.until(cmp.Or(end, since), waiting, stuck)
	}
	return n.patiently(cmp.Or(end, since), waiting, stuck)
}

// heldForCheckStep is for a sound chip that a check needs idle. The checked chip may itself be one, once it owes nothing more.
func (n Node) heldForCheckStep(h *pb.ChipHealth, d *pb.Drain) Next {
	x := n.stepOfTry(pick.First(n.Resetter.GetChecks(), func(t *pb.CheckTry) bool { return t.GetChip() == d.GetChip() }))
	if d.GetChip() == h.GetChip().GetId() {
		return blameless(x)
	}
	return n.share(npu.FindChip(n.Health, d.GetChip()), x)
}

// orDeferred hands a step of npuguard's to a person once plugins have put the group's reset off for too long.
// It stays theirs through each further try, so that they are called once.
func (n Node) orDeferred(h *pb.ChipHealth, x Next) Next {
	d := pick.First(n.Resetter.GetDeferrals(), func(d *pb.Deferral) bool { return slices.Contains(d.GetGroup(), h.GetChip().GetId()) })
	if x.By != ByNpuguard || d.GetUntilMs() < d.GetSinceMs()+Patience.Milliseconds() {
		return x
	}
	return n.patiently(stamp.Millis(d.GetSinceMs()), x, n.inspect("find out why the plugin %s keeps putting its reset off", d.GetPlugin()))
}
