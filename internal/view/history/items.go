package history

import (
	"cmp"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Items returns what one entry says by itself, in English; nothing if it is only bookkeeping.
// The start of a reset, each hook and its end are separate items here, which a [Reading] joins.
func Items(e *pb.JournalEntry) []Item { return itemsIn(words.Lang{}, e) }

// itemsIn is where a kind of fact gets its words.
func itemsIn(l words.Lang, e *pb.JournalEntry) (items []Item) {
	f := e.GetFact()
	it := Item{Node: f.GetNode(), Sequence: e.GetSequence(), Time: status.Exact(stamp.From(f.GetStamp()).Wall)}
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		for _, event := range body.Faults.GetEvents() {
			items = append(items, fault(l, it, event))
		}
		return items
	case *pb.Fact_Escalated:
		raised := body.Escalated
		it.Escalation = new(status.ReasonFrom(l, raised.GetReason(), raised.GetFrequency(), raised.GetDuration()))
		it.Kind, it.Chip, it.Text = KindEscalation, chip(raised.GetChip()), escalation(l, it.Escalation)
		it = ofPart(l, it, raised)
	case *pb.Fact_PartChanged:
		it = partChanged(l, it, body.PartChanged)
	case *pb.Fact_PartNews:
		it = partNews(l, it, body.PartNews)
	case *pb.Fact_VnpusGone:
		it.Kind, it.Chip, it.Text = KindVNPU, chip(body.VnpusGone.GetChip()), l.VNPUsGone(body.VnpusGone)
	case *pb.Fact_Released:
		it.Release = new(status.ReleaseFrom(l, body.Released.GetRelease()))
		it.Kind, it.Chip, it.Text = KindRelease, chip(body.Released.GetChip()), release(l, body.Released.GetRelease())
	case *pb.Fact_Burst:
		return bursts(l, it, body.Burst)
	case *pb.Fact_Maintenance:
		it = maintenance(l, it, body.Maintenance)
	case *pb.Fact_DrainStep:
		it = drain(l, it, body.DrainStep)
	case *pb.Fact_ResetBlocked:
		if it.Blocked = new(status.BlockFrom(l, body.ResetBlocked)); it.Blocked.Cause.Value == pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED {
			return nil
		}
		it.Kind, it.Chip, it.Text = KindBlocked, chip(body.ResetBlocked.GetChip()), l.F("not reset: %s", it.Blocked.Detail)
	case *pb.Fact_ResetStarted:
		r := status.ResetFrom(l, body.ResetStarted.GetInfo())
		it.Kind, it.Chip, it.Reset = KindReset, &r.Chip, &Reset{r, []Hook{}}
		it.Text = l.F("reset started on a group of %d; resets left: %d", len(r.Group), r.TokensLeft)
	case *pb.Fact_ResetFinished:
		r := status.FinishedFrom(l, body.ResetFinished)
		it.Kind, it.Chip, it.Reset = KindReset, &r.Chip, &Reset{r, []Hook{}}
		it.Text = l.Because(l.F("reset %s", l.Enum(r.Outcome.Value, "OUTCOME_")), r.Error)
	case *pb.Fact_Reboot:
		it.Kind, it.Text = KindReboot, cmp.Or(l.Saved(body.Reboot.GetDetail()), l.F("reboot %s", l.Enum(body.Reboot.GetStage(), "REBOOT_STAGE_")))
	case *pb.Fact_HookRan:
		it = hook(l, it, body.HookRan, stamp.From(f.GetStamp()).Wall)
	case *pb.Fact_OrderDropped:
		o := status.OpenOrderFrom(l, body.OrderDropped.GetOpen())
		it.Kind, it.Chip = KindCommand, &o.Chip
		it.Text = l.F("the reset that %s ordered was not made: %s", cmp.Or(o.Who, l.T("unknown")), l.Saved(body.OrderDropped.GetDetail()))
		it.Command = &Command{ID: o.ID, Action: "reset", Who: o.Who, Why: o.Why, Dropped: body.OrderDropped.GetDetail()}
	case *pb.Fact_Command:
		if body.Command.GetRenew() != nil {
			return nil
		}
		it = command(l, it, f.GetId(), body.Command)
	case *pb.Fact_Policy:
		it = policy(l, it, body.Policy)
	case *pb.Fact_CheckStarted:
		it = checkStarted(l, it, body.CheckStarted.GetOccasion())
	case *pb.Fact_CheckChanged:
		it = checkChanged(l, it, body.CheckChanged)
	case *pb.Fact_HeldBack:
		it = heldBack(l, it, body.HeldBack)
	case *pb.Fact_Brake:
		return brake(l, it, body.Brake)
	case *pb.Fact_SwitchesObserved:
		return switchFaults(l, it, body.SwitchesObserved)
	case *pb.Fact_SwitchesJudged:
		it = switchVerdict(l, it, body.SwitchesJudged.GetHealth())
	case *pb.Fact_Blindness:
		return blindness(l, it, body.Blindness)
	default:
		return nil
	}
	return []Item{it}
}

