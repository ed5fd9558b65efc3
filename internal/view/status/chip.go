package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type chipBuilder struct {
	node     *Node
	policy   *pb.Policy
	resetter *pb.ResetterState
	usage    *pb.Usage
	doubts   []*pb.Doubt // the soonest to lapse first
	withheld map[npu.ChipID]offer.Why
}

func (b chipBuilder) chip(h *pb.ChipHealth) Chip {
	id := h.GetChip().GetId()
	c := Chip{
		ID: chipID(id), Name: h.GetChip().GetName(), Card: h.GetChip().GetCardId(), Group: each(h.GetChip().GetResetGroup(), chipID),
		NoGroup: h.GetChip().GetNoGroupCause(), State: b.state(h), Unhealthy: h.GetUnhealthy(), Level: h.GetLevel().Label(),
		NetworkUnhealthy: h.GetNetworkUnhealthy(), NetworkLevel: h.GetNetworkLevel().Label(),
		Absent: h.GetAbsent(), Blind: h.GetBlind(), IsolationID: h.GetIsolationId(),
		Faults: each(h.GetFaults(), b.fault), Progress: b.progress(h), Holders: []Holder{},
		Releases: each(h.GetReleases(), ReleaseFrom), Tokens: tokensFrom(b.resetter.GetBudget().GetChips()[id]),
	}
	c.Reasons = each(h.GetReasons(), func(r *pb.Reason) Reason {
		out := ReasonFrom(r, ruleFor(b.policy.GetRules().GetFrequency(), r.GetCode()), ruleFor(b.policy.GetRules().GetDuration(), r.GetCode()))
		out.Release = b.outlook(h, r)
		return out
	})
	c.Release = lastOutlook(c.Reasons)
	if why, withheld := b.withheld[c.ID]; withheld {
		c.Withheld = &Withholding{Slug(why.Cause, "WITHHOLD_CAUSE_"), why.Detail}
	} else if i := slices.IndexFunc(b.doubts, func(d *pb.Doubt) bool { return d.GetChip() == id }); i >= 0 && !c.Unhealthy {
		c.WithheldAt = Millis(b.doubts[i].GetLapses().GetWallNanos() / int64(time.Millisecond))
	}

	holders := slices.Clone(b.usage.GetHolders())
	for _, blocked := range b.resetter.GetBlocked() {
		holders = append(holders, blocked.GetHolders()...) // only the resetter knows of processes
		if blocked.GetChip() == id {
			c.Blocked = new(BlockFrom(blocked))
		}
	}
	for _, holder := range each(holders, holderFrom) {
		if holder.Chip == c.ID && !slices.Contains(c.Holders, holder) {
			c.Holders = append(c.Holders, holder)
		}
	}
	for _, mark := range b.resetter.GetRepairs() {
		if mark.GetChip() == id {
			c.Repair = &Repair{Cause: Slug(mark.GetKind(), "BLOCK_CAUSE_"), Detail: mark.GetCause()}
		}
	}
	return c
}

func (b chipBuilder) state(h *pb.ChipHealth) State {
	switch {
	case slices.Contains(b.resetter.GetResetting(), h.GetChip().GetId()):
		return Resetting
	case h.GetIsolationId() != "":
		return Isolated
	case h.GetAbsent():
		return Absent
	case h.GetUnhealthy():
		return Unhealthy
	case h.GetBlind() != "":
		return Blind
	case b.withheld[chipID(h.GetChip().GetId())] != offer.Why{}:
		return Withheld
	case h.GetLevel() == pb.Level_LEVEL_PRE_SEPARATE_NPU:
		return Draining
	case h.GetLevel() == pb.Level_LEVEL_SUB_HEALTH_FAULT || h.GetNetworkUnhealthy():
		return Degraded
	}
	return Healthy
}

func ruleFor[R interface{ GetCodes() []uint64 }](rules []R, code uint64) (none R) {
	for _, r := range rules {
		if slices.Contains(r.GetCodes(), code) {
			return r
		}
	}
	return none
}

