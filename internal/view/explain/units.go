package explain

import (
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// offering says how the node offers its chips, and what of that does not work.
func offering(p *term.Printer, n *status.Node) {
	p.Label(p.T("Offer"))
	if o := n.Offering; o != nil {
		switch {
		case o.Refused != "":
			p.Stress(term.Bad, "{nothing}: %s", o.Refused)
		case len(o.Resources) > 0:
			p.Say("%s, as %s", o.Text, p.List(o.Resources))
		default:
			p.Linef("%s", o.Text)
		}
		if o.Ignored != "" {
			p.Line(term.Warn.Text(o.Ignored))
		}
	}
	sliceProblem(p, n)
	for _, problem := range n.VNPUProblems {
		p.Line(term.Warn.Text(problem))
	}
	for _, c := range n.Chips {
		lostUnits(p, n, &c, c.Name+colon(p).Text)
	}
}

func sliceProblem(p *term.Printer, n *status.Node) {
	if o := n.Offering; o != nil && o.SliceProblem != "" {
		p.Stress(term.Bad, "{the ResourceSlice may be out of date}: %s", o.SliceProblem)
	}
}

func lostUnits(p *term.Printer, n *status.Node, c *status.Chip, prefix string) {
	if g := c.VNPUsGone; g != nil {
		p.Line(term.Warn.Text(prefix+g.Text), term.Dim.Text("  "+p.Relative(g.Time, n.Time)))
	}
	for _, why := range c.Unoffered {
		about(p, term.Warn.Text(prefix+p.T("not offered")), why)
	}
}

// units says in what parts the chip is offered, and who uses it.
func units(p *term.Printer, n *status.Node, c *status.Chip) {
	if p.Label("DRA"); c.Slice != nil {
		p.Linef("%s", c.Slice.Text)
	}
	sliceProblem(p, n)
	users := c.Holders
	if p.Label(p.T("Units")); c.Units != nil {
		p.Linef("%s", c.Units.Text)
		for _, line := range c.Units.Lines {
			p.Linef("  %s", line)
		}
		if len(c.Units.Tenants) > 0 {
			users = users.Processes()
		}
	}
	lostUnits(p, n, c, "")
	if p.Label(p.T("Used by")); len(users) > 0 {
		p.Linef("%s", p.List(users.Names(p.Lang)))
	}
}