func chip(id uint32) *npu.ChipID { return new(npu.ChipID(id)) }

func fault(l words.Lang, it Item, e *pb.FaultEvent) Item {
	code, count := npu.Code(e.GetCode()), uint64(e.GetRepeats())+1
	it.Kind, it.Chip, it.Time, it.Text = KindFault, chip(e.GetChip()), status.Exact(stamp.From(e.GetStamp()).Wall), faultWords(l, e.GetAssertion(), code, count)
	it.Fault = &Fault{
		Code: code.String(), Event: status.Of(e.GetAssertion()), Count: count,
		TraceID: tracespan.Context(e.GetTraceparent()).TraceID(), code: code, driverText: e.GetText(),
	}
	return it
}

func faultWords(l words.Lang, event pb.Assertion, code npu.Code, count uint64) string {
	switch {
	case event == pb.Assertion_ASSERTION_RECOVER:
		return l.F("fault %s recovered", code)
	case event == pb.Assertion_ASSERTION_NOTICE && count > 1:
		return l.F("fault %s came and went %d times", code, count)
	case event == pb.Assertion_ASSERTION_NOTICE:
		return l.F("fault %s came and went", code)
	case count > 1:
		return l.F("fault %s occurred %d times", code, count)
	}
	return l.F("fault %s occurred", code)
}

func escalation(l words.Lang, r *status.Reason) string {
	text := l.F("raised to %s", r.Level)
	if r.Isolates() {
		text = l.T("isolated")
	}
	switch {
	case r.Adopted:
		return l.F("%s, as the ConfigMap said", text)
	case r.Rule == nil:
		return l.Because(l.F("%s by %s", text, r.Who), r.Why)
	case r.Kind == status.ByFrequency:
		return byFrequency(l, text, r)
	}
	return l.F("%s: %s lasted over %s", text, r.Code, l.Seconds(r.Rule.FaultTimeoutSeconds))
}

func release(l words.Lang, r *pb.Release) string {
	was := r.GetReason()
	level := was.GetLevel().Label()
	text := l.F("released from %s", level)
	switch r.GetKind() {
	case pb.ReleaseKind_RELEASE_KIND_AUTO, pb.ReleaseKind_RELEASE_KIND_UNSPECIFIED:
		if r.GetWithdrawn() {
			return l.F("no longer at %s: taken back, as %s", level, l.Saved(r.GetWhy()))
		}
		return l.F("%s: quiet for %s", text, l.Seconds(was.GetReleaseAfterSeconds()))
	case pb.ReleaseKind_RELEASE_KIND_MANUAL:
		return l.Because(l.F("%s by %s", text, r.GetWho()), r.GetWhy())
	case pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED:
		if was.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
			return l.F("%s: the rule for %s was lowered", text, was.GetSpelling())
		}
		return l.F("%s: the rule for %s was removed", text, was.GetSpelling())
	case pb.ReleaseKind_RELEASE_KIND_SET_ASIDE:
		return l.F("no longer at %s: %s", level, cmp.Or(l.Saved(r.GetWhy()), l.T("the node has another product now, so what stood against the old chip is set aside")))
	}
	return text
}

