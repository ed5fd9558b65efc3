package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// removes reports whether the release takes the reason away.
func removes(release *pb.Command_Release, r status.Reason) bool {
	code, _ := npu.ParseCode(r.Code) // 0 if it has none
	return npu.Removes(release, r.Level.Value, code)
}

// Futile returns why a release would remove nothing from the chip, and what to type instead; "" if it would remove something.
func Futile(release *pb.Command_Release, n *status.Node, c *status.Chip) string {
	switch {
	case slices.ContainsFunc(c.Reasons, func(r status.Reason) bool { return removes(release, r) }), c.Check != nil && release.GetCode() == 0:
		return ""
	case n.Service(role.Upgrader).Stopped():
		// An isolation may be waiting for it in the journal, and a release that names none would free any.
		return fmt.Sprintf("%s had nothing to release when it was last judged, but %s: if an isolation is waiting, release it once that has applied", c.Name, n.Stale)
	case len(c.Reasons) > 0 && release.GetCode() != 0:
		return fmt.Sprintf("%s has no isolation or escalation with the code %s, only: %s", c.Name, npu.Code(release.GetCode()), strings.Join(pick.Each(c.Reasons, func(r status.Reason) string { return r.Text }), "; "))
	case len(c.Reasons) > 0:
		return fmt.Sprintf("%s is not isolated, but raised to %s as %s: add --all-levels to release it from that", c.Name, c.Reasons[0].Level, c.Reasons[0].Text)
	case c.State == status.Healthy:
		return c.Name + " is healthy, so there is nothing to release"
	}
	return fmt.Sprintf(`%s is %s, but no rule or person made it so, and a release would change nothing: see "%s"`, c.Name, c.State, n.Command("why %d", c.ID))
}

// Applied says what a command changed, from the node before it and after it.
func Applied(p *term.Printer, command *pb.Command, before, after *status.Node) {
	switch order := command.GetAction().(type) {
	case *pb.Command_Release_:
		id := npu.ChipID(order.Release.GetChip())
		for _, r := range before.Chip(id).Reasons {
			if removes(order.Release, r) {
				p.Line(term.Good.Text("Released "+name(before, id)), term.Plain.Textf(" from %s. The cause was: %s", r.Level, r.Text))
			}
		}
		if c := after.Chip(id); c != nil && c.Check == nil && before.Chip(id).Check != nil {
			p.Line(term.Warn.Text("Let " + c.Name + " off the check that it had yet to pass."))
		}
		if c := after.Chip(id); c != nil && after.Seen(*c) == status.Unknown {
			p.Linef("It is back in service, but may have a fault that has not been seen.")
		} else if c != nil && c.State == status.Healthy {
			p.Linef("It is healthy, and back in service.")
		} else if c != nil {
			p.Line(term.Plain.Text("It is still "), state(p, c.State), term.Plain.Text(": see "), term.Bold.Text(before.Command("why %d", id)))
		}
	case *pb.Command_Isolate_:
		c := before.Chip(npu.ChipID(order.Isolate.GetChip()))
		p.Line(term.Warn.Text("Isolated "+c.Name), term.Plain.Text(". No job gets it until: "), term.Bold.Text(before.Command("release %d", c.ID)))
		if c.IsolationID != "" {
			p.Linef("It was isolated already; from now on only a person can release it.")
		}
		if len(c.Holders) > 0 {
			p.Linef("It is in use by %s, which the scheduler may now move.", strings.Join(c.UsedBy, ", "))
		}
	case *pb.Command_Forget_:
		c := before.Chip(npu.ChipID(order.Forget.GetChip()))
		p.Line(term.Good.Text("Forgot "+c.Name), term.Plain.Text(". A chip that appears in its place starts clean."))
		for _, r := range c.Reasons {
			p.Linef("It was at %s. The cause was: %s", r.Level, r.Text)
		}
	case *pb.Command_Dismiss_:
		p.Line(term.Good.Text("Dismissed the vNPUs that "+name(before, npu.ChipID(order.Dismiss.GetChip()))+" lost"), term.Plain.Text(". If it has none left, it is offered whole."))
	case *pb.Command_Maintain_:
		maintaining(p, order.Maintain, before, after)
	case *pb.Command_Pause_:
		pausing(p, before, after)
	case *pb.Command_Resume_:
		resuming(p, before, after)
	}
	onChip := fact.KindOfCommand(command).AppliedBy != role.Resetter
	if writer := after.Service(role.Cmwriter); onChip && writer.State == status.Waiting {
		p.Line(term.Warn.Text("The ConfigMap may not say so yet"), term.Plain.Text(": the cmwriter is waiting for "+strings.Join(writer.WaitingFor, ", and for ")))
	}
	if !onChip && after.Resets.Off() {
		p.Linef("Resets are off on this node in any case.")
	}
}