func (b chipBuilder) fault(f *pb.Fault) Fault {
	return Fault{
		Code: f.GetSpelling(), Level: f.GetLevel().Label(), Network: npu.Code(f.GetCode()).Network(), Unhealthy: f.GetUnhealthy(),
		Since: Millis(f.GetSinceMs()), TraceID: tracespan.Context(f.GetTraceparent()).TraceID(),
		Rule: durationRule(ruleFor(b.policy.GetRules().GetDuration(), f.GetCode())),
	}
}

func (b chipBuilder) progress(h *pb.ChipHealth) []Progress {
	list := []Progress{}
	for _, p := range h.GetProgress() {
		rule := frequencyRule(ruleFor(b.policy.GetRules().GetFrequency(), p.GetCode()))
		if rule == nil {
			continue
		}
		// A snapshot is saved only on change, so some of its occurrences may have left the window since.
		from := b.node.Time.Add(-time.Duration(rule.WindowSeconds) * time.Second)
		counted := slices.DeleteFunc(each(p.GetOccurrencesMs(), Millis), from.After)
		if len(counted) > 0 {
			list = append(list, Progress{
				Code: b.spelling(p.GetCode()), Occurrences: counted, Rule: *rule,
				Text: fmt.Sprintf("%d of %d in %s", len(counted), rule.Times, words.Seconds(rule.WindowSeconds)),
			})
		}
	}
	toGo := func(p Progress) int { return int(p.Rule.Times) - len(p.Occurrences) }
	slices.SortStableFunc(list, func(a, b Progress) int { return cmp.Compare(toGo(a), toGo(b)) })
	return list
}

// spelling keeps the leading zeros of the code table, as the upgrader does.
func (b chipBuilder) spelling(code uint64) string {
	for _, e := range b.policy.GetTable().GetEntries() {
		if e.GetCode() == code {
			return fmt.Sprintf("%0*X", e.GetDigits(), code)
		}
	}
	return codeText(code)
}

func (b chipBuilder) outlook(h *pb.ChipHealth, r *pb.Reason) *Outlook {
	due := Millis(r.GetReleaseDueMs())
	if r.ReleaseAfterSeconds == nil {
		return &Outlook{Obstacle: NeedsPerson, Detail: "only a person can release it"}
	}
	for _, f := range h.GetFaults() {
		// A chip that is off the bus lists no codes, so none of them is known to be absent.
		if due.IsZero() && (r.GetCode() == 0 || r.GetCode() == f.GetCode() || npu.Code(f.GetCode()) == npu.CodeDropped) {
			return &Outlook{Obstacle: FaultActive, Detail: f.GetSpelling() + " is still active"}
		}
	}
	switch {
	case b.node.Stale != "":
		return &Outlook{Due: due, Obstacle: ServiceDown, Detail: b.node.Stale}
	case h.GetAbsent():
		return &Outlook{Due: due, Obstacle: Unreadable, Detail: "the driver does not list the chip"}
	case h.GetBlind() != "":
		return &Outlook{Due: due, Obstacle: Unreadable, Detail: "the chip cannot be read"}
	case due.IsZero():
		return &Outlook{Obstacle: Unreadable, Detail: "the chip has yet to be seen without the fault"}
	}
	return &Outlook{Due: due}
}

// lastOutlook picks the reason that will stand longest.
func lastOutlook(reasons []Reason) (last *Outlook) {
	rank := func(o *Outlook) int {
		switch {
		case o.Obstacle == NeedsPerson:
			return 2
		case o.Due.IsZero():
			return 1
		}
		return 0
	}
	for _, r := range reasons {
		if last == nil || cmp.Or(cmp.Compare(rank(r.Release), rank(last)), r.Release.Due.Compare(last.Due)) > 0 {
			last = r.Release
		}
	}
	return last
}
