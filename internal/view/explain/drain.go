package explain

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// drains shows how the groups of the given chips are being freed; with no chip, how all are.
func drains(p *term.Printer, n *status.Node, of ...npu.ChipID) {
	p.Label(p.T("Drain"))
	for _, d := range n.Resets.Drains {
		if len(of) == 0 || d.Covers(of[0]) {
			drain(p, n, d)
		}
	}
	for _, t := range n.Resets.Checks {
		if t.Held && len(t.Chips) > 1 && (len(of) == 0 || slices.Contains(t.Chips, of[0])) {
			p.Stress(term.Warn, "{%s held for the check of %s}", p.Chips(t.Chips), name(n, t.Chip))
		}
	}
}

func drain(p *term.Printer, n *status.Node, d status.Drain) {
	group, lead := p.Chips(d.Group), name(n, d.Chip)
	switch {
	case d.GivenUp:
		p.Stress(term.Bad, "{given up} %s: %s did not come free for the reset of %s", p.Relative(d.Until, n.Time), group, lead)
	case d.Held && d.Until.After(n.Time):
		p.Stress(term.Warn, "{%s held for the reset of %s}; if still in use, left to a person %s", group, lead, p.When(d.Until, n.Time))
	case d.Held:
		p.Stress(term.Warn, "{%s held for the reset of %s}", group, lead)
	case len(d.Obstacles) > 0:
		p.Say("%s not held for the reset of %s", group, lead)
	}
	if len(d.Evicted) > 0 {
		p.Say("evicted: %s", p.List(d.Evicted))
	} else if d.EvictAt.After(n.Time) {
		p.Say("pods that stay are evicted %s", p.When(d.EvictAt, n.Time))
	}
	for _, o := range d.Obstacles {
		if o.Pod != "" && !strings.Contains(o.Detail, o.Pod) {
			o.Detail = p.Because(o.Pod, o.Detail)
		}
		p.Stress(term.Warn, "{in the way}: %s", o.Detail)
	}
}
