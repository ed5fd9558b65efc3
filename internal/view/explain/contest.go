package explain

import (
	"strings"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

func contests(p *term.Printer, chips ...status.Chip) {
	p.Label("Conflict")
	for _, c := range chips {
		if len(c.ContestedBy) > 0 {
			p.Line(term.Warn.Text(c.Name+" is held by several containers"), term.Plain.Text(": "+strings.Join(c.ContestedBy, " and ")))
		}
	}
}
