package explain

import (
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// part shows the hardware in the slot, and its wear.
func part(p *term.Printer, n *status.Node, c *status.Chip) {
	if p.Label(p.T("Part")); c.Part != nil {
		p.Linef("%s", c.Part.Text)
		if !c.Part.Since.IsZero() {
			p.Say("it took another's place %s", p.When(c.Part.Since, n.Time))
		}
		if c.Part.From != "" {
			p.Say("its record came from %s", c.Part.From)
		}
		if c.Part.Asking {
			p.Say("the hub has yet to say whether another node has a record of it")
		}
	}
	if p.Label(p.T("Wear")); c.Wear != nil {
		w := c.Wear
		p.Say("retired pages: %d; ECC errors since it started: %d single-bit, %d multi-bit; in its life: %d and %d",
			w.RetiredPages, w.SingleBit, w.MultiBit, w.TotalSingleBit, w.TotalMultiBit)
		if w.Warning != "" {
			p.Line(term.Warn.Text(w.Warning))
		}
	}
}
