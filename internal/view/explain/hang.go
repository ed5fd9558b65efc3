package explain

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

const unseenHang words.Msg = "a hang would go unseen: %s"

// hang says who hangs on one chip, and what was measured.
func hang(p *term.Printer, n *status.Node, c *status.Chip) {
	if p.Label(p.T("Hang")); c.Hang != nil {
		p.Stress(term.Warn, "{%s}, still since %s", c.Hang.Text, p.When(c.Hang.Since, n.Time))
		p.Linef("%s", c.Hang.Measured)
	}
	if c.Unsampled != "" {
		p.Say(unseenHang, c.Unsampled)
	}
}

// hangs has one line for the chips of which the same is said.
func hangs(p *term.Printer, n *status.Node) {
	p.Label(p.T("Hang"))
	var texts []string
	chips := map[string][]npu.ChipID{}
	say := func(c status.Chip, text string) { texts, chips[text] = append(texts, text), append(chips[text], c.ID) }
	for _, c := range n.Chips {
		if c.Hang != nil {
			say(c, c.Hang.Text)
		}
		if c.Unsampled != "" {
			say(c, p.F(unseenHang, c.Unsampled))
		}
	}
	for _, text := range pick.Distinct(texts) {
		about(p, term.Warn.Text(p.Chips(chips[text])), text)
	}
}
