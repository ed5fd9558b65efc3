package explain

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// shownOccurrences bounds each list of them. A rule may count a hundred.
const shownOccurrences = 10

// Why shows one chip, and ends with what to do next.
func Why(p *term.Printer, n *status.Node, c *status.Chip) {
	verb := " is "
	if n.Seen(*c) == status.Unknown {
		verb = " was "
	}
	if c.State == status.InMaintenance {
		verb = " is in "
	}
	word := seen(n.Seen(*c))
	if c.Answer.Cause == answer.NotBack { // its state is still that of its reset
		word = term.Bad.Text("not back from a reset")
	}
	p.Line(term.Bold.Text(c.Name), term.Plain.Text(verb), word, term.Plain.Text(meaning(c)),
		term.Dim.Textf("  %s, %s", n.Node, term.Dated(n.Time)))
	Notices(p, n)
	p.Paragraph()
	if p.Label("Why"); c.Answer.Cause != answer.None {
		p.Line(term.Bold.Text(sentence(n, c)))
	}
	if c.Flaps != "" && c.Answer.Cause != answer.Flapping {
		p.Line(term.Warn.Text(c.Flaps))
	}
	hang(p, n, c)
	codeWords(p, true, *c)
	if p.Label("Next"); c.Next.Step != "" {
		p.Line(nextStep(c.Next, n.Time))
	}
	p.Label("Limit")
	heldBack(p, c)
	p.Label("Driver")
	if c.Absent && c.Answer.Cause != answer.Absent {
		p.Linef("does not list the chip, or has never answered for it")
	}
	if c.Blind != "" {
		p.Linef("cannot read the chip, so this is how it was last seen: %s", c.Blind)
	}
	if p.Label("Offer"); c.Withheld != nil && c.Answer.Cause != answer.Withheld {
		p.Line(term.Warn.Text("withheld from new pods"), term.Plain.Text(": "+c.Withheld.Detail))
	} else if !c.WithheldAt.IsZero() {
		p.Linef("ends %s, if nothing confirms the chip's health by then", term.When(c.WithheldAt, n.Time))
	}
	for _, r := range append(pick.All(c.Reasons, c.Causes), slices.DeleteFunc(slices.Clone(c.Reasons), c.Causes)...) {
		reason(p, n, c, r)
		relapse(p, r.Relapse)
	}
	check(p, n, c)
	probation(p, n, c)
	faults(p, n, c)
	for _, progress := range c.Progress {
		p.Label("Counting")
		p.Line(term.Warn.Textf("%s: %s", progress.Code, progress.Text), term.Plain.Text("; "+rule(progress.Rule)))
		occurrences(p, progress.Occurrences, 0, n.Time)
	}
	units(p, n, c)
	contests(p, *c)
	reset(p, n, c)
	drains(p, n, c.ID)
	part(p, n, c)
	p.Label("Earlier")
	for _, r := range slices.Backward(c.Releases) {
		p.Linef("released %s %s", words.Relative(r.Time, n.Time), r.Text)
	}
	whatToDo(p, n.Next(c))
}

func whatToDo(p *term.Printer, steps []status.Advice) {
	p.Paragraph()
	p.Line(term.Bold.Text("What to do"))
	for _, step := range steps {
		p.Linef("  %s", step.Text)
		if step.Command != "" {
			p.Line(term.Busy.Text("      " + step.Command))
		}
	}
}

func meaning(c *status.Chip) string {
	switch c.State {
	case status.Isolated, status.Resetting, status.Absent:
		return ": no job gets it."
	case status.Checking:
		return ": no new job gets it until it has passed."
	case status.Unhealthy:
		if c.Answer.Cause == answer.Check {
			return ": no job gets it."
		}
		if c.WithCard {
			return ", as the other chip of its card is: no job gets it."
		}
		return ", at " + c.Level.String() + ": no job gets it."
	case status.Withheld, status.Held, status.InMaintenance:
		return ": a running job keeps it, and no other gets it."
	case status.Draining:
		return ": its job may finish, and no other gets it."
	case status.Degraded:
		if c.NetworkUnhealthy {
			return ": it is in service, but its network is at " + c.NetworkLevel.String() + "."
		}
		return ", at " + c.Level.String() + ": it is in service."
	case status.Healthy:
		if c.Answer.Cause == answer.Flapping {
			return " now, but it flaps."
		}
	case status.Blind, status.Unknown:
	}
	return "."
}

