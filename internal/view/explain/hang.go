package explain

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

const unseenHang = "a hang would go unseen: "

// hang says who hangs on one chip, and what was measured.
func hang(p *term.Printer, n *status.Node, c *status.Chip) {
	if p.Label("Hang"); c.Hang != nil {
		p.Line(term.Warn.Text(c.Hang.Text), term.Plain.Text(", still since "+term.When(c.Hang.Since, n.Time)))
		p.Linef("%s", c.Hang.Measured)
	}
	if c.Unsampled != "" {
		p.Linef("%s", unseenHang+c.Unsampled)
	}
}

// hangs has one line for the chips of which the same is said.
func hangs(p *term.Printer, n *status.Node) {
	p.Label("Hang")
	var texts []string
	chips := map[string][]npu.ChipID{}
	say := func(c status.Chip, text string) { texts, chips[text] = append(texts, text), append(chips[text], c.ID) }
	for _, c := range n.Chips {
		if c.Hang != nil {
			say(c, c.Hang.Text)
		}
		if c.Unsampled != "" {
			say(c, unseenHang+c.Unsampled)
		}
	}
	for _, text := range pick.Distinct(texts) {
		p.Line(term.Warn.Text(words.Chips(chips[text])), term.Plain.Text(": "+text))
	}
}
