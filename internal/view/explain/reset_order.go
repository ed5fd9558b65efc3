package explain

import (
	"time"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// openOrder says who waits for a reset, and what for.
func openOrder(p *term.Printer, n *status.Node, o status.OpenOrder) {
	p.Stress(term.Busy, "{a reset of %s waits}, until %s at most; %s", name(n, o.Chip), p.When(o.Until, n.Time), o.Text)
	if o.Blocked != nil {
		p.Linef("  %s", o.Blocked.Detail)
	}
}

// byOrder ends a sentence about a reset with who asked for it, if anybody did.
func byOrder(p *term.Printer, text string, r *status.Reset) string {
	if r.Order == nil {
		return text
	}
	return both(p, text, r.Order.Text)
}

// ResetBegun is the first line about an ordered reset.
func ResetBegun(p *term.Printer, n *status.Node, r *status.Reset) {
	p.Line(term.Busy.Text("Resetting "+name(n, r.Chip)), term.Plain.Textf(", which takes down %s. Resets left: %d.", p.Chips(r.Group), r.TokensLeft))
}

// ResetStep tells of a step that is over.
func ResetStep(p *term.Printer, s status.Step) {
	took := term.Plain.Textf("  %-18s %8s", s.Name, s.Finished.Sub(s.Started).Round(100*time.Millisecond))
	if s.Error == "" {
		p.Line(took)
	} else {
		p.Line(took, term.Bad.Text("  "+s.Error))
	}
}

// ResetEnded follows the last step. The command's error tells of a result that is no success.
func ResetEnded(p *term.Printer, after *status.Node, r *status.Reset) {
	for _, note := range r.Notes {
		p.Line(term.Warn.Text("Note: " + note))
	}
	if r.Outcome.Value != pb.Outcome_OUTCOME_SUCCEEDED {
		return
	}
	p.Line(term.Good.Text("The reset of "+name(after, r.Chip)+" succeeded"), term.Plain.Text("."))
	for _, c := range after.Chips {
		if r.Covers(c.ID) && c.Release != nil {
			p.Line(term.Plain.Text("A reset releases nothing, so "+c.Name+" stays out: see "), term.Bold.Text(after.Command("why %d", c.ID)))
		} else if r.Covers(c.ID) && c.Check != nil {
			p.Line(term.Plain.Text(c.Name+" stays out until it has passed a check: see "), term.Bold.Text(after.Command("why %d", c.ID)))
		}
	}
}