func hook(l words.Lang, it Item, ran *pb.HookRan, ended time.Time) Item {
	took := time.Duration(ran.GetDurationNanos())
	h := &Hook{
		ResetID: ran.GetResetId(), OccasionID: ran.GetOccasion().GetId(), Hook: status.Of(ran.GetHook()), Plugin: ran.GetPlugin(), Outcome: status.Of(ran.GetOutcome()),
		Error: ran.GetError(), Output: ran.GetOutput(), Started: status.Exact(ended.Add(-took)), Finished: it.Time, Took: took,
	}
	it.Kind, it.Hook, it.Text = KindHook, h, l.Because(h.Brief(l), h.Error)
	if about := ran.GetOccasion(); len(about.GetChips()) > 0 { // a reset's hook is on its reset's line
		it.Chip = chip(about.GetChip())
	}
	return it
}

func command(l words.Lang, it Item, id string, c *pb.Command) Item {
	out := &Command{ID: id, Action: strings.TrimPrefix(fact.KindOfCommand(c).Subject, "command."), Who: c.GetWho(), Why: c.GetWhy()}
	what := l.T("a command that this version does not know,")
	switch order := c.GetAction().(type) {
	case *pb.Command_Release_:
		what, it.Chip, out.AllLevels = l.T("release"), chip(order.Release.GetChip()), order.Release.GetAllLevels()
		if code := order.Release.GetCode(); code != 0 {
			out.Code = npu.Code(code).String()
			what = l.F("release from %s", out.Code)
		}
	case *pb.Command_Check_:
		if what, it.Chip = l.T("check"), chip(order.Check.GetChip()); order.Check.GetRelease() != nil {
			what, out.AllLevels = l.T("release upon a check"), order.Check.GetRelease().GetAllLevels()
		}
	case *pb.Command_Isolate_:
		what, it.Chip = l.T("isolation"), chip(order.Isolate.GetChip())
	case *pb.Command_Forget_:
		what, it.Chip = l.T("forgetting"), chip(order.Forget.GetChip())
	case *pb.Command_Dismiss_:
		what, it.Chip = l.T("dismissal of its lost vNPUs"), chip(order.Dismiss.GetChip())
	case *pb.Command_Maintain_:
		what, out.Seconds = maintainWords(l, order.Maintain), order.Maintain.GetSeconds()
		it.about(order.Maintain.GetChips())
	case *pb.Command_Reset_:
		if what, it.Chip, out.Seconds = l.T("reset"), chip(order.Reset_.GetChip()), order.Reset_.GetWaitSeconds(); order.Reset_.GetOverBudget() {
			what = l.T("reset over the budget")
		}
	case *pb.Command_Pause_:
		if what, out.Seconds = l.T("pause of resets"), order.Pause.GetSeconds(); out.Seconds > 0 {
			what = l.F("pause of resets for %s", l.Seconds(out.Seconds))
		}
	case *pb.Command_Resume_:
		what = l.T("end of the pause")
	}
	it.Kind, it.Command, it.Text = KindCommand, out, l.Because(l.F("%s ordered by %s", what, cmp.Or(out.Who, l.T("unknown"))), out.Why)
	return it
}

func policy(l words.Lang, it Item, p *pb.Policy) Item {
	it.Kind, it.Policy = KindPolicy, &Policy{pick.Each(p.GetProblems(), status.ProblemFrom)}
	codes, rules := len(p.GetTable().GetEntries()), len(p.GetRules().GetFrequency())+len(p.GetRules().GetDuration())
	counts := []string{l.N(codes, "%d code", "%d codes", codes), l.N(rules, "%d rule", "%d rules", rules)}
	if n := len(p.GetProblems()); n > 0 {
		counts = append(counts, l.N(n, "%d problem", "%d problems", n))
	}
	it.Text = l.F("policy loaded: %s", l.List(counts))
	return it
}

func blindness(l words.Lang, it Item, b *pb.Blindness) (items []Item) {
	it.Kind = KindBlindness
	switch {
	case b.GetDriver() != "":
		it.Text = l.F("the driver is out of reach: %s", l.Saved(b.GetDriver()))
		return []Item{it}
	case len(b.GetChips()) == 0:
		it.Text, it.allReadable = l.T("every chip can be read again"), true
		return []Item{it}
	}
	for _, c := range b.GetChips() {
		it.Chip, it.Text = chip(c.GetChip()), l.F("cannot be read: %s", l.Saved(c.GetCause()))
		items = append(items, it)
	}
	return items
}
