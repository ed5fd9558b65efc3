package explain

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

func probation(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Label(p.T("Probation"))
	for _, one := range c.Probation {
		if !one.Until.IsZero() {
			p.Stress(term.Warn, "{on probation until %s}: one more fault %s escalates it again", p.When(one.Until, n.Time), one.Code)
		}
		if one.Text != "" {
			p.Say("%s: %s", one.Code, one.Text)
		}
	}
}

func relapse(p *term.Printer, r *status.Relapse) {
	if r == nil {
		return
	}
	for _, text := range r.Texts {
		p.Linef("%s", text)
	}
}

func chipsOnProbation(p *term.Printer, n *status.Node) {
	var chips []npu.ChipID
	for _, c := range n.Chips {
		if c.OnProbation() {
			chips = append(chips, c.ID)
		}
	}
	if p.Label(p.T("Probation")); len(chips) > 0 {
		p.Linef("%s", p.Chips(chips))
	}
}