func maintaining(p *term.Printer, order *pb.Command_Maintain, before, after *status.Node) {
	what := "maintenance of " + words.Lang{}.Maintained(order.GetChips(), nil)
	if order.GetEnd() {
		if what = "the " + what; len(order.GetChips()) == 0 {
			what = "every maintenance"
		}
		p.Line(term.Good.Text("Ended "+what), term.Plain.Textf(" on %s. A fault that is still active is judged from now on.", after.Node))
		return
	}
	end := "maintain --end"
	if len(order.GetChips()) > 0 {
		end += " " + strings.Join(pick.Each(order.GetChips(), func(id uint32) string { return fmt.Sprint(id) }), ",")
	}
	p.Line(term.Warn.Text("Began "+what), term.Plain.Textf(" on %s, for %s. To end it sooner: ", after.Node, words.Seconds(order.GetSeconds())), term.Bold.Text(after.Command("%s", end)))
	var users []string
	resetting := false
	for _, c := range before.Chips {
		if len(order.GetChips()) == 0 || slices.Contains(order.GetChips(), uint32(c.ID)) {
			users, resetting = append(users, c.UsedBy...), resetting || after.Resets.Current.Covers(c.ID)
		}
	}
	if len(users) > 0 {
		p.Linef("No new job gets these chips. Before you work on them, wait for: %s", strings.Join(pick.Distinct(users), ", "))
	}
	if r := after.Resets.Current; resetting && !r.Started.IsZero() {
		p.Linef("The reset for %s has started, and goes on.", name(after, r.Chip))
	}
	for _, o := range after.Resets.Orders {
		if len(order.GetChips()) == 0 || slices.ContainsFunc(pick.As[npu.ChipID](order.GetChips()), o.Covers) {
			p.Line(term.Warn.Textf("A reset of %s waits", name(after, o.Chip)), term.Plain.Textf(", %s. The maintenance does not stop it.", o.Text))
		}
	}
}

// resuming allows for a node that had two pauses, its own and the fleet's, of which a resume ends one.
func resuming(p *term.Printer, before, after *status.Node) {
	if still := after.Resets.Pause; still != nil {
		p.Line(term.Warn.Text("Resets have not resumed"), term.Plain.Textf(" on %s. One pause has ended, and they are still %s", after.Node, pause(p, still, after.Time)))
		p.Line(term.Plain.Text("To end that too on this node: "), term.Bold.Text(after.Command("resume")))
		return
	}
	p.Line(term.Good.Text("Resumed resets"), term.Plain.Text(" on "+after.Node+"."))
	if was := before.Resets.Pause; was != nil {
		p.Linef("They were %s", words.Because(was.By(words.Lang{})+" "+words.Relative(was.Since, after.Time), was.Why))
	}
}

func pausing(p *term.Printer, before, after *status.Node) {
	paused := term.Warn.Text("Paused resets")
	switch now := after.Resets.Pause; {
	case now == nil:
		p.Linef("The pause of resets on %s was applied, and has ended already.", after.Node)
	case now.Fleet:
		p.Line(paused, term.Plain.Textf(" on %s. For longer than that they are %s", after.Node, pause(p, now, after.Time)))
	case now.Until.IsZero():
		p.Line(paused, term.Plain.Textf(` on %s until "%s".`, after.Node, after.Command("resume")))
	default:
		p.Line(paused, term.Plain.Textf(" on %s until %s.", after.Node, term.When(now.Until, after.Time)))
	}
	for _, was := range before.Resets.Pauses {
		if !was.Fleet {
			p.Linef("This replaces: %s", pause(p, &was, after.Time))
		}
	}
	if r := after.Resets.Current; r != nil && !r.Started.IsZero() {
		p.Linef("The reset for %s has started, and goes on.", name(after, r.Chip))
	}
}
