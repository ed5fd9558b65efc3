package explain

import (
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

const shownPolicies = 4

// Policies says on how many nodes each policy is in force.
func Policies(p *term.Printer, uses []status.PolicyUse) {
	if len(uses) == 0 {
		return
	}
	shown := pick.Each(uses[:min(len(uses), shownPolicies)], func(u status.PolicyUse) string { return p.F("%s on %s", u.Hash, nodeCount(p, u.Nodes)) })
	if more := len(uses) - shownPolicies; more > 0 {
		shown = append(shown, p.F("and %d more", more))
	}
	p.Line(term.Bold.Text(p.T("Policy")), term.Plain.Text(" "+p.List(shown)))
}
