package explain

import (
	"strings"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

func contests(p *term.Printer, chips ...status.Chip) {
	p.Label(p.T("Conflict"))
	for _, c := range chips {
		if len(c.ContestedBy) > 0 {
			p.Stress(term.Warn, "{%s is held by several containers}: %s", c.Name, strings.Join(c.ContestedBy, p.T(" and ")))
		}
	}
}
