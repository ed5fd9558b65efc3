package explain

import (
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

func reboots(p *term.Printer, n *status.Node) {
	r := n.Resets.Reboots
	if r == nil {
		return
	}
	p.Label(p.T("Reboot"))
	switch {
	case len(r.Chips) > 0:
		p.Stress(term.Bad, "{the node asks for one, for %s}", p.Chips(r.Chips))
	case r.Asked:
		p.Line(term.Bad.Text(p.T("the node asks for one, for its missing chips")))
	case r.Withheld != "":
		p.Stress(term.Warn, "{the node needs one and does not ask, as %s}", r.Withheld)
	}
	if len(r.Tried) > 0 {
		p.Say("one has been tried for %s", p.Chips(r.Tried))
	}
	if !r.BarredUntil.IsZero() {
		p.Say("the node may ask for its next %s", p.Relative(r.BarredUntil, n.Time))
	}
}
