package explain

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

func probation(p *term.Printer, n *status.Node, c *status.Chip) {
	p.Label("Probation")
	for _, one := range c.Probation {
		if !one.Until.IsZero() {
			p.Line(term.Warn.Text("on probation until "+term.When(one.Until, n.Time)), term.Plain.Textf(": one more fault %s escalates it again", one.Code))
		}
		if one.Text != "" {
			p.Linef("%s: %s", one.Code, one.Text)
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
	if p.Label("Probation"); len(chips) > 0 {
		p.Linef("%s", words.Chips(chips))
	}
}
