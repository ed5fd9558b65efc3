package history

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const allReadable = "every chip can be read again"

// Items returns what one entry says by itself; nothing if it is only bookkeeping. A kind of fact gets its words here.
// The start of a reset, each hook and its end are separate items here, which a [Reading] joins.
func Items(e *pb.JournalEntry) (items []Item) {
	f := e.GetFact()
	it := Item{Node: f.GetNode(), Sequence: e.GetSequence(), Time: status.Exact(stamp.From(f.GetStamp()).Wall)}
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		for _, event := range body.Faults.GetEvents() {
			items = append(items, fault(it, event))
		}
		return items
	case *pb.Fact_Escalated:
		raised := body.Escalated
		it.Escalation = new(status.ReasonFrom(words.Lang{}, raised.GetReason(), raised.GetFrequency(), raised.GetDuration()))
		it.Kind, it.Chip, it.Text = KindEscalation, chip(raised.GetChip()), escalation(it.Escalation)
		it = ofPart(it, raised)
	case *pb.Fact_PartChanged:
		it = partChanged(it, body.PartChanged)
	case *pb.Fact_PartNews:
		it = partNews(it, body.PartNews)
	case *pb.Fact_VnpusGone:
		it.Kind, it.Chip, it.Text = KindVNPU, chip(body.VnpusGone.GetChip()), words.Lang{}.VNPUsGone(body.VnpusGone)
	case *pb.Fact_Released:
		it.Release = new(status.ReleaseFrom(words.Lang{}, body.Released.GetRelease()))
		it.Kind, it.Chip, it.Text = KindRelease, chip(body.Released.GetChip()), release(body.Released.GetRelease())
	case *pb.Fact_Burst:
		return bursts(it, body.Burst)
	case *pb.Fact_Maintenance:
		it = maintenance(it, body.Maintenance)
	case *pb.Fact_DrainStep:
		it = drain(it, body.DrainStep)
	case *pb.Fact_ResetBlocked:
		if it.Blocked = new(status.BlockFrom(words.Lang{}, body.ResetBlocked)); it.Blocked.Cause.Value == pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED {
			return nil
		}
		it.Kind, it.Chip, it.Text = KindBlocked, chip(body.ResetBlocked.GetChip()), "not reset: "+it.Blocked.Detail
	case *pb.Fact_ResetStarted:
		r := status.ResetFrom(words.Lang{}, body.ResetStarted.GetInfo())
		it.Kind, it.Chip, it.Reset = KindReset, &r.Chip, &Reset{r, []Hook{}}
		it.Text = fmt.Sprintf("reset started on a group of %d; tokens left: %d", len(r.Group), r.TokensLeft)
	case *pb.Fact_ResetFinished:
		r := status.FinishedFrom(words.Lang{}, body.ResetFinished)
		it.Kind, it.Chip, it.Reset, it.Text = KindReset, &r.Chip, &Reset{r, []Hook{}}, words.Because("reset "+r.Outcome.Words(), r.Error)
	case *pb.Fact_Reboot:
		it.Kind, it.Text = KindReboot, cmp.Or(body.Reboot.GetDetail(), "reboot "+words.Enum(body.Reboot.GetStage(), "REBOOT_STAGE_"))
	case *pb.Fact_HookRan:
		it = hook(it, body.HookRan, stamp.From(f.GetStamp()).Wall)
	case *pb.Fact_OrderDropped:
		o := status.OpenOrderFrom(words.Lang{}, body.OrderDropped.GetOpen())
		it.Kind, it.Chip, it.Text = KindCommand, &o.Chip, "the reset that "+cmp.Or(o.Who, "unknown")+" ordered was not made: "+body.OrderDropped.GetDetail()
		it.Command = &Command{ID: o.ID, Action: "reset", Who: o.Who, Why: o.Why, Dropped: body.OrderDropped.GetDetail()}
	case *pb.Fact_Command:
		if body.Command.GetRenew() != nil {
			return nil
		}
		it = command(it, f.GetId(), body.Command)
	case *pb.Fact_Policy:
		it = policy(it, body.Policy)
	case *pb.Fact_CheckStarted:
		it = checkStarted(it, body.CheckStarted.GetOccasion())
	case *pb.Fact_CheckChanged:
		it = checkChanged(it, body.CheckChanged)
	case *pb.Fact_HeldBack:
		it = heldBack(it, body.HeldBack)
	case *pb.Fact_Brake:
		return brake(it, body.Brake)
	case *pb.Fact_SwitchesObserved:
		return switchFaults(it, body.SwitchesObserved)
	case *pb.Fact_SwitchesJudged:
		it = switchVerdict(it, body.SwitchesJudged.GetHealth())
	case *pb.Fact_Blindness:
		return blindness(it, body.Blindness)
	default:
		return nil
	}
	return []Item{it}
}

