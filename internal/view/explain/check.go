package explain

import (
	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// check tells what a chip owes, and how its last check ended.
func check(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Label(p.T("Check"))
	if k := c.Check; k != nil {
		p.Say("owed since %s, as %s", p.When(k.Since, n.Time), p.Because(k.Text, k.Why))
		if k.Releases {
			p.Say("a pass also releases the chip")
		}
		if k.Failures > 0 {
			p.Line(term.Warn.Text(p.F("failed tries: %d of %d", k.Failures, max(k.Tries, k.Failures))))
		}
	}
	if r := c.LastCheck; r != nil {
		p.Say("%s it %s", p.Relative(r.Time, n.Time), r.Text)
		said(p, r)
	}
}

func said(p *term.Printer, r *status.CheckResult) {
	if r.Said != "" {
		p.Line(term.Dim.Text(r.Said))
	}
}

func checkers(p *term.Printer, n *status.Node) {
	if p.Label(p.T("Checks")); len(n.Checkers) > 0 {
		p.Say("a chip returns only once it has passed %s", p.List(n.Checkers))
	}
}

// CheckStep tells how far the check of a chip has come.
func CheckStep(p *term.Printer, c *status.Chip) { p.Linef("%s: %s", c.Name, c.Next.Text) }

// CheckEnded tells a chip's last result, and what follows from it.
func CheckEnded(p *term.Printer, n *status.Node, c *status.Chip) {
	headline := term.Warn.Text(c.Name + " " + c.LastCheck.Text)
	if c.LastCheck.Passed() {
		headline.Style = term.Good
	}
	p.Line(headline, term.Plain.Text("."))
	said(p, c.LastCheck)
	if !c.Answer.Out {
		p.Linef("It is in service.")
		return
	}
	if c.Check == nil && !c.Unhealthy && c.Next.Step == answer.StepCheck { // the fence outlasts the verdict
		p.Linef("It returns as soon as no check holds it.")
		return
	}
	p.Line(term.Plain.Text("It stays out. Next: "), nextStep(p, c.Next, n.Time), term.Plain.Text(". See "), term.Bold.Text(n.Command("why %d", c.ID)))
}
