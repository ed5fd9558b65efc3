package answer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// faultStep is for a chip that an active fault keeps out, and that no reset has failed for good.
func (n Node) faultStep(h *pb.ChipHealth, f *pb.Fault) Next {
	if b := n.blocked(h); b != nil {
		return n.orderedOr(h, b, n.blockedStep(h, f, b))
	}
	if !f.GetLevel().Restartable() {
		return n.incurableStep(h, f)
	}
	return n.patiently(n.troubleSince(h), n.ours(StepWait, "the resetter has yet to judge it"), n.inspect("find out why the resetter does not judge it"))
}

// orderedOr goes by a person's open order where that passes what blocks the automatic reset.
// A step that says that no reset will do stays, so that no request for a reboot is withdrawn for an order.
func (n Node) orderedOr(h *pb.ChipHealth, b *pb.ResetBlocked, x Next) Next {
	order := pick.First(n.Resetter.GetOrders(), func(o *pb.OpenOrder) bool { return slices.Contains(o.GetGroup(), h.GetChip().GetId()) })
	passed := slices.Contains([]pb.BlockCause{
		pb.BlockCause_BLOCK_CAUSE_PAUSED, pb.BlockCause_BLOCK_CAUSE_MAINTENANCE, pb.BlockCause_BLOCK_CAUSE_BUDGET, pb.BlockCause_BLOCK_CAUSE_DEFERRED,
	}, b.GetCause())
	off := b.GetCause() == pb.BlockCause_BLOCK_CAUSE_DISABLED && (x.Step == StepReset || x.Step == StepWait)
	if order == nil || !passed && !off {
		return x
	}
	if d := n.drain(h); d != nil && order.GetBlocked().GetCause() == pb.BlockCause_BLOCK_CAUSE_IN_USE {
		return n.drainStep(d)
	}
	waiting := n.ours(StepWait, "its reset has been ordered, and starts when nothing is in the way")
	waiting.Changes = x.Changes // it may turn into a reboot
	return n.until(stamp.Millis(order.GetUntilMs()), waiting, x)
}

// incurableStep is for a fault at a level that no reset treats.
func (n Node) incurableStep(h *pb.ChipHealth, f *pb.Fault) Next {
	check := n.offBusOr(h, n.theirs(StepInspect, "have it checked: no reset treats %s, and it stays out while that is active", f.GetSpelling()))
	if !h.GetUnhealthy() { // PreSeparateNPU lets the job finish, and so must a repair
		check = blameless(n.theirs(StepInspect, "let its job finish, and then have it checked: no reset treats %s", f.GetSpelling()))
	}
	if n.repairMark(h) != nil {
		return check
	}
	return n.turn(stamp.Millis(max(f.GetSinceMs(), releasedMs(h))), Grace, n.ours(StepWait, "no reset treats %s, which may yet end by itself", f.GetSpelling()), check)
}

// offBusOr is for a chip on which no reset can be tried.
func (n Node) offBusOr(h *pb.ChipHealth, x Next) Next {
	if f := npu.Drop(h); f != nil && !n.running(h) {
		return n.rebootIfGone(h, stamp.Millis(f.GetSinceMs()), x, n.Lang.T("it is off the bus, and no reset can be tried"))
	}
	return x
}