func chip(id uint32) *npu.ChipID { return new(npu.ChipID(id)) }

func fault(it Item, e *pb.FaultEvent) Item {
	code, verb := npu.Code(e.GetCode()), "occurred"
	switch e.GetAssertion() {
	case pb.Assertion_ASSERTION_RECOVER:
		verb = "recovered"
	case pb.Assertion_ASSERTION_NOTICE:
		verb = "came and went"
	case pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_UNSPECIFIED:
	}
	it.Kind, it.Chip, it.Time, it.Text = KindFault, chip(e.GetChip()), status.Exact(stamp.From(e.GetStamp()).Wall), "fault "+code.String()+" "+verb
	it.Fault = &Fault{
		Code: code.String(), Event: status.Of(e.GetAssertion()), Count: uint64(e.GetRepeats()) + 1,
		TraceID: tracespan.Context(e.GetTraceparent()).TraceID(), code: code, driverText: e.GetText(),
	}
	if it.Fault.Occurred() && it.Fault.Count > 1 {
		it.Text += fmt.Sprintf(" %d times", it.Fault.Count)
	}
	return it
}

func escalation(r *status.Reason) string {
	text := "raised to " + r.Level.String()
	if r.Isolates() {
		text = "isolated"
	}
	switch {
	case r.Adopted:
		return text + ", as the ConfigMap said"
	case r.Rule == nil:
		return words.Because(text+" by "+r.Who, r.Why)
	case r.Kind == status.ByFrequency:
		return byFrequency(text, r)
	}
	return fmt.Sprintf("%s: %s lasted over %s", text, r.Code, words.Seconds(r.Rule.FaultTimeoutSeconds))
}

func release(r *pb.Release) string {
	text := "released from " + r.GetReason().GetLevel().Label()
	switch r.GetKind() {
	case pb.ReleaseKind_RELEASE_KIND_AUTO, pb.ReleaseKind_RELEASE_KIND_UNSPECIFIED:
		if r.GetWithdrawn() {
			return "no longer at " + r.GetReason().GetLevel().Label() + ": taken back, as " + r.GetWhy()
		}
		return text + ": quiet for " + words.Seconds(r.GetReason().GetReleaseAfterSeconds())
	case pb.ReleaseKind_RELEASE_KIND_MANUAL:
		return words.Because(text+" by "+r.GetWho(), r.GetWhy())
	case pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED:
		return text + ": the rule for " + r.GetReason().GetSpelling() + " was " + answer.PolicyChange(r.GetReason())
	case pb.ReleaseKind_RELEASE_KIND_SET_ASIDE:
		return "no longer at " + r.GetReason().GetLevel().Label() + ": " + cmp.Or(r.GetWhy(), "the node has another product now, so the old chip's reason is set aside")
	}
	return text
}

