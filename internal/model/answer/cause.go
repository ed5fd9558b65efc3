package answer

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (n Node) out(cause Cause, code, text string, wait words.Msg) Answer {
	return Answer{Cause: cause, Out: true, Code: code, Text: text, Wait: n.Lang.T(wait)}
}

// own returns what keeps the chip out on its own account; no cause if nothing does.
func (n Node) own(h *pb.ChipHealth) Answer {
	resetting, running, fault := n.fenced(h), n.running(h), worst(faultsOut(h))
	reason, outlook := npu.Longest(h, reasonsOut(h))
	switch obstacle := outlook.GetObstacle(); {
	case resetting && !running:
		return n.out(NotBack, "", n.Lang.T("it has not come back since its group was reset"), "it stays out until it has booted")
	case obstacle == pb.ReleaseObstacle_RELEASE_OBSTACLE_NEEDS_PERSON:
		return n.byReason(reason, outlook)
	case running:
		return n.out(Reset, "", n.Lang.T("it is being reset"), "it is judged again when the reset ends")
	case h.GetAbsent():
		return n.out(Absent, "", n.Lang.T("the driver does not list it, or has never answered for it"), "it stays out until the driver answers for it")
	case fault != nil && (reason == nil || outlook.GetFault() != fault.GetSpelling() || obstacle != pb.ReleaseObstacle_RELEASE_OBSTACLE_FAULT_ACTIVE):
		return n.out(Fault, fault.GetSpelling(), n.active(fault), "it stays out while that lasts")
	case reason != nil:
		return n.byReason(reason, outlook)
	case outForCheck(h):
		return n.byCheck(h.GetCheck())
	case h.GetTenure().GetAwaited():
		return n.awaitsHub()
	case h.GetUnhealthy() && !npu.OutWithCard(h): // by something that only a later upgrader knows
		return n.out(Fault, "", n.Lang.F("it stands at %s", h.GetLevel().Label()), "it stays out while that lasts")
	}
	return Answer{}
}

// worst prefers the earliest of equals.
func worst(faults []*pb.Fault) *pb.Fault {
	if len(faults) == 0 {
		return nil
	}
	return slices.MaxFunc(faults, func(a, b *pb.Fault) int { return a.GetLevel().Compare(b.GetLevel()) })
}

func (n Node) active(f *pb.Fault) string {
	return n.Lang.F("%s is active, at %s", f.GetSpelling(), f.GetLevel().Label())
}

func (n Node) byReason(r *pb.Reason, o *pb.Outlook) Answer {
	a := n.out(Rule, r.GetSpelling(), Reason(n.Lang, r), "")
	switch {
	case r.GetWho() != "":
		a.Cause = Person
	case r.GetCode() == 0:
		a.Cause = Listed
	}
	switch obstacle := Obstacle(n.Lang, o); {
	case obstacle == "":
		a.Returns = time.UnixMilli(o.GetDueMs()).UTC()
	case o.GetObstacle() == pb.ReleaseObstacle_RELEASE_OBSTACLE_NEEDS_PERSON:
		a.Wait, a.byHand = obstacle, true
	default:
		a.Wait = n.notWhile(obstacle)
	}
	return a
}

func (n Node) notWhile(obstacle string) string {
	return n.Lang.F("it is not released while %s", obstacle)
}

// withCard lets the other chip of a card that fails as a whole decide, if that stays out for longer.
func (n Node) withCard(h *pb.ChipHealth, a Answer) Answer {
	if a.Wait != "" || !a.Out && !npu.OutWithCard(h) {
		return a
	}
	card := n.out(Card, "", n.Lang.T("the other chip of its card is out"), "it returns with that chip")
	other := n.cardCulprit(h)
	if other == nil && !npu.OutWithCard(h) {
		return a
	}
	if other != nil {
		card.Text = n.Lang.F("%s, the other chip of its card, is out", other.GetChip().GetName())
		if due := n.own(other).Returns; !due.IsZero() && cmp.Or(n.doubt(other, due), n.trouble(other, due)) == "" {
			if !due.After(a.Returns) {
				return a
			}
			card.Returns, card.Wait = due, ""
		}
	}
	return card
}

func (n Node) cardCulprit(h *pb.ChipHealth) *pb.ChipHealth {
	return pick.First(n.mates(h), func(o *pb.ChipHealth) bool { return o.GetUnhealthy() && !npu.OutWithCard(o) && !outForCheck(o) })
}

// mates returns the other chips that take this one out with them. One that the driver does not list takes none.
func (n Node) mates(h *pb.ChipHealth) []*pb.ChipHealth {
	inventory := n.Health.GetInventory()
	if !n.Policy.GetDuoFailsTogether() || inventory.GetProduct() != pb.Product_PRODUCT_300I_DUO {
		return nil
	}
	return pick.All(n.Health.GetChips(), func(o *pb.ChipHealth) bool {
		id := o.GetChip().GetId()
		return id != h.GetChip().GetId() && o.GetChip().GetCardId() == h.GetChip().GetCardId() &&
			slices.ContainsFunc(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == id })
	})
}

// notFaulty is the answer for a chip against which the verdict has nothing that keeps it out.
func (n Node) notFaulty(h *pb.ChipHealth) Answer {
	if why, withheld := n.Withheld[npu.ChipID(h.GetChip().GetId())]; withheld {
		return n.out(Withheld, "", n.Lang.Saved(why.Detail), "it is offered again once that is over")
	}
	if n.Stale != "" {
		return Answer{Cause: Unknown, Text: n.Lang.F("its health is not known, as %s", n.Stale)}
	}
	if h.GetBlind() != "" {
		return Answer{Cause: Unknown, Text: n.Lang.Because(n.Lang.T("its health is not known, as it cannot be read"), n.Lang.Saved(h.GetBlind()))}
	}
	degrades := func(level pb.Level) bool { return level.AtLeast(pb.Level_LEVEL_SUB_HEALTH_FAULT) }
	fault := worst(pick.All(h.GetFaults(), func(f *pb.Fault) bool { return degrades(f.GetLevel()) }))
	reason, _ := npu.Longest(h, pick.All(h.GetReasons(), func(r *pb.Reason) bool { return degrades(r.GetLevel()) }))
	switch flaps := Flaps(n.Lang, h, n.Now); {
	case reason != nil:
		return Answer{Cause: Degraded, Code: reason.GetSpelling(), Text: Reason(n.Lang, reason)}
	case fault != nil:
		return Answer{Cause: Degraded, Code: fault.GetSpelling(), Text: n.active(fault)}
	case flaps != "":
		return Answer{Cause: Flapping, Code: h.GetFlapping().GetSpelling(), Text: flaps}
	}
	return Answer{Cause: None, Text: n.Lang.T("nothing keeps it from jobs")}
}
