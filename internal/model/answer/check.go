package answer

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Checking reports whether a check is what the chip is at: a try is wanted or runs, or nothing else keeps it out.
func Checking(h *pb.ChipHealth) bool {
	k := h.GetCheck()
	if k == nil || k.GetGivenUp() || ill(h) || h.GetAbsent() {
		return false
	}
	return k.GetTryId() != "" || k.GetCause() == pb.CheckCause_CHECK_CAUSE_ORDER ||
		h.GetMaintenance() == nil && !slices.ContainsFunc(reasonsOut(h), func(r *pb.Reason) bool { return !r.GetAwaitsCheck() })
}

// outForCheck reports whether nothing but a check makes the chip unhealthy.
func outForCheck(h *pb.ChipHealth) bool { return h.GetLife().GetStage() == pb.Stage_STAGE_CHECKING }

func (n Node) byCheck(k *pb.Check) Answer {
	switch {
	case k.GetGivenUp():
		return n.out(Check, "", n.notPassed(k), "it is not tried again")
	case k.GetFailures() > 0:
		return n.out(Check, "", n.notPassed(k), "it returns once it has passed")
	}
	return n.out(Check, "", n.Lang.F("it must pass a check, as %s", n.Lang.CheckCause(k)), "it returns once it has passed")
}

func (n Node) notPassed(k *pb.Check) string {
	if k.GetFailures() == 1 {
		return n.Lang.Because(n.Lang.T("it did not pass its check"), n.Lang.Saved(k.GetError()))
	}
	return n.Lang.Because(n.Lang.F("it did not pass its check in %d tries", k.GetFailures()), n.Lang.Saved(k.GetError()))
}

// unproven is why no time of return can be promised where a check comes first.
func (n Node) unproven(h *pb.ChipHealth) string {
	if h.GetCheck() == nil && len(n.Health.GetCheckers().GetPlugins()) == 0 {
		return ""
	}
	return n.Lang.T("it must pass a check once its quiet time has ended")
}

// checkAfter is the step of a chip whose release window ends in a check.
func (n Node) checkAfter(h *pb.ChipHealth, due time.Time) Next {
	if retry := stamp.Millis(h.GetCheck().GetRetryMs()); retry.After(due) {
		due = retry
	}
	x := n.until(due, n.ours(StepCheck, "it is checked once its quiet time has ended"), n.inspect("find out why its check is overdue"))
	if n.known(h, due) != "" || n.trouble(h, due) != "" {
		x.At = time.Time{}
	}
	return x
}

// checkStep is given the step that cures the chip, and returns nothing unless the check comes before that or ends it.
func (n Node) checkStep(h *pb.ChipHealth, cure Next) (x Next) {
	switch k := h.GetCheck(); {
	case k.GetGivenUp() && !cure.Calls(StepReboot) && !cure.Calls(StepReplace): // a reboot may bring back its neighbours
		if x = n.theirs(StepReplace, "have it replaced: %s", n.notPassed(k)); !k.GetJudged() {
			x = n.theirs(StepInspect, "find out why no plugin could judge it, and then check it again: %s", n.notPassed(k))
		}
		x.Changes = cure.Changes
		return x
	case cure.Step != "" || !Checking(h):
		return Next{}
	}
	if x = n.owedStep(h); !h.GetUnhealthy() { // nothing shows that it is at fault
		return blameless(x)
	}
	return x
}

func (n Node) owedStep(h *pb.ChipHealth) Next {
	k := h.GetCheck()
	switch since := stamp.Millis(k.GetChangedMs()); {
	case k.GetTryId() != "":
		return n.tryStep(h)
	case len(n.Health.GetCheckers().GetPlugins()) == 0:
		return n.turn(since, Grace, n.ours(StepWait, "it owes a check, and no plugin lists the hook Check now"),
			n.theirs(StepRelease, "release it, or list the hook Check for a plugin again: it owes a check that none can make"))
	case h.GetBlind() != "":
		return n.blindStep(h, since)
	case k.GetRetryMs() != 0:
		return n.until(stamp.Millis(k.GetRetryMs()), n.ours(StepCheck, "it is tried again, as %s", n.notPassed(k)), n.inspect("find out why its check is overdue"))
	default:
		return n.patiently(since, n.ours(StepCheck, "it is checked once its group's reset has ended"), n.inspect("find out why its check is not asked for"))
	}
}