func hook(it Item, ran *pb.HookRan, ended time.Time) Item {
	took := time.Duration(ran.GetDurationNanos())
	h := &Hook{
		ResetID: ran.GetResetId(), OccasionID: ran.GetOccasion().GetId(), Hook: status.Of(ran.GetHook()), Plugin: ran.GetPlugin(), Outcome: status.Of(ran.GetOutcome()),
		Error: ran.GetError(), Output: ran.GetOutput(), Started: status.Exact(ended.Add(-took)), Finished: it.Time, Took: took,
	}
	it.Kind, it.Hook, it.Text = KindHook, h, words.Because(fmt.Sprintf("%s of %s: %s", h.Hook, h.Plugin, h.Outcome.Words()), h.Error)
	if about := ran.GetOccasion(); len(about.GetChips()) > 0 { // a reset's hook is on its reset's line
		it.Chip = chip(about.GetChip())
	}
	return it
}

func command(it Item, id string, c *pb.Command) Item {
	out := &Command{ID: id, Action: strings.TrimPrefix(fact.KindOfCommand(c).Subject, "command."), Who: c.GetWho(), Why: c.GetWhy()}
	what := "a command that this version does not know,"
	switch order := c.GetAction().(type) {
	case *pb.Command_Release_:
		what, it.Chip, out.AllLevels = "release", chip(order.Release.GetChip()), order.Release.GetAllLevels()
		if code := order.Release.GetCode(); code != 0 {
			out.Code = npu.Code(code).String()
			what += " from " + out.Code
		}
	case *pb.Command_Check_:
		if what, it.Chip = "check", chip(order.Check.GetChip()); order.Check.GetRelease() != nil {
			what, out.AllLevels = "release upon a check", order.Check.GetRelease().GetAllLevels()
		}
	case *pb.Command_Isolate_:
		what, it.Chip = "isolation", chip(order.Isolate.GetChip())
	case *pb.Command_Forget_:
		what, it.Chip = "forgetting", chip(order.Forget.GetChip())
	case *pb.Command_Dismiss_:
		what, it.Chip = "dismissal of its lost vNPUs", chip(order.Dismiss.GetChip())
	case *pb.Command_Maintain_:
		what, out.Seconds = maintainWords(order.Maintain), order.Maintain.GetSeconds()
		it.about(order.Maintain.GetChips())
	case *pb.Command_Reset_:
		if what, it.Chip, out.Seconds = "reset", chip(order.Reset_.GetChip()), order.Reset_.GetWaitSeconds(); order.Reset_.GetOverBudget() {
			what += " over the budget"
		}
	case *pb.Command_Pause_:
		if what, out.Seconds = "pause of resets", order.Pause.GetSeconds(); out.Seconds > 0 {
			what += " for " + words.Seconds(out.Seconds)
		}
	case *pb.Command_Resume_:
		what = "end of the pause"
	}
	it.Kind, it.Command, it.Text = KindCommand, out, words.Because(what+" ordered by "+cmp.Or(out.Who, "unknown"), out.Why)
	return it
}

func policy(it Item, p *pb.Policy) Item {
	it.Kind, it.Policy = KindPolicy, &Policy{pick.Each(p.GetProblems(), status.ProblemFrom)}
	it.Text = fmt.Sprintf("policy loaded: %s, %s", words.Count(len(p.GetTable().GetEntries()), "code"),
		words.Count(len(p.GetRules().GetFrequency())+len(p.GetRules().GetDuration()), "rule"))
	if n := len(p.GetProblems()); n > 0 {
		it.Text += ", " + words.Count(n, "problem")
	}
	return it
}

func blindness(it Item, b *pb.Blindness) (items []Item) {
	it.Kind = KindBlindness
	switch {
	case b.GetDriver() != "":
		it.Text = "the driver is out of reach: " + b.GetDriver()
		return []Item{it}
	case len(b.GetChips()) == 0:
		it.Text = allReadable
		return []Item{it}
	}
	for _, c := range b.GetChips() {
		it.Chip, it.Text = chip(c.GetChip()), "cannot be read: "+c.GetCause()
		items = append(items, it)
	}
	return items
}