// reason calls only the answer's reason the cause, and lets no other time pass for the chip's return.
func reason(p *term.Printer, n *status.Node, c *status.Chip, r status.Reason) {
	a := c.Answer
	if p.Label("Also"); c.Causes(r) || a.Cause == answer.Unknown {
		p.Label("Cause")
	}
	if len(r.Occurrences) == 0 {
		p.Line(term.Plain.Text(r.Text), term.Dim.Text("  "+term.When(r.Time, n.Time)))
	} else {
		p.Linef("%s:", r.Text)
		occurrences(p, r.Occurrences, int(r.Earlier), n.Time)
		if r.Kind == status.ByFrequency && r.Time.After(r.Occurrences[len(r.Occurrences)-1]) {
			p.Linef("and again since, most recently %s", term.When(r.Time, n.Time))
		}
	}
	p.Label("Rule")
	switch {
	case r.Rule != nil:
		p.Linef("%s %s", r.Code, rule(*r.Rule))
	case r.Code != "":
		p.Linef("the policy has none for %s now; the chip stays at %s", r.Code, r.Level)
	}
	p.Label("Release")
	switch o := r.Release; {
	case r.QuietSeconds == nil:
		p.Line(term.Warn.Text(o.Detail))
	case o.Obstacle == status.NoObstacle && a.Out && !o.Due.Equal(a.Returns):
		p.Linef("this ends after %s without the fault, which alone does not bring the chip back", words.Seconds(*r.QuietSeconds))
	case o.Obstacle == status.NoObstacle:
		p.Line(term.Good.Text(term.When(o.Due, n.Time)), term.Plain.Textf(", after %s without the fault", words.Seconds(*r.QuietSeconds)))
	case o.Obstacle == status.ServiceDown:
		p.Line(term.Warn.Text("not known while "+o.Detail), term.Plain.Textf("; it takes %s without the fault", words.Seconds(*r.QuietSeconds)))
	default:
		p.Line(term.Warn.Text("not while "+o.Detail), term.Plain.Textf("; it takes %s without the fault", words.Seconds(*r.QuietSeconds)))
	}
}

func occurrences(p *term.Printer, times []time.Time, earlier int, now time.Time) {
	var rows [][]term.Cell
	for i, t := range times {
		if i >= len(times)-shownOccurrences {
			rows = append(rows, []term.Cell{term.Dim.Textf("%d.", earlier+i+1), term.Plain.Text(term.Local(t)), term.Dim.Text(words.Relative(t, now))})
		}
	}
	p.Table("  ", rows)
}

func faults(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Label("Faults")
	var rows [][]term.Cell
	for _, f := range c.Faults {
		code, since := term.Warn.Text(f.Code), "active since "+term.When(f.Since, n.Time)
		if f.Unhealthy {
			code.Style = term.Bad
		}
		escalated := slices.ContainsFunc(c.Reasons, func(r status.Reason) bool { return r.Kind == status.ByDuration && r.Code == f.Code })
		if f.Rule != nil && !escalated {
			since += "; " + rule(*f.Rule)
		}
		rows = append(rows, []term.Cell{code, term.Plain.Text(f.Level.String()), term.Plain.Text(since)})
	}
	if p.Table("", rows); len(rows) == 0 && !n.Known(*c) {
		p.Linef("none known")
	} else if len(rows) == 0 {
		p.Linef("none active")
	}
}

func reset(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Label("Reset")
	r := n.Resets
	switch ordered := slices.IndexFunc(r.Orders, func(o status.OpenOrder) bool { return o.Covers(c.ID) }); {
	case r.Current.Covers(c.ID):
		p.Line(underWay(n))
	case ordered >= 0:
		openOrder(p, n, r.Orders[ordered])
	case c.State == status.Resetting && c.Blocked == nil:
		p.Linef("none is under way")
	case c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_PAUSED) && len(r.Pauses) > 0:
		for _, one := range r.Pauses {
			p.Line(term.Warn.Text("not now"), term.Plain.Text(": resets are "+pause(&one, n.Time)))
		}
	case c.BlockedBy(pb.BlockCause_BLOCK_CAUSE_LEVEL):
		p.Linef("no: %s", c.Blocked.Detail)
	case c.Blocked != nil:
		p.Line(term.Warn.Text("not now"), term.Plain.Text(": "+blocked(c.Blocked, n.Time)))
	case c.Absent:
		p.Linef("no: a chip that the driver does not list is never reset")
	case c.Unhealthy && !c.WithCard && c.Answer.Cause != answer.Check:
		p.Linef("the resetter has yet to judge the chip")
	case c.NoGroup != "" && !r.Off():
		p.Linef("not needed, and none could be made: %s", c.NoGroup)
	default:
		p.Linef("not needed")
	}
	if t := c.Tokens; t != nil && !r.Off() && (c.Resettable() || t.Left < t.Limit) {
		p.Linef("the chip has %s", tokens(t, n))
	}
	if len(c.Group) > 1 && c.Resettable() && c.State != status.Resetting {
		p.Linef("a reset takes down %s", words.Chips(c.Group))
	}
	if r.Last.Covers(c.ID) {
		p.Linef("%s", lastReset(n))
	}
	if p.Label("Repair"); c.Repair != nil {
		p.Line(term.Bad.Text("marked"), term.Plain.Text(" as needing a person"))
	}
}
