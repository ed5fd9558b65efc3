package status

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type chipBuilder struct {
	node     *Node
	policy   *pb.Policy
	resetter *pb.ResetterState
	usage    *pb.Usage
	doubts   []*pb.Doubt // the soonest to lapse first
	answers  answer.Node
}

func (b chipBuilder) chip(h *pb.ChipHealth) Chip {
	id, l := h.GetChip().GetId(), b.node.Lang
	if h.GetLife() == nil { // an upgrader from before life cycles, which publishes no outlook either
		h = proto.CloneOf(h)
		npu.Foresee(h)
	}
	c := Chip{
		ID: chipID(id), Name: h.GetChip().GetName(), Card: h.GetChip().GetCardId(), Group: List(h.GetChip().GetResetGroup(), chipID),
		NoGroup: l.Saved(h.GetChip().GetNoGroupCause()), State: b.state(h), Unhealthy: h.GetUnhealthy(), Level: Of(h.GetLevel()),
		NetworkUnhealthy: h.GetNetworkUnhealthy(), NetworkLevel: Of(h.GetNetworkLevel()),
		Absent: h.GetAbsent(), Blind: l.Saved(h.GetBlind()), IsolationID: h.GetIsolationId(), WithCard: npu.OutWithCard(h), Release: b.outlook(h.GetOutlook()),
		Answer: b.answers.For(h), Flaps: answer.Flaps(l, h, b.node.Time),
		Faults: List(h.GetFaults(), b.fault), Progress: b.progress(h), Holders: []Holder{}, HeldBack: HeldBackFrom(l, h.GetHeldBack()),
		Releases: List(h.GetReleases(), worded(l, ReleaseFrom)), Tokens: tokensFrom(b.resetter.GetBudget().GetChips()[id]),
		Maintenance: maintenanceFrom(h.GetMaintenance()),
	}
	c.Probation, c.staged = b.probation(h), stamp.Millis(h.GetLife().GetSinceMs())
	c.Check, c.LastCheck = CheckFrom(l, h.GetCheck()), CheckResultFrom(l, h.GetLastCheck())
	c.Part, c.Wear = PartFrom(l, h.GetChip().GetPart(), h.GetTenure()), wearFrom(l, h.GetWear())
	c.Reasons = List(h.GetReasons(), func(r *pb.Reason) Reason {
		out := ReasonFrom(l, r, ruleFor(b.policy.GetRules().GetFrequency(), r.GetCode()), ruleFor(b.policy.GetRules().GetDuration(), r.GetCode()))
		out.Release = b.outlook(r.GetOutlook())
		return out
	})
	if why, withheld := b.answers.Withheld[c.ID]; withheld {
		c.Withheld = &Withholding{Of(why.Cause), l.Saved(why.Detail)}
		c.lapsed = stampTime(pick.First(b.doubts, func(d *pb.Doubt) bool { return d.GetChip() == id && d.GetWithheld() }).GetLapses())
	} else if i := slices.IndexFunc(b.doubts, func(d *pb.Doubt) bool { return d.GetChip() == id }); i >= 0 && !c.Unhealthy {
		c.WithheldAt = stamp.Millis(b.doubts[i].GetLapses().GetWallNanos() / int64(time.Millisecond))
	}

	holders := slices.Clone(b.usage.GetHolders())
	for _, blocked := range b.resetter.GetBlocked() {
		holders = append(holders, blocked.GetHolders()...) // only the resetter knows of processes
		if blocked.GetChip() == id {
			c.Blocked = new(BlockFrom(l, blocked))
			c.Blocked.Until = b.node.ahead(c.Blocked.Until)
		}
	}
	for _, holder := range List(holders, holderFrom) {
		if holder.Chip == c.ID && !slices.Contains(c.Holders, holder) {
			c.Holders = append(c.Holders, holder)
		}
	}
	if c.UsedBy = c.Holders.Names(l); c.Flaps != "" {
		c.flapping = h.GetFlapping().GetSpelling()
	}
	if c.Next = b.answers.Next(h); c.Next.CallsPerson {
		mark := pick.First(b.resetter.GetRepairs(), func(m *pb.RepairMark) bool { return m.GetChip() == id })
		if c.Repair = (&Repair{Cause: Of(mark.GetKind()), Detail: c.Next.Text}); mark == nil && c.Blocked != nil {
			c.Repair.Cause = c.Blocked.Cause
		}
	}
	return c
}