func (n Node) blockedStep(h *pb.ChipHealth, f *pb.Fault, b *pb.ResetBlocked) Next {
	since, end := stamp.Millis(cmp.Or(b.GetSinceMs(), n.troubleSinceMs(h))), stamp.Millis(b.GetUntilMs())
	waiting := n.ours(StepWait, "its reset waits, as %s", n.Lang.Saved(b.GetDetail()))
	stuck := n.theirs(StepInspect, "clear the way for its reset: %s", n.Lang.Saved(b.GetDetail()))
	overdue := n.inspect("find out why the resetter has not reset it")
	mayEnd := n.ours(StepWait, "%s may yet end by itself", f.GetSpelling())
	switch b.GetCause() {
	case pb.BlockCause_BLOCK_CAUSE_LEVEL:
		return n.incurableStep(h, f)
	case pb.BlockCause_BLOCK_CAUSE_DISABLED:
		if !slices.ContainsFunc(faultsOut(h), func(f *pb.Fault) bool { return f.GetLevel().Restartable() }) {
			return n.incurableStep(h, f)
		}
		reset := n.offBusOr(h, n.theirs(StepReset, "reset it by hand: automatic resets are off"))
		if n.repairMark(h) != nil { // the fault has lasted for more than a moment
			return reset
		}
		return n.turn(since, Grace, mayEnd, reset)
	case pb.BlockCause_BLOCK_CAUSE_DRY_RUN:
		return n.offBusOr(h, n.theirs(StepReset, "reset it by other means, or start npuguard without --dry-run"))
	case pb.BlockCause_BLOCK_CAUSE_UNKNOWN_GROUP:
		return n.turn(since, Grace, mayEnd, n.offBusOr(h, n.theirs(StepReset, "drain the node, and reset it by other means: %s", n.Lang.Saved(b.GetDetail()))))
	case pb.BlockCause_BLOCK_CAUSE_BUDGET:
		return n.until(cmp.Or(end, since), n.ours(StepReset, "it is reset when the reset budget allows another"), overdue)
	case pb.BlockCause_BLOCK_CAUSE_PAUSED:
		if waiting.Text = n.Lang.T("its reset waits for the pause to end"); !end.IsZero() {
			return n.until(end, waiting, overdue)
		}
		since = stamp.Millis(max(cmp.Or(b.GetSinceMs(), n.troubleSinceMs(h)), n.Resetter.GetPause().GetSinceMs())) // it may have replaced one that had an end
		stuck.Text = n.Lang.T("end the pause, or reset it by hand: resets are paused with no end")
	case pb.BlockCause_BLOCK_CAUSE_MAINTENANCE:
		return n.until(cmp.Or(end, since), n.ours(StepWait, "its reset waits for the maintenance in its group to end"), overdue)
	case pb.BlockCause_BLOCK_CAUSE_IDLE_WAIT:
		return n.until(cmp.Or(end, since), n.ours(StepReset, "it is reset if its group stays idle"), overdue)
	case pb.BlockCause_BLOCK_CAUSE_DEFERRED:
		return n.until(cmp.Or(end, since), n.ours(StepReset, "its reset is tried again, as %s", n.Lang.Saved(b.GetDetail())), overdue)
	case pb.BlockCause_BLOCK_CAUSE_CHECK:
		since = cmp.Or(end, since)
	case pb.BlockCause_BLOCK_CAUSE_IN_USE:
		return n.busyStep(h, b)
	case pb.BlockCause_BLOCK_CAUSE_USAGE_UNKNOWN:
		waiting.Text, stuck = n.Lang.T("its reset waits until it can be told whether its group is in use"), n.offBusOr(h, stuck)
	case pb.BlockCause_BLOCK_CAUSE_DRIVER_HEALTHY:
		stuck.Text = n.Lang.F("have it checked: %s stays active, and the driver calls the chip healthy", f.GetSpelling())
	case pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, pb.BlockCause_BLOCK_CAUSE_FLEET_LIMIT:
		waiting = n.ours(StepReset, "it is reset in its turn, as %s", n.Lang.Saved(b.GetDetail()))
	case pb.BlockCause_BLOCK_CAUSE_HUB_UNREACHABLE:
		waiting.Text = n.Lang.T("its reset waits for the hub")
		stuck.Text = n.Lang.T("bring back the hub, or this node's link to it: under the fleet's limit no reset starts without it")
	case pb.BlockCause_BLOCK_CAUSE_STALE_HEALTH, pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED:
	}
	return n.patiently(since, waiting, stuck)
}

// busyStep is for a chip whose group is in use.
func (n Node) busyStep(h *pb.ChipHealth, b *pb.ResetBlocked) Next {
	if d := n.drain(h); d != nil {
		return n.drainStep(d)
	}
	// Nothing frees a group for a reset that could not start.
	since := cmp.Or(b.GetSinceMs(), n.troubleSinceMs(h))
	budget := n.Resetter.GetBudget()
	for _, tokens := range append(pick.Each(h.GetChip().GetResetGroup(), func(id uint32) *pb.ResetBudget_Tokens { return budget.GetChips()[id] }), budget.GetNode()) {
		if tokens.GetLeft() == 0 {
			since = max(since, tokens.GetNextMs())
		}
	}
	return n.patiently(stamp.Millis(since), n.ours(StepWait, "its reset waits for the jobs on its group to end"), n.givenUp(nil))
}

// givenUp leaves a busy group to a person. It may have had no drain.
func (n Node) givenUp(d *pb.Drain) Next {
	return n.theirs(StepDrain, "end or move the jobs on its group, so that it can be reset%s", n.evictionObstacles(d))
}

func (n Node) evictionObstacles(d *pb.Drain) string {
	if len(d.GetObstacles()) == 0 {
		return ""
	}
	return n.Lang.F("; nobody is evicted: %s", n.Lang.Clauses(pick.Each(d.GetObstacles(), n.evictionObstacle)...))
}

func (n Node) drainStep(d *pb.Drain) Next {
	if d.GetGivenUp() {
		return n.givenUp(d)
	}
	obstacles := n.evictionObstacles(d)
	x := n.ours(StepDrain, "its reset waits for the jobs on its group to end")
	switch {
	case len(d.GetEvicted()) > 0 && obstacles == "":
		x.Text = n.Lang.T("its reset waits for the evicted pods to end")
	case d.GetEvictMs() != 0 && obstacles == "":
		x.Text = n.Lang.T("its group is held, and the pods that stay on it are evicted")
		if evict := stamp.Millis(d.GetEvictMs()); n.Now.Before(evict) {
			x.At, x.Changes = evict, evict
			return x
		}
	case d.GetHoldLapses() != nil:
		x.Text = n.Lang.F("its group is held until the jobs on it end%s", obstacles)
	}
	return n.until(stamp.Millis(d.GetUntilMs()), x, n.givenUp(d))
}

func (n Node) evictionObstacle(o *pb.EvictionObstacle) string {
	if o.GetPod() == "" || strings.Contains(o.GetDetail(), o.GetPod()) {
		return n.Lang.Saved(o.GetDetail())
	}
	return n.Lang.Because(o.GetPod(), n.Lang.Saved(o.GetDetail()))
}
