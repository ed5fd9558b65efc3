package answer

import (
	"cmp"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// cure is the step that ends a chip's fault, or brings it back on the bus; nothing if it needs neither.
func (n Node) cure(h *pb.ChipHealth) Next {
	if other := n.culprit(h); other != nil {
		if x := n.cure(other); x.Step != "" {
			return n.share(other, x)
		}
	}
	x := n.orDeferred(h, n.ownCure(h))
	for _, f := range faultsOut(h) {
		x = n.atLongest(h, f, x)
	}
	return x
}

// atLongest ends a round of waits of which each is too short to use up the patience.
func (n Node) atLongest(h *pb.ChipHealth, f *pb.Fault, x Next) Next {
	b := n.blocked(h)
	planned := (b.GetCause() == pb.BlockCause_BLOCK_CAUSE_PAUSED || b.GetCause() == pb.BlockCause_BLOCK_CAUSE_MAINTENANCE) && b.GetUntilMs() != 0
	if x.By != ByNpuguard || planned || n.Resetter.GetReboots().GetStarting() {
		return x
	}
	then := n.theirs(StepInspect, "have it checked, or clear the way for its reset: %s has been active for a day", f.GetSpelling())
	if b.GetCause() == pb.BlockCause_BLOCK_CAUSE_IN_USE {
		then = n.givenUp(n.drain(h))
	}
	return n.turn(stamp.Millis(max(f.GetSinceMs(), releasedMs(h))), Longest, x, then)
}

func (n Node) ownCure(h *pb.ChipHealth) Next {
	mark, fault := n.repairMark(h), worst(faultsOut(h))
	switch {
	case n.rebootsOf(h).outlived && (fault != nil || h.GetAbsent() || n.fenced(h) && !n.running(h)):
		return n.reboot(h, "")
	// These two marks outlast later tries, so that a request for a reboot is not withdrawn for each.
	case mark.GetKind() == pb.BlockCause_BLOCK_CAUSE_OTHER_RESET:
		return n.reboot(h, n.Lang.Saved(mark.GetCause()))
	case mark.GetRelapsed() && fault != nil && !n.running(h): // resets work on it, so a reboot would do no more
		how := words.Msg("have it checked: it has spent its resets, and falls ill again after each")
		if n.rebootsOf(h).tried {
			how = "have it checked: it has spent its resets, and has fallen ill again since the reboot"
		}
		return n.offBusOr(h, n.theirs(StepInspect, how))
	case n.resetsFailed(h) && (fault != nil || h.GetAbsent() || n.fenced(h)):
		return n.reboot(h, n.Lang.T("its resets are spent, and have not cured it"))
	case n.running(h) && (fault == nil || mark.GetKind() != pb.BlockCause_BLOCK_CAUSE_LEVEL):
		return n.runningStep()
	case h.GetAbsent():
		return n.absentStep(h)
	case fault != nil:
		return n.faultStep(h, fault)
	case n.fenced(h):
		return n.patiently(n.troubleSince(h), n.ours(StepWait, "it may yet boot"), n.reboot(h, n.Lang.T("it has not booted since its group was reset")))
	case h.GetTenure().GetAwaited() && len(reasonsOut(h)) == 0:
		return n.patiently(n.troubleSince(h), n.ours(StepWait, "the hub may have a record of its part"), blameless(n.inspect("find out why it still waits for the hub")))
	case h.GetUnhealthy() && !npu.OutWithCard(h) && !outForCheck(h) && len(reasonsOut(h)) == 0: // by something that only a later upgrader knows
		level := h.GetLevel().Label()
		return n.patiently(n.troubleSince(h), n.ours(StepWait, "it stands at %s", level), n.inspect("find out why it stands at %s", level))
	}
	return Next{}
}

func (n Node) absentStep(h *pb.ChipHealth) Next {
	x := n.ours(StepWait, "the driver may yet find it")
	if n.repairMark(h) != nil { // nothing shows that it is any better
		x = n.theirs(StepInspect, "have it checked: it was faulty, and now the driver does not find it")
	}
	if n.running(h) {
		return x
	}
	return n.rebootIfGone(h, stamp.Millis(cmp.Or(h.GetUnseenSinceMs(), h.GetLife().GetSinceMs())), x, n.Lang.T("the driver does not find it"))
}

// culprit returns the neighbour that took this chip down, if nothing else is wrong with it.
// That one is in turn only ever the casualty of a chip whose resets have failed, so there is no circle.
func (n Node) culprit(h *pb.ChipHealth) *pb.ChipHealth {
	down := npu.Dropped(h) || h.GetAbsent() || n.fenced(h)
	if !down || n.resetsFailed(h) || slices.ContainsFunc(faultsOut(h), func(f *pb.Fault) bool { return npu.Code(f.GetCode()) != npu.CodeDropped }) {
		return nil
	}
	// Nobody is called for a chip that a person took out, so it cannot stand in for another.
	suspects := pick.All(n.Health.GetChips(), func(o *pb.ChipHealth) bool {
		id := o.GetChip().GetId()
		return id != h.GetChip().GetId() && slices.Contains(h.GetChip().GetResetGroup(), id) && o.GetMaintenance() == nil && !npu.IsolatedByPerson(o)
	})
	reset := n.Resetter.GetCurrent()
	if last := n.Resetter.GetLast(); !n.running(h) {
		outcome := last.GetResult().GetOutcome()
		if reset = last.GetInfo(); outcome == pb.Outcome_OUTCOME_SUCCEEDED || outcome == pb.Outcome_OUTCOME_ABORTED {
			reset = nil
		}
	}
	return cmp.Or(pick.First(suspects, n.resetsFailed), pick.First(suspects, func(o *pb.ChipHealth) bool {
		return reset != nil && reset.GetChip() == o.GetChip().GetId() && (npu.Dropped(o) || o.GetAbsent() || n.fenced(o))
	}))
}

// runningStep counts from the last step that ended, as each has its own limit.
func (n Node) runningStep() Next {
	since := n.Resetter.GetCurrent().GetStartedMs()
	for _, s := range n.Resetter.GetSteps() {
		since = max(since, s.GetStartedMs()+s.GetDurationNanos()/1e6)
	}
	// The longest step, a boot, may be given as much as the patience.
	return n.turn(stamp.Millis(since), Patience+Grace, n.ours(StepReset, "the reset is under way"), n.inspect("find out why its reset does not end"))
}

// releaseStep is for a chip that only a reason with a release window keeps out. It may have a cure, as part of a reset.
func (n Node) releaseStep(h *pb.ChipHealth, r *pb.Reason, o *pb.Outlook, cure Next) Next {
	obstacle := Obstacle(n.Lang, o)
	waiting := n.ours(StepWait, "it is not released while %s", obstacle)
	switch o.GetObstacle() {
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSPECIFIED:
		if n.unproven(h) != "" {
			return cmp.Or(cure, n.checkAfter(h, stamp.Millis(o.GetDueMs())))
		}
		x := n.until(stamp.Millis(o.GetDueMs()), n.ours(StepRelease, "its quiet time has yet to end"), n.inspect("find out why its release is overdue"))
		if x.By == ByNpuguard && !x.At.IsZero() {
			x.At = n.For(h).Returns // a time is told only where it can be promised
		}
		return cmp.Or(cure, x)
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_FAULT_ACTIVE:
		return n.lingerStep(h, lingering(h, o), cmp.Or(cure, waiting))
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_BLIND:
		return cmp.Or(cure, n.blindStep(h, n.troubleSince(h)))
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_NEEDS_PERSON, pb.ReleaseObstacle_RELEASE_OBSTACLE_ABSENT, pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSEEN,
		pb.ReleaseObstacle_RELEASE_OBSTACLE_CHECK:
	}
	return cmp.Or(cure, n.patiently(stamp.Millis(max(n.troubleSinceMs(h), r.GetUpgradeTimeMs())), waiting, n.inspect("find out why %s", obstacle)))
}

// lingering is the fault that keeps a release window from beginning; nil if none does.
func lingering(h *pb.ChipHealth, o *pb.Outlook) *pb.Fault {
	return pick.First(h.GetFaults(), func(f *pb.Fault) bool { return o.GetFault() != "" && f.GetSpelling() == o.GetFault() })
}

// lingerStep is for a fault that is too mild to keep the chip out, and keeps its release window from beginning.
func (n Node) lingerStep(h *pb.ChipHealth, f *pb.Fault, waiting Next) Next {
	last := n.Resetter.GetLast()
	outlasted := covers(last.GetInfo(), h) && last.GetFinishedMs() > f.GetSinceMs() && last.GetResult().GetOutcome() != pb.Outcome_OUTCOME_ABORTED
	if b := n.blocked(h); b != nil && b.GetCause() != pb.BlockCause_BLOCK_CAUSE_LEVEL && !n.running(h) {
		if waiting = n.blockedStep(h, f, b); !outlasted {
			return waiting
		}
	} else if n.running(h) && !outlasted {
		return waiting
	}
	then := n.theirs(StepInspect, "have it checked: %s stays active, so it is not released", f.GetSpelling())
	if npu.Code(f.GetCode()).Network() {
		then = n.checkLink(f.GetSpelling())
	}
	return n.patiently(stamp.Millis(max(f.GetSinceMs(), h.GetLife().GetSinceMs())), waiting, then)
}