func (b chipBuilder) state(h *pb.ChipHealth) State {
	switch why := b.answers.Withheld[chipID(h.GetChip().GetId())]; {
	case slices.Contains(b.resetter.GetResetting(), h.GetChip().GetId()):
		return Resetting
	case answer.Checking(h):
		return Checking
	case h.GetIsolationId() != "":
		return Isolated
	case h.GetAbsent():
		return Absent
	case h.GetUnhealthy():
		return Unhealthy
	case why.Cause == pb.WithholdCause_WITHHOLD_CAUSE_MAINTENANCE:
		return InMaintenance
	case h.GetBlind() != "":
		return Blind
	case why.Cause == pb.WithholdCause_WITHHOLD_CAUSE_HELD:
		return Held
	case why != offer.Why{}:
		return Withheld
	case h.GetLevel() == pb.Level_LEVEL_PRE_SEPARATE_NPU:
		return Draining
	case h.GetLevel() == pb.Level_LEVEL_SUB_HEALTH_FAULT || h.GetNetworkUnhealthy():
		return Degraded
	}
	return Healthy
}

func ruleFor[R interface{ GetCodes() []uint64 }](rules []R, code uint64) R {
	return pick.First(rules, func(r R) bool { return slices.Contains(r.GetCodes(), code) })
}

func (b chipBuilder) fault(f *pb.Fault) Fault {
	return Fault{
		Code: f.GetSpelling(), Level: Of(f.GetLevel()), Network: npu.Code(f.GetCode()).Network(), Unhealthy: f.GetUnhealthy(),
		Since: stamp.Millis(f.GetSinceMs()), TraceID: tracespan.Context(f.GetTraceparent()).TraceID(),
		Rule: durationRule(ruleFor(b.policy.GetRules().GetDuration(), f.GetCode())),
	}
}

func (b chipBuilder) progress(h *pb.ChipHealth) []Progress {
	list, l := []Progress{}, b.node.Lang
	for _, p := range h.GetProgress() {
		rule := frequencyRule(ruleFor(b.policy.GetRules().GetFrequency(), p.GetCode()))
		if rule == nil {
			continue
		}
		// A snapshot is saved only on change, so some of its occurrences may have left the window since.
		from := b.node.Time.Add(-time.Duration(rule.WindowSeconds) * time.Second)
		counted := slices.DeleteFunc(List(p.GetOccurrencesMs(), stamp.Millis), from.After)
		if len(counted) > 0 {
			list = append(list, Progress{
				Code: cmp.Or(p.GetSpelling(), codeText(p.GetCode())), Occurrences: counted, Rule: *rule,
				Text: l.F("%d of %d in %s", len(counted), rule.Times, l.Seconds(rule.WindowSeconds)),
			})
		}
	}
	toGo := func(p Progress) int { return int(p.Rule.Times) - len(p.Occurrences) }
	slices.SortStableFunc(list, func(a, b Progress) int { return cmp.Compare(toGo(a), toGo(b)) })
	return list
}

// outlook puts the upgrader's into words. It holds only while the services run that would act on it.
func (b chipBuilder) outlook(o *pb.Outlook) *Outlook {
	if o == nil {
		return nil
	}
	out := &Outlook{stamp.Millis(o.GetDueMs()), OtherObstacle, answer.Obstacle(b.node.Lang, o)}
	switch o.GetObstacle() {
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_NEEDS_PERSON:
		return &Outlook{Obstacle: NeedsPerson, Detail: out.Detail}
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_CHECK:
		return &Outlook{Obstacle: NeedsCheck, Detail: out.Detail}
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_FAULT_ACTIVE:
		return &Outlook{Obstacle: FaultActive, Detail: out.Detail}
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_ABSENT, pb.ReleaseObstacle_RELEASE_OBSTACLE_BLIND, pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSEEN:
		out.Obstacle = Unreadable
	case pb.ReleaseObstacle_RELEASE_OBSTACLE_UNSPECIFIED:
		out.Obstacle = NoObstacle
	}
	if out.Due = b.node.ahead(out.Due); out.Due.IsZero() && out.Obstacle == NoObstacle {
		out.Obstacle, out.Detail = Unreadable, b.node.Lang.T(answer.Overdue)
	}
	if b.node.Stale != "" {
		out.Obstacle, out.Detail = ServiceDown, b.node.Stale
	}
	return out
}

// Causes reports whether the chip's answer is about that reason.
func (c *Chip) Causes(r Reason) bool { return r.Text == c.Answer.Text }

// BlockedBy reports whether that is what holds the chip's reset back.
func (c *Chip) BlockedBy(cause pb.BlockCause) bool {
	return c.Blocked != nil && c.Blocked.Cause.Value == cause
}

// Resettable reports whether the chip's level calls for a reset, or the resetter has one in mind though the chip is isolated.
func (c *Chip) Resettable() bool {
	return c.Level.Value.Restartable() || c.Blocked != nil && !c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_LEVEL)
}
