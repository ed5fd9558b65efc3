package explain

import (
	"time"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// brake tells of the fleet's isolation limit, with the two commands that end it.
func brake(p *term.Printer, b *status.Brake, now time.Time) {
	if b == nil {
		return
	}
	p.Paragraph()
	p.Stress(term.Bad, "{ISOLATIONS HELD BACK: %s}. The fleet passed its isolation limit %s.", chipsOnNodes(p, b.Chips, b.Nodes), p.Relative(b.Since, now))
	p.Say("Rules take no more chips out until a person decides, at the hub. Active faults still do.")
	p.Line(term.Bold.Text("  "+status.ResumeIsolations), term.Plain.Text("     "+p.T("drops them, if a rule or the driver was at fault")))
	p.Line(term.Bold.Text("  "+status.IsolationsGoAhead), term.Plain.Text("   "+p.T("carries them out, if the chips are bad")))
}

// heldBack gives the chip a line if a rule would have taken it out.
func heldBack(p *term.Printer, c *status.Chip) {
	if c.HeldBack != nil {
		p.Stress(term.Warn, "{%s}: its %s is held back by the fleet's limit", c.Name, c.HeldBack.Text)
	}
}
